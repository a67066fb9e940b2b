/* For writing a database driver. The pool, the timeouts and the rules of transactions are libaw's;
 * a driver connects, and runs what it is given. */
#pragma once

#include <aw/db.h>

typedef struct aw_statement {
    const char *sql;
    aw_params params;
    aw_rows *rows; /* In a batch, where its result goes if that is wanted. */
    bool guard;
    bool unguarded; /* The guard before it reaches no further. */
    bool passed;    /* The driver sets it, for each guard. */
} aw_statement;

typedef enum aw_db_action {
    AW_DB_READ,     /* One statement, refused if it writes. */
    AW_DB_WRITE,    /* One statement, committed. */
    AW_DB_BATCH,    /* Any number, committed together. */
    AW_DB_BEGIN,    /* No statement. */
    AW_DB_CONTINUE, /* One statement, in the open transaction. */
    AW_DB_COMMIT,   /* No statement. */
    AW_DB_ROLLBACK, /* No statement. */
} aw_db_action;

typedef struct aw_db_request {
    aw_db_action action;
    aw_statement *statements;
    size_t count;
    aw_rows *rows; /* Zeroed, or null if unwanted. libaw frees it after a failure. */
} aw_db_request;

typedef enum aw_db_state { AW_DB_IDLE, AW_DB_IN_TRANSACTION, AW_DB_LOST } aw_db_state;

/* All are called from a task, and all but `state` may suspend. Those that take `err` obey the
 * task's scope and return the statuses of db.h. A connection is used by one task at a time. */
typedef struct aw_db_driver {
    int (*connect)(void *source, void **conn, aw_error *err);
    void (*disconnect)(void *conn);
    aw_db_state (*state)(void *conn);

    /* A failure may leave a transaction open: a rollback follows. */
    int (*run)(void *conn, const aw_db_request *request, aw_error *err);

    /* Optional, for a driver whose reads need no connection of the pool. Any number of tasks may be
     * in `read` at once, and none is during `close_readers`. */
    int (*read)(void *source, const aw_db_request *request, aw_error *err);
    void (*close_readers)(void *source);

    void (*sever)(void *source); /* Optional. It must not suspend. */
    void (*free)(void *source);
} aw_db_driver;

/* `options`, which may be null, with the defaults filled in. Any thread. */
aw_db_options aw_db_resolve_options(const aw_db_options *options, size_t default_connections);

/* Makes a database with resolved `options`, and its first connection. It owns `source` from now on,
 * even if it fails; `driver` must outlive it. Suspends; cancellable. */
int aw_db_open(const aw_db_driver *driver, void *source, aw_db_options options, aw_db **db,
               aw_error *err);

/* For building a result, on any thread. The first makes room for the names. The second adds a row
 * of NULLs, which is valid until the next is added. Names and bytes belong in `rows->arena`. */
void aw_rows_set_columns(aw_rows *rows, size_t columns);
aw_value *aw_rows_add(aw_rows *rows);
