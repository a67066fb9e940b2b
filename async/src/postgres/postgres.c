/* The PostgreSQL driver: what each request sends. A connection serves one request at a time, so a
 * slow statement holds up nobody else and a cancel can hit nobody else. */
#include "batch.h"
#include "values.h"

enum { DEFAULT_CONNECTIONS = 10 };

/* Every time, since whether a function writes can depend on its arguments. A read whose connection
 * is lost is sent again, and must not have been a write. */
static int run_read(aw__pg_trip *trip, aw_statement *statement, aw_error *err)
{
    aw__pg_send(trip, "BEGIN READ ONLY", nullptr);
    aw__pg_send(trip, statement->sql, statement);
    aw__pg_send(trip, "COMMIT", nullptr);
    return aw__pg_finish(trip, err);
}

static int run_single(aw__pg_trip *trip, const aw_db_request *request, aw_error *err)
{
    aw_db_action action = request->action;
    if (action == AW_DB_READ)
        return run_read(trip, request->statements, err);
    if (request->count)
        aw__pg_send(trip, request->statements->sql, request->statements);
    else
        aw__pg_send(trip, action == AW_DB_BEGIN ? "BEGIN" : "COMMIT", nullptr);
    if (action == AW_DB_WRITE || action == AW_DB_COMMIT)
        aw__pg_mark_commit(trip, action == AW_DB_WRITE);
    return aw__pg_finish(trip, err);
}

static int run_afresh(aw__pg_conn *conn, const aw_db_request *request, bool *outdated,
                      aw_error *err)
{
    int rc = aw__pg_roll_back(conn, err);
    if (rc == AW_OK)
        rc = aw__pg_tidy_prepared(conn, err);
    if (rc != AW_OK)
        return rc;
    if (request->action == AW_DB_BATCH)
        return aw__pg_run_batch(conn, request, outdated, err);
    aw__pg_trip trip = {conn, .rows = request->rows};
    rc = run_single(&trip, request, err);
    *outdated = trip.outdated;
    return rc;
}

static int run(void *conn, const aw_db_request *request, aw_error *err)
{
    for (size_t i = 0; i < request->count; i++) {
        int rc = aw__pg_check_params(request->statements[i].params, err);
        if (rc != AW_OK)
            return rc;
    }
    if (request->action == AW_DB_ROLLBACK)
        return aw__pg_roll_back(conn, err);
    if (request->action == AW_DB_CONTINUE || request->action == AW_DB_COMMIT)
        return run_single(&(aw__pg_trip){conn, .rows = request->rows}, request, err);

    bool outdated = false;
    int rc = run_afresh(conn, request, &outdated, err);
    return outdated ? run_afresh(conn, request, &outdated, err) : rc;
}

static aw_db_state state(void *arg)
{
    const aw__pg_conn *conn = arg;
    if (conn->lost)
        return AW_DB_LOST;
    return aw__pg_in_transaction(conn) ? AW_DB_IN_TRANSACTION : AW_DB_IDLE;
}

static void disconnect(void *conn)
{
    aw__pg_forget_prepared(conn);
    aw__pg_disconnect(conn);
}

static int connect_to(void *source, void **conn, aw_error *err)
{
    aw__pg_server *server = source;
    aw__pg_conn *made;
    int rc = aw__pg_connect(server, &made, err);
    if (rc != AW_OK)
        return rc;
    rc = server->options.setup ? aw__pg_run_alone(made, server->options.setup, err) : AW_OK;
    if (rc == AW_OK)
        *conn = made;
    else
        disconnect(made);
    return rc;
}

static void sever(void *server)
{
    aw__pg_sever(server);
}

static void free_server(void *server)
{
    aw__pg_server_free(server);
}

int aw_postgres_open(const char *url, const aw_db_options *options, aw_db **db, aw_error *err)
{
    static const aw_db_driver driver = {connect_to, disconnect,     state,
                                        run,        .sever = sever, .free = free_server};
    aw_db_options resolved = aw_db_resolve_options(options, DEFAULT_CONNECTIONS);
    aw__pg_server *server;
    int rc = aw__pg_server_new(url, resolved, &server, err);
    return rc == AW_OK ? aw_db_open(&driver, server, resolved, db, err) : rc;
}
