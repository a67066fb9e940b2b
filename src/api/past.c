/* An instance's transitions, tasks and versions of data so far. */
#include "api/paging.h"
#include "api/routes.h"
#include "api/shapes.h"
#include "base/text.h"
#include "engine/history.h"
#include "json/merge.h"
#include "json/write.h"

/* Each version in a page is written out whole, so a page can be far larger than the history. */
enum { MAX_PAGE_BYTES = 64 << 20 };

/* A history, and whom it is shown to. All that takes it runs off the loop if it is large. */
typedef struct {
    const akis_exchange *x;
    akis_doc *origin;
    const akis_instance *instance;
    bool sees_all;
    akis_history history;
} past;

typedef int past_writer(aw_buf *out, const past *p, aw_error *err);

static void put_visible(aw_buf *out, const char *name, const past *p, akis_doc *data)
{
    akis_doc *visible = data ? akis_visible_data(p->instance, data, p->origin) : NULL;
    akis_put_doc(out, name, visible);
    akis_doc_unref(visible);
}

static void put_body(aw_buf *out, const past *p, akis_value *body)
{
    if (p->sees_all) {
        akis_put_value(out, "body", body);
        return;
    }
    akis_doc *whole = akis_doc_of_value(body);
    put_visible(out, "body", p, whole);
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
    akis_begin_object(out, NULL);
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
    const akis_state *state = hop->to ? akis_workflow_state(p->instance->workflow, hop->to) : NULL;
    if (state)
        akis_put_state_types(out, "effectiveStateType", "effectiveStateSubType", state);
    akis_put_string(out, "stage", hop->stage);
    akis_end_object(out);
}

static void put_task(aw_buf *out, const past *p, size_t index)
{
    const akis_past_task *task = &p->history.tasks[index];
    akis_begin_object(out, NULL);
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
    akis_put_string(out, "error", p->sees_all ? task->error : NULL);
    akis_put_string(out, "settledAs", task->settled_as);
    akis_put_string(out, "settledBy", task->settled_by);
    akis_put_string(out, "item", p->sees_all ? task->item : NULL);
    akis_end_object(out);
}

static int write_transitions(aw_buf *out, const past *p, aw_error *err)
{
    (void)err;
    akis_begin_array(out, "transitions");
    for (size_t i = 0; i < p->history.hop_count; i++)
        put_hop(out, p, i);
    akis_end_array(out);
    return AW_OK;
}

static int write_tasks(aw_buf *out, const past *p, aw_error *err)
{
    (void)err;
    akis_begin_array(out, "items");
    for (size_t i = 0; i < p->history.task_count; i++)
        put_task(out, p, i);
    akis_end_array(out);
    return AW_OK;
}

/* Which of the `count` records of that kind has the id. `count` if none has. */
static size_t find_record(const past *p, const char *kind, size_t count, const akis_id *id)
{
    akis_id_chars wanted = akis_id_text(id);
    aw_buf candidate = {0};
    size_t index = 0;
    for (; index < count; index++) {
        aw_buf_truncate(&candidate, 0);
        akis_put_record_id(&candidate, NULL, &p->instance->id, kind, (int64_t)index);
        if (strstr(candidate.data, wanted.chars))
            break;
    }
    aw_buf_free(&candidate);
    return index;
}

/* Nothing records a task's actions, here or in vNext. */
static int write_actions(aw_buf *out, const past *p, aw_error *err)
{
    akis_id id;
    if (!akis_id_parse(aw_str_of(akis_query(p->x, "taskId")), &id))
        return aw_fail(err, AKIS_BAD_TASK_ID,
                       "taskId must be the id of one of the instance's tasks");
    size_t index = find_record(p, "task", p->history.task_count, &id);
    if (index == p->history.task_count)
        return aw_fail(err, AKIS_UNKNOWN_TASK, "the instance has no task %s",
                       akis_id_text(&id).chars);
    akis_put_id(out, "taskId", &id);
    akis_put_string(out, "taskKey", p->history.tasks[index].key);
    akis_put_json(out, "items", AW_STR("[]"));
    return AW_OK;
}

/* `data` may be NULL. */
static void put_version(aw_buf *out, const past *p, size_t index, akis_doc *data)
{
    int64_t number = (int64_t)index + 1;
    akis_put_record_id(out, "id", &p->instance->id, "data", (int64_t)index);
    akis_put_string(out, "version", p->history.writes[index].version);
    akis_put_int(out, "versionNo", number);
    akis_put_time(out, "enteredAt", p->history.writes[index].at_ms);
    akis_put_string(out, "eTag", akis_entity_tag(p->instance, number).chars);
    akis_put_bool(out, "isLatest", index + 1 == p->history.write_count);
    put_visible(out, "data", p, data);
}

static int write_version(aw_buf *out, const past *p, aw_error *err)
{
    const char *row = akis_route_value(p->x, "rowId");
    size_t count = p->history.write_count;
    akis_id id;
    size_t index = akis_id_parse(aw_str_of(row), &id) ? find_record(p, "data", count, &id) : count;
    if (index == count)
        return aw_fail(err, AKIS_UNKNOWN_INSTANCE, "the instance's data has no row \"%s\"", row);
    akis_doc *data = akis_history_replay(&p->history, index + 1);
    put_version(out, p, index, data);
    akis_doc_unref(data);
    return AW_OK;
}

/* The history is replayed once, up to the oldest. Each of the rest costs no more than its size. */
static int replay_page(const past *p, size_t oldest, size_t count, akis_doc **versions,
                       aw_error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        versions[i] = i ? akis_merge(versions[i - 1], p->history.writes[oldest + i].delta,
                                     AKIS_NULL_IS_STORED)
                        : akis_history_replay(&p->history, oldest + 1);
        bytes += akis_doc_size(versions[i]);
        if (i && bytes > MAX_PAGE_BYTES)
            return aw_fail(err, AKIS_TOO_LARGE,
                           "a page of versions may hold %d MiB; ask for a smaller pageSize",
                           MAX_PAGE_BYTES >> 20);
    }
    return AW_OK;
}

static int write_versions(aw_buf *out, const past *p, aw_error *err)
{
    int with_data =
        akis_word_index("false true", aw_str_of(akis_query(p->x, "includeData") ?: "true"));
    if (with_data < 0)
        return aw_fail(err, AKIS_BAD_REQUEST, "includeData must be true or false");
    akis_paging page;
    int rc = akis_read_paging(p->x, &page, err);
    if (rc != AW_OK)
        return rc;

    size_t total = p->history.write_count, count = akis_page_count(page, total);
    size_t oldest = count ? total - page.skip - count : 0;
    akis_doc *versions[AKIS_MAX_PAGE_SIZE] = {0};
    aw_scope *aside = akis_step_aside(with_data ? count * p->history.bytes : 0);
    rc = with_data ? replay_page(p, oldest, count, versions, err) : AW_OK;
    akis_begin_array(out, "items");
    while (count--) {
        akis_begin_object(out, NULL);
        put_version(out, p, oldest + count, rc == AW_OK ? versions[count] : NULL);
        akis_end_object(out);
        akis_doc_unref(versions[count]);
    }
    akis_end_array(out);
    akis_step_back(aside);
    akis_put_paging(out, page, total);
    return rc;
}

static int send_past(akis_exchange *x, past_writer *write, bool shows_deltas, aw_error *err)
{
    akis_instance *instance = NULL;
    int rc = akis_engine_read(x->api->engine, &x->address,
                              shows_deltas ? AKIS_WITH_DATA : AKIS_WITHOUT_DATA, &instance, err)
                 ?: akis_require_reader(x, instance, err);
    past p = {x, akis_origin_of(x), .instance = instance};
    aw_buf out = {0};
    rc = rc ?: akis_history_read(x->api->engine, instance, &p.history, err);
    if (rc == AW_OK) {
        p.sees_all = akis_sees_all(instance, p.origin);
        aw_scope *aside = akis_step_aside(p.history.bytes);
        akis_begin_object(&out, NULL);
        rc = write(&out, &p, err);
        akis_end_object(&out);
        akis_step_back(aside);
    }
    if (rc == AW_OK)
        akis_send_json(x, 200, &out);
    else
        aw_buf_free(&out);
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

static int route_versions(akis_exchange *x, aw_error *err)
{
    return send_past(x, write_versions, true, err);
}

static int route_version(akis_exchange *x, aw_error *err)
{
    return send_past(x, write_version, true, err);
}

const akis_route_entry akis_past_routes[] = {
    {"GET", AKIS_INSTANCE_PATH "/transitions", route_transitions, false},
    {"GET", AKIS_INSTANCE_PATH "/functions/tasks", route_tasks, false},
    {"GET", AKIS_INSTANCE_PATH "/functions/actions", route_actions, false},
    {"GET", AKIS_INSTANCE_PATH "/data/history", route_versions, false},
    {"GET", AKIS_INSTANCE_PATH "/data/history/{rowId}", route_version, false},
    {0},
};
