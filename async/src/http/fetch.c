/* Redirects are followed here and not by libcurl, which would hand custom headers such as an API
 * key to the new origin, and would hide from us that it is about to send a request again. */
#include "client.h"

#include <inttypes.h>

enum {
    MAX_REDIRECTS = 10,
    /* Under the 5 s after which many servers close an idle connection, so that we seldom send a
     * request down one that is being closed. */
    MAX_IDLE_SECONDS = 4,
};

typedef struct {
    aw_response response;
    aw_buf body;
    aw_arena arena;
} stored_response;

/* One request and its response. */
typedef struct {
    const aw_fetch_request *request;
    bool foreign; /* Redirected to another origin. */
    int sends;
    bool too_large;
    stored_response *stored;
    char *redirect;
} exchange;

void aw_response_free(aw_response *response)
{
    if (!response)
        return;
    stored_response *stored = AW_CONTAINER(response, stored_response, response);
    aw_buf_free(&stored->body);
    aw_arena_free(&stored->arena);
    free(stored);
}

static size_t on_body(char *data, size_t size, size_t count, void *arg)
{
    exchange *x = arg;
    x->too_large = x->stored->body.size + size * count > x->request->max_body_bytes;
    if (x->too_large)
        return CURL_WRITEFUNC_ERROR;
    aw_buf_add(&x->stored->body, (aw_str){data, size * count});
    return size * count;
}

static size_t on_header(char *data, size_t size, size_t count, void *arg)
{
    stored_response *stored = ((exchange *)arg)->stored;
    aw_str rest = {data, size * count}, part;
    if (rest.size > 5 && memcmp(data, "HTTP/", 5) == 0) {
        aw_str_next(&rest, ' ', &part);
        aw_str_next(&rest, ' ', &part);
        stored->response.reason = aw_arena_dup(&stored->arena, aw_str_trim(rest));
    }
    return size * count;
}

static bool is_one_of(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (aw_str_is(aw_str_of(word), words[i]))
            return true;
    }
    return false;
}

/* libcurl sends a request again by itself when a reused connection dies without an answer. */
static int before_send(void *arg, char *remote_ip, char *local_ip, int remote_port, int local_port)
{
    static const char *const idempotent[] = {"GET", "HEAD", "PUT", "DELETE", "OPTIONS"};
    (void)remote_ip, (void)local_ip, (void)remote_port, (void)local_port;
    exchange *x = arg;
    bool allowed =
        x->sends++ == 0 || is_one_of(x->request->method, idempotent, AW_COUNT(idempotent));
    return allowed ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

static struct curl_slist *list_headers(const exchange *x)
{
    static const char *const harmless[] = {"accept", "accept-language", "content-type",
                                           "idempotency-key", "user-agent"};
    /* A name with nothing after the colon removes one of libcurl's defaults. */
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");
    if (!aw_headers_get(x->request->headers, "content-type"))
        list = curl_slist_append(list, "Content-Type:");
    for (size_t i = 0; i < x->request->headers.count; i++) {
        const aw_header *header = &x->request->headers.items[i];
        if (aw_header_is_transport(header->name) ||
            (x->foreign && !is_one_of(header->name, harmless, AW_COUNT(harmless))))
            continue;
        char *line = aw_format("%s%s%s", header->name, *header->value ? ": " : ";", header->value);
        list = curl_slist_append(list, line);
        free(line);
    }
    return list;
}

static void configure(CURL *easy, exchange *x)
{
    const aw_fetch_request *request = x->request;
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* Never wait for a resolver thread. */
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, (long)MAX_IDLE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, request->insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, request->insecure ? 0L : 2L);
    /* With a folder of certificates beside the bundle, libcurl does not cache the bundle, and
     * parses it on the loop for every new connection. */
    char *bundle = NULL;
    if (curl_easy_getinfo(easy, CURLINFO_CAINFO, &bundle) == CURLE_OK && bundle)
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, x);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, x);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_send);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, x);

    static const char *const with_body[] = {"POST", "PUT", "PATCH"};
    if (strcmp(request->method, "HEAD") == 0) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (request->body.size || is_one_of(request->method, with_body, AW_COUNT(with_body))) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.data ?: "");
    }
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
}

static void collect(CURL *easy, exchange *x)
{
    stored_response *stored = x->stored;
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);

    size_t count = 0;
    struct curl_header *at = NULL;
    while ((at = curl_easy_nextheader(easy, CURLH_HEADER, -1, at)))
        count++;
    aw_header *headers = aw_arena_alloc(&stored->arena, count * sizeof *headers);
    for (size_t i = 0; (at = curl_easy_nextheader(easy, CURLH_HEADER, -1, at)); i++) {
        headers[i].name = aw_arena_dup(&stored->arena, aw_str_of(at->name));
        headers[i].value = aw_arena_dup(&stored->arena, aw_str_trim(aw_str_of(at->value)));
    }
    aw_response *response = &stored->response;
    response->status = (int)status;
    response->headers = (aw_headers){headers, count};
    response->body = aw_buf_str(&stored->body);
    response->reason = response->reason ?: "";
    const char *url = x->request->url;
    response->url = aw_arena_dup(&stored->arena, (aw_str){url, strcspn(url, "#")});
    if (x->request->redirect == AW_REDIRECT_MANUAL)
        return;

    char *location = NULL;
    if ((status >= 301 && status <= 303) || status == 307 || status == 308)
        curl_easy_getinfo(easy, CURLINFO_REDIRECT_URL, &location);
    x->redirect = aw_strdup(location);
}

static int explain(const exchange *x, CURLcode result, const char *detail, aw_error *err)
{
    if (x->too_large)
        return aw_fail(err, AW_TOO_LARGE, "the response exceeds the limit of %zu bytes",
                       x->request->max_body_bytes);
    if (result == CURLE_ABORTED_BY_CALLBACK)
        detail = "the connection closed without an answer";
    else if (!*detail)
        detail = curl_easy_strerror(result);
    if (x->sends)
        return aw_fail(err, AW_UNKNOWN, "the request was sent, but its outcome is unknown: %s",
                       detail);
    return aw_fail(err, AW_NETWORK, "%s", detail);
}

static int perform(aw_client *client, exchange *x, aw_error *err)
{
    char detail[CURL_ERROR_SIZE] = "";
    CURL *easy = curl_easy_init();
    if (!easy)
        aw_panic("out of memory");
    struct curl_slist *headers = list_headers(x);
    configure(easy, x);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, detail);

    CURLcode result = CURLE_OK;
    int rc = aw__client_perform(client, easy, &result);
    if (rc == AW_TIMEOUT)
        aw_error_set(err, rc, "no answer within %" PRId64 " ms", x->request->timeout_ms);
    else if (rc != AW_OK)
        aw_error_set(err, rc, "%s", aw_status_text(rc));
    else if (result != CURLE_OK)
        rc = explain(x, result, detail, err);
    else
        collect(easy, x);
    curl_easy_cleanup(easy);
    curl_slist_free_all(headers);
    return rc;
}

/* "scheme://host:port" on the heap, or NULL if `url` is not a whole http or https URL. */
static char *origin_of(const char *url)
{
    char *scheme = NULL, *host = NULL, *port = NULL, *origin = NULL;
    CURLU *parts = curl_url();
    if (url && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
        curl_url_get(parts, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
        (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0) &&
        curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
        curl_url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK)
        origin = aw_format("%s://%s:%s", scheme, host, port);
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parts);
    return origin;
}

static int check(const aw_fetch_request *request, const char *origin, aw_error *err)
{
    if (!origin)
        return aw_fail(err, AW_INVALID, "the URL is not a valid http or https URL%s",
                       request->url && strchr(request->url, ' ') ? ": it holds a space" : "");
    if (!aw_http_is_token(aw_str_of(request->method)))
        return aw_fail(err, AW_INVALID, "the method is not valid");
    for (size_t i = 0; i < request->headers.count; i++) {
        const aw_header *header = &request->headers.items[i];
        if (!aw_header_is_valid(aw_str_of(header->name), aw_str_of(header->value)))
            return aw_fail(err, AW_INVALID, "the header \"%s\" holds a character that HTTP forbids",
                           header->name);
    }
    return AW_OK;
}

/* Turns `request` into the one that a redirect with `status` asks for, as browsers do. */
static void redirect(aw_fetch_request *request, int status, const char *url)
{
    request->url = url;
    if (status == 303 ? strcmp(request->method, "HEAD") != 0
                      : status < 303 && strcmp(request->method, "POST") == 0) {
        request->method = "GET";
        request->body = (aw_str){0};
    }
}

static int follow(aw_client *client, aw_fetch_request *request, aw_response **response,
                  aw_error *err)
{
    char *home = origin_of(request->url), *url = NULL;
    bool foreign = false;
    int rc = check(request, home, err);
    for (int redirects = 0; rc == AW_OK; redirects++) {
        exchange x = {request, foreign, .stored = aw_alloc(sizeof *x.stored)};
        rc = perform(client, &x, err);
        if (rc == AW_OK && !x.redirect) {
            x.stored->response.redirected = redirects > 0;
            *response = &x.stored->response;
            break;
        }
        if (rc == AW_OK) {
            free(url);
            url = x.redirect;
            redirect(request, x.stored->response.status, url);
            char *origin = origin_of(url);
            if (!origin)
                rc = aw_fail(err, AW_UNKNOWN, "redirected to a URL that is not http or https");
            else if (redirects == MAX_REDIRECTS)
                rc = aw_fail(err, AW_UNKNOWN, "redirected more than %d times", MAX_REDIRECTS);
            else
                foreign |= !aw_str_is(aw_str_of(origin), home);
            free(origin);
        } else if (rc == AW_NETWORK && redirects) {
            rc = aw_fail(err, AW_UNKNOWN, "after a redirect: %s", err ? err->message : "");
        }
        aw_response_free(&x.stored->response);
    }
    free(home);
    free(url);
    return rc;
}

int aw_fetch(aw_client *client, const aw_fetch_request *request, aw_response **response,
             aw_error *err)
{
    aw_fetch_request full = *request;
    full.method = request->method ?: "GET";
    full.timeout_ms = request->timeout_ms ?: 30000;
    full.max_body_bytes = request->max_body_bytes ?: (size_t)10 << 20;

    aw_scope *deadline = aw_scope_enter(full.timeout_ms);
    int rc = follow(client, &full, response, err);
    aw_scope_close(deadline);
    return rc;
}
