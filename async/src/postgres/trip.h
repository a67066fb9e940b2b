/* One round trip: statements are sent one behind another, and then all the answers are read. After
 * an error the server skips the rest. */
#pragma once

#include "connection.h"

/* Set `conn`, and `rows` if they are wanted. The rest starts as zero. */
typedef struct aw__pg_trip {
    aw__pg_conn *conn;
    aw_rows *rows;

    /* Known after a failure. */
    aw_statement *culprit; /* The caller's statement that failed, if one did. */
    bool outdated;         /* The cause may be that it was prepared before the schema changed. */

    /* Private. */
    struct aw__pg_command *commands;
    size_t count, succeeded;
    size_t to_commit; /* How many commands it takes to commit, or zero if none does. */
    PGresult *result, *failure;
    bool ended;
    aw_arena arena;
} aw__pg_trip;

/* Queues `sql` with the parameters of `statement`, which is null for the driver's own. If it runs,
 * `statement->passed` says whether the server counted a changed row. A trip that finds the
 * connection lost or its scope cancelled sends nothing. */
void aw__pg_send(aw__pg_trip *trip, const char *sql, aw_statement *statement);

/* Says that the last statement commits, or with `at_end` that the end of the trip does. */
void aw__pg_mark_commit(aw__pg_trip *trip, bool at_end);

/* Suspends until the answers are there, and releases what the trip holds. Cancelling stops the
 * statement; a server that does not confirm it in time loses the connection. */
int aw__pg_finish(aw__pg_trip *trip, aw_error *err);

/* A trip of one statement without parameters. Suspends. */
int aw__pg_run_alone(aw__pg_conn *conn, const char *sql, aw_error *err);

/* Ends the open transaction, if there is one. Suspends. */
int aw__pg_roll_back(aw__pg_conn *conn, aw_error *err);

/* Outside a transaction: empties the cache of statements if it is stale or full. Suspends. */
int aw__pg_tidy_prepared(aw__pg_conn *conn, aw_error *err);

/* Empties it on our side alone. */
void aw__pg_forget_prepared(aw__pg_conn *conn);
