/* A tick starts exactly once in three commits: it is entered in the ledger as waiting, its instance
 * is started under an idempotency key that never expires, and it leaves the ledger. After a crash
 * between the last two, the start is repeated and joins the first. */
#include "engine/schedule_turn.h"

#include "base/log.h"
#include "base/time.h"
#include "engine/schedule_ledger.h"
#include "json/merge.h"
#include "json/write.h"

#include <inttypes.h>

enum {
    ON_TIME_MS = 60000,
    CORRECTION_MS = 3600000, /* A clock that is put back further had been wrong. */
    MAX_RECOVERIES = 5,
    DAY_COST_BYTES = 256, /* Counting a day's ticks takes as long as parsing this much. */
};

typedef struct {
    akis_scheduled *scheduled;
    akis_engine *engine;
    const akis_workflow *workflow;
    const akis_schedule *schedule;
    akis_ledger ledger;
    akis_tally lost[AKIS_LOSSES]; /* Since the ledger was written. */
} turn;

static void lose(turn *t, akis_loss loss, int64_t count, int64_t last_ms)
{
    t->lost[loss] = (akis_tally){t->lost[loss].count + count, last_ms};
    t->ledger.lost[loss] = (akis_tally){t->ledger.lost[loss].count + count, last_ms};
}

static void log_loss(const turn *t, akis_loss loss)
{
    const akis_ledger *ledger = &t->ledger;
    aw_buf line = {};
    if (t->lost[loss].count == 1)
        aw_buf_printf(&line, "the tick of %s was", akis_time_text(t->lost[loss].last_ms).chars);
    else
        aw_buf_printf(&line, "%" PRId64 " ticks up to %s were", t->lost[loss].count,
                      akis_time_text(t->lost[loss].last_ms).chars);
    if (loss == AKIS_TICK_SKIPPED)
        aw_buf_printf(&line, " skipped: the instance %s had not finished",
                      akis_id_text(&ledger->instance).chars);
    else if (loss == AKIS_TICK_REFUSED)
        aw_buf_printf(&line, " refused: %s", ledger->refusal.message);
    else
        aw_buf_printf(&line, " missed");
    akis_log(loss == AKIS_TICK_REFUSED ? "error" : "warning", "schedule %s/%s: %s", ledger->domain,
             ledger->flow, line.data);
    aw_buf_free(&line);
}

/* Losses are logged only once they are certain. */
static int save(turn *t, aw_error *err)
{
    int rc = akis_ledger_write(t->engine, &t->ledger, err);
    for (akis_loss loss = 0; rc == AW_OK && loss < AKIS_LOSSES; loss++) {
        if (t->lost[loss].count)
            log_loss(t, loss);
        t->lost[loss].count = 0;
    }
    return rc;
}

static int64_t take_oldest(akis_ledger *ledger)
{
    int64_t tick_ms = ledger->waiting_ms[0];
    ledger->recoveries = 0;
    memmove(ledger->waiting_ms, ledger->waiting_ms + 1, --ledger->waiting_count * sizeof tick_ms);
    return tick_ms;
}

/* A run that has faulted counts as completed: it may wait for an operator for ever. One whose timer
 * is due is as good as busy. */
static akis_status status_of(const akis_record *run)
{
    if (run->status == AKIS_ACTIVE && run->due_ms && run->due_ms <= aw_wall_ms())
        return AKIS_STATUS_BUSY;
    return run->status == AKIS_FAULTED ? AKIS_COMPLETED : (akis_status)run->status;
}

/* Of the last run. */
static int read_status(const turn *t, akis_status *status, aw_error *err)
{
    akis_store *store = t->engine->env.store;
    aw_arena arena = {};
    akis_record record;
    int rc = akis_id_is_set(&t->ledger.instance)
                 ? store->load(store, &t->ledger.instance, false, &arena, &record, err)
                 : AW_NOT_FOUND;
    *status = rc == AW_OK ? status_of(&record) : AKIS_COMPLETED;
    aw_arena_free(&arena);
    return rc == AW_NOT_FOUND ? AW_OK : rc;
}

/* Watches before it reads, so that no end falls between the two. */
static int watch_if_running(const turn *t, bool *running, aw_error *err)
{
    if (t->schedule->overlap == AKIS_OVERLAP_ALLOW)
        return AW_OK;
    akis_status status;
    akis_watch_start(t->engine, &t->ledger.instance, 0, &t->scheduled->watch);
    int rc = read_status(t, &status, err);
    *running = status != AKIS_COMPLETED;
    if (!*running)
        akis_watch_stop(t->engine, &t->scheduled->watch);
    return rc;
}

static akis_doc *start_data(const akis_schedule *schedule, int64_t tick_ms)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_time(&out, "scheduledAt", tick_ms);
    akis_end_object(&out);
    akis_doc *stamp = akis_doc_take(&out);
    aw_scope *aside = akis_step_aside(akis_doc_size(schedule->data));
    akis_doc *data = akis_merge_docs(schedule->data, stamp, AKIS_NULL_IS_STORED);
    akis_step_back(aside);
    akis_doc_unref(stamp);
    return data;
}

/* The idempotency key is its own fingerprint: the tick is the same whatever the version. */
static int start(const turn *t, int64_t tick_ms, akis_id *instance, aw_error *err)
{
    const akis_workflow *workflow = t->workflow;
    akis_tick_key key = akis_key_of_tick(workflow->key, tick_ms);
    akis_id once = AKIS_DIGEST(AW_STR("tick"), aw_str_of(workflow->domain),
                               aw_str_of(workflow->key), aw_str_of(key.chars));
    akis_request request = {
        .address = {workflow->domain, .flow = workflow->key},
        .version = workflow->version,
        .key = key.chars,
        .payload = start_data(t->schedule, tick_ms),
        .idempotency_key = &once,
        .fingerprint = &once,
        .repeats_for_ever = true,
    };
    akis_accepted accepted;
    int rc = akis_engine_start(t->engine, &request, &accepted, err);
    if (rc == AW_OK)
        *instance = accepted.id;
    akis_doc_unref(request.payload);
    return rc;
}

/* The start's mapping runs before there is an instance that could be blamed for a crash. */
static int count_recovery(turn *t, aw_error *err)
{
    if (!t->scheduled->follows_crash)
        return AW_OK;
    if (++t->ledger.recoveries > MAX_RECOVERIES)
        return aw_fail(err, AKIS_POISONED, "the server crashed each time that it was started");
    int rc = save(t, err);
    t->scheduled->follows_crash = rc != AW_OK;
    return rc;
}

/* Whether the failure says nothing about the tick, which is then tried again. */
static bool is_passing(const turn *t, int rc)
{
    return t->engine->stopping || rc == AKIS_STALE || rc == AKIS_BAD_DEFINITION ||
           akis_error_kind_of(rc).http_status == 503;
}

static int start_oldest(turn *t, aw_error *err)
{
    akis_ledger *ledger = &t->ledger;
    int rc = count_recovery(t, err) ?: start(t, ledger->waiting_ms[0], &ledger->instance, err);
    if (rc != AW_OK && is_passing(t, rc))
        return rc;
    t->scheduled->follows_crash = false;
    if (rc == AW_OK) {
        ledger->started_ms = take_oldest(ledger);
    } else {
        ledger->refusal = *err;
        lose(t, AKIS_TICK_REFUSED, 1, take_oldest(ledger));
    }
    return save(t, err);
}

/* Ticks that keep meeting crashes take turns, so that one is not blamed for another. */
static int start_oldest_alone_if_suspect(turn *t, aw_error *err)
{
    akis_lock *lock = nullptr;
    int rc = t->ledger.recoveries ? akis_lock_take(t->engine, AW_STR("$ticks"), &lock, err) : AW_OK;
    rc = rc ?: start_oldest(t, err);
    akis_lock_release(t->engine, lock);
    return rc;
}

static int start_waiting(turn *t, aw_error *err)
{
    int rc = AW_OK;
    bool running = false;
    akis_watch_stop(t->engine, &t->scheduled->watch);
    while (rc == AW_OK && t->ledger.waiting_count && !running) {
        rc = watch_if_running(t, &running, err);
        if (rc == AW_OK && !running)
            rc = start_oldest_alone_if_suspect(t, err);
    }
    return rc;
}

static void add_waiting(turn *t, int64_t tick_ms)
{
    akis_ledger *ledger = &t->ledger;
    if (ledger->waiting_count == AKIS_MAX_WAITING_TICKS)
        lose(t, AKIS_TICK_MISSED, 1, take_oldest(ledger));
    ledger->waiting_ms[ledger->waiting_count++] = tick_ms;
}

/* The ticks up to this instant are too late to start as a matter of course. */
static int64_t last_late_ms(const turn *t, int64_t now_ms)
{
    int64_t up_ms = aw_ms_since(t->scheduled->up_since_ns);
    return now_ms - (up_ms < ON_TIME_MS ? up_ms : ON_TIME_MS) - 1;
}

/* Counts as missed all that are due but the newest `wanted`, and gives the instant after which
 * those come. Downtime, or a step of the clock, may have been years long. */
static int64_t miss_older(turn *t, int64_t wanted, int64_t now_ms)
{
    const akis_cron *cron = &t->schedule->cron;
    int64_t after_ms = t->ledger.through_ms, days = (now_ms - after_ms) / 1000 / AKIS_DAY_S;
    aw_scope *aside = akis_step_aside((size_t)days * DAY_COST_BYTES);
    int64_t missed = akis_cron_count(cron, after_ms, now_ms) - wanted;
    if (missed > 0)
        after_ms = akis_cron_nth(cron, after_ms, now_ms, missed);
    akis_step_back(aside);
    if (missed > 0)
        lose(t, AKIS_TICK_MISSED, missed, after_ms);
    return after_ms;
}

static int64_t ticks_to_catch_up(const akis_schedule *schedule, int64_t late_ms, int64_t now_ms)
{
    if (schedule->catch_up == AKIS_CATCH_ALL)
        return AKIS_MAX_WAITING_TICKS;
    return schedule->catch_up == AKIS_CATCH_LATEST ||
           akis_cron_next(&schedule->cron, late_ms) <= now_ms;
}

/* Decides about each tick that has come since the last turn. */
static int enter_ticks(turn *t, int64_t now_ms, aw_error *err)
{
    const akis_schedule *schedule = t->schedule;
    int64_t tick_ms = t->ledger.through_ms, first_ms = akis_cron_next(&schedule->cron, tick_ms);
    if (first_ms > now_ms)
        return AW_OK;
    int64_t late_ms = last_late_ms(t, now_ms);
    akis_status status = AKIS_COMPLETED;
    int rc = schedule->overlap == AKIS_OVERLAP_SKIP ? read_status(t, &status, err) : AW_OK;
    if (rc != AW_OK)
        return rc;
    if (first_ms <= late_ms)
        tick_ms = miss_older(t, ticks_to_catch_up(schedule, late_ms, now_ms), now_ms);

    /* A run that is busy may have been held up by the same downtime, so catching up waits for it.
     */
    bool catches_up = first_ms <= late_ms && schedule->catch_up != AKIS_CATCH_NONE;
    bool skips = status != AKIS_COMPLETED && !(catches_up && status == AKIS_STATUS_BUSY);
    while ((tick_ms = akis_cron_next(&schedule->cron, tick_ms)) <= now_ms) {
        if (skips)
            lose(t, AKIS_TICK_SKIPPED, 1, tick_ms);
        else
            add_waiting(t, tick_ms);
    }
    t->ledger.through_ms = now_ms;
    return save(t, err) ?: start_waiting(t, err);
}

/* A schedule that is new, or whose timing is, has no ticks in the past. AKIS_BUSY if another node
 * has put its own timing in the place of this one's. */
static int adopt_timing(turn *t, int64_t now_ms, aw_error *err)
{
    akis_scheduled *scheduled = t->scheduled;
    akis_ledger *ledger = &t->ledger;
    akis_id timing = t->schedule ? t->schedule->timing : (akis_id){};
    bool is_new = !scheduled->has_adopted || akis_id_compare(&timing, &scheduled->adopted) != 0;
    scheduled->has_adopted = true;
    scheduled->adopted = timing;
    if (akis_id_compare(&timing, &ledger->timing) == 0)
        return AW_OK;
    if (!is_new && t->engine->cluster)
        return AKIS_BUSY;
    ledger->timing = timing;
    ledger->since_ms = ledger->through_ms = now_ms;
    while (!t->schedule && ledger->waiting_count)
        lose(t, AKIS_TICK_MISSED, 1, take_oldest(ledger));
    int rc = save(t, err);
    scheduled->has_adopted &= rc == AW_OK;
    return rc;
}

/* After a small step back, the schedule waits for the clock. After a correction that could take
 * years, so it goes back too. The ticks that have started keep their idempotency keys. */
static int follow_correction(turn *t, int64_t now_ms, aw_error *err)
{
    akis_ledger *ledger = &t->ledger;
    if (ledger->through_ms - now_ms <= CORRECTION_MS)
        return AW_OK;
    int64_t was_ms = ledger->through_ms;
    ledger->through_ms = now_ms > ledger->since_ms ? now_ms : ledger->since_ms;
    akis_log("warning", "schedule %s/%s: the clock has gone back from %s; ticks go on after %s",
             ledger->domain, ledger->flow, akis_time_text(was_ms).chars,
             akis_time_text(ledger->through_ms).chars);
    return save(t, err);
}

static int take_turn(akis_scheduled *scheduled, int64_t *next_ms, aw_error *err)
{
    const akis_workflow *workflow = scheduled->workflow;
    turn t = {scheduled, scheduled->engine, workflow,
              .schedule = workflow ? workflow->schedule : nullptr};
    akis_watch_stop(t.engine, &scheduled->watch);
    int rc = akis_ledger_read(t.engine, scheduled->domain, scheduled->flow, &t.ledger, err)
                 ?: adopt_timing(&t, aw_wall_ms(), err);
    if (rc == AKIS_BUSY) {
        *next_ms = t.schedule ? akis_cron_next(&t.schedule->cron, aw_wall_ms()) : AW_FOREVER;
        return AW_OK;
    }
    if (rc == AW_OK && t.schedule)
        rc = follow_correction(&t, aw_wall_ms(), err) ?: start_waiting(&t, err);
    if (rc != AW_OK)
        return rc;
    scheduled->follows_crash = false;
    rc = t.schedule ? enter_ticks(&t, aw_wall_ms(), err) : AW_OK;
    if (rc == AW_OK)
        *next_ms = t.schedule ? akis_cron_next(&t.schedule->cron, t.ledger.through_ms) : AW_FOREVER;
    return rc;
}

/* Every node comes for each tick, so none is lost with a node, and the first one finds it. */
int akis_take_turn(akis_scheduled *scheduled, int64_t *next_ms, aw_error *err)
{
    akis_lock *lock = nullptr;
    char *name = aw_format("schedule %s/%s", scheduled->domain, scheduled->flow);
    int rc = scheduled->workflow ? akis_lock_take(scheduled->engine, aw_str_of(name), &lock, err)
                                 : AW_OK;
    rc = rc ?: take_turn(scheduled, next_ms, err);
    akis_lock_release(scheduled->engine, lock);
    free(name);
    return rc;
}
