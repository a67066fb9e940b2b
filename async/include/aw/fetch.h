/* An HTTP/1.1 client for http and https, with reused connections. */
#pragma once

#include <aw/form.h>
#include <aw/http.h>
#include <aw/promise.h>
#include <aw/retry.h>

typedef struct aw_client aw_client;

/* A zero member means its default. */
typedef struct aw_client_options {
    /* PEM certificates to trust instead of the system's, in servers and proxies. The client's first
     * handshake reads them on the loop, which for the system's takes about 30 ms. */
    const char *ca_file;

    /* For each scheme, host and port. A fetch that finds them all in use waits its turn, within its
     * deadline. There is no limit by default: with any limit, slow calls hold up quick ones, and a
     * server that calls itself deadlocks once every connection waits for a further call. */
    size_t max_connections_per_host;

    /* The URL of an http or https proxy for every request, or "" for none. By default http_proxy,
     * https_proxy, all_proxy and no_proxy decide, and loopback addresses are reached directly. */
    const char *proxy;

    /* PEM text. `ca` stands for `ca_file`, and is parsed for each handshake, so keep it short.
     * `certificate`, with its chain after it, is shown to servers. `key` is not encrypted. */
    const char *ca, *certificate, *key;

    /* A client that outlives this one. They share their part of the loop's time and the parsed
     * certificates of the system, but no connection and no TLS session. */
    aw_client *sibling;
} aw_client_options;

typedef enum {
    AW_REDIRECT_FOLLOW,
    AW_REDIRECT_MANUAL, /* The redirect is the response. */
} aw_redirect;

/* Only `url` is needed. Give at most one of `body`, `json` and `form`. The last two bring their
 * Content-Type, unless `headers` has one. */
typedef struct aw_fetch_request {
    const char *method; /* Default GET, or POST when there is something to send. */
    const char *url;    /* What is not ASCII in its path or query is percent-encoded. */
    aw_headers headers; /* Transport headers are left out. */
    aw_str body;
    int64_t timeout_ms;    /* For all of it, with redirects and retries. Default 30 s. */
    size_t max_body_bytes; /* Of the response, once decompressed. Default 10 MiB. */
    bool insecure;         /* Skips the check of the server's certificate. */
    aw_redirect redirect;
    aw_str json;  /* JSON text. */
    aw_form form; /* Urlencoded, unless it has a file or `multipart` is set. */
    bool multipart;
    const aw_retry *retry; /* null for one try; `&(aw_retry){0}` for the default backoff. */

    /* The request goes out once at most, on a new connection. A redirect that would repeat it is
     * the response, and `retry` covers only tries that sent nothing. */
    bool once;

    /* A URL that confines the request: see aw_url_is_below. A redirect out of it is the response.
     */
    const char *base;

    /* Made true if the server may have got the request, and else left alone. After AW_TIMEOUT and
     * AW_CANCELED nothing else tells. It must outlive the fetch. */
    bool *sent;
} aw_fetch_request;

typedef struct aw_response {
    int status;
    aw_headers headers; /* Names as the server spelt them. */
    aw_str body;        /* A NUL follows it. */
    const char *reason; /* The server's phrase for the status. It may be empty. */
    const char *url;    /* That gave this response, without a fragment. */
    bool redirected;
} aw_response;

/* Whether both are http or https URLs without a user, of one origin, and the path of `url` is that
 * of `base` or below it. A ".." is refused in any spelling that a server might take for one. Any
 * thread. */
bool aw_url_is_below(const char *url, const char *base);

/* `options` may be null. A connection is closed when it has been idle for 4 s. Names are looked up
 * on at most 32 threads, one for each name, and the answers are kept for 30 s. libcurl is
 * initialised, and the bundle of authorities is read, on a thread when a fetch first needs it. */
aw_client *aw_client_new(const aw_client_options *options);

/* Suspends only while fetches are under way, such as the cancelled losers of a race, and is not
 * cancellable. A lookup that is stuck is left to end by itself. */
void aw_client_free(aw_client *client);

/* Sends the request and suspends until the whole response is there. Any status is a response.
 *
 * Redirects: up to 10 are followed. One to another origin carries only headers that cannot be
 *   credentials: Accept, Accept-Language, Content-Encoding, Content-Type, Idempotency-Key and
 *   User-Agent.
 * Resending: when a reused connection closes without an answer, a request with an idempotent method
 *   (GET, HEAD, PUT, DELETE, OPTIONS) is sent once more. No other is, except by `retry`.
 * Retries: cover failures of the network, 429 and 5xx, and only for an idempotent method or with an
 *   Idempotency-Key. When no try or no time is left, the last outcome is returned. Retry-After
 *   replaces the backoff; one that is past the deadline gives AW_TIMEOUT at once, with the delay in
 *   the message.
 * Length: bytes past the declared length are no part of the body, and close the connection.
 * Cancellation: closes the connection. The server may have acted on the request.
 * Ownership: the caller frees `*response`.
 *
 * Returns AW_INVALID (the request), AW_NETWORK (nothing was sent), AW_UNKNOWN (sent, but no whole
 * answer came), AW_TOO_LARGE (the body, or 64 KiB of headers), AW_TIMEOUT or AW_CANCELED. No
 * message quotes the URL's path, query or password. */
int aw_fetch(aw_client *client, const aw_fetch_request *request, aw_response **response,
             aw_error *err);
void aw_response_free(aw_response *response);

/* Starts aw_fetch as a task of `scope` (or of the loop, for null), and does not suspend.
 *
 * Ownership: the request is copied. The caller releases the promise, which owns the aw_response.
 * Cancellation: through `scope` or the promise.
 *
 * The promise is rejected with any failure of aw_fetch, or with AW_FULL if there is no stack. */
aw_promise *aw_fetch_start(aw_client *client, aw_scope *scope, const aw_fetch_request *request);

/* Why a server said no, as in RFC 9457. No member is null. */
typedef struct aw_problem {
    int status;             /* The response's. */
    const char *type;       /* "about:blank" unless a problem document names one. */
    const char *title;      /* The status's phrase unless a problem document has one. */
    const char *detail;     /* It may be empty. */
    int64_t retry_after_ms; /* AW_BACKOFF without a valid Retry-After. */
} aw_problem;

/* Gives the body of a success, whose `data` is null for 204 and 205. Returns AW_REFUSED, and fills
 * `*problem`, for a status outside 2xx or a body of type application/problem+json.
 * `body` and `problem` may be null. Both borrow from the response. Any thread. */
int aw_response_check(aw_response *response, aw_str *body, aw_problem *problem, aw_error *err);
