/* OAuth 2 client credentials (RFC 6749, 4.4): one token, shared by all the calls of a connection.
 */
#pragma once

#include <aw/fetch.h>

typedef struct akis_oauth akis_oauth;

/* The strings are borrowed for as long as the result lives. */
typedef struct akis_oauth_options {
    const char *token_url, *client_id;
    const char *client_secret, *scope, *audience; /* Each may be null. */
    bool in_body; /* The client is named in the form, and not by Basic authentication. */
} akis_oauth_options;

/* Only while the server starts, since it adds to the secrets. `name` is the connection's. */
akis_oauth *akis_oauth_new(const akis_oauth_options *options, const char *name, aw_client *client,
                           int64_t timeout_ms);

/* Suspends until a fetch that is under way has been cancelled. */
void akis_oauth_free(akis_oauth *oauth);

/* Gives a token on the heap. Suspends if there is none that is fresh, and is cancellable. All who
 * wait share one fetch and its outcome. Other failures are AW_TIMEOUT and AW_NETWORK. */
int akis_oauth_token(akis_oauth *oauth, char **token, aw_error *err);

/* What the partner has made of a token. One that it refuses is not given out again. */
void akis_oauth_accepted(akis_oauth *oauth);
void akis_oauth_refused(akis_oauth *oauth, const char *token);
