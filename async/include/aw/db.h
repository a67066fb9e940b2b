/* SQLite and PostgreSQL, without blocking the loop. A call runs one statement, whose parameters are
 * written $1, $2, and so on. Statements are prepared once for each connection. A database belongs
 * to the loop that opened it, and the caller closes it.
 *
 * Every function that takes `err` suspends and is cancellable. Cancelling stops the statement in
 * the database and waits to hear how it ended, so AW_OK means done, even in a cancelled scope.
 * A failure has changed nothing, unless it is AW_UNKNOWN:
 *
 *   AW_INVALID     The statement is wrong: its syntax, a name, a type or a parameter.
 *   AW_CONSTRAINT  It would break a constraint.
 *   AW_BUSY        It lost to another transaction, over a lock or in a deadlock. Try again.
 *   AW_NETWORK     There is no connection: it was lost, or the server would not take it, as for a
 *                  wrong password. The message says which. The next call makes a new one.
 *   AW_IO          The disk is full or failing, or the file is no database.
 *   AW_TOO_LARGE   It passes one of the database's limits.
 *   AW_UNKNOWN     The commit may have happened or not: the sync failed, or the server's answer
 *                  never came. Call aw_db_reopen, then read to find out. A server that was cut off
 *                  may still be at it, so read in a way that waits for the rows' locks. */
#pragma once

#include <aw/task.h>

typedef struct aw_db aw_db;
typedef struct aw_txn aw_txn;
typedef struct aw_batch aw_batch;

/* From PostgreSQL, booleans and integers come as INT, floats as DOUBLE, bytea as BLOB, and all else
 * as TEXT, so a numeric keeps its digits. A parameter takes the type that its place in the
 * statement calls for; where nothing does, say which: `SELECT $1::bigint`. */
typedef struct aw_value {
    enum { AW_VALUE_NULL, AW_VALUE_INT, AW_VALUE_DOUBLE, AW_VALUE_TEXT, AW_VALUE_BLOB } type;
    int64_t integer;
    double real;
    aw_str bytes; /* In a result, a NUL follows them. */
} aw_value;

typedef struct aw_params {
    const aw_value *items;
    size_t count;
} aw_params;

#define AW_PARAMS(...)                                                                             \
    ((aw_params){(aw_value[]){__VA_ARGS__}, AW_COUNT(((aw_value[]){__VA_ARGS__}))})
#define AW_NO_PARAMS ((aw_params){})

static inline aw_value aw_null()
{
    return (aw_value){.type = AW_VALUE_NULL};
}

static inline aw_value aw_int(int64_t integer)
{
    return (aw_value){.type = AW_VALUE_INT, .integer = integer};
}

static inline aw_value aw_double(double real)
{
    return (aw_value){.type = AW_VALUE_DOUBLE, .real = real};
}

/* Absent bytes give SQL's NULL. */
static inline aw_value aw_text(aw_str text)
{
    return (aw_value){.type = text.data ? AW_VALUE_TEXT : AW_VALUE_NULL, .bytes = text};
}

static inline aw_value aw_blob(const void *data, size_t size)
{
    return (aw_value){.type = data ? AW_VALUE_BLOB : AW_VALUE_NULL, .bytes = {data, size}};
}

/* A statement's result. The caller owns it, and it may outlive the database. */
typedef struct aw_rows {
    size_t count, columns;
    const char **names; /* Of the columns. */
    int64_t changed;    /* How many rows it inserted, updated or deleted. */
    aw_value *values;
    aw_arena arena;
} aw_rows;

/* A row's values, borrowed from `rows`. Aborts if there is no such row. Any thread. */
const aw_value *aw_row(const aw_rows *rows, size_t index);

/* A result with no rows needs this too. Any thread. */
void aw_rows_free(aw_rows *rows);

/* A function that SQLite's statements can call. It runs on the database's threads, several at once,
 * and its result must depend on its arguments alone. The result's bytes are copied, so they may lie
 * in `scratch`, which is empty at the call. A cancel is heard between two calls. */
enum { AW_DB_MAX_ARITY = 8 };
typedef struct aw_db_function {
    const char *name;
    int arity;
    aw_value (*call)(const aw_value *args, aw_buf *scratch);
} aw_db_function;

/* Hears the notifications that reach a PostgreSQL database's connections. LISTEN lasts as long as
 * the connection that ran it, so give such a database one connection, and listen again once
 * `disconnected` has been called. Neither may suspend or use the database. */
typedef struct aw_db_observer aw_db_observer;
struct aw_db_observer {
    void (*notified)(aw_db_observer *observer, const char *channel, aw_str payload);
    void (*disconnected)(aw_db_observer *observer);
};

/* A zero member means its default. */
typedef struct aw_db_options {
    /* The most that are opened, each when first needed. For SQLite it counts the readers, default
     * 4, beside which there is one writer. For PostgreSQL the default is 10. */
    size_t connections;
    /* For each call, with its wait for a connection. Default 30,000; AW_FOREVER for none. */
    int64_t timeout_ms;
    /* How long a server may take to confirm a cancel or a rollback, before its connection is
     * dropped. Default 2,000. */
    int64_t grace_ms;
    /* For SQLite. Borrowed until the database is closed, and ended by one with no name. */
    const aw_db_function *functions;
    /* For PostgreSQL, and borrowed likewise. `setup` is a statement that each new connection runs
     * first, such as a SELECT of set_config. */
    const char *setup;
    aw_db_observer *observer;
} aw_db_options;

/* Opens or creates an SQLite file, in WAL mode, with foreign keys enforced and every commit synced.
 * `options` may be NULL. Link with aw-sqlite, which turns SQLITE_CONFIG_MEMSTATUS off before main.
 *
 * The path ":memory:" gives a private database that lasts until aw_db_close. It has one connection,
 * so there a query waits for an open transaction to end. */
int aw_sqlite_open(const char *path, const aw_db_options *options, aw_db **db, aw_error *err);

/* Connects to PostgreSQL. `url` is "postgres://user:password@host/name", or any other form that
 * libpq takes. No message repeats the password. `options` may be NULL. Link with aw-postgres. */
int aw_postgres_open(const char *url, const aw_db_options *options, aw_db **db, aw_error *err);

/* Suspends until the calls that are under way have ended; not cancellable. Aborts if a transaction
 * has not been closed. */
void aw_db_close(aw_db *db);

/* Closes every connection, once none is in use, and opens the database again. From SQLite, what is
 * read afterwards is also what a restart would find. May be repeated after a failure. */
int aw_db_reopen(aw_db *db, aw_error *err);

/* Drops every connection to a server at once, for a link that has gone silent. The calls that are
 * under way go on as if the server had hung up. Never suspends, and does nothing to SQLite. */
void aw_db_sever(aw_db *db);

/* Runs a statement that only reads. It sees all that was committed before the call. Here and below,
 * `rows` may be null. */
int aw_db_query(aw_db *db, const char *sql, aw_params params, aw_rows *rows, aw_error *err);

/* Runs any statement as a transaction of its own, and returns once that is on disk. */
int aw_db_execute(aw_db *db, const char *sql, aw_params params, aw_rows *rows, aw_error *err);

/* Begins a transaction, which keeps a connection (SQLite's only writer) until it ends. The caller
 * must close it, and one task at a time may use it. BEGIN, COMMIT, SAVEPOINT and their like are
 * refused as statements, everywhere. */
int aw_db_begin(aw_db *db, aw_txn **txn, aw_error *err);

/* Runs any statement. A failure rolls the transaction back, and every later call fails with the
 * same status. */
int aw_txn_query(aw_txn *txn, const char *sql, aw_params params, aw_rows *rows, aw_error *err);

/* Returns once the transaction is on disk. Cancelling rolls it back, unless it is too late. */
int aw_txn_commit(aw_txn *txn, aw_error *err);

/* Rolls back unless committed, and frees `txn`. Suspends; not cancellable. */
void aw_txn_close(aw_txn *txn);

/* A batch is a transaction that is written down first and then sent whole, so it holds no lock
 * while the program is busy or stopped. The caller owns it. The SQL and the bytes of the parameters
 * are borrowed until it has run. */
aw_batch *aw_batch_new();
void aw_batch_free(aw_batch *batch);
void aw_batch_add(aw_batch *batch, const char *sql, aw_params params);

/* The same for a statement whose result is wanted, which cannot be a guard. The result belongs to
 * the batch, and is filled in once that has succeeded. It is empty if the statement was skipped. */
const aw_rows *aw_batch_add_query(aw_batch *batch, const char *sql, aw_params params);

/* Memory that lasts as long as the batch. */
aw_arena *aw_batch_arena(aw_batch *batch);

/* Makes the next statement a guard: if it changes no row, the statements up to the next guard are
 * skipped, and the rest of the batch is unaffected. It must be an INSERT, UPDATE or DELETE without
 * RETURNING. Returns a handle for aw_batch_passed, which answers once the batch has succeeded.
 *
 * On PostgreSQL a batch whose guards all pass takes one round trip. Any other is rolled back and
 * sent again, which leaves an error in the server's log and may leave gaps in sequences. After
 * three such tries it takes a trip for each guard, and a program that is stopped between two of
 * them keeps its locks for up to `grace_ms`. */
size_t aw_batch_guard(aw_batch *batch);
bool aw_batch_passed(const aw_batch *batch, size_t guard);

/* Runs the batch, and returns once it is on disk. Cancelling rolls back, unless too late. */
int aw_db_transact(aw_db *db, aw_batch *batch, aw_error *err);

/* Runs several batches in order, as one transaction. A guard reaches to the end of its own. After
 * AW_UNKNOWN, aw_batch_passed tells how the guards went if the commit did happen. */
int aw_db_transact_all(aw_db *db, aw_batch *const *batches, size_t count, aw_error *err);
