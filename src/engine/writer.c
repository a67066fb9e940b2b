/* The one task that moves an instance, from when it has work until it rests. */
#include "base/log.h"
#include "engine/history.h"
#include "engine/run.h"

enum {
    /* Callers who wait may have more writers than the backlog does, since a writer of the backlog
     * may itself be such a caller. */
    FOREGROUND_FACTOR = 4,
    RECOVERIES_BEFORE_TURNS = 2,
    MAX_RECOVERIES = 5,
    RETRY_MS = 500,
};

bool akis_has_room(const akis_engine *engine, bool in_background)
{
    size_t limit = (size_t)engine->env.limits->runs;
    if (engine->stopping)
        return false;
    return in_background ? !engine->backlog && engine->background_writers < limit
                         : engine->writers < limit * FOREGROUND_FACTOR;
}

static void tell_caller(akis_run *run)
{
    if (!run->acceptance)
        return;
    if (run->lost)
        aw_promise_reject(run->acceptance, run->lost);
    else
        aw_promise_resolve(run->acceptance, NULL, NULL);
    aw_promise_unref(run->acceptance);
    run->acceptance = NULL;
}

void akis_accept(akis_run *run)
{
    if (!run->provisional)
        return;
    run->provisional = false;
    tell_caller(run);
    if (run->writing)
        akis_run_leave(run);
}

void akis_end_turn(akis_run *run)
{
    if (run->has_turn)
        aw_semaphore_release(&run->engine->suspects_turn);
    run->has_turn = false;
}

/* Counts a recovery before doing anything that might crash the server again. Those that have been
 * through two take turns, and are counted only on theirs, so that a bystander is not blamed. */
static int answer_for_crash(akis_run *run)
{
    akis_instance *instance = run->instance;
    if (instance->recoveries >= MAX_RECOVERIES) {
        aw_error cause;
        aw_error_set(&cause, AKIS_POISONED,
                     "the server died %d times in a row while it ran this instance",
                     MAX_RECOVERIES);
        return akis_fail_hop(run, instance->hop, cause.status, &cause);
    }
    if (instance->recoveries >= RECOVERIES_BEFORE_TURNS) {
        int rc = aw_semaphore_acquire(&run->engine->suspects_turn);
        if (rc != AW_OK)
            return rc;
        run->has_turn = true;
    }
    instance->recoveries++;
    return akis_commit(run);
}

static void drop_hop(akis_run *run, akis_hop **slot, const char *overtaken_by)
{
    if (*slot)
        akis_record_overtaken(run, *slot, overtaken_by);
    akis_hop_free(*slot);
    *slot = NULL;
}

/* Takes up the first of the inbox or an overdue timeout, unless it no longer applies. */
static void take_next(akis_run *run, bool timed_out)
{
    akis_instance *instance = run->instance;
    akis_command command = {.transition = instance->workflow->special[AKIS_TIMEOUT]};
    if (!timed_out)
        command = akis_inbox_take(run);
    if (!command.transition && command.pause != instance->pause.number) {
        akis_command_free(&command);
        return;
    }

    const akis_transition *transition = command.transition;
    if (transition) {
        drop_hop(run, &instance->side, transition->key);
        drop_hop(run, &instance->hop, transition->key);
    }
    instance->hop = akis_begin_hop(run, &command);
    if (transition && !akis_is_available(transition, instance->state))
        drop_hop(run, &instance->hop, "stateChange");
}

/* Returns AW_OK when there is nothing left to do. */
static int work(akis_run *run)
{
    akis_instance *instance = run->instance;
    while (!instance->ending && (instance->hop || run->inbox_count)) {
        int rc = instance->hop ? akis_run_hop(run, &instance->hop) : AW_OK;
        if (rc == AKIS_HOP_OVERTAKEN)
            take_next(run, !akis_arrival_overtakes(run));
        else if (rc != AW_OK && rc != AKIS_HOP_FAILED)
            return rc;
        else if (!instance->hop && !instance->ending && run->inbox_count)
            take_next(run, false);
    }
    return AW_OK;
}

static void end_instance(akis_run *run)
{
    akis_instance *instance = run->instance;
    const char *why = instance->ending == AKIS_FAULTED ? "fault" : "completion";
    drop_hop(run, &instance->side, why);
    while (run->inbox_count) {
        akis_command command = akis_inbox_take(run);
        akis_hop *late = akis_hop_new(instance, &command);
        drop_hop(run, &late, why);
    }

    /* A fault only suspends: the hop and the timers stay, but not the caller's headers. */
    if (instance->hop) {
        if (instance->hop->step == AKIS_STEP_RECORD)
            akis_record_hop(run, instance->hop, instance->hop->command.payload, false);
        akis_doc_replace(&instance->hop->command.origin, NULL);
        akis_hop_drop_attempts(instance->hop);
    } else if (instance->ending == AKIS_COMPLETED) {
        instance->timer_count = 0;
        instance->timeout_ms = 0;
    }
    instance->status = instance->ending;
    instance->ending = 0;
    instance->completed_ms = aw_wall_ms();
}

static int come_to_rest(akis_run *run)
{
    akis_instance *instance = run->instance;
    if (instance->ending)
        end_instance(run);
    else if (!instance->pause.number && !akis_rests_busy(instance->state))
        instance->status = AKIS_ACTIVE;
    instance->working = false;
    run->pending.progressed = true;

    int rc = akis_commit(run);
    int64_t due_ms = akis_instance_due_ms(instance);
    if (rc == AW_OK && due_ms)
        akis_sweep_note(run->engine, AKIS_DUE, (akis_place){due_ms, run->id});
    return rc;
}

static void take_gate(akis_run *run)
{
    if (!run->provisional)
        aw_semaphore_acquire_shielded(&run->gate);
}

/* Returns AW_OK if the instance has come to rest, and holds the gate in any case. */
static int write_until_rest(akis_run *run)
{
    int rc = run->recovering ? answer_for_crash(run) : AW_OK;
    for (;;) {
        if (rc == AW_OK || rc == AKIS_HOP_FAILED)
            rc = work(run);
        if (rc != AW_OK)
            akis_commit(run); /* For the next start, if the server is stopping. */
        take_gate(run);
        if (rc != AW_OK)
            return rc;
        if (run->instance->ending || !run->inbox_count)
            return come_to_rest(run);
        akis_run_leave(run);
    }
}

static void count_writer(akis_engine *engine, bool in_background, int change)
{
    engine->writers += (size_t)change;
    engine->background_writers += in_background ? (size_t)change : 0;
    if (change < 0 && (engine->wants_room || engine->stopping))
        aw_cond_signal(&engine->sweep_wanted);
}

/* Returns whether the store still holds work that nobody has been told of. */
static bool write_and_leave(akis_run *run)
{
    int rc = write_until_rest(run);
    bool unattended = rc != AW_OK && !run->acceptance;
    tell_caller(run);
    akis_end_turn(run);
    akis_run_forget(run);
    run->writing = false;
    akis_run_leave(run);
    return unattended;
}

/* Has the sweep look again, from the start of both lines, after a while. */
static void retry_later(akis_engine *engine)
{
    if (engine->stopping || aw_sleep(RETRY_MS) != AW_OK)
        return;
    akis_sweep_note(engine, AKIS_QUEUED, (akis_place){0});
    akis_sweep_note(engine, AKIS_DUE, (akis_place){0});
}

static int write_accepted(void *arg)
{
    akis_run *run = arg;
    akis_engine *engine = run->engine;
    bool in_background = run->in_background;
    count_writer(engine, in_background, 1);
    run->holders++;
    run->writing = true;
    bool unattended = write_and_leave(run);
    akis_run_release(run);
    if (unattended)
        retry_later(engine);
    count_writer(engine, in_background, -1);
    return AW_OK;
}

bool akis_writer_start(akis_run *run, bool in_background)
{
    run->in_background = in_background;
    return akis_has_room(run->engine, in_background) &&
           aw_spawn(run->engine->writers_scope, "writer", write_accepted, run, NULL) == AW_OK;
}

static void fire_first_due(akis_run *run, int64_t due_ms)
{
    akis_instance *instance = run->instance;
    akis_command command = {0};
    if (due_ms == instance->timeout_ms) {
        command.transition = instance->workflow->special[AKIS_TIMEOUT];
    } else if (due_ms == instance->pause.due_ms) {
        command.pause = instance->pause.number;
    } else {
        command.transition = instance->timers[0].transition;
        memmove(instance->timers, instance->timers + 1,
                --instance->timer_count * sizeof(akis_timer));
    }
    akis_run_begin(run, &command);
}

/* The gate is held, and is given up. Returns as write_and_leave does. */
static bool write_if_waiting(akis_run *run)
{
    akis_engine *engine = run->engine;
    akis_instance *instance = run->instance;
    int64_t due_ms = akis_instance_due_ms(instance);
    bool due = !instance->working && due_ms && due_ms <= aw_wall_ms();
    if (run->writing || (!instance->working && !due)) {
        if (!run->writing && due_ms)
            akis_sweep_note(engine, AKIS_DUE, (akis_place){due_ms, run->id});
        akis_run_leave(run);
        return false;
    }

    run->recovering =
        engine->env.store->crashed && (due ? due_ms : instance->modified_ms) <= engine->opened_ms;
    run->writing = true;
    if (due)
        fire_first_due(run, due_ms);
    else
        akis_run_leave(run);
    return write_and_leave(run);
}

static int write_found(void *arg)
{
    akis_run *run = arg;
    akis_engine *engine = run->engine;
    count_writer(engine, true, 1);
    run->holders++;

    aw_error err;
    bool unattended;
    int rc = akis_run_enter(run, &err);
    if (rc == AW_OK) {
        unattended = write_if_waiting(run);
    } else {
        if (rc == AKIS_DAMAGED)
            rc = akis_condemn(run, &err);
        else if (!engine->stopping)
            akis_log("error", "instance %s: %s", akis_id_text(&run->id).chars, err.message);
        unattended = rc != AW_OK;
        akis_run_leave(run);
    }
    akis_run_release(run);
    if (unattended)
        retry_later(engine);
    count_writer(engine, true, -1);
    return AW_OK;
}

bool akis_writer_wake(akis_engine *engine, const akis_id *id)
{
    /* A writer that is there tells the sweep of whatever it leaves waiting. */
    akis_run *run = akis_run_hold(engine, id);
    bool attended = (run->writing && !run->acceptance) ||
                    aw_spawn(engine->writers_scope, "writer", write_found, run, NULL) == AW_OK;
    akis_run_release(run);
    return attended;
}
