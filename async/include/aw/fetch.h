/* An HTTP client for http and https, with reused connections. */
#pragma once

#include <aw/http.h>
#include <aw/task.h>

typedef struct aw_client aw_client;

typedef struct aw_client_options {
    const char *ca_file; /* PEM certificates to trust instead of the system's. */
} aw_client_options;

typedef enum {
    AW_REDIRECT_FOLLOW,
    AW_REDIRECT_MANUAL, /* The redirect is the response. */
} aw_redirect;

typedef struct aw_fetch_request {
    const char *method; /* Default GET. */
    const char *url;
    aw_headers headers;
    aw_str body;
    int64_t timeout_ms;    /* For the whole exchange, redirects included. Default 30 s. */
    size_t max_body_bytes; /* Of the response, once decompressed. Default 10 MiB. */
    bool insecure;         /* Skips the check of the server's certificate. */
    aw_redirect redirect;
} aw_fetch_request;

typedef struct aw_response {
    int status;
    aw_headers headers; /* Names as the server spelt them. */
    aw_str body;
    const char *reason; /* The server's phrase for the status. It may be empty. */
    const char *url;    /* That gave this response, without a fragment. */
    bool redirected;
} aw_response;

/* `options` may be NULL, and a zero member means its default. */
aw_client *aw_client_new(const aw_client_options *options);

/* No fetch may be under way. */
void aw_client_free(aw_client *client);

/* Sends the request and suspends until the whole response is there. Any status is a response.
 *
 * Up to 10 redirects are followed. One to another origin carries only headers that cannot be
 * credentials: Accept, Accept-Language, Content-Type, Idempotency-Key and User-Agent.
 * A POST or PATCH is never sent again behind the caller's back.
 *
 * Cancellation: closes the connection. The server may have acted on the request.
 * Ownership: the caller frees `*response`.
 *
 * Returns AW_INVALID (URL, method or header), AW_NETWORK (nothing was sent), AW_UNKNOWN (sent, but
 * no whole answer came), AW_TOO_LARGE, AW_TIMEOUT or AW_CANCELED. No message quotes the URL. */
int aw_fetch(aw_client *client, const aw_fetch_request *request, aw_response **response,
             aw_error *err);
void aw_response_free(aw_response *response);
