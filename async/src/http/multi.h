/* libcurl's multi interface on our loop. */
#pragma once

#include <aw/task.h>

#include <curl/curl.h>

typedef struct aw_multi aw_multi;

aw_multi *aw__multi_new();
void aw__multi_free(aw_multi *multi);

/* Comes before any use. The first call initialises libcurl and runs `prepare`, which may be null,
 * on another thread. Suspends until that is over, and is not cancellable. */
typedef void aw_prepare_fn(CURLM *handle, const void *arg);
void aw__multi_open(aw_multi *multi, aw_prepare_fn *prepare, const void *arg);

/* A handle for transfers on `multi`, to be released with curl_easy_cleanup. */
CURL *aw__multi_easy(aw_multi *multi);

typedef struct aw_transfer {
    CURLcode result;
    curl_socket_t kept; /* The connection that it left open, or CURL_SOCKET_BAD. */
} aw_transfer;

/* Suspends until the transfer has ended. Cancellable. */
int aw__multi_perform(aw_multi *multi, CURL *easy, bool opens_tls, aw_transfer *transfer);

/* Runs `disturbed` if the idle connection closes or speaks. null ends the watch. */
void aw__multi_watch_idle(aw_multi *multi, curl_socket_t socket, aw_job *disturbed);
