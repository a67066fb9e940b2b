/* The client's connections, lent out to one request at a time. */
#pragma once

#include "multi.h"
#include "resolver.h"

#include <aw/fetch.h>

struct aw_client {
    aw_multi *multi;
    aw_multi *verifying; /* For lines that need the bundle of authorities, which it caches. */
    aw_resolver resolver;
    aw_map origins;
    char *ca_file, *ca, *certificate, *key, *proxy;
    bool owns_multi;
    size_t max_per_origin;
    size_t fetches; /* Under way. */
    aw_cond quiet;  /* Signalled when the last of them ends. */
};

/* A libcurl handle with at most one connection, to one origin. */
typedef struct aw_line {
    aw_multi *multi;
    CURL *easy;
    bool opens_tls;               /* Its next transfer begins with a handshake. */
    char detail[CURL_ERROR_SIZE]; /* Of the last transfer's failure. It may be empty. */
} aw_line;

/* Suspends until there is a line to the request's origin, and sets its URL. Cancellable. */
int aw__line_take(aw_client *client, const aw_fetch_request *request, aw_line **line,
                  aw_error *err);

/* Keeps the line for another request if `kept` is its connection, and closes it for
 * CURL_SOCKET_BAD. */
void aw__line_return(aw_line *line, curl_socket_t kept);
