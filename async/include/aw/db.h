/* SQL without blocking the loop. Parameters are written $1, $2, and so on. */
#pragma once

#include <aw/task.h>

typedef struct aw_db aw_db;
typedef struct aw_batch aw_batch;

typedef struct aw_value {
    enum { AW_VALUE_NULL, AW_VALUE_INT, AW_VALUE_TEXT, AW_VALUE_BLOB } type;
    int64_t integer;
    aw_str bytes; /* In a result, a NUL follows them. */
} aw_value;

typedef struct aw_params {
    const aw_value *items;
    size_t count;
} aw_params;

#define AW_PARAMS(...)                                                                             \
    ((aw_params){(aw_value[]){__VA_ARGS__}, AW_COUNT(((aw_value[]){__VA_ARGS__}))})
#define AW_NO_PARAMS ((aw_params){0})

static inline aw_value aw_int(int64_t integer)
{
    return (aw_value){.type = AW_VALUE_INT, .integer = integer};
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

typedef struct aw_rows {
    size_t count, columns;
    aw_value *values;
    aw_arena arena;
} aw_rows;

static inline const aw_value *aw_row(const aw_rows *rows, size_t index)
{
    return rows->values + index * rows->columns;
}

void aw_rows_free(aw_rows *rows);

/* Opens or creates an SQLite file in WAL mode, with every commit synced. One thread writes and
 * checkpoints; `readers` more read, each on a read-only connection. Suspends. */
int aw_sqlite_open(const char *path, size_t readers, aw_db **db, aw_error *err);

/* Suspends. Nothing else may be under way. */
void aw_db_close(aw_db *db);

/* Runs one read-only statement and suspends until its rows are there. Cancelling stops it. */
int aw_db_query(aw_db *db, const char *sql, aw_params params, aw_rows *rows, aw_error *err);

/* A batch is a transaction that is written down first and then sent whole. The SQL and the bytes of
 * the parameters are borrowed until it has run. */
aw_batch *aw_batch_new(void);
void aw_batch_free(aw_batch *batch);
void aw_batch_add(aw_batch *batch, const char *sql, aw_params params);

/* Makes the next statement a guard: if it changes no row, the statements up to the next guard are
 * skipped, and the rest of the batch is unaffected. Returns a handle for aw_batch_passed. */
size_t aw_batch_guard(aw_batch *batch);
bool aw_batch_passed(const aw_batch *batch, size_t guard);

/* Runs the batch as one transaction, and suspends until it is on disk.
 *
 * Cancellation: rolls back, unless the commit has begun; the result tells which.
 *
 * Returns AW_UNKNOWN when the commit failed in a way that may have left it on disk, as after a
 * failed sync: call aw_db_reopen, then read to find out. Any other failure changed nothing. */
int aw_db_transact(aw_db *db, aw_batch *batch, aw_error *err);

/* Closes every connection and opens the database again, so that what is read afterwards is also
 * what a restart would find. Suspends; may be repeated after a failure. */
int aw_db_reopen(aw_db *db, aw_error *err);
