/* The flags of the commands, and their AKIS_ variables. */
#pragma once

#include "api/jwt.h"
#include "base/limits.h"

#include <aw/memory.h>

#include <stdio.h>

typedef struct akis_strings {
    const char **items;
    size_t count;
} akis_strings;

typedef struct akis_options {
    enum akis_verb { AKIS_SERVE, AKIS_COPY_STORE } verb;
    akis_strings folders, settings, origins, subscriptions, raw_subscriptions;
    const char *data, *store, *listen, *secrets, *connections, *dapr;
    const char *continuations;
    int64_t continuation_grace_ms;
    int64_t lease_ms;
    bool trust_gateway, help;
    akis_jwt_options jwt;
    akis_limits limits;

    const char *ip; /* From `listen`. */
    int port;
    aw_arena arena;
} akis_options;

/* `args` ends in null. `options` starts zeroed but for its verb, and is to be freed after a failure
 * too. */
int akis_options_parse(akis_options *options, char **args, aw_error *err);
void akis_options_free(akis_options *options);
void akis_options_print(FILE *out);

static inline bool akis_takes_tokens(const akis_options *options)
{
    return options->jwt.key_file || options->jwt.jwks_url;
}
