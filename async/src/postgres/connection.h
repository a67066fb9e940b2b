/* A server, and one connection to it: non-blocking, and always in pipeline mode. */
#pragma once

#include <aw/db_driver.h>
#include <aw/map.h>
#include <aw/poll.h>

#include <libpq-fe.h>

typedef struct aw__pg_server {
    char *url;
    aw_db_options options;
    aw_list connections;
    aw_list unclaimed; /* Attempts to connect whose callers gave up, kept for the next ones. */
} aw__pg_server;

typedef struct aw__pg_conn {
    aw__pg_server *server;
    PGconn *handle;
    int fd; /* A copy of libpq's, which it may close at any time. */
    aw_poll *poll;
    aw_cond news; /* Input has come, or the connection is lost. */
    bool lost;
    aw_link link;

    aw_map prepared;
    uint64_t names_used;
    bool stale; /* What the server has prepared must not be used. */
} aw__pg_conn;

/* Checks `url`, and connects to nothing yet. */
int aw__pg_server_new(const char *url, aw_db_options options, aw__pg_server **server,
                      aw_error *err);
void aw__pg_server_free(aw__pg_server *server);
void aw__pg_sever(aw__pg_server *server);

/* Suspends; cancellable. */
int aw__pg_connect(aw__pg_server *server, aw__pg_conn **conn, aw_error *err);
void aw__pg_disconnect(aw__pg_conn *conn);

/* Between round trips. A transaction that has failed is open until it is rolled back. */
static inline bool aw__pg_in_transaction(const aw__pg_conn *conn)
{
    return PQtransactionStatus(conn->handle) != PQTRANS_IDLE;
}

/* Sends what libpq holds, now and as the socket takes it. */
void aw__pg_flush(aw__pg_conn *conn);

/* libpq comes upon those that lie behind a result only once that has been taken. */
void aw__pg_pass_on_notifications(aw__pg_conn *conn);

/* Asks the server to stop what the connection is running. AW_OK means that the request has been
 * acted on, so it cannot hit a later statement. Suspends; cancellable. */
int aw__pg_cancel(aw__pg_conn *conn);

/* Fails with libpq's own account of why the connection is lost. */
int aw__pg_fail_lost(const PGconn *handle, int status, aw_error *err);
