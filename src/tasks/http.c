#include "base/aside.h"
#include "base/text.h"
#include "tasks/task.h"
#include "json/headers.h"
#include "json/write.h"

#include <aw/map.h>

#define MEMBERS "url method headers body contentType timeoutSeconds acceptedStatusCodes validateSsl"
#define METHODS "GET HEAD POST PUT PATCH DELETE OPTIONS"

enum { MAX_TIMEOUT_SECONDS = 86400, MAX_FORWARDED_BYTES = 1024 };

static int check_headers(akis_value *config, aw_error *err)
{
    akis_value *type = akis_get_loosely(config, "contentType");
    if (type && (!yyjson_is_str(type) || !aw_header_is_valid(AW_STR("type"), akis_value_str(type))))
        return aw_fail(err, AW_INVALID, "contentType must be one line of text");
    return akis_check_headers(akis_get(config, "headers"), err);
}

static int check_statuses(akis_value *accepted, aw_error *err)
{
    bool valid = yyjson_is_arr(accepted);
    AKIS_JSON_EACH_ITEM(item, accepted) {
        aw_str pattern = akis_value_text(item);
        valid = valid && pattern.size == 3 && strspn(pattern.data, "0123456789xX") >= 3;
    }
    return valid ? AW_OK
                 : aw_fail(err, AW_INVALID,
                           "acceptedStatusCodes must be a list like [\"404\", \"5xx\"]");
}

static int check(akis_value *config, aw_error *err)
{
    AKIS_JSON_EACH_MEMBER(name, value, config) {
        int index = akis_word_index(MEMBERS, akis_value_str(name));
        if (index < 0 || !strstr(MEMBERS, yyjson_get_str(name)))
            return aw_fail(err, AW_INVALID, "an HTTP task has no \"%s\"; it has: %s",
                           yyjson_get_str(name), MEMBERS);
    }
    aw_str url = akis_value_str(akis_get(config, "url"));
    double seconds = 0;
    akis_value_to_double(akis_get(config, "timeoutSeconds"), &seconds);
    if (!url.data || strlen(url.data) != url.size)
        return aw_fail(err, AW_INVALID, "url must be text");
    akis_value *method = akis_get_loosely(config, "method");
    if (method && akis_word_index(METHODS, akis_value_str(method)) < 0)
        return aw_fail(err, AW_INVALID, "method must be one of: %s", METHODS);
    if (seconds < 0.001 || seconds > MAX_TIMEOUT_SECONDS)
        return aw_fail(err, AW_INVALID, "timeoutSeconds must be a number above 0, up to %d",
                       MAX_TIMEOUT_SECONDS);
    if (!yyjson_is_bool(akis_get(config, "validateSsl")))
        return aw_fail(err, AW_INVALID, "validateSsl must be true or false");
    int rc = check_headers(config, err);
    return rc == AW_OK ? check_statuses(akis_get(config, "acceptedStatusCodes"), err) : rc;
}

typedef struct {
    aw_fetch_request fetch;
    aw_header *headers;
    aw_buf body;
    aw_arena arena;
} outgoing;

/* The first to name a header wins. */
static void offer_header(outgoing *out, const char *name, aw_str value)
{
    if (!value.size || aw_headers_get(out->fetch.headers, name))
        return;
    *AW_PUSH(out->headers, out->fetch.headers.count) =
        (aw_header){name, aw_arena_dup(&out->arena, value)};
    out->fetch.headers.items = out->headers;
}

static void choose_headers(outgoing *out, const akis_task_call *call)
{
    static const char *const forwarded[] = {"x-request-id", "sub",       "act_sub",
                                            "position",     "client_id", "role"};
    offer_header(out, "X-Workflow-Instance-Id", aw_str_of(akis_id_text(&call->instance).chars));
    offer_header(out, "Content-Type", akis_value_str(akis_get(call->request, "contentType")));
    AKIS_JSON_EACH_MEMBER(name, value, akis_get(call->request, "headers")) {
        offer_header(out, yyjson_get_str(name), akis_value_text(value));
    }
    offer_header(out, "Idempotency-Key", aw_str_of(akis_id_text(&call->idempotency_key).chars));
    offer_header(out, "User-Agent", AW_STR(AKIS_USER_AGENT));
    for (size_t i = 0; i < AW_COUNT(forwarded); i++) {
        aw_str value = akis_value_str(akis_get(call->caller_headers, forwarded[i]));
        if (value.size <= MAX_FORWARDED_BYTES)
            offer_header(out, forwarded[i], value);
    }
}

static int choose_body(outgoing *out, akis_value *body, aw_error *err)
{
    if (!body || akis_word_index("GET HEAD", aw_str_of(out->fetch.method)) >= 0)
        return AW_OK;
    offer_header(out, "Content-Type", AW_STR("application/json"));
    if (yyjson_is_str(body)) {
        out->fetch.body = akis_value_str(body);
        return AW_OK;
    }
    const char *type = aw_headers_get(out->fetch.headers, "content-type");
    if (!strcasestr(type, "json"))
        return aw_fail(err, AW_INVALID, "a body of type %s must be given as a string", type);
    akis_put_value(&out->body, NULL, body);
    out->fetch.body = aw_buf_str(&out->body);
    return AW_OK;
}

static int prepare(outgoing *out, const akis_task_call *call, aw_error *err)
{
    int rc = check(call->request, err);
    if (rc != AW_OK)
        return rc;
    double seconds = 0;
    akis_value_to_double(akis_get(call->request, "timeoutSeconds"), &seconds);
    const char *given = akis_get_string(call->request, "method");
    if (!given && akis_get_loosely(call->request, "body"))
        return aw_fail(err, AW_INVALID, "the task has a body, and so needs a method such as POST");
    char *method = aw_arena_dup(&out->arena, aw_str_of(given ?: "GET"));
    for (char *c = method; *c; c++)
        *c = aw_upper(*c);
    out->fetch = (aw_fetch_request){
        .method = method,
        .url = akis_get_string(call->request, "url"),
        .timeout_ms = (int64_t)(seconds * 1000 + 0.5),
        .max_body_bytes = (size_t)call->env->limits->response_bytes,
        .insecure = !akis_get_bool(call->request, "validateSsl"),
    };
    choose_headers(out, call);
    return choose_body(out, akis_get_loosely(call->request, "body"), err);
}

static bool is_accepted(akis_value *request, int status)
{
    const int digits[] = {status / 100, status / 10 % 10, status % 10};
    bool accepted = digits[0] == 2;
    AKIS_JSON_EACH_ITEM(item, akis_get(request, "acceptedStatusCodes")) {
        const char *pattern = akis_value_text(item).data;
        size_t same = 0;
        while (same < 3 && (aw_lower(pattern[same]) == 'x' || pattern[same] - '0' == digits[same]))
            same++;
        accepted |= same == 3;
    }
    return accepted;
}

/* Repeated headers are joined with commas. */
static void put_headers(aw_buf *out, aw_headers headers)
{
    aw_map first = {0};
    aw_buf *values = aw_alloc(headers.count * sizeof *values);
    for (size_t i = 0; i < headers.count; i++) {
        aw_str name = aw_str_of(headers.items[i].name);
        aw_buf *value = aw_map_get(&first, name) ?: &values[i];
        aw_map_put(&first, name, value);
        aw_buf_printf(value, "%s%s", value->data ? ", " : "", headers.items[i].value);
    }
    akis_begin_object(out, "headers");
    for (size_t i = 0; i < headers.count; i++) {
        if (values[i].data) {
            akis_put_name(out, aw_str_of(headers.items[i].name));
            akis_put_str(out, NULL, aw_buf_str(&values[i]));
        }
        aw_buf_free(&values[i]);
    }
    akis_end_object(out);
    aw_map_free(&first);
    free(values);
}

static void put_answer(aw_buf *out, const akis_task_call *call, const aw_response *answer)
{
    aw_error failure = {0};
    akis_doc *data = NULL;
    if (akis_doc_parse(answer->body, call->env->limits->nesting, &data, &failure) == AW_TOO_LARGE)
        aw_error_wrap(&failure, "the response");
    else if (!is_accepted(call->request, answer->status))
        aw_error_set(&failure, AW_IO, "HTTP %d %s", answer->status, aw_http_reason(answer->status));
    else
        failure.status = AW_OK;

    if (data)
        akis_put_doc(out, "data", data);
    else if (answer->body.size)
        akis_put_str(out, "data", answer->body);
    else
        akis_put_json(out, "data", AW_STR("null"));
    akis_put_str(out, "body", answer->body);
    akis_put_verdict(out, &akis_http_task, answer->status, failure.status ? failure.message : NULL);
    put_headers(out, answer->headers);
    akis_doc_unref(data);
}

static void put_metadata(aw_buf *out, const outgoing *sent, int rc, const aw_response *answer)
{
    akis_begin_object(out, "metadata");
    akis_put_string(out, "Url", sent->fetch.url);
    akis_put_string(out, "Method", sent->fetch.method);
    if (answer)
        akis_put_string(out, "ReasonPhrase",
                        *answer->reason ? answer->reason : aw_http_reason(answer->status));
    else if (rc != AW_INVALID)
        akis_put_string(out, "ExceptionType",
                        rc == AW_TIMEOUT     ? "Timeout"
                        : rc == AW_TOO_LARGE ? "TooLarge"
                                             : "Network");
    akis_end_object(out);
}

static int perform(const akis_task_call *call, akis_doc **response)
{
    int64_t began_ns = aw_now_ns();
    outgoing sent = {0};
    aw_response *answer = NULL;
    aw_error err;
    aw_scope *aside = akis_step_aside(call->request_bytes);
    int rc = prepare(&sent, call, &err);
    akis_step_back(aside);
    if (rc == AW_OK)
        rc = aw_fetch(call->env->client, &sent.fetch, &answer, &err);

    int canceled = answer ? AW_OK : aw_canceled();
    if (canceled == AW_OK) {
        aw_buf out = {0};
        int64_t duration_ms = aw_ms_since(began_ns);
        aside = akis_step_aside(answer ? answer->body.size : 0);
        akis_begin_object(&out, NULL);
        if (answer) {
            put_answer(&out, call, answer);
        } else {
            akis_put_json(&out, "data", AW_STR("null"));
            akis_put_verdict(&out, &akis_http_task, rc == AW_INVALID ? 500 : 0, err.message);
        }
        put_metadata(&out, &sent, rc, answer);
        akis_put_int(&out, "executionDurationMs", duration_ms);
        akis_end_object(&out);
        *response = akis_doc_take(&out);
        akis_step_back(aside);
    }
    aw_response_free(answer);
    aw_buf_free(&sent.body);
    aw_arena_free(&sent.arena);
    free(sent.headers);
    return canceled;
}

const akis_task_type akis_http_task = {
    .number = 6,
    .name = "Http",
    .supported = true,
    .members = MEMBERS,
    .defaults = "{\"url\":\"\",\"headers\":{},\"timeoutSeconds\":30,"
                "\"acceptedStatusCodes\":[],\"validateSsl\":true}",
    .required = "url",
    .check = check,
    .perform = perform,
};
