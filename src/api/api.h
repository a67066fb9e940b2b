/* vNext's HTTP API over the engine. */
#pragma once

#include "api/jwt.h"
#include "api/sidecar.h"
#include "engine/engine.h"

typedef struct akis_api akis_api;

/* All of it is borrowed for the API's life. */
typedef struct akis_api_options {
    const char *ip;
    int port;
    bool trust_gateway;
    akis_jwt *jwt;               /* null if callers are who their headers say. */
    const akis_sidecar *sidecar; /* null without one. */
    const char *const *allowed_origins;
    size_t allowed_origin_count;
    const akis_limits *limits;
} akis_api_options;

/* Takes the port. Requests are answered with 503 until akis_api_serve is called. */
int akis_api_listen(const akis_api_options *options, akis_api **api, aw_error *err);
int akis_api_port(const akis_api *api);

void akis_api_serve(akis_api *api, akis_engine *engine);

/* Takes no more requests, and answers the held polls. */
void akis_api_stop(akis_api *api);

/* Answers those who still wait, and suspends until every request is over. */
void akis_api_close(akis_api *api);
