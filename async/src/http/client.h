/* libcurl's multi interface on our loop. */
#pragma once

#include <aw/fetch.h>

#include <curl/curl.h>

/* Suspends until the transfer has ended, with its result in `*result`. Cancellable. */
int aw__client_perform(aw_client *client, CURL *easy, CURLcode *result);
