/* A batch is sent whole, from BEGIN to COMMIT, so the server never holds its locks while waiting
 * for us. But what follows a guard depends on its outcome, and a pipeline cannot branch. So we
 * predict each outcome, send the statements that the predictions call for, and have the server
 * check each prediction as it goes. A wrong one is an error, which rolls everything back; the
 * attempt that commits has thus done just what running the statements one by one would have.
 *
 * The first prediction is that all pass. After a miss, a rehearsal of the guards alone, which is
 * rolled back, gives all the outcomes in one trip. It can be wrong about a guard that depends on
 * skipped statements or on a newer commit, so each further miss turns that one prediction over.
 *
 * Among other writers that may never come right, so the last resort is a trip for each guard. */
#include "batch.h"

#include <stdio.h>

enum { MAX_MISSES = 3 };

#define MISS "a guard of the batch went the other way"

typedef struct {
    aw__pg_conn *conn;
    aw_statement *statements;
    size_t count;
    bool *passes; /* The predictions. */
} plan;

/* Sends the guard with RETURNING, which the server takes only from a statement that writes. */
static void send_guard(aw__pg_trip *trip, const char *before, aw_statement *guard,
                       const char *after)
{
    aw_str sql = aw_str_trim(aw_str_of(guard->sql));
    sql.size -= sql.data[sql.size - 1] == ';';
    char *whole = aw_format("%s%.*s\nRETURNING 1%s", before, AW_STR_ARG(sql), after);
    aw__pg_send(trip, whole, guard);
    free(whole);
}

/* The cast fails for anything but a number, and quotes it. */
#define CHECK(condition)                                                                           \
    ") SELECT CAST(CASE WHEN " condition " THEN '0' ELSE '" MISS "' END AS int) FROM aw_guard"

static void send_checked(aw__pg_trip *trip, aw_statement *guard, bool passes)
{
    send_guard(trip, "WITH aw_guard AS (", guard,
               passes ? CHECK("count(*) > 0") : CHECK("count(*) = 0"));
}

static void send_begin(aw__pg_trip *trip)
{
    if (aw__pg_in_transaction(trip->conn))
        aw__pg_send(trip, "ROLLBACK", nullptr); /* Of the attempt before. */
    aw__pg_send(trip, "BEGIN", nullptr);
}

/* Has the server hang up, and so drop the locks, if we stop between two trips. */
static void send_idle_limit(aw__pg_trip *trip)
{
    int64_t grace_ms = trip->conn->server->options.grace_ms;
    char sql[80];
    snprintf(sql, sizeof sql, "SET LOCAL idle_in_transaction_session_timeout = %d",
             grace_ms < INT32_MAX ? (int)grace_ms : INT32_MAX);
    aw__pg_send(trip, sql, nullptr);
}

/* Replaces a prediction with the fact, and begins the next trip. */
static int ask(const plan *p, size_t guard, aw__pg_trip *trip, aw_error *err)
{
    send_guard(trip, "", &p->statements[guard], "");
    int rc = aw__pg_finish(trip, err);
    p->passes[guard] = p->statements[guard].passed;
    if (rc == AW_OK)
        *trip = (aw__pg_trip){.conn = p->conn};
    return rc;
}

static int attempt(const plan *p, bool predicting, aw__pg_trip *trip, aw_error *err)
{
    bool skipping = false;
    send_begin(trip);
    if (!predicting)
        send_idle_limit(trip);
    for (size_t i = 0; i < p->count; i++) {
        aw_statement *statement = &p->statements[i];
        int rc = AW_OK;
        aw_rows_free(statement->rows);
        skipping &= !statement->unguarded;
        if (statement->guard && predicting)
            send_checked(trip, statement, p->passes[i]);
        else if (statement->guard)
            rc = ask(p, i, trip, err);
        else if (!skipping)
            aw__pg_send(trip, statement->sql, statement);
        if (rc != AW_OK)
            return rc;
        if (statement->guard)
            skipping = !p->passes[i];
    }
    aw__pg_send(trip, "COMMIT", nullptr);
    aw__pg_mark_commit(trip, false);
    return aw__pg_finish(trip, err);
}

/* Only the guards after `missed` are in doubt. A rehearsal that fails has just learnt less. What
 * leads the batch runs too, since it may take a lock that all the rest is to be under. */
static void rehearse(const plan *p, size_t missed)
{
    size_t doubtful = 0;
    for (size_t i = missed + 1; i < p->count; i++) {
        doubtful += p->statements[i].guard;
        p->statements[i].passed = true;
    }
    if (doubtful < 2)
        return;

    aw__pg_trip trip = {.conn = p->conn};
    send_begin(&trip);
    bool leading = true;
    for (size_t i = 0; i < p->count; i++) {
        leading &= !p->statements[i].guard && !p->statements[i].unguarded;
        if (leading || p->statements[i].guard)
            aw__pg_send(&trip, p->statements[i].sql, &p->statements[i]);
    }
    aw__pg_send(&trip, "ROLLBACK", nullptr);
    aw__pg_finish(&trip, nullptr);
    for (size_t i = missed + 1; i < p->count; i++)
        p->passes[i] = p->statements[i].passed;
}

static int attempt_until_right(const plan *p, bool *outdated, aw_error *err)
{
    for (int misses = 0;; misses++) {
        bool predicting = misses < MAX_MISSES;
        aw__pg_trip trip = {.conn = p->conn};
        int rc = attempt(p, predicting, &trip, err);
        *outdated = trip.outdated;
        if (!predicting || !trip.culprit || !trip.culprit->guard || !strstr(err->message, MISS))
            return rc;

        size_t missed = (size_t)(trip.culprit - p->statements);
        p->passes[missed] = !p->passes[missed];
        if (misses == 0)
            rehearse(p, missed);
    }
}

int aw__pg_run_batch(aw__pg_conn *conn, const aw_db_request *request, bool *outdated, aw_error *err)
{
    plan p = {conn, request->statements, request->count, aw_alloc(request->count * sizeof(bool))};
    for (size_t i = 0; i < p.count; i++)
        p.passes[i] = true;
    aw_error cause;
    int rc = attempt_until_right(&p, outdated, &cause);
    for (size_t i = 0; i < p.count; i++)
        p.statements[i].passed = p.passes[i];
    free(p.passes);
    return rc == AW_OK ? rc : aw_fail(err, rc, "%s", cause.message);
}
