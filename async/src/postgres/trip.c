#include "trip.h"

#include "values.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_PREPARED = 256, CANCEL_AGAIN_MS = 50 };

typedef struct {
    char name[24];
    char sql[];
} aw__pg_prepared;

/* Something that the server answers with one result. */
struct aw__pg_command {
    aw_statement *statement;
    aw__pg_prepared *prepares; /* Set when it prepares the statement, rather than running it. */
    bool from_cache;
};

static void add_command(aw__pg_trip *trip, int sent, struct aw__pg_command command)
{
    trip->conn->lost |= !sent;
    *AW_PUSH(trip->commands, trip->count) = command;
}

static aw__pg_prepared *prepare(aw__pg_trip *trip, aw_str sql, aw_statement *statement)
{
    aw__pg_conn *conn = trip->conn;
    aw__pg_prepared *made = aw_alloc(sizeof *made + sql.size + 1);
    memcpy(made->sql, sql.data, sql.size);
    snprintf(made->name, sizeof made->name, "aw%" PRIu64, conn->names_used++);
    aw_map_put(&conn->prepared, aw_str_of(made->sql), made);
    add_command(trip, PQsendPrepare(conn->handle, made->name, made->sql, 0, nullptr),
                (struct aw__pg_command){statement, .prepares = made});
    return made;
}

void aw__pg_send(aw__pg_trip *trip, const char *sql, aw_statement *statement)
{
    aw__pg_conn *conn = trip->conn;
    if (conn->lost || (!trip->count && aw_canceled() != AW_OK))
        return;
    aw_str key = aw_str_of(sql);
    aw__pg_prepared *prepared = conn->stale ? nullptr : aw_map_get(&conn->prepared, key);
    struct aw__pg_command command = {statement, .from_cache = prepared != nullptr};
    if (!prepared && !conn->stale && conn->prepared.count < MAX_PREPARED)
        prepared = prepare(trip, key, statement);

    aw_params params = statement ? statement->params : AW_NO_PARAMS;
    aw__pg_params p = aw__pg_encode(params, &trip->arena);
    int count = (int)params.count;
    int sent = prepared ? PQsendQueryPrepared(conn->handle, prepared->name, count, p.values,
                                              p.sizes, p.formats, 0)
                        : PQsendQueryParams(conn->handle, sql, count, nullptr, p.values, p.sizes,
                                            p.formats, 0);
    add_command(trip, sent, command);
}

void aw__pg_mark_commit(aw__pg_trip *trip, bool at_end)
{
    trip->to_commit = trip->count + at_end;
}

/* Returns whether it keeps `result`. */
static bool take_result(aw__pg_trip *trip, PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    trip->ended = status == PGRES_PIPELINE_SYNC;
    if (trip->ended || trip->failure)
        return false;
    if ((status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) ||
        trip->succeeded == trip->count) {
        trip->failure = result;
        trip->conn->lost |= status != PGRES_FATAL_ERROR; /* A COPY, which we cannot get out of. */
        return true;
    }
    const struct aw__pg_command *command = &trip->commands[trip->succeeded++];
    if (!command->statement || command->prepares)
        return false;
    command->statement->passed = aw__pg_changed(result) > 0;
    if (command->statement->rows)
        aw__pg_decode(result, command->statement->rows);
    if (trip->rows)
        trip->result = result;
    return trip->rows != nullptr;
}

/* A lost connection may still hold answers, such as the server's reason for hanging up. Returns
 * whether more are to come. */
static bool take_results(aw__pg_trip *trip)
{
    aw__pg_conn *conn = trip->conn;
    /* One null follows each result. A second means that libpq has given up. */
    for (int nulls = 0; !trip->ended && !(conn->lost && trip->failure);) {
        if (PQisBusy(conn->handle))
            break;
        PGresult *result = PQgetResult(conn->handle);
        nulls = result ? 0 : nulls + 1;
        if (nulls == 2) {
            conn->lost = true;
            break;
        }
        if (result && !take_result(trip, result))
            PQclear(result);
    }
    return !trip->ended && !conn->lost;
}

static int await_end(aw__pg_trip *trip, int64_t quiet_ms)
{
    int rc = AW_OK;
    while (rc == AW_OK && take_results(trip))
        rc = aw_cond_wait(&trip->conn->news, quiet_ms);
    return rc;
}

/* The server ignores a cancel that finds it between two statements, so one may not be enough. A
 * cancel that is not confirmed could still arrive, so then the connection runs nothing more. */
static void stop(aw__pg_trip *trip)
{
    aw__pg_conn *conn = trip->conn;
    aw_scope *grace = aw_scope_enter_shielded(conn->server->options.grace_ms);
    while (take_results(trip)) {
        if (aw_canceled() != AW_OK || aw__pg_cancel(conn) != AW_OK)
            conn->lost = true;
        else
            await_end(trip, CANCEL_AGAIN_MS);
    }
    aw_scope_close(grace);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static int status_of(const char *sqlstate)
{
    static const struct {
        const char *prefix;
        int status;
    } statuses[] = {
        {"08P01", AW_INVALID}, {"08", AW_NETWORK},  {"23", AW_CONSTRAINT}, {"25P03", AW_NETWORK},
        {"40", AW_BUSY},       {"53", AW_IO},       {"54", AW_TOO_LARGE},  {"55P03", AW_BUSY},
        {"57014", AW_TIMEOUT}, {"57P", AW_NETWORK}, {"58", AW_IO},         {"XX", AW_IO},
    };
    for (size_t i = 0; i < AW_COUNT(statuses); i++) {
        if (starts_with(sqlstate, statuses[i].prefix))
            return statuses[i].status;
    }
    return AW_INVALID;
}

static int fail_as_told(aw__pg_trip *trip, const char *sqlstate, aw_error *err)
{
    int rc = status_of(sqlstate);
    if (rc == AW_TIMEOUT && aw_canceled() != AW_OK)
        return aw_fail(err, aw_canceled(), "the statement was stopped");
    if (trip->succeeded < trip->count) {
        const struct aw__pg_command *command = &trip->commands[trip->succeeded];
        if (command->prepares && strcmp(sqlstate, "42P05") == 0) /* The name is taken. */
            return aw_fail(err, rc, "connections share sessions: a pooler must be in session mode");
        trip->culprit = command->statement;
        trip->outdated =
            command->from_cache && (starts_with(sqlstate, "0A") || starts_with(sqlstate, "26") ||
                                    starts_with(sqlstate, "42"));
        trip->conn->stale |= trip->outdated;
    }
    return aw_fail(err, rc, "%s (SQLSTATE %s)",
                   PQresultErrorField(trip->failure, PG_DIAG_MESSAGE_PRIMARY) ?: "", sqlstate);
}

static int fail_unanswered(const aw__pg_trip *trip, aw_error *err)
{
    /* The server does not wait for us to read a COPY, so one that it sends may go on to commit. */
    ExecStatusType kind = trip->failure ? PQresultStatus(trip->failure) : PGRES_FATAL_ERROR;
    if (kind != PGRES_FATAL_ERROR)
        return aw_fail(err, kind == PGRES_COPY_OUT && trip->to_commit ? AW_UNKNOWN : AW_INVALID,
                       "COPY from or to the client is not supported");
    int stopped = aw_canceled(), rc = trip->to_commit ? AW_UNKNOWN : stopped ?: AW_NETWORK;
    const char *last_words = PQresultErrorField(trip->failure, PG_DIAG_MESSAGE_PRIMARY);
    if (stopped)
        aw_error_set(err, rc, "the server did not answer in time");
    else if (last_words)
        aw_error_set(err, rc, "%s", last_words);
    else
        aw__pg_fail_lost(trip->conn->handle, rc, err);
    aw_error_wrap(err, rc == AW_UNKNOWN ? "the commit may have happened" : "connection lost");
    return rc;
}

/* Whether an error on which the connection ended shows that nothing was committed. A server that
 * hangs up in the commit itself may have got past the point of no return, and a pooler that has
 * lost its server cannot know how far that got. So only the server's own farewells count. */
static bool rules_out_commit(const aw__pg_trip *trip, const char *sqlstate)
{
    bool is_farewell = starts_with(sqlstate, "57P") || starts_with(sqlstate, "25P03");
    return !trip->to_commit || (is_farewell && trip->succeeded + 1 < trip->to_commit);
}

static int verdict(aw__pg_trip *trip, aw_error *err)
{
    bool committed = trip->to_commit && trip->succeeded >= trip->to_commit;
    if (committed || (trip->ended && !trip->failure))
        return AW_OK;
    const char *sqlstate = PQresultErrorField(trip->failure, PG_DIAG_SQLSTATE);
    if (sqlstate && (trip->ended || rules_out_commit(trip, sqlstate)))
        return fail_as_told(trip, sqlstate, err);
    return fail_unanswered(trip, err);
}

static void forget_unprepared(aw__pg_trip *trip)
{
    for (size_t i = trip->succeeded; i < trip->count; i++) {
        const aw__pg_prepared *skipped = trip->commands[i].prepares;
        if (skipped)
            free(aw_map_remove(&trip->conn->prepared, aw_str_of(skipped->sql)));
    }
}

int aw__pg_finish(aw__pg_trip *trip, aw_error *err)
{
    aw__pg_conn *conn = trip->conn;
    if (!trip->count && conn->lost)
        return aw_fail(err, AW_NETWORK, "the connection was lost before the statement began");
    if (!trip->count)
        return aw_fail(err, aw_canceled(), "the statement was stopped before it began");
    conn->lost |= !PQpipelineSync(conn->handle);
    aw__pg_flush(conn);
    if (await_end(trip, AW_FOREVER) != AW_OK)
        stop(trip);

    aw__pg_pass_on_notifications(conn);
    int rc = verdict(trip, err);
    if (rc == AW_OK && trip->result)
        aw__pg_decode(trip->result, trip->rows);
    forget_unprepared(trip);
    PQclear(trip->result);
    PQclear(trip->failure);
    free(trip->commands);
    aw_arena_free(&trip->arena);
    return rc;
}

int aw__pg_run_alone(aw__pg_conn *conn, const char *sql, aw_error *err)
{
    aw__pg_trip trip = {.conn = conn};
    aw__pg_send(&trip, sql, nullptr);
    return aw__pg_finish(&trip, err);
}

int aw__pg_roll_back(aw__pg_conn *conn, aw_error *err)
{
    return aw__pg_in_transaction(conn) ? aw__pg_run_alone(conn, "ROLLBACK", err) : AW_OK;
}

void aw__pg_forget_prepared(aw__pg_conn *conn)
{
    size_t cursor = 0;
    for (void *prepared; (prepared = aw_map_next(&conn->prepared, &cursor));)
        free(prepared);
    aw_map_free(&conn->prepared);
}

int aw__pg_tidy_prepared(aw__pg_conn *conn, aw_error *err)
{
    if (!conn->stale && conn->prepared.count < MAX_PREPARED)
        return AW_OK;
    aw__pg_forget_prepared(conn);
    conn->stale = true;
    int rc = aw__pg_run_alone(conn, "DEALLOCATE ALL", err);
    conn->stale = rc != AW_OK;
    return rc;
}
