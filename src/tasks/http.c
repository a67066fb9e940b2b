#include "tasks/http.h"

#include "base/aside.h"
#include "base/text.h"
#include "tasks/response.h"
#include "json/write.h"

#define METHODS "GET HEAD POST PUT PATCH DELETE OPTIONS"

typedef struct {
    aw_fetch_request fetch;
    akis_call_headers headers;
    aw_buf url, body;
    akis_ticket *ticket; /* null without a connection. */
    bool has_left;
} outgoing;

int akis_check_http_options(const akis_task_type *type, akis_value *config, aw_error *err)
{
    aw_str url = akis_value_str(akis_get(config, "url"));
    if (!url.data || strlen(url.data) != url.size)
        return aw_fail(err, AW_INVALID, "url must be text");
    return akis_check_lines(config, "connection", err)
               ?: akis_check_call_options(type, config, err);
}

static int choose_body(outgoing *out, akis_value *body, aw_error *err)
{
    if (!body || akis_word_index("GET HEAD", aw_str_of(out->fetch.method)) >= 0)
        return AW_OK;
    akis_offer_header(&out->headers, "Content-Type", AW_STR("application/json"));
    if (yyjson_is_str(body)) {
        out->fetch.body = akis_value_str(body);
        return AW_OK;
    }
    const char *type = aw_headers_get(out->headers.all, "content-type");
    if (!strcasestr(type, "json"))
        return aw_fail(err, AW_INVALID, "a body of type %s must be given as a string", type);
    akis_put_value(&out->body, nullptr, body);
    out->fetch.body = aw_buf_str(&out->body);
    return AW_OK;
}

static int prepare(outgoing *out, const akis_task_call *call, aw_error *err)
{
    akis_offer_call_headers(&out->headers, call);
    akis_offer_header(&out->headers, "Idempotency-Key",
                      aw_str_of(akis_id_text(&call->idempotency_key).chars));
    akis_offer_header(&out->headers, "User-Agent", AW_STR(AKIS_USER_AGENT));
    int rc = choose_body(out, akis_get_loosely(call->request, "body"), err);
    out->fetch.url = akis_get_string(call->request, "url");
    if (out->ticket) {
        akis_connection_add_url(&out->url, out->ticket->connection, out->fetch.url);
        out->fetch.url = out->url.data;
    }
    out->fetch.headers = out->headers.all;
    out->fetch.timeout_ms = akis_call_timeout_ms(call->request);
    out->fetch.max_body_bytes = (size_t)call->env->limits->response_bytes;
    out->fetch.insecure = !akis_get_bool(call->request, "validateSsl");
    out->fetch.once = call->only_once;
    out->fetch.sent = &out->has_left;
    return rc;
}

static int put_on_wire(const outgoing *out, const akis_task_call *call, aw_response **answer,
                       aw_error *err)
{
    return out->ticket ? akis_ticket_fetch(out->ticket, out->fetch, answer, err)
                       : aw_fetch(call->env->client, &out->fetch, answer, err);
}

/* A partner may repeat what it was sent. That is hidden here, at the door, so that no script, cache
 * or instance ever holds it. */
static void put_outcome(akis_reply *reply, const outgoing *out, const aw_response *answer,
                        const aw_error *cause)
{
    akis_secrecy secrecy = {};
    if (out->ticket)
        secrecy =
            (akis_secrecy){.more = out->ticket->tokens, .more_count = out->ticket->token_count};
    if (answer && answer->status / 100 == 2)
        secrecy.least_bytes = AKIS_DISTINCT_BYTES; /* Or good data could be harmed. */
    reply->secrecy = akis_has_secrets() || secrecy.more_count ? &secrecy : nullptr;

    if (answer)
        akis_reply_answer(reply, answer);
    else
        akis_reply_failure(reply, cause);
    akis_put_redacted_string(&reply->out, "Url", out->fetch.url);
    akis_put_string(&reply->out, "Method", out->fetch.method);
    if (!out->has_left)
        akis_put_bool(&reply->out, "Sent", false);
    if (answer && answer->redirected)
        akis_put_bool(&reply->out, "Redirected", true);
    if (answer)
        akis_reply_text(
            reply, "ReasonPhrase",
            aw_str_of(*answer->reason ? answer->reason : aw_http_reason(answer->status)));
    reply->secrecy = nullptr;
}

static int perform_with(akis_ticket *ticket, const akis_task_type *type, akis_http_shape_fn *shape,
                        const akis_task_call *call, akis_doc **response)
{
    akis_reply reply = akis_reply_begin(type, call);
    outgoing out = {.ticket = ticket};
    aw_response *answer = nullptr;
    aw_error err;
    aw_scope *aside = akis_step_aside(call->request_bytes);
    int rc = type->check(call->request, &err)
                 ?: akis_check_connection(call->env->connections, call->request, &err)
                    ?: shape(call->request, &out.fetch.method, &out.headers, &err)
                       ?: prepare(&out, call, &err);
    akis_step_back(aside);
    rc = rc ?: put_on_wire(&out, call, &answer, &err);

    put_outcome(&reply, &out, answer, &err);
    aw_response_free(answer);
    aw_buf_free(&out.url);
    aw_buf_free(&out.body);
    akis_call_headers_free(&out.headers);
    return akis_reply_end(&reply, rc, response);
}

int akis_perform_http(const akis_task_type *type, akis_http_shape_fn *shape,
                      const akis_task_call *call, akis_doc **response)
{
    void *own = nullptr;
    int rc = call->ticket ? AW_OK : akis_ticket_take(call, &own);
    rc = rc ?: perform_with(call->ticket ?: own, type, shape, call, response);
    akis_ticket_return(own);
    return rc;
}

static int check(akis_value *config, aw_error *err)
{
    return akis_check_http_options(&akis_http_task, config, err)
               ?: akis_check_word(config, "method", METHODS, err)
                  ?: akis_check_lines(config, "contentType", err);
}

static int shape(akis_value *request, const char **method, akis_call_headers *headers,
                 aw_error *err)
{
    const char *given = akis_get_string(request, "method");
    if (!given && akis_get_loosely(request, "body"))
        return aw_fail(err, AW_INVALID, "the task has a body, and so needs a method such as POST");
    char *capitals = aw_arena_dup(&headers->arena, aw_str_of(given ?: "GET"));
    for (char *c = capitals; *c; c++)
        *c = aw_upper(*c);
    *method = capitals;
    akis_offer_header(headers, "Content-Type", akis_value_str(akis_get(request, "contentType")));
    return AW_OK;
}

static int perform(const akis_task_call *call, akis_doc **response)
{
    return akis_perform_http(&akis_http_task, shape, call, response);
}

static int perform_external(const akis_task_call *call, akis_doc **response)
{
    return akis_perform_http(&akis_external_http_task, shape, call, response);
}

#define HTTP_TASK                                                                                  \
    .title = "an HTTP", .supported = true,                                                         \
    .members = "connection url method body contentType " AKIS_CALL_MEMBERS,                        \
    .defaults = "{\"url\":\"\"," AKIS_CALL_DEFAULTS "}", .required = "url", .check = check,        \
    .reserve = akis_ticket_take, .release = akis_ticket_return

const akis_task_type akis_http_task = {.number = 6, .name = "Http", HTTP_TASK, .perform = perform};

/* vNext makes this call from another process. Here that leaves only the name to tell them apart. */
const akis_task_type akis_external_http_task = {
    .number = 22, .name = "ExternalHttp", HTTP_TASK, .perform = perform_external};
