/* Named connections: how this deployment reaches its partners. */
#pragma once

#include "tasks/oauth.h"
#include "tasks/options.h"

typedef struct akis_connection {
    const char *name;
    const char *fault; /* Why it cannot be used, or null. */
    const char *base_url;
    akis_call_headers headers;
    int64_t timeout_ms;
    aw_client *client;  /* Its own, so that it shares no socket and no TLS session. */
    akis_oauth *oauth;  /* It may be null. */
    aw_str webhook_key; /* Signs notifications. It may be absent. */
    aw_semaphore turns;
    aw_arena arena;
} akis_connection;

/* Ready when zeroed. The set is fixed once the server has started, so any thread may search it. */
typedef struct akis_connections {
    akis_connection **items;
    size_t count;
    akis_connection *sidecar; /* Dapr's, or null. */
} akis_connections;

/* By name, in any case. null if there is none. */
akis_connection *akis_connection_named(const akis_connections *connections, aw_str name);

/* No call may be under way. Suspends. */
void akis_connections_free(akis_connections *connections);

/* AW_INVALID if the connection was refused when it was read. */
int akis_check_soundness(const akis_connection *connection, aw_error *err);

/* Checks that a config's connection, if it names one, is there and sound, and that the rest of the
 * config would not lead its credentials astray. Gives AW_INVALID. */
int akis_check_connection(const akis_connections *connections, akis_value *config, aw_error *err);

/* Adds the whole URL that `url` stands for. */
void akis_connection_add_url(aw_buf *out, const akis_connection *connection, const char *url);

/* A call's turn at its connection, and the token that goes with it. */
typedef struct akis_ticket {
    akis_connection *connection;
    aw_str tokens[2]; /* The last counts. The one before it was refused. */
    size_t token_count;
    aw_error failure;           /* Why there is no token, if one is needed. */
    const akis_task_call *call; /* If set, a second sending awaits its clearance. */
} akis_ticket;

/* A task type's `reserve` and `release`. There is no ticket without a sound connection. */
int akis_ticket_take(const akis_task_call *call, void **ticket);
void akis_ticket_return(void *ticket);

/* The same at that connection, which may be null. */
int akis_ticket_take_at(akis_connection *connection, void **ticket);

/* aw_fetch through the connection, with its credentials, which win over the request's headers. The
 * request's own `base`, if it has one, must lie below the connection's. */
int akis_ticket_fetch(akis_ticket *ticket, aw_fetch_request request, aw_response **response,
                      aw_error *err);
