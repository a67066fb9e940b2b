/* A batch is sent whole, from BEGIN to COMMIT, so the server never holds its locks while waiting
 * for us. But what follows a guard depends on its outcome, and a pipeline cannot branch. So we
 * predict each outcome, send the statements that the predictions call for, and have the server
 * check each prediction as it goes. A wrong one is an error, which rolls everything back; the
 * attempt that commits has thus done just what running the statements one by one would have.
 *
 * The first prediction is that all pass. After a miss, a rehearsal of the guards alone, which is
 * rolled back, gives all the outcomes in one trip. It can be wrong about a guard that depends on
 * skipped statements or on a newer commit, so each further miss turns that one prediction over. */
#include "batch.h"

#define MISS "a guard of the batch went the other way"

typedef struct {
    aw__pg_conn *conn;
    aw_statement *statements;
    size_t count;
    bool *passes; /* The predictions. */
} plan;

/* The cast fails for anything but a number, and quotes it. */
static void send_checked(aw__pg_trip *trip, aw_statement *guard, bool passes)
{
    aw_str sql = aw_str_trim(aw_str_of(guard->sql));
    sql.size -= sql.data[sql.size - 1] == ';';
    char *checked = aw_format("WITH aw_guard AS (%.*s\nRETURNING 1) SELECT CAST(CASE WHEN "
                              "count(*) %s 0 THEN '0' ELSE '" MISS "' END AS int) FROM aw_guard",
                              AW_STR_ARG(sql), passes ? ">" : "=");
    aw__pg_send(trip, checked, guard);
    free(checked);
}

static void send_begin(aw__pg_trip *trip)
{
    if (aw__pg_in_transaction(trip->conn))
        aw__pg_send(trip, "ROLLBACK", NULL); /* Of the attempt before. */
    aw__pg_send(trip, "BEGIN", NULL);
}

static int attempt(const plan *p, aw__pg_trip *trip, aw_error *err)
{
    bool skipping = false;
    send_begin(trip);
    for (size_t i = 0; i < p->count; i++) {
        aw_statement *statement = &p->statements[i];
        if (statement->guard) {
            send_checked(trip, statement, p->passes[i]);
            skipping = !p->passes[i];
        } else if (!skipping) {
            aw__pg_send(trip, statement->sql, statement);
        }
    }
    aw__pg_send(trip, "COMMIT", NULL);
    aw__pg_mark_commit(trip, false);
    return aw__pg_finish(trip, err);
}

/* Only the guards after `missed` are in doubt. A rehearsal that fails has just learnt less. */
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
    for (size_t i = 0; i < p->count; i++) {
        if (p->statements[i].guard)
            aw__pg_send(&trip, p->statements[i].sql, &p->statements[i]);
    }
    aw__pg_send(&trip, "ROLLBACK", NULL);
    aw__pg_finish(&trip, NULL);
    for (size_t i = missed + 1; i < p->count; i++)
        p->passes[i] = p->statements[i].passed;
}

static int attempt_until_right(const plan *p, bool *outdated, aw_error *err)
{
    for (bool first = true;; first = false) {
        aw__pg_trip trip = {.conn = p->conn};
        int rc = attempt(p, &trip, err);
        *outdated = trip.outdated;
        if (!trip.culprit || !trip.culprit->guard || !strstr(err->message, MISS))
            return rc;

        size_t missed = (size_t)(trip.culprit - p->statements);
        p->passes[missed] = !p->passes[missed];
        if (first)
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
