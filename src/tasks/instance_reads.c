/* The tasks that read an instance, its data or a list. Each is a GET of the server's own API, so
 * that it gives exactly what that endpoint does. */
#include "base/aside.h"
#include "base/error.h"
#include "base/text.h"
#include "tasks/response.h"
#include "tasks/target.h"
#include "json/write.h"

/* What tells the three types apart. */
typedef struct {
    const akis_task_type *type;
    akis_target_kind kind;
    const char *path_end;
    void (*add_query)(aw_buf *url, akis_value *request);
    void (*put_metadata)(aw_buf *out, akis_value *request, const aw_response *answer);
} reading;

static void write_url(aw_buf *url, const reading *how, const akis_task_call *call,
                      const akis_target *target)
{
    aw_scope *aside = akis_step_aside(call->request_bytes);
    akis_add_escaped(url, "/api/v1/", aw_str_of(target->domain));
    akis_add_escaped(url, "/workflows/", aw_str_of(target->flow));
    akis_add_escaped(url, target->instance ? "/instances/" : "/instances",
                     aw_str_of(target->instance));
    aw_buf_add(url, aw_str_of(how->path_end));
    how->add_query(url, call->request);
    akis_step_back(aside);
}

static int look_up(const akis_task_call *call, akis_lookup *lookup, aw_error *err)
{
    const akis_limits *limits = call->env->limits;
    if (strlen(lookup->target) > (size_t)limits->header_bytes)
        return aw_fail(err, AKIS_HEADERS_TOO_LARGE, "the query exceeds the limit of %zu bytes",
                       (size_t)limits->header_bytes);
    aw_scope *deadline = aw_scope_enter(akis_call_timeout_ms(call->request));
    int rc = call->env->look_up(call->env->api, lookup, err);
    aw_scope_close(deadline);
    if (rc == AW_OK && lookup->body.size > (size_t)limits->response_bytes)
        return aw_fail(err, AW_TOO_LARGE, "the response exceeds the limit of %zu bytes",
                       (size_t)limits->response_bytes);
    return rc;
}

static int perform_read(const reading *how, const akis_task_call *call, akis_doc **response)
{
    akis_reply reply = akis_reply_begin(how->type, call);
    akis_target target = {};
    akis_lookup lookup = {};
    aw_buf url = {};
    aw_error err;
    int rc = akis_target_of(how->type, call, how->kind, true, &target, &err);
    if (rc == AW_OK) {
        write_url(&url, how, call, &target);
        lookup = (akis_lookup){url.data, target.headers.all, .origin = target.origin};
        rc = look_up(call, &lookup, &err);
    }

    reply.from_us = true;
    if (rc == AW_OK)
        akis_reply_answer(&reply, &lookup.answer);
    else
        akis_reply_failure(&reply, &err);
    if (rc == AW_OK && lookup.answer.status == 200 && how->put_metadata)
        how->put_metadata(&reply.out, call->request, &lookup.answer);
    aw_buf_free(&url);
    aw_buf_free(&lookup.body);
    aw_arena_free(&lookup.arena);
    akis_target_free(&target);
    return akis_reply_end(&reply, rc, response);
}

static int check_single(const akis_task_type *type, akis_value *config, aw_error *err)
{
    return akis_check_target(type, config, err)
               ?: akis_check_list_of_lines(config, "extensions", err);
}

static void add_extensions(aw_buf *url, akis_value *request)
{
    const char *lead = "?extensions=";
    AKIS_JSON_EACH_ITEM(extension, akis_get(request, "extensions")) {
        akis_add_escaped(url, lead, akis_value_str(extension));
        lead = ",";
    }
}

#define SINGLE_TASK                                                                                \
    .supported = true, .members = "instanceId key extensions " AKIS_TARGET_MEMBERS,                \
    .defaults = "{" AKIS_CALL_DEFAULTS "}", .required = "flow"

static int check_data(akis_value *config, aw_error *err)
{
    return check_single(&akis_data_task, config, err);
}

static int read_data(const akis_task_call *call, akis_doc **response)
{
    static const reading how = {&akis_data_task, AKIS_TO_INSTANCE, "/functions/data",
                                add_extensions, nullptr};
    return perform_read(&how, call, response);
}

const akis_task_type akis_data_task = {
    .number = 13,
    .name = "GetInstanceData",
    .alias = "data",
    .title = "a data",
    SINGLE_TASK,
    .check = check_data,
    .perform = read_data,
};

static int check_instance(akis_value *config, aw_error *err)
{
    return check_single(&akis_instance_task, config, err);
}

static int read_instance(const akis_task_call *call, akis_doc **response)
{
    static const reading how = {&akis_instance_task, AKIS_TO_INSTANCE, "", add_extensions, nullptr};
    return perform_read(&how, call, response);
}

const akis_task_type akis_instance_task = {
    .number = 19,
    .name = "GetInstance",
    .alias = "instance",
    .title = "an instance",
    SINGLE_TASK,
    .check = check_instance,
    .perform = read_instance,
};

static bool is_expression(akis_value *value)
{
    return yyjson_is_obj(value) || yyjson_is_str(value);
}

static int check_list(akis_value *config, aw_error *err)
{
    akis_value *filter = akis_get_loosely(config, "filter"),
               *sort = akis_get_loosely(config, "sort");
    bool valid = !filter || is_expression(filter) || yyjson_is_arr(filter);
    AKIS_JSON_EACH_ITEM(part, filter) {
        valid = valid && is_expression(part);
    }
    if (!valid)
        return aw_fail(err, AW_INVALID, "filter must be an object, its text, or a list of those");
    if (sort && !is_expression(sort))
        return aw_fail(err, AW_INVALID, "sort must be an object, or a field like \"-createdAt\"");
    int rc = akis_check_target(&akis_list_task, config, err);
    return rc ?: akis_check_count(config, "page", 1, err)
                    ?: akis_check_count(config, "pageSize", 1, err);
}

/* An object, or the text of one. The endpoint finds out whether it is. */
static void put_expression(aw_buf *out, akis_value *value)
{
    if (yyjson_is_str(value))
        akis_put_json(out, nullptr, aw_str_trim(akis_value_str(value)));
    else
        akis_put_value(out, nullptr, value);
}

static void put_filter(aw_buf *out, akis_value *filter)
{
    if (yyjson_arr_size(filter) <= 1) {
        put_expression(out, yyjson_is_arr(filter) ? yyjson_arr_get_first(filter) : filter);
        return;
    }
    akis_begin_object(out, nullptr);
    akis_begin_array(out, "and");
    AKIS_JSON_EACH_ITEM(part, filter) {
        put_expression(out, part);
    }
    akis_end_array(out);
    akis_end_object(out);
}

/* "-CreatedAt" is the older spelling of {"field": "createdAt", "direction": "desc"}. */
static void put_sort(aw_buf *out, akis_value *sort)
{
    aw_str text = aw_str_trim(akis_value_str(sort));
    if (!text.size || *text.data == '{') {
        put_expression(out, sort);
        return;
    }
    bool descends = *text.data == '-';
    char *field = aw_str_dup((aw_str){text.data + descends, text.size - descends});
    *field = aw_lower(*field);
    akis_begin_object(out, nullptr);
    akis_put_string(out, "field", field);
    akis_put_string(out, "direction", descends ? "desc" : "asc");
    akis_end_object(out);
    free(field);
}

static void add_parameter(aw_buf *url, const char *lead, void (*put)(aw_buf *, akis_value *),
                          akis_value *value)
{
    aw_buf text = {};
    put(&text, value);
    if (text.size)
        akis_add_escaped(url, lead, aw_buf_str(&text));
    aw_buf_free(&text);
}

static void add_list_query(aw_buf *url, akis_value *request)
{
    aw_buf_printf(url, "?page=%d&pageSize=%d", (int)akis_get_int(request, "page"),
                  (int)akis_get_int(request, "pageSize"));
    add_parameter(url, "&filter=", put_filter, akis_get_loosely(request, "filter"));
    add_parameter(url, "&sort=", put_sort, akis_get_loosely(request, "sort"));
}

static void put_list_metadata(aw_buf *out, akis_value *request, const aw_response *answer)
{
    aw_scope *aside = akis_step_aside(answer->body.size);
    akis_doc *doc = akis_doc_of(answer->body);
    akis_value *page = akis_doc_root(doc), *items = akis_get(page, "items");
    akis_put_int(out, "Page", akis_get_int(request, "page"));
    akis_put_int(out, "PageSize", akis_get_int(request, "pageSize"));
    akis_put_int(out, "ItemCount", (int64_t)yyjson_arr_size(items));
    akis_put_bool(out, "HasNext", akis_option(akis_get(page, "links"), "next") != nullptr);
    akis_put_bool(out, "Grouped", akis_get(yyjson_arr_get_first(items), "keys") != nullptr);
    akis_doc_unref(doc);
    akis_step_back(aside);
}

static int read_list(const akis_task_call *call, akis_doc **response)
{
    static const reading how = {&akis_list_task, AKIS_TO_WORKFLOW, "", add_list_query,
                                put_list_metadata};
    return perform_read(&how, call, response);
}

const akis_task_type akis_list_task = {
    .number = 15,
    .name = "GetInstances",
    .alias = "list",
    .title = "a list",
    .supported = true,
    .members = "filter sort page pageSize " AKIS_TARGET_MEMBERS,
    .defaults = "{\"page\":1,\"pageSize\":10," AKIS_CALL_DEFAULTS "}",
    .required = "flow",
    .check = check_list,
    .perform = read_list,
};
