#include "tasks/http.h"

#include "base/aside.h"
#include "base/text.h"
#include "json/write.h"

int akis_check_http_options(const akis_task_type *type, akis_value *config, aw_error *err)
{
    aw_str url = akis_value_str(akis_get(config, "url"));
    if (!url.data || strlen(url.data) != url.size)
        return aw_fail(err, AW_INVALID, "url must be text");
    return akis_check_lines(config, "connection", err)
               ?: akis_check_call_options(type, config, err);
}

static int choose_body(akis_outgoing *out, akis_value *body, aw_error *err)
{
    if ((!body && !out->json.size) ||
        akis_word_index("GET HEAD", aw_str_of(out->fetch.method)) >= 0)
        return AW_OK;
    akis_offer_header(&out->headers, "Content-Type", AW_STR("application/json"));
    if (out->json.size || yyjson_is_str(body)) {
        out->fetch.body = out->json.size ? aw_buf_str(&out->json) : akis_value_str(body);
        return AW_OK;
    }
    const char *type = aw_headers_get(out->headers.all, "content-type");
    if (!strcasestr(type, "json"))
        return aw_fail(err, AW_INVALID, "a body of type %s must be given as a string", type);
    akis_put_value(&out->json, nullptr, body);
    out->fetch.body = aw_buf_str(&out->json);
    return AW_OK;
}

static int prepare(akis_outgoing *out, const akis_task_call *call, aw_error *err)
{
    akis_offer_call_headers(&out->headers, call);
    akis_offer_header(&out->headers, "Idempotency-Key",
                      aw_str_of(akis_id_text(&call->idempotency_key).chars));
    akis_offer_header(&out->headers, "User-Agent", AW_STR(AKIS_USER_AGENT));
    int rc = choose_body(out, akis_get_loosely(call->request, "body"), err);
    const char *url = akis_get_string(call->request, "url");
    if (out->connection && !out->url.size)
        akis_connection_add_url(&out->url, out->connection, url);
    out->fetch.url = out->url.data ?: url;
    out->fetch.headers = out->headers.all;
    out->fetch.timeout_ms = akis_call_timeout_ms(call->request);
    out->fetch.max_body_bytes = (size_t)call->env->limits->response_bytes;
    out->fetch.insecure = yyjson_is_false(akis_get(call->request, "validateSsl"));
    out->fetch.once = call->only_once;
    return rc;
}

typedef struct {
    const akis_http_manner *manner;
    akis_ticket *ticket; /* null without a connection. */
    akis_outgoing out;
    bool has_left;
} exchange;

static int put_on_wire(exchange *x, const akis_task_call *call, aw_response **answer, aw_error *err)
{
    int rc = call->await_clearance(call);
    if (rc != AW_OK)
        return aw_fail(err, rc, "the call was stopped");
    x->out.fetch.sent = &x->has_left;
    if (x->ticket)
        x->ticket->call = call;
    return x->ticket ? akis_ticket_fetch(x->ticket, x->out.fetch, answer, err)
                     : aw_fetch(call->env->client, &x->out.fetch, answer, err);
}

/* A partner may repeat what it was sent. That is hidden here, at the door, so that no script, cache
 * or instance ever holds it. */
static void put_outcome(akis_reply *reply, const exchange *x, const aw_response *answer,
                        const aw_error *cause)
{
    akis_secrecy secrecy = {};
    if (x->ticket)
        secrecy = (akis_secrecy){.more = x->ticket->tokens, .more_count = x->ticket->token_count};
    if (answer && answer->status / 100 == 2)
        secrecy.least_bytes = AKIS_DISTINCT_BYTES; /* Or good data could be harmed. */
    reply->secrecy = akis_has_secrets() || secrecy.more_count ? &secrecy : nullptr;

    if (answer)
        (x->manner->put_answer ?: akis_reply_answer)(reply, answer);
    else
        akis_reply_failure(reply, cause);
    if (x->manner->put_facts) {
        x->manner->put_facts(&reply->out, reply->call->request);
    } else {
        akis_put_redacted_string(&reply->out, "Url", x->out.fetch.url);
        akis_put_string(&reply->out, "Method", x->out.fetch.method);
    }
    if (!x->has_left)
        akis_put_bool(&reply->out, "Sent", false);
    if (answer && answer->redirected)
        akis_put_bool(&reply->out, "Redirected", true);
    if (answer)
        akis_reply_text(
            reply, "ReasonPhrase",
            aw_str_of(*answer->reason ? answer->reason : aw_http_reason(answer->status)));
    reply->secrecy = nullptr;
}

static int perform_with(akis_ticket *ticket, const akis_http_manner *manner,
                        const akis_task_call *call, akis_doc **response)
{
    const akis_task_type *type = manner->type;
    akis_reply reply = akis_reply_begin(type, call);
    exchange x = {manner, ticket, .out.connection = ticket ? ticket->connection : nullptr};
    aw_response *answer = nullptr;
    aw_error err;
    aw_scope *aside = akis_step_aside(call->request_bytes);
    int rc = type->check(call->request, &err)
                 ?: type->check_reach(call->env->connections, call->request, &err)
                 ?: manner->shape(call, &x.out, &err)
                 ?: prepare(&x.out, call, &err);
    akis_step_back(aside);
    rc = rc ?: put_on_wire(&x, call, &answer, &err);

    put_outcome(&reply, &x, answer, &err);
    aw_response_free(answer);
    aw_buf_free(&x.out.url);
    aw_buf_free(&x.out.json);
    akis_call_headers_free(&x.out.headers);
    return akis_reply_end(&reply, rc, response);
}

int akis_perform_http(const akis_http_manner *manner, const akis_task_call *call,
                      akis_doc **response)
{
    void *own = nullptr;
    int rc = call->ticket ? AW_OK : manner->type->reserve(call, &own);
    rc = rc ?: perform_with(call->ticket ?: own, manner, call, response);
    akis_ticket_return(own);
    return rc;
}

int akis_check_method(akis_value *config, const char *name, aw_error *err)
{
    return akis_check_word(config, name, "GET HEAD POST PUT PATCH DELETE OPTIONS", err);
}

int akis_choose_method(akis_value *request, const char *name, akis_outgoing *out, aw_error *err)
{
    const char *given = akis_get_string(request, name);
    if (!given && akis_get_loosely(request, "body"))
        return aw_fail(err, AW_INVALID, "the task has a body, and so needs a %s such as POST",
                       name);
    char *capitals = aw_arena_dup(&out->headers.arena, aw_str_of(given ?: "GET"));
    for (char *c = capitals; *c; c++)
        *c = aw_upper(*c);
    out->fetch.method = capitals;
    return AW_OK;
}

static int check(akis_value *config, aw_error *err)
{
    return akis_check_http_options(&akis_http_task, config, err)
               ?: akis_check_method(config, "method", err)
               ?: akis_check_lines(config, "contentType", err);
}

static int shape(const akis_task_call *call, akis_outgoing *out, aw_error *err)
{
    akis_offer_header(&out->headers, "Content-Type",
                      akis_value_str(akis_get(call->request, "contentType")));
    return akis_choose_method(call->request, "method", out, err);
}

static int perform(const akis_task_call *call, akis_doc **response)
{
    return akis_perform_http(&(akis_http_manner){&akis_http_task, .shape = shape}, call, response);
}

static int perform_external(const akis_task_call *call, akis_doc **response)
{
    return akis_perform_http(&(akis_http_manner){&akis_external_http_task, .shape = shape}, call,
                             response);
}

#define HTTP_TASK                                                                                  \
    .title = "an HTTP", .supported = true,                                                         \
    .members = "connection url method body contentType " AKIS_CALL_MEMBERS,                        \
    .defaults = "{\"url\":\"\"," AKIS_CALL_DEFAULTS "}", .required = "url", .check = check,        \
    .check_reach = akis_check_connection, .partner = "connection", .reserve = akis_ticket_take,    \
    .release = akis_ticket_return

const akis_task_type akis_http_task = {.number = 6, .name = "Http", HTTP_TASK, .perform = perform};

/* vNext makes this call from another process. Here that leaves only the name to tell them apart. */
const akis_task_type akis_external_http_task = {
    .number = 22, .name = "ExternalHttp", HTTP_TASK, .perform = perform_external};
