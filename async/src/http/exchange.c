#include "exchange.h"
#include "client.h"
#include "message.h"
#include "response.h"

enum {
    MAX_HEAD_BYTES = 64 * 1024,
    CURL_TOO_LARGE = 100, /* CURLE_TOO_LARGE. Before 8.6, libcurl says "out of memory". */
};

/* What libcurl's callbacks see. */
typedef struct {
    const aw_fetch_request *request;
    CURL *easy;
    aw_stored_response *stored;
    size_t head_bytes;
    int sends;
    bool body_too_large;
} progress;

static bool is_one_of(const char *word, const char *const *words, size_t count)
{
    aw_str given = aw_str_of(word);
    for (size_t i = 0; i < count; i++) {
        if (aw_str_is(given, words[i]))
            return true;
    }
    return false;
}

bool aw__is_idempotent(const char *method)
{
    static const char *const methods[] = {"GET", "HEAD", "PUT", "DELETE", "OPTIONS"};
    return is_one_of(method, methods, AW_COUNT(methods));
}

static size_t on_header(char *data, size_t size, size_t count, void *arg)
{
    progress *p = arg;
    p->head_bytes += size * count;
    if (p->head_bytes > MAX_HEAD_BYTES)
        return CURL_WRITEFUNC_ERROR;
    aw__response_add_line(p->stored, (aw_str){data, size * count});
    return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *arg)
{
    progress *p = arg;
    curl_off_t length = -1;
    curl_easy_getinfo(p->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    size_t declared = length > 0 ? (size_t)length : 0, limit = p->request->max_body_bytes;
    p->body_too_large = declared > limit || p->stored->body.size + size * count > limit;
    if (p->body_too_large)
        return CURL_WRITEFUNC_ERROR;
    aw__add_to_body(&p->stored->body, (aw_str){data, size * count}, declared);
    return size * count;
}

/* libcurl sends a request again by itself when a reused connection dies without an answer. */
static int before_send(void *arg, char *, char *, int, int)
{
    progress *p = arg;
    bool allowed = p->sends++ == 0 || (aw__is_idempotent(p->request->method) && !p->request->once);
    return allowed ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

static bool has_body(const aw_fetch_request *request)
{
    static const char *const methods[] = {"POST", "PUT", "PATCH"};
    return request->body.size || is_one_of(request->method, methods, AW_COUNT(methods));
}

static bool is_sent(const aw_exchange *x, const char *name)
{
    static const char *const harmless[] = {"accept",       "accept-language", "content-encoding",
                                           "content-type", "idempotency-key", "user-agent"};
    static const char *const of_body[] = {"content-encoding", "content-language",
                                          "content-location", "content-type"};
    return !aw_header_is_transport(name) &&
           (!x->foreign || is_one_of(name, harmless, AW_COUNT(harmless))) &&
           (!x->stripped || !is_one_of(name, of_body, AW_COUNT(of_body)));
}

/* To libcurl "Name;" is an empty header, and "Name:" (for a null value) removes one of its own. */
static void prepend_header(aw_arena *arena, struct curl_slist **list, aw_header header)
{
    const char *value = header.value ?: "";
    struct curl_slist *node = aw_arena_alloc(arena, sizeof *node);
    *node =
        (struct curl_slist){aw_arena_alloc(arena, strlen(header.name) + strlen(value) + 3), *list};
    const char *joint = !header.value ? ":" : value[strspn(value, " \t")] ? ": " : ";";
    stpcpy(stpcpy(stpcpy(node->data, header.name), joint), joint[1] ? value : "");
    *list = node;
}

static struct curl_slist *list_headers(const aw_exchange *x, aw_arena *arena)
{
    aw_headers headers = x->request.headers;
    struct curl_slist *list = nullptr;
    if (has_body(&x->request)) {
        prepend_header(arena, &list, (aw_header){"Expect", nullptr});
        if (!aw_headers_get(headers, "content-type"))
            prepend_header(arena, &list, (aw_header){"Content-Type", x->type});
    }
    for (size_t i = headers.count; i-- > 0;) {
        if (is_sent(x, headers.items[i].name))
            prepend_header(arena, &list, headers.items[i]);
    }
    return list;
}

/* The handle has served other requests, so all that can differ is set each time. */
static void configure(progress *p, struct curl_slist *headers)
{
    const aw_fetch_request *request = p->request;
    CURL *easy = p->easy;
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, p);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, p);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, p);
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    if (strcmp(request->method, "HEAD") == 0) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (has_body(request)) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.data ?: "");
    }
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
}

static void collect(const progress *p, aw_exchange *x)
{
    aw_arena *arena = &p->stored->arena;
    const char *url = x->request.url;
    x->response = &p->stored->response;
    x->response->body = aw_buf_str(&p->stored->body);
    x->response->url = aw_arena_dup(arena, (aw_str){url, strcspn(url, "#")});

    int status = x->response->status;
    char *location = nullptr;
    if ((status >= 301 && status <= 303) || status == 307 || status == 308)
        curl_easy_getinfo(p->easy, CURLINFO_REDIRECT_URL, &location);
    x->location = location ? aw_arena_dup(arena, aw_str_of(location)) : nullptr;
}

/* In TLS 1.3 a client writes its request before it hears that its certificate is refused. The
 * server has then read none of it. */
static bool was_turned_away(const progress *p, const char *detail)
{
    static const char *const alerts[] = {"alert certificate ", "alert bad certificate",
                                         "alert unsupported certificate", "alert unknown ca"};
    for (size_t i = 0; p->sends == 1 && !p->head_bytes && i < AW_COUNT(alerts); i++) {
        if (strstr(detail, alerts[i]))
            return true;
    }
    return false;
}

static int explain(const progress *p, CURLcode result, const char *detail, aw_error *err)
{
    bool long_line = p->sends && (result == CURLE_OUT_OF_MEMORY || (int)result == CURL_TOO_LARGE);
    if (p->body_too_large)
        return aw_fail(err, AW_TOO_LARGE, "the response exceeds the limit of %zu bytes",
                       p->request->max_body_bytes);
    if (p->head_bytes > MAX_HEAD_BYTES || long_line)
        return aw_fail(err, AW_TOO_LARGE, "the response's headers exceed the limit of %d bytes",
                       MAX_HEAD_BYTES);
    if (result == CURLE_URL_MALFORMAT)
        return aw_fail(err, AW_INVALID, "the URL is not a valid http or https URL");

    if (result == CURLE_OK)
        detail = "the response's head is cut short or is not HTTP";
    else if (result == CURLE_ABORTED_BY_CALLBACK)
        detail = "the connection closed without an answer";
    else if (!*detail)
        detail = curl_easy_strerror(result);
    if (p->sends && !was_turned_away(p, detail))
        return aw_fail(err, AW_UNKNOWN, "the request was sent, but its outcome is unknown: %s",
                       detail);
    return aw_fail(err, AW_NETWORK, "%s", detail);
}

int aw__exchange(aw_client *client, aw_exchange *x, aw_error *err)
{
    aw_line *line;
    int rc = aw__line_take(client, &x->request, &line, err);
    if (rc != AW_OK)
        return rc;

    progress p = {&x->request, line->easy, .stored = aw_alloc(sizeof *p.stored)};
    aw_arena scratch = {};
    aw_transfer transfer = {};
    configure(&p, list_headers(x, &scratch));
    rc = aw__multi_perform(line->multi, line->easy, line->opens_tls, &transfer);
    if (rc != AW_OK)
        aw_error_set(err, rc, "%s%s", aw_status_text(rc), p.sends ? "" : " while connecting");
    else if (transfer.result != CURLE_OK || !p.stored->has_head)
        rc = explain(&p, transfer.result, line->detail, err);
    if (p.sends && rc != AW_NETWORK && x->request.sent)
        *x->request.sent = true;

    if (rc == AW_OK)
        collect(&p, x);
    else
        aw_response_free(&p.stored->response);
    x->hopeless = transfer.result == CURLE_PEER_FAILED_VERIFICATION ||
                  transfer.result == CURLE_SSL_CACERT_BADFILE;
    /* libcurl counts a handle's resends over its whole life, and gives up at the sixth. */
    aw__line_return(line, rc == AW_OK && p.sends == 1 ? transfer.kept : CURL_SOCKET_BAD);
    aw_arena_free(&scratch);
    return rc;
}
