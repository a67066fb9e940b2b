/* Redirects are followed here and not by libcurl, which would hand custom headers such as an API
 * key to the new origin, and would hide from us that it is about to send a request again. */
#include "client.h"
#include "exchange.h"
#include "response.h"
#include "site.h"

#include <inttypes.h>

enum { MAX_REDIRECTS = 10 };

static bool turns_into_get(const aw_exchange *x)
{
    int status = x->response->status;
    return status == 303 ? strcmp(x->request.method, "HEAD") != 0
                         : status < 303 && strcmp(x->request.method, "POST") == 0;
}

static bool is_followed(const aw_exchange *x)
{
    const aw_fetch_request *request = &x->request;
    if (!x->location || request->redirect != AW_REDIRECT_FOLLOW)
        return false;
    bool repeats = !x->stripped && (!turns_into_get(x) || strcmp(request->method, "GET") == 0);
    return !(request->once && repeats) &&
           (!request->base || aw_url_is_below(x->location, request->base));
}

/* Turns the exchange into the one that its response asks for, as browsers do. */
static int redirect(aw_exchange *x, aw_error *err)
{
    aw_fetch_request *request = &x->request;
    aw_site from, to;
    if (!aw__site_parse(request->url, &from) || !aw__site_parse(x->location, &to))
        return aw_fail(err, AW_UNKNOWN, "redirected to a URL that is not http or https");
    x->foreign |= strcmp(from.origin, to.origin) != 0;
    request->url = x->location;

    if (turns_into_get(x)) {
        request->method = "GET";
        request->body = (aw_str){};
        x->stripped = true;
    }
    return AW_OK;
}

static int follow(aw_client *client, aw_exchange *x, aw_error *err)
{
    aw_response *previous = nullptr; /* It holds the URL. */
    int rc = aw__exchange(client, x, err);
    for (int count = 0; rc == AW_OK && is_followed(x); count++) {
        rc = count < MAX_REDIRECTS
                 ? redirect(x, err)
                 : aw_fail(err, AW_UNKNOWN, "redirected more than %d times", MAX_REDIRECTS);
        aw_response_free(previous);
        previous = x->response;
        x->hopeless = rc != AW_OK;
        if (rc == AW_OK)
            rc = aw__exchange(client, x, err);
        if (rc == AW_NETWORK || rc == AW_INVALID) { /* Both would say that nothing was sent. */
            rc = err->status = AW_UNKNOWN;
            aw_error_wrap(err, "after a redirect");
        }
    }
    if (rc == AW_OK)
        x->response->redirected = previous != nullptr;
    aw_response_free(previous);
    return rc;
}

static bool deserves_retry(const aw_exchange *first, const aw_exchange *last, int rc)
{
    const aw_fetch_request *request = &first->request;
    if (!request->retry || (request->once && rc != AW_NETWORK))
        return false;
    const char *key = aw_headers_get(request->headers, "idempotency-key");
    if (!aw__is_idempotent(request->method) && !(key && *key))
        return false;
    if (rc == AW_OK)
        return last->response->status == 429 || last->response->status / 100 == 5;
    return (rc == AW_NETWORK || rc == AW_UNKNOWN) && !last->hopeless;
}

/* Returns AW_OK to try again, AW_FULL to let the last outcome stand, or a failure. */
static int wait_to_retry(aw_retry *retry, const aw_response *response, aw_error *err)
{
    int64_t delay_ms = response ? aw__retry_after_ms(response) : AW_BACKOFF;
    int rc = aw_retry_wait(retry, delay_ms);
    if (rc == AW_OK || rc == AW_FULL)
        return rc;
    if (aw_canceled())
        return aw_fail(err, rc, "%s while waiting to retry", aw_status_text(rc));
    if (!response || delay_ms == AW_BACKOFF)
        return AW_FULL;
    return aw_fail(err, rc, "HTTP %d asks for a retry after %" PRId64 " ms, past the deadline",
                   response->status, delay_ms);
}

static int persist(aw_client *client, const aw_exchange *first, aw_response **response,
                   aw_error *err)
{
    aw_retry retry = first->request.retry ? *first->request.retry : (aw_retry){};
    for (bool sent = false;;) {
        aw_exchange x = *first;
        int rc = follow(client, &x, err);
        if (rc == AW_NETWORK && sent) {
            rc = err->status = AW_UNKNOWN;
            aw_error_wrap(err, "an earlier try was sent, and the last was not");
        }
        sent = rc != AW_NETWORK;
        aw_response *answer = rc == AW_OK ? x.response : nullptr;
        int verdict = deserves_retry(first, &x, rc) ? wait_to_retry(&retry, answer, err) : AW_FULL;
        if (verdict == AW_FULL) {
            if (answer)
                *response = answer;
            return rc;
        }
        aw_response_free(answer);
        if (verdict != AW_OK)
            return verdict;
    }
}

static int check(const aw_fetch_request *request, aw_error *err)
{
    int bodies = (request->body.size > 0) + (request->json.size > 0) + (request->form.count > 0);
    if (!request->url || strchr(request->url, ' '))
        return aw_fail(err, AW_INVALID, "the URL is not a valid http or https URL%s",
                       request->url ? ": it holds a space" : "");
    if (request->base && !aw_url_is_below(request->url, request->base))
        return aw_fail(err, AW_INVALID, "the URL is not below its base");
    if (request->method && !aw_http_is_token(aw_str_of(request->method)))
        return aw_fail(err, AW_INVALID, "the method is not valid");
    if (bodies > 1)
        return aw_fail(err, AW_INVALID, "a request has only one of body, json and form");
    if (bodies && request->method && strcmp(request->method, "HEAD") == 0)
        return aw_fail(err, AW_INVALID, "a HEAD request cannot have a body");
    for (size_t i = 0; i < request->headers.count; i++) {
        const aw_header *header = &request->headers.items[i];
        if (!header->name || !header->value)
            return aw_fail(err, AW_INVALID, "a header has no name or no value");
        if (!aw_header_is_valid(aw_str_of(header->name), aw_str_of(header->value)))
            return aw_fail(err, AW_INVALID, "the header \"%s\" holds a character that HTTP forbids",
                           header->name);
    }
    return AW_OK;
}

/* A request that is ready to send, with the memory that it needed for that. */
typedef struct {
    aw_exchange first;
    aw_buf encoded;
    aw_form_type multipart;
} prepared;

static void encode_form(prepared *p)
{
    aw_fetch_request *request = &p->first.request;
    for (size_t i = 0; i < request->form.count; i++)
        request->multipart |= request->form.fields[i].filename.data != nullptr;
    if (request->multipart)
        p->multipart = aw_form_multipart(&p->encoded, request->form);
    else
        aw_form_urlencode(&p->encoded, request->form);
    p->first.type = request->multipart ? p->multipart.text : AW_FORM_URLENCODED;
    request->body = aw_buf_str(&p->encoded);
}

static int prepare(prepared *p, const aw_fetch_request *given, aw_error *err)
{
    int rc = check(given, err);
    if (rc != AW_OK)
        return rc;
    aw_fetch_request *request = &p->first.request;
    *request = *given;
    if (given->json.size) {
        request->body = given->json;
        p->first.type = "application/json";
    } else if (given->form.count) {
        encode_form(p);
    }
    request->method = given->method ?: request->body.size ? "POST" : "GET";
    request->timeout_ms = given->timeout_ms ?: 30000;
    request->max_body_bytes = given->max_body_bytes ?: (size_t)10 << 20;
    return AW_OK;
}

static int run(aw_client *client, const aw_exchange *first, aw_response **response, aw_error *err)
{
    client->fetches++;
    aw_scope *deadline = aw_scope_enter(first->request.timeout_ms);
    int rc = persist(client, first, response, err);
    if (aw_scope_close(deadline) == AW_TIMEOUT && rc == AW_TIMEOUT && !aw_canceled())
        aw_error_wrap(err, "no answer within %" PRId64 " ms", first->request.timeout_ms);
    if (--client->fetches == 0)
        aw_cond_signal(&client->quiet);
    return rc;
}

int aw_fetch(aw_client *client, const aw_fetch_request *request, aw_response **response,
             aw_error *err)
{
    aw_error unread;
    prepared p = {};
    int rc = prepare(&p, request, err);
    if (rc == AW_OK)
        rc = run(client, &p.first, response, err ?: &unread);
    aw_buf_free(&p.encoded);
    return rc;
}

typedef struct {
    aw_client *client;
    aw_promise *promise;
    prepared prepared;
    aw_retry retry;
    aw_arena arena;
} started;

static void copy_request(started *s)
{
    aw_fetch_request *request = &s->prepared.first.request;
    aw_header *headers = aw_arena_alloc(&s->arena, request->headers.count * sizeof *headers);
    for (size_t i = 0; i < request->headers.count; i++) {
        headers[i].name = aw_arena_dup(&s->arena, aw_str_of(request->headers.items[i].name));
        headers[i].value = aw_arena_dup(&s->arena, aw_str_of(request->headers.items[i].value));
    }
    request->headers.items = headers;
    request->method = aw_arena_dup(&s->arena, aw_str_of(request->method));
    request->url = aw_arena_dup(&s->arena, aw_str_of(request->url));
    if (request->base)
        request->base = aw_arena_dup(&s->arena, aw_str_of(request->base));
    if (!request->form.count)
        request->body.data = aw_arena_dup(&s->arena, request->body);
    if (request->retry) {
        s->retry = *request->retry;
        request->retry = &s->retry;
    }
}

static void release_response(void *response)
{
    aw_response_free(response);
}

static void settle(started *s, aw_response *response, const aw_error *err)
{
    if (response)
        aw_promise_resolve(s->promise, response, release_response);
    else
        aw_promise_reject(s->promise, err);
    aw_promise_unref(s->promise);
    aw_buf_free(&s->prepared.encoded);
    aw_arena_free(&s->arena);
    free(s);
}

static void cancel_scope(void *scope)
{
    aw_scope_cancel(scope);
}

static int run_started(void *arg)
{
    started *s = arg;
    aw_response *response = nullptr;
    aw_error err;
    copy_request(s);
    aw_scope *own = aw_scope_enter(AW_FOREVER);
    aw_promise_on_cancel(s->promise, cancel_scope, own);
    run(s->client, &s->prepared.first, &response, &err);
    aw_scope_close(own);
    settle(s, response, &err);
    return AW_OK;
}

aw_promise *aw_fetch_start(aw_client *client, aw_scope *scope, const aw_fetch_request *request)
{
    aw_promise *promise = aw_promise_new_at("aw_fetch_start");
    started *s = aw_alloc(sizeof *s);
    s->client = client;
    s->promise = aw_promise_ref(promise);
    aw_error err;
    int rc = prepare(&s->prepared, request, &err);
    if (rc == AW_OK && (rc = aw_spawn(scope, "fetch", run_started, s)) != AW_OK)
        aw_error_set(&err, rc, "there is no room for another task");
    if (rc != AW_OK)
        settle(s, nullptr, &err);
    return promise;
}
