/* An instance's transitions and tasks so far. */
#include "api/routes.h"
#include "api/shapes.h"
#include "engine/history.h"
#include "json/write.h"

static void put_route(aw_buf *out, const akis_past_hop *hop)
{
    akis_put_string(out, "fromState", hop->from);
    akis_put_string(out, "toState", hop->to);
    akis_put_string(out, "triggerType", hop->trigger);
}

static void put_hop(aw_buf *out, const akis_instance *instance, const akis_history *history,
                    size_t index)
{
    const akis_past_hop *hop = &history->hops[index];
    akis_put_record_id(out, "id", &instance->id, "hop", hop->number);
    akis_put_string(out, "transitionId", hop->transition);
    put_route(out, hop);
    akis_put_time(out, "startedAt", hop->started_ms);
    akis_put_time(out, "finishedAt", hop->ended_ms);
    if (hop->ended_ms)
        akis_put_seconds(out, "durationSeconds", hop->ended_ms - hop->started_ms);
    akis_put_string(out, "overtakenBy", hop->overtaken_by);
    akis_put_value(out, "body", hop->body);
    akis_put_value(out, "header", hop->headers);
    akis_put_time(out, "createdAt", hop->started_ms);
    akis_put_string(out, "createdBy", hop->actor);
    akis_put_string(out, "createdByBehalfOf", hop->subject);
    akis_put_string(out, "effectiveState", hop->to);
    const akis_state *state = hop->to ? akis_workflow_state(instance->workflow, hop->to) : NULL;
    if (state)
        akis_put_state_types(out, "effectiveStateType", "effectiveStateSubType", state);
    akis_put_string(out, "stage", hop->stage);
}

static void put_task(aw_buf *out, const akis_instance *instance, const akis_history *history,
                     size_t index)
{
    const akis_past_task *task = &history->tasks[index];
    akis_put_record_id(out, "id", &instance->id, "task", (int64_t)index);
    akis_put_string(out, "taskKey", task->key);
    akis_put_string(out, "transitionKey", history->hops[task->hop].transition);
    put_route(out, &history->hops[task->hop]);
    akis_put_string(out, "hook", task->list);
    akis_put_int(out, "order", task->order);
    akis_put_string(out, "status", strcmp(task->outcome, "success") == 0 ? "completed" : "faulted");
    akis_put_string(out, "businessStatus", task->outcome);
    akis_put_time(out, "startedAt", task->started_ms);
    akis_put_time(out, "finishedAt", task->ended_ms);
    akis_put_int(out, "durationMs", task->ended_ms - task->started_ms);
    akis_put_string(out, "error", task->error);
}

static int send_history(akis_exchange *x, const akis_instance *instance, bool tasks, aw_error *err)
{
    akis_history history = {0};
    int rc = akis_history_read(x->api->engine, instance, &history, err);
    if (rc == AW_OK) {
        aw_buf out = {0};
        aw_scope *aside = akis_step_aside(history.bytes);
        akis_begin_object(&out, NULL);
        akis_begin_array(&out, tasks ? "items" : "transitions");
        for (size_t i = 0; i < (tasks ? history.task_count : history.hop_count); i++) {
            akis_begin_object(&out, NULL);
            (tasks ? put_task : put_hop)(&out, instance, &history, i);
            akis_end_object(&out);
        }
        akis_end_array(&out);
        akis_end_object(&out);
        akis_step_back(aside);
        akis_send_json(x, 200, &out);
    }
    akis_history_free(&history);
    return rc;
}

static int send_transitions(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    return send_history(x, instance, false, err);
}

static int send_tasks(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    return send_history(x, instance, true, err);
}

static int route_transitions(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITHOUT_DATA, send_transitions, err);
}

static int route_tasks(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITHOUT_DATA, send_tasks, err);
}

const akis_route_entry akis_past_routes[] = {
    {"GET", AKIS_INSTANCE_PATH "/transitions", route_transitions, false},
    {"GET", AKIS_INSTANCE_PATH "/functions/tasks", route_tasks, false},
    {0},
};
