/* Starts and transitions that tasks ask for. Each is a request like a client's, under the task's
 * idempotency key, so one that a crash repeats joins the first. */
#include "engine/tasks/calls.h"

#include "engine/permit.h"
#include "engine/run.h"
#include "engine/tasks/waits.h"
#include "json/write.h"

enum { FIRST_RETRY_MS = 4, LOOK_MS = 200 };

typedef struct {
    akis_engine *engine;
    const akis_order *order;
    akis_request request;
    akis_accepted accepted;
    akis_id_chars target_id;
    akis_wait wait;
    akis_watch watch;
    aw_cond rested;
    akis_instance *outcome;
} calling;

static void on_rest(akis_watch *watch, akis_instance *instance)
{
    calling *c = AW_CONTAINER(watch, calling, watch);
    c->outcome = c->outcome ?: akis_instance_ref(instance);
    akis_watch_stop(c->engine, watch);
    akis_wait_end(&c->wait);
    aw_cond_signal(&c->rested);
}

static int wait_for(calling *c, const akis_id *id, aw_error *err)
{
    return akis_wait_for(&c->wait, id, c->order->flow, !c->watch.own_rest, err);
}

/* Comes before the transition is asked for, so that one which would close a cycle is never taken.
 * What a parent takes itself does not wait for its subflow, which may well be the caller. */
static int wait_for_addressee(calling *c, aw_error *err)
{
    akis_instance *target = nullptr;
    int rc = akis_engine_read(c->engine, &c->request.address, AKIS_WITHOUT_DATA, &target, err);
    if (rc != AW_OK)
        return rc;
    const akis_transition *transition =
        akis_named_transition(target->workflow, target->state, c->order->transition);
    c->watch.own_rest = akis_awaits_child(target) && akis_parent_keeps(transition, target->state);
    c->target_id = akis_id_text(&target->id);
    c->request.address.instance = c->target_id.chars;
    rc = wait_for(c, &target->id, err);
    akis_instance_unref(target);
    return rc;
}

/* Callers keep their writers while they wait, and may have them all. So whoever is waited for gets
 * one past the limit, and past the backlog. */
static void find_writers(calling *c)
{
    akis_engine *engine = c->engine;
    akis_instance *family = nullptr;
    if (engine->stopping || (!engine->backlog && !engine->wants_room) ||
        akis_engine_read_id(engine, &c->wait.target, AKIS_WITHOUT_DATA, &family, nullptr) != AW_OK)
        return;
    for (const akis_instance *member = family; member && !engine->stopping;
         member = member->child) {
        if (akis_is_at_work(member))
            akis_writer_wake(engine, &member->id);
    }
    akis_instance_unref(family);
}

static int submit(calling *c, bool watching, aw_error *err)
{
    akis_submit_fn *to_engine = c->order->transition ? akis_engine_transition : akis_engine_start;
    c->request.watch = watching ? &c->watch : nullptr;
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    int rc = to_engine(c->engine, &c->request, &c->accepted, err);
    aw_scope_close(shield);
    if (rc == AW_OK && watching && !c->accepted.watched)
        rc = aw_fail(err, AKIS_STORE_FAILED, "the store cannot be read");
    if (rc != AW_OK)
        akis_watch_stop(c->engine, &c->watch);
    return rc;
}

static int try_once(calling *c, aw_error *err)
{
    bool sync = c->order->sync;
    int rc = akis_engine_catch_up(c->engine, c->order->domain, c->order->flow, err);
    if (rc == AW_OK && sync && c->order->transition)
        rc = wait_for_addressee(c, err);
    rc = rc ?: submit(c, sync, err);

    /* With no writer to be had it joins the backlog, and its repeat watches it there. */
    if (rc == AKIS_OVERLOADED && sync && !c->engine->stopping)
        rc = submit(c, false, err) ?: submit(c, true, err);
    if (rc == AKIS_BUSY && !sync)
        rc = wait_for_addressee(c, err) ?: rc;
    return rc;
}

/* When time runs out, the last refusal stands. */
static int be_accepted(calling *c, aw_error *err)
{
    aw_retry retry = {.limit = AW_FOREVER, .first_ms = FIRST_RETRY_MS, .max_ms = LOOK_MS};
    aw_error cause;
    int rc = try_once(c, err);
    while (rc == AKIS_BUSY || rc == AKIS_STORE_FAILED) {
        find_writers(c);
        if (aw_retry_wait(&retry, AW_BACKOFF) != AW_OK)
            break;
        int latest = try_once(c, &cause);
        if (latest < 0)
            break;
        rc = latest;
        *err = cause;
    }
    return rc;
}

/* A stopping server leaves work unfinished, and the call is then made again at its next start. */
static bool is_abandoned(const calling *c)
{
    return c->engine->stopping && !aw_map_get(&c->engine->runs, akis_id_bytes(&c->accepted.id));
}

static int await_rest(calling *c, aw_error *err)
{
    int rc = AW_OK;
    for (bool is_entered = false; rc == AW_OK && !c->outcome; is_entered = true) {
        /* After a 4xx, a retry by hand would make the request anew. */
        if ((is_entered ? akis_wait_probe(&c->wait, err) : wait_for(c, &c->accepted.id, err)) !=
            AW_OK)
            return err->status = AKIS_CALLED_INTO_CYCLE;
        find_writers(c);
        if (!c->outcome)
            aw_cond_wait(&c->rested, LOOK_MS);
        if (!c->outcome && aw_canceled())
            rc = aw_fail(err, aw_canceled(),
                         "the instance %s of \"%s\" did not come to rest in time",
                         akis_id_text(&c->accepted.id).chars, c->order->flow);
        else if (!c->outcome && is_abandoned(c))
            rc = akis_engine_health(c->engine, err);
    }
    return rc;
}

static void put_summary(aw_buf *out, const calling *c)
{
    char status = (char)(c->outcome ? akis_effective_status(c->outcome) : AKIS_STATUS_BUSY);
    akis_put_id(out, "id", &c->accepted.id);
    akis_put_str(out, "status", (aw_str){&status, 1});
}

static void put_data(aw_buf *out, const calling *c)
{
    const akis_instance *outcome = c->outcome;
    akis_begin_object(out, nullptr);
    put_summary(out, c);
    if (outcome) {
        akis_doc *visible = akis_visible_data(outcome, outcome->data, c->order->origin);
        akis_put_string(out, "currentState", outcome->state->key);
        akis_put_doc_aside(out, "attributes", visible);
        akis_doc_unref(visible);
    }
    if (c->request.parent) {
        akis_id link = akis_link_id(&c->accepted.id);
        akis_put_id(out, "correlationId", &link);
        akis_begin_object(out, "value");
        put_summary(out, c);
        akis_end_object(out);
        akis_put_id(out, "subFlowInstanceId", &c->accepted.id);
    }
    akis_end_object(out);
}

int akis_engine_order(const akis_task_call *call, const akis_order *order, aw_buf *data,
                      aw_error *err)
{
    const akis_instance *caller = call->run ? call->run->instance : nullptr;
    if (order->kind == AKIS_ORDER_SUBPROCESS && !caller)
        return aw_fail(err, AW_INVALID, "only a workflow can have a subprocess; use a start task");

    /* The key is its own fingerprint: a retry may shape another body, and is the same call still.
     */
    calling c = {
        .engine = call->engine,
        .order = order,
        .request = {.address = {order->domain, order->flow, order->instance},
                    .version = order->version,
                    .transition = order->transition,
                    .key = order->key,
                    .payload = order->payload,
                    .tags = order->tags,
                    .origin = order->origin,
                    .idempotency_key = &call->idempotency_key,
                    .fingerprint = &call->idempotency_key,
                    .repeats_for_ever = caller != nullptr,
                    .parent = order->kind == AKIS_ORDER_SUBPROCESS ? caller : nullptr,
                    .insists_on_waiting = true},
        .wait = {call->engine, .waiter = caller},
        .watch = {on_rest, .rest_only = true},
        .rested.what = "another instance to rest",
    };
    int rc = be_accepted(&c, err);
    if (rc == AW_OK && order->sync)
        rc = await_rest(&c, err);
    akis_watch_stop(c.engine, &c.watch);
    akis_wait_end(&c.wait);
    if (rc == AW_OK)
        put_data(data, &c);
    akis_instance_unref(c.outcome);
    return rc;
}
