/* An instance's transitions and tasks so far. */
#include "api/routes.h"
#include "api/shapes.h"
#include "engine/history.h"
#include "json/write.h"

/* A history, and whom it is shown to. All that takes it runs off the loop if it is large. */
typedef struct {
    const akis_exchange *x;
    akis_doc *origin;
    const akis_instance *instance;
    bool sees_all;
    akis_history history;
} past;

typedef int past_writer(aw_buf *out, const past *p, aw_error *err);

static void put_body(aw_buf *out, const past *p, akis_value *body)
{
    if (p->sees_all) {
        akis_put_value(out, "body", body);
        return;
    }
    akis_doc *whole = akis_doc_of_value(body);
    akis_doc *visible = akis_visible_data(p->instance, whole, p->origin);
    akis_put_doc(out, "body", visible);
    akis_doc_unref(visible);
    akis_doc_unref(whole);
}

static void put_route(aw_buf *out, const akis_past_hop *hop)
{
    akis_put_string(out, "fromState", hop->from);
    akis_put_string(out, "toState", hop->to);
    akis_put_string(out, "triggerType", hop->trigger);
}

static void put_hop(aw_buf *out, const past *p, size_t index)
{
    const akis_past_hop *hop = &p->history.hops[index];
    akis_begin_object(out, nullptr);
    akis_put_record_id(out, "id", &p->instance->id, "hop", hop->number);
    akis_put_string(out, "transitionId", hop->transition);
    put_route(out, hop);
    akis_put_time(out, "startedAt", hop->started_ms);
    akis_put_time(out, "finishedAt", hop->ended_ms);
    if (hop->ended_ms)
        akis_put_seconds(out, "durationSeconds", hop->ended_ms - hop->started_ms);
    akis_put_string(out, "overtakenBy", hop->overtaken_by);
    put_body(out, p, hop->body);
    akis_put_value(out, "header", hop->headers);
    akis_put_time(out, "createdAt", hop->started_ms);
    akis_put_string(out, "createdBy", hop->actor);
    akis_put_string(out, "createdByBehalfOf", hop->subject);
    akis_put_string(out, "effectiveState", hop->to);
    const akis_state *state =
        hop->to ? akis_workflow_state(p->instance->workflow, hop->to) : nullptr;
    if (state)
        akis_put_state_types(out, "effectiveStateType", "effectiveStateSubType", state);
    akis_put_string(out, "stage", hop->stage);
    akis_end_object(out);
}

static void put_task(aw_buf *out, const past *p, size_t index)
{
    const akis_past_task *task = &p->history.tasks[index];
    akis_begin_object(out, nullptr);
    akis_put_record_id(out, "id", &p->instance->id, "task", (int64_t)index);
    akis_put_string(out, "taskKey", task->key);
    akis_put_string(out, "transitionKey", p->history.hops[task->hop].transition);
    put_route(out, &p->history.hops[task->hop]);
    akis_put_string(out, "hook", task->list);
    akis_put_int(out, "order", task->order);
    akis_put_string(out, "status", strcmp(task->outcome, "success") == 0 ? "completed" : "faulted");
    akis_put_string(out, "businessStatus", task->outcome);
    akis_put_time(out, "startedAt", task->started_ms);
    akis_put_time(out, "finishedAt", task->ended_ms);
    akis_put_int(out, "durationMs", task->ended_ms - task->started_ms);
    akis_put_string(out, "error", p->sees_all ? task->error : nullptr);
    akis_put_string(out, "settledAs", task->settled_as);
    akis_put_string(out, "settledBy", task->settled_by);
    akis_put_string(out, "item", p->sees_all ? task->item : nullptr);
    akis_end_object(out);
}

static int write_transitions(aw_buf *out, const past *p, aw_error *)
{
    akis_begin_array(out, "transitions");
    for (size_t i = 0; i < p->history.hop_count; i++)
        put_hop(out, p, i);
    akis_end_array(out);
    return AW_OK;
}

static int write_tasks(aw_buf *out, const past *p, aw_error *)
{
    akis_begin_array(out, "items");
    for (size_t i = 0; i < p->history.task_count; i++)
        put_task(out, p, i);
    akis_end_array(out);
    return AW_OK;
}

/* The count of the tasks if none has the id. */
static size_t find_task(const past *p, const akis_id *wanted)
{
    size_t index = 0;
    for (; index < p->history.task_count; index++) {
        akis_id id = akis_record_id(&p->instance->id, "task", (int64_t)index);
        if (akis_id_compare(&id, wanted) == 0)
            break;
    }
    return index;
}

/* Nothing records a task's actions, here or in vNext. */
static int write_actions(aw_buf *out, const past *p, aw_error *err)
{
    akis_id id;
    if (!akis_id_parse(aw_str_of(akis_query(p->x, "taskId")), &id))
        return aw_fail(err, AKIS_BAD_TASK_ID,
                       "taskId must be the id of one of the instance's tasks");
    size_t index = find_task(p, &id);
    if (index == p->history.task_count)
        return aw_fail(err, AKIS_UNKNOWN_TASK, "the instance has no task %s",
                       akis_id_text(&id).chars);
    akis_put_id(out, "taskId", &id);
    akis_put_string(out, "taskKey", p->history.tasks[index].key);
    akis_put_json(out, "items", AW_STR("[]"));
    return AW_OK;
}

static int send_past(akis_exchange *x, past_writer *write, bool shows_deltas, aw_error *err)
{
    akis_instance *instance = nullptr;
    int rc = akis_engine_read(x->api->engine, &x->address,
                              shows_deltas ? AKIS_WITH_DATA : AKIS_WITHOUT_DATA, &instance, err)
                 ?: akis_require_reader(x, instance, err);
    past p = {x, akis_origin_of(x), .instance = instance};
    aw_buf out = {};
    rc = rc ?: akis_history_read(x->api->engine, instance, &p.history, err);
    if (rc == AW_OK) {
        p.sees_all = akis_sees_all(instance, p.origin);
        aw_scope *aside = akis_step_aside(p.history.bytes);
        akis_begin_object(&out, nullptr);
        rc = write(&out, &p, err);
        akis_end_object(&out);
        akis_step_back(aside);
    }
    akis_send_unless_failed(x, &out, rc);
    akis_history_free(&p.history);
    akis_instance_unref(instance);
    return rc;
}

static int route_transitions(akis_exchange *x, aw_error *err)
{
    return send_past(x, write_transitions, true, err);
}

static int route_tasks(akis_exchange *x, aw_error *err)
{
    return send_past(x, write_tasks, false, err);
}

static int route_actions(akis_exchange *x, aw_error *err)
{
    return send_past(x, write_actions, false, err);
}

const akis_route_entry akis_past_routes[] = {
    {"GET", AKIS_INSTANCE_PATH "/transitions", route_transitions, false},
    {"GET", AKIS_INSTANCE_PATH "/functions/tasks", route_tasks, false},
    {"GET", AKIS_INSTANCE_PATH "/functions/actions", route_actions, false},
    {"GET", AKIS_INSTANCE_PATH "/data/history", akis_route_versions, false},
    {"GET", AKIS_INSTANCE_PATH "/data/history/{rowId}", akis_route_version, false},
    {},
};
