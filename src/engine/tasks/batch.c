/* A few workers take the items of a fan-out in turn, until none is left or the join is decided. */
#include "engine/tasks/batch.h"

#include "engine/tasks/batch_doubt.h"

#include <inttypes.h>

/* Waking costs a look at every item, so only a delay that is long beside that is slept through. */
enum { SHORTEST_SLEEP_MS = 1000, ITEMS_FOR_EACH_MS = 10 };

typedef struct {
    akis_batch batch;
    akis_shown shown;
    aw_scope *scope;
    int64_t deadline_ms;
    int64_t wake_ms; /* Set if it has stopped to sleep. */
    size_t next, workers, idlers;
    aw_list delays; /* Of the idlers. */
    int stopped;    /* Why the batch has no result. */
} pool;

typedef struct {
    aw_link link;
    int64_t due_ms;
} delay;

/* Stops the workers if all of them only wait for retries. */
static void sleep_if_idle(pool *p)
{
    if (!p->batch.scene->run || !p->idlers || p->idlers < p->workers || aw_canceled() != AW_OK)
        return;
    int64_t wake_ms = p->deadline_ms;
    AW_LIST_EACH(link, &p->delays) {
        int64_t due_ms = AW_CONTAINER(link, delay, link)->due_ms;
        wake_ms = due_ms < wake_ms ? due_ms : wake_ms;
    }
    if (wake_ms - aw_wall_ms() > SHORTEST_SLEEP_MS + (int64_t)p->batch.count / ITEMS_FOR_EACH_MS) {
        p->wake_ms = wake_ms;
        aw_scope_cancel(p->scope);
    }
}

static int await_retry(pool *p, const akis_attempt *attempt)
{
    delay own = {.due_ms = attempt->tries.due_ms};
    aw_list_append(&p->delays, &own.link);
    p->idlers++;
    sleep_if_idle(p);
    int rc = akis_await_retry(attempt);
    p->idlers--;
    aw_list_remove(&p->delays, &own.link);
    return rc;
}

static void count_item(pool *p, const akis_attempt *attempt)
{
    akis_batch *batch = &p->batch;
    batch->succeeded += attempt->standing == AKIS_TASK_DONE && !attempt->failure;
    batch->failed += attempt->standing == AKIS_TASK_GIVEN_UP;
    if (batch->plan.join == AKIS_JOIN_ALL
            ? batch->failed
            : batch->plan.join == AKIS_JOIN_FIRST_SUCCESS && batch->succeeded)
        aw_scope_cancel(p->scope);
}

static int try_in_time(akis_scene *scene, int64_t limit_ms)
{
    aw_scope *deadline = scene->clock = aw_scope_enter(limit_ms);
    int rc = akis_try_task(scene);
    bool is_late = aw_scope_close(deadline) == AW_TIMEOUT && aw_canceled() == AW_OK;
    if (rc == AW_OK || !is_late)
        return rc;
    akis_attempt result = {
        .failure = aw_format("the item took over %" PRId64 " ms", limit_ms),
        .failure_code = aw_strdup("FanOut:ItemTimeout"),
        .failure_type = aw_strdup("Timeout"),
    };
    akis_end_try(scene, &result);
    return AW_OK;
}

/* Closes the item, or schedules its next try. Its row has no use for the response. */
static void settle(pool *p, const akis_scene *scene)
{
    akis_attempt *attempt = scene->attempt;
    if (!attempt->failure || !akis_needs_response(attempt))
        akis_doc_replace(&attempt->response, nullptr);
    p->batch.held_bytes -= attempt->held_bytes;
    p->batch.held_bytes += attempt->held_bytes = akis_attempt_size(attempt);

    akis_ruling ruling =
        attempt->failure ? akis_judge(scene, p->deadline_ms - aw_wall_ms()) : (akis_ruling){};
    akis_log_ruling(scene, &ruling);
    if (ruling.action == AKIS_RETRY)
        akis_schedule_retry(scene, &ruling);
    else if (!attempt->failure || akis_ruling_excuses(&ruling))
        attempt->standing = AKIS_TASK_DONE;
    else
        attempt->standing = AKIS_TASK_GIVEN_UP;
    count_item(p, attempt);
    akis_journal_item(scene->item);
}

static int run_item(pool *p, akis_item *item)
{
    akis_scene scene = *p->batch.scene;
    scene.entry = scene.entry->inner;
    scene.item = item;
    scene.attempt = &item->attempt;
    scene.held_bytes = &p->batch.held_bytes;
    scene.shown = &p->shown;
    scene.thrown = nullptr;
    akis_doc *described = scene.entry->mapping ? akis_describe_item(item) : nullptr;
    scene.argument = akis_doc_await_root(described);

    /* A result shares the commit of the worker's next request, unless a delay comes first. */
    int rc = AW_OK;
    while (rc == AW_OK && item->attempt.standing == AKIS_TASK_OPEN) {
        if (item->attempt.tries.due_ms)
            rc = akis_scene_commit(&scene) ?: await_retry(p, &item->attempt);
        rc = rc ?: try_in_time(&scene, p->batch.plan.item_ms);
        if (rc == AW_OK)
            settle(p, &scene);
    }
    akis_doc_unref(described);
    return rc;
}

static int work(void *arg)
{
    pool *p = arg;
    akis_run *run = p->batch.scene->run;
    while (p->next < p->batch.count && !p->stopped && aw_canceled() == AW_OK) {
        akis_item *item = &p->batch.items[p->next++];
        int rc = item->attempt.standing == AKIS_TASK_OPEN ? run_item(p, item) : AW_OK;
        if (rc != AW_OK && aw_canceled() == AW_OK)
            p->stopped = rc;
        if (aw_running_ns() > AKIS_SLICE_NS)
            aw_yield();
    }
    if (run && run->pending.has_result)
        p->stopped = akis_commit_journal(run) ?: p->stopped;
    p->workers--;
    sleep_if_idle(p);
    return AW_OK;
}

static int join_in(void *arg)
{
    ((pool *)arg)->workers++;
    return work(arg);
}

/* An item that has been answered, or settled, gets its row even if the join is decided. */
static void handle_answered(pool *p)
{
    if (!p->batch.scene->attempt->tries.once || p->wake_ms)
        return;
    p->scope = aw_scope_enter(AW_FOREVER);
    aw_scope_cancel(p->scope); /* Nothing is begun, or tried again. */
    for (size_t i = 0; i < p->batch.count && !p->batch.scene->engine->stopping; i++) {
        const akis_attempt *attempt = &p->batch.items[i].attempt;
        if (attempt->response && !attempt->tries.due_ms)
            run_item(p, &p->batch.items[i]);
    }
    aw_scope_close(p->scope);
}

/* The deadline starts afresh after a restart: the items are not to blame for the time in between.
 */
static int run_items(pool *p)
{
    akis_batch *batch = &p->batch;
    akis_attempt *attempt = batch->scene->attempt;
    int64_t resumed_ms = batch->scene->engine->resumed_ms;
    p->deadline_ms = (attempt->started_ms > resumed_ms ? attempt->started_ms : resumed_ms) +
                     batch->plan.batch_ms;
    p->scope = aw_scope_enter(p->deadline_ms - aw_wall_ms());
    for (size_t i = 0; i < batch->count; i++)
        count_item(p, &batch->items[i].attempt);

    /* This task is one of the workers, so a lack of stacks costs nothing but time. */
    p->workers = 1;
    for (int64_t i = 1; i < batch->plan.parallelism && p->next < batch->count; i++)
        aw_spawn(p->scope, "fan-out", join_in, p);
    work(p);
    batch->timed_out = aw_scope_close(p->scope) == AW_TIMEOUT;
    handle_answered(p);
    int rc = p->stopped ?: aw_canceled();
    if (rc != AW_OK || !p->wake_ms)
        return rc;
    attempt->tries.due_ms = p->wake_ms;
    return AKIS_HOP_SLEEPS;
}

int akis_run_batch(const akis_scene *scene, akis_value *request, bool resumes, akis_doc **response)
{
    pool p = {.batch = {scene, .id = akis_scene_idempotency_key(scene)}};
    aw_error err;
    int rc = akis_fan_out_read(request, &p.batch.plan, &err) != AW_OK
                 ? AKIS_SCRIPT_FAILED
                 : akis_batch_open(&p.batch, resumes, &err);
    if (rc == AKIS_SCRIPT_FAILED) {
        *response = akis_batch_refusal(&err);
        scene->attempt->tries.sendings = 0;
        rc = AW_OK;
    } else if (rc == AW_OK) {
        rc = run_items(&p);
        bool is_tracked = scene->entry->is_tracked;
        akis_doc *rows = rc == AW_OK || is_tracked ? akis_batch_response(&p.batch) : nullptr;
        if (is_tracked) /* Also if it was cut short: some items may have to be undone. */
            akis_take_stock(scene->attempt, rows);
        *response = rc == AW_OK ? akis_doc_ref(rows) : nullptr;
        akis_doc_unref(rows);
    }
    akis_shown_clear(&p.shown);
    akis_batch_close(&p.batch);
    return rc;
}
