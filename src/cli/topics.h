/* The topics that the flags name, and the broker that Dapr's sidecar is for the engine. */
#pragma once

#include "api/sidecar.h"
#include "cli/options.h"
#include "engine/relay.h"
#include "tasks/connection.h"

typedef struct akis_topics {
    akis_sidecar sidecar;
    akis_broker broker;
    const akis_connections *connections;
    aw_arena arena;
} akis_topics;

/* `topics` starts zeroed, and is to be freed after a failure too. `connections` is borrowed, and
 * need not be loaded before the first publish. */
int akis_topics_load(const akis_options *options, const akis_connections *connections,
                     akis_topics *topics, aw_error *err);
void akis_topics_free(akis_topics *topics);

/* Logs each subscription whose messages could not be taken as the definitions stand. */
void akis_topics_review(const akis_topics *topics, akis_catalog *catalog);
