#include "api/routes.h"
#include "base/log.h"
#include "json/write.h"

#include <ctype.h>

akis_exchange *akis_exchange_new(akis_api *api, aw_request *request)
{
    akis_exchange *x = aw_alloc(sizeof *x);
    x->api = api;
    x->request = request;
    x->reply = aw_reply_take;
    x->given = request->headers;
    x->path = (aw_str){request->target, strcspn(request->target, "?")};
    return x;
}

const char *akis_unescape(akis_exchange *x, aw_str text, bool plus_is_space)
{
    char *plain = aw_arena_dup(&x->arena, text), *out = plain;
    for (const char *at = plain; *at; at++) {
        char c = (char)(*at == '+' && plus_is_space ? ' ' : *at);
        if (c == '%') {
            if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
                return nullptr;
            c = (char)strtol((char[]){at[1], at[2], '\0'}, nullptr, 16);
            at += 2;
        }
        if (!c)
            return nullptr;
        *out++ = c;
    }
    *out = '\0';
    return plain;
}

int akis_parse_query(akis_exchange *x, aw_error *err)
{
    const char *mark = x->path.data + x->path.size;
    if (!*mark)
        return AW_OK;
    size_t most = 1;
    for (const char *at = mark; *at; at++)
        most += *at == '&';
    aw_header *pairs = aw_arena_alloc(&x->arena, most * sizeof *pairs);
    x->query.items = pairs;

    aw_str rest = aw_str_of(mark + 1), value, name;
    while (aw_str_next(&rest, '&', &value)) {
        aw_str_next(&value, '=', &name);
        aw_header pair = {akis_unescape(x, name, true), akis_unescape(x, value, true)};
        if (!pair.name || !pair.value)
            return aw_fail(err, AKIS_BAD_REQUEST, "the query is not properly percent-encoded");
        if (*pair.name)
            pairs[x->query.count++] = pair;
    }
    return AW_OK;
}

const char *akis_header(const akis_exchange *x, const char *name)
{
    return aw_headers_get(x->given, name);
}

const char *akis_query(const akis_exchange *x, const char *name)
{
    return aw_headers_get(x->query, name);
}

const char *akis_route_value(const akis_exchange *x, const char *name)
{
    return aw_headers_get(x->values, name);
}

int akis_query_int(const akis_exchange *x, const char *name, int64_t *value, aw_error *err)
{
    const char *text = akis_query(x, name);
    if (text && !aw_str_to_int(aw_str_of(text), value))
        return aw_fail(err, AKIS_BAD_REQUEST, "%s must be a whole number, not \"%s\"", name, text);
    return AW_OK;
}

void akis_on_hangup(akis_exchange *x, void (*fn)(void *arg), void *arg)
{
    if (x->reply == aw_reply_take)
        aw_on_hangup(x->request, fn, arg);
}

static void add_header(akis_exchange *x, const char *name, const char *value)
{
    if (!aw_headers_get((aw_headers){x->headers, x->header_count}, name))
        *AW_PUSH(x->headers, x->header_count) = (aw_header){name, value};
}

void akis_set_header(akis_exchange *x, const char *name, const char *value)
{
    add_header(x, aw_arena_dup(&x->arena, aw_str_of(name)),
               aw_arena_dup(&x->arena, aw_str_of(value)));
}

void akis_send_json(akis_exchange *x, int status, aw_buf *body)
{
    if (body->size)
        add_header(x, "Content-Type", "application/json");
    /* A browser's cache would add If-None-Match by itself, and so turn a read into a long poll. */
    add_header(x, "Cache-Control", "no-store");
    add_header(x, "X-Content-Type-Options", "nosniff");
    add_header(x, "X-App-Version", AKIS_VERSION);
    if (x->cors_origin) {
        add_header(x, "Access-Control-Allow-Origin", x->cors_origin);
        add_header(x, "Access-Control-Expose-Headers", "*");
        add_header(x, "Vary", "Origin");
    }
    x->reply(x->request, status, (aw_headers){x->headers, x->header_count}, body);
    akis_doc_unref(x->origin);
    akis_doc_unref(x->failures);
    aw_arena_free(&x->arena);
    free(x->headers);
    free(x);
}

void akis_send(akis_exchange *x, int status, aw_str body)
{
    aw_buf copy = {};
    aw_buf_add(&copy, body);
    akis_send_json(x, status, &copy);
}

static const char *prefix_of(int status)
{
    switch (status) {
    case 401:
        return "unauthorized";
    case 403:
        return "forbidden";
    case 404:
        return "notfound";
    case 409:
        return "conflict";
    case 500:
        return "failure";
    case 503:
        return "transient";
    default:
        return "validation";
    }
}

/* Each path with the list of its faults. */
static void put_errors(aw_buf *out, const akis_report *report)
{
    akis_begin_object(out, "errors");
    aw_map written = {};
    for (size_t i = 0; report && i < report->count; i++) {
        const akis_finding *first = &report->findings[i];
        if (first->severity != AKIS_FAULT || aw_map_get(&written, aw_str_of(first->path)))
            continue;
        aw_map_put(&written, aw_str_of(first->path), out);
        akis_put_name(out, aw_str_of(first->path));
        akis_begin_array(out, nullptr);
        for (const akis_finding *f = first; f < report->findings + report->count; f++) {
            if (f->severity == AKIS_FAULT && strcmp(f->path, first->path) == 0)
                akis_put_redacted_string(out, nullptr, f->message);
        }
        akis_end_array(out);
    }
    aw_map_free(&written);
    akis_end_object(out);
}

void akis_send_problem(akis_exchange *x, const aw_error *err, const akis_report *report)
{
    if (err->status == AKIS_INVALID_DATA && x->failures) {
        akis_send_failures(x, err);
        return;
    }
    akis_error_kind kind = akis_error_kind_of(err->status);
    const char *prefix = prefix_of(kind.http_status);
    size_t area = strcspn(kind.code, ":");
    if (kind.http_status == 500)
        akis_log("error", "%.*s: %s", AW_STR_ARG(x->path), err->message);

    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "type",
                    aw_arena_printf(&x->arena, "https://httpstatuses.com/%d/%s/%.*s/%s",
                                    kind.http_status, prefix, (int)area, kind.code,
                                    kind.code + area + !!kind.code[area]));
    akis_put_string(&out, "title", aw_http_reason(kind.http_status));
    akis_put_int(&out, "status", kind.http_status);
    akis_put_redacted_string(&out, "detail", err->message);
    akis_put_str(&out, "instance", x->path);
    akis_put_string(&out, "errorCode", aw_arena_printf(&x->arena, "%s.%s", prefix, kind.code));
    akis_put_string(&out, "prefix", prefix);
    akis_put_string(&out, "code", kind.code);
    if (strcmp(prefix, "validation") == 0)
        put_errors(&out, report);
    akis_end_object(&out);

    add_header(x, "Content-Type", "application/problem+json");
    if (kind.http_status == 503)
        add_header(x, "Retry-After", "1");
    akis_send_json(x, kind.http_status, &out);
}

void akis_send_overloaded(akis_exchange *x)
{
    static const aw_error full = {AKIS_OVERLOADED,
                                  "the server is at its limit of requests at once"};
    akis_send_problem(x, &full, nullptr);
}
