/* The list of a workflow's instances, and that of a domain's human tasks. */
#include "engine/lists/list.h"
#include "api/routes.h"
#include "base/text.h"
#include "json/write.h"

#include <inttypes.h>

enum { MAX_PAGE = 1000, PAGE_SIZE = 10, MAX_PAGE_SIZE = 100, MAX_ANSWER_MIB = 64 };

/* An answer that is being written. */
typedef struct {
    akis_exchange *x;
    aw_buf out;
    bool gone;
} answer;

static void note_hangup(void *arg)
{
    ((answer *)arg)->gone = true;
}

static akis_asker asker_for(akis_exchange *x,
                            int (*show)(void *arg, const akis_instance *instance, aw_error *err))
{
    answer *a = aw_arena_alloc(&x->arena, sizeof *a);
    a->x = x;
    akis_on_hangup(x, note_hangup, a);
    return (akis_asker){akis_origin_of(x), &a->gone, show, a};
}

static int check_room(const answer *a, aw_error *err)
{
    if (a->out.size > (size_t)MAX_ANSWER_MIB << 20)
        return aw_fail(err, AKIS_TOO_LARGE,
                       "the list passes the limit of %d MiB; ask for a smaller page",
                       MAX_ANSWER_MIB);
    return AW_OK;
}

/* A filter that was dropped, because it came twice or was misspelt, would give every row. Other
 * parameters may be meant for extensions. */
static int check_parameters(const akis_exchange *x, aw_error *err)
{
    for (size_t i = 0; i < x->query.count; i++) {
        const aw_header *given = &x->query.items[i];
        aw_str name = aw_str_of(given->name);
        bool is_question = akis_word_index("filter sort orderBy", name) >= 0;
        if (is_question && akis_query(x, given->name) != given->value)
            return aw_fail(err, AKIS_BAD_REQUEST, "%s is given twice", given->name);
        aw_str near = akis_nearest_word("filter orderBy groupBy aggregations", name);
        if (!is_question && near.data && *given->value == '{')
            return aw_fail(err, AKIS_BAD_REQUEST,
                           "there is no parameter %s; a list takes filter and orderBy, and groupBy "
                           "inside the filter",
                           given->name);
    }
    return AW_OK;
}

static int read_up_to(const akis_exchange *x, const char *name, int64_t most, int64_t *value,
                      aw_error *err)
{
    int rc = akis_query_int(x, name, value, err);
    if (rc == AW_OK && (*value < 1 || *value > most))
        rc = aw_fail(err, AKIS_BAD_REQUEST, "%s must be from 1 to %" PRId64, name, most);
    return rc;
}

static void put_links(aw_buf *out, akis_exchange *x, int64_t number, const akis_page *page)
{
    aw_buf rest = {};
    aw_buf_printf(&rest, "&pageSize=%zu", page->size);
    for (size_t i = 0; i < x->query.count; i++) {
        if (akis_word_index("page pageSize", aw_str_of(x->query.items[i].name)) >= 0)
            continue;
        akis_add_escaped(&rest, "&", aw_str_of(x->query.items[i].name));
        akis_add_escaped(&rest, "=", aw_str_of(x->query.items[i].value));
    }
    const struct {
        const char *name;
        int64_t number;
    } links[] = {{"self", number},
                 {"first", 1},
                 {"next", page->has_more && number < MAX_PAGE ? number + 1 : 0},
                 {"prev", number - 1}};
    akis_begin_object(out, "links");
    for (size_t i = 0; i < AW_COUNT(links); i++)
        akis_put_string(out, links[i].name,
                        links[i].number
                            ? aw_arena_printf(&x->arena, "%.*s?page=%" PRId64 "%s",
                                              AW_STR_ARG(x->path), links[i].number, rest.data)
                            : "");
    akis_end_object(out);
    aw_buf_free(&rest);
}

static int show_item(void *arg, const akis_instance *instance, aw_error *err)
{
    answer *a = arg;
    return check_room(a, err) ?: akis_put_list_item(&a->out, a->x, instance, err);
}

static int list_instances(akis_exchange *x, aw_error *err)
{
    int64_t number = 1, size = PAGE_SIZE;
    int rc = check_parameters(x, err) ?: read_up_to(x, "page", MAX_PAGE, &number, err)
                 ?: read_up_to(x, "pageSize", MAX_PAGE_SIZE, &size, err);
    if (rc != AW_OK)
        return rc;
    akis_report reasons = {};
    akis_question question = {.reasons = &reasons};
    akis_question_read(&question, akis_query(x, "filter"),
                       akis_query(x, "orderBy") ?: akis_query(x, "sort"));

    akis_page page = {.skip = (size_t)((number - 1) * size), .size = (size_t)size};
    akis_asker asker = asker_for(x, show_item);
    aw_buf *out = &((answer *)asker.arg)->out;
    akis_begin_object(out, nullptr);
    akis_begin_array(out, "items");
    rc = akis_engine_list(x->api->engine, &x->address, &question, &asker, &page, out, err);
    if (rc == AW_OK) {
        akis_end_array(out);
        put_links(out, x, number, &page);
        akis_end_object(out);
        akis_send_json(x, 200, out);
    } else {
        aw_buf_free(out);
        akis_send_problem(x, err, &reasons);
    }
    aw_arena_free(&question.arena);
    akis_report_free(&reasons);
    return AW_OK;
}

static void put_task(aw_buf *out, const akis_instance *instance, akis_doc *data)
{
    akis_value *task = akis_get(akis_doc_root(data), "humanTask");
    bool goes_by_key = instance->key && akis_instance_type(instance) == 'R';
    akis_begin_object(out, nullptr);
    akis_put_string(out, "instanceId",
                    goes_by_key ? instance->key : akis_id_text(&instance->id).chars);
    akis_put_id(out, "id", &instance->id);
    akis_put_string(out, "workflow", instance->workflow->key);
    akis_put_string(out, "title", akis_get_string(task, "title") ?: "");
    akis_put_string(out, "description", akis_get_string(task, "description") ?: "");
    akis_put_value(out, "dueBy", akis_get_loosely(task, "dueBy"));
    akis_put_value(out, "priority", akis_get_loosely(task, "priority"));
    akis_put_time(out, "createdAt", instance->created_ms);
    akis_put_bool(out, "vNext", true);
    akis_end_object(out);
}

/* The texts are the leaf's, whose data was not read with the family. */
static int show_task(void *arg, const akis_instance *instance, aw_error *err)
{
    answer *a = arg;
    const akis_instance *judged = akis_leaf(instance);
    akis_instance *leaf = nullptr;
    int rc = check_room(a, err)
                 ?: akis_engine_read_id(a->x->api->engine, &judged->id, AKIS_WITH_DATA, &leaf, err);
    /* If it has moved on meanwhile, it may be somebody else's now. */
    if (rc == AW_OK && leaf->state == judged->state) {
        akis_doc *data = akis_visible_data(leaf, leaf->data, akis_origin_of(a->x));
        aw_scope *aside = akis_step_aside(akis_doc_size(data));
        put_task(&a->out, instance, data);
        akis_step_back(aside);
        akis_doc_unref(data);
    }
    akis_instance_unref(leaf);
    return rc;
}

static int list_human_tasks(akis_exchange *x, aw_error *err)
{
    akis_asker asker = asker_for(x, show_task);
    aw_buf *out = &((answer *)asker.arg)->out;
    bool truncated = false;
    akis_begin_array(out, nullptr);
    int rc = akis_engine_human_tasks(x->api->engine, x->address.domain, &asker, &truncated, err);
    if (rc != AW_OK) {
        aw_buf_free(out);
        return rc;
    }
    akis_end_array(out);
    if (truncated)
        akis_set_header(x, "X-VNext-HumanTask-Truncated", "true");
    akis_send_json(x, 200, out);
    return AW_OK;
}

const akis_route_entry akis_list_routes[] = {
    {"GET", AKIS_WORKFLOW_PATH "/instances", .answer = list_instances},
    {"GET", AKIS_DOMAIN_PATH "/functions/human-task", .answer = list_human_tasks},
    {},
};
