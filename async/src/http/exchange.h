/* One request and its response. Redirects and retries are made of these. */
#pragma once

#include <aw/fetch.h>

typedef struct aw_exchange {
    aw_fetch_request request; /* Checked, with its defaults filled in and its bytes in `body`. */
    const char *type;         /* For when the request's headers name none. It may be null. */
    bool foreign;             /* Redirected to another origin. */
    bool stripped;            /* Redirected to a GET, which left the body behind. */

    aw_response *response; /* On success. The caller frees it. */
    const char *location;  /* Where `response` redirects to, or null. It lives as long. */
    bool hopeless;         /* It failed in a way that another try would not cure. */
} aw_exchange;

/* Suspends, and returns what aw_fetch does. */
int aw__exchange(aw_client *client, aw_exchange *x, aw_error *err);

bool aw__is_idempotent(const char *method);
