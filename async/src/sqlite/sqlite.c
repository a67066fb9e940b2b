/* SQLite on threads. Only one connection ever writes or checkpoints: before 3.51.3, two that did
 * so at the same moment could corrupt the WAL. */
#include "db/batch.h"

#include <aw/map.h>
#include <aw/offload.h>

#include <sqlite3.h>

enum { MAX_PREPARED = 256, STEPS_BETWEEN_CANCEL_CHECKS = 2000, BUSY_TIMEOUT_MS = 5000 };

typedef struct {
    sqlite3_stmt *handle;
    size_t count;
    size_t sources[]; /* For each of SQLite's parameters, the index of ours: $3 gives 2. */
} prepared;

typedef struct {
    sqlite3 *handle; /* Opened on first use. */
    aw_map prepared;
    const aw_cancel *cancel;
    bool writes, lent;
} connection;

struct aw_db {
    char *path;
    aw_pool *writer_thread, *reader_threads;
    aw_semaphore free_writer, free_readers;
    connection writer;
    size_t reader_count;
    connection readers[];
};

/* What a thread is asked to do. */
typedef struct {
    aw_db *db;
    connection *conn;
    aw_statement query;
    aw_rows rows;
    aw_batch *batch;
    aw_error *err;
} job;

static int fail(connection *conn, aw_error *err)
{
    int code = sqlite3_errcode(conn->handle) & 0xff;
    if (code == SQLITE_INTERRUPT && conn->cancel)
        return aw_fail(err, aw_cancel_status(conn->cancel), "the statement was stopped");
    int cause = sqlite3_system_errno(conn->handle);
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return aw_fail(err, AW_IO, "%s (%s)", sqlite3_errmsg(conn->handle), strerror(cause));
    bool ours = code == SQLITE_ERROR || code == SQLITE_CONSTRAINT || code == SQLITE_RANGE;
    return aw_fail(err, ours ? AW_INVALID : AW_IO, "%s", sqlite3_errmsg(conn->handle));
}

static void forget_prepared(connection *conn)
{
    size_t cursor = 0;
    for (prepared *statement; (statement = aw_map_next(&conn->prepared, &cursor));) {
        sqlite3_finalize(statement->handle);
        free(statement);
    }
    aw_map_free(&conn->prepared);
}

static void disconnect(connection *conn)
{
    forget_prepared(conn);
    sqlite3_close(conn->handle);
    conn->handle = NULL;
}

static int is_canceled(void *arg)
{
    const connection *conn = arg;
    return conn->cancel && aw_cancel_status(conn->cancel) != AW_OK;
}

static int ensure_connected(connection *conn, const char *path, aw_error *err)
{
    /* The checkpoint matters after a failed sync: it writes again, and syncs, all that the WAL
     * holds, so nothing that we go on to read is in the page cache alone. */
    static const char writer_setup[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                                       "PRAGMA wal_autocheckpoint = 4000;"
                                       "PRAGMA journal_size_limit = 67108864;"
                                       "PRAGMA wal_checkpoint(FULL)";
    if (conn->handle)
        return AW_OK;
    int flags = conn->writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    if (sqlite3_open_v2(path, &conn->handle, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK ||
        sqlite3_busy_timeout(conn->handle, BUSY_TIMEOUT_MS) != SQLITE_OK ||
        (conn->writes && sqlite3_exec(conn->handle, writer_setup, NULL, NULL, NULL) != SQLITE_OK)) {
        int rc = fail(conn, err);
        disconnect(conn);
        return rc;
    }
    sqlite3_progress_handler(conn->handle, STEPS_BETWEEN_CANCEL_CHECKS, is_canceled, conn);
    return AW_OK;
}

static prepared *prepare(connection *conn, const char *sql)
{
    prepared *statement = aw_map_get(&conn->prepared, aw_str_of(sql));
    if (statement)
        return statement;
    if (conn->prepared.count == MAX_PREPARED)
        forget_prepared(conn);

    sqlite3_stmt *handle;
    if (sqlite3_prepare_v3(conn->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &handle, NULL))
        return NULL;
    size_t count = (size_t)sqlite3_bind_parameter_count(handle);
    size_t sql_size = strlen(sql);
    statement = aw_alloc(sizeof *statement + count * sizeof(size_t) + sql_size + 1);
    statement->handle = handle;
    statement->count = count;
    for (size_t i = 0; i < count; i++) {
        const char *name = sqlite3_bind_parameter_name(handle, (int)i + 1);
        statement->sources[i] = name ? strtoul(name + 1, NULL, 10) - 1 : SIZE_MAX;
    }
    const char *key = memcpy(statement->sources + count, sql, sql_size + 1);
    aw_map_put(&conn->prepared, (aw_str){key, sql_size}, statement);
    return statement;
}

static int bind_value(sqlite3_stmt *handle, int at, const aw_value *value)
{
    aw_str bytes = value->bytes;
    switch (value->type) {
    case AW_VALUE_INT:
        return sqlite3_bind_int64(handle, at, value->integer);
    case AW_VALUE_TEXT:
        return sqlite3_bind_text64(handle, at, bytes.data, bytes.size, SQLITE_STATIC, SQLITE_UTF8);
    case AW_VALUE_BLOB:
        return sqlite3_bind_blob64(handle, at, bytes.data, bytes.size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(handle, at);
    }
}

static void copy_row(sqlite3_stmt *handle, aw_rows *rows)
{
    rows->columns = (size_t)sqlite3_column_count(handle);
    rows->values = aw_array_grow(rows->values, rows->count, rows->columns * sizeof(aw_value));
    aw_value *row = rows->values + rows->count++ * rows->columns;
    for (int i = 0; i < (int)rows->columns; i++) {
        int type = sqlite3_column_type(handle, i);
        if (type == SQLITE_INTEGER) {
            row[i] = aw_int(sqlite3_column_int64(handle, i));
        } else if (type != SQLITE_NULL) {
            aw_str bytes = {.data = sqlite3_column_blob(handle, i)};
            bytes.size = (size_t)sqlite3_column_bytes(handle, i);
            bytes.data = aw_arena_dup(&rows->arena, bytes);
            row[i] = type == SQLITE_BLOB ? aw_blob(bytes.data, bytes.size) : aw_text(bytes);
        }
    }
}

static int execute(connection *conn, const char *sql, aw_params params, aw_rows *rows,
                   aw_error *err)
{
    prepared *statement = prepare(conn, sql);
    if (!statement)
        return fail(conn, err);
    for (size_t i = 0; i < statement->count; i++) {
        if (statement->sources[i] >= params.count)
            return aw_fail(err, AW_INVALID, "a parameter of the statement has no value");
        if (bind_value(statement->handle, (int)i + 1, &params.items[statement->sources[i]]))
            return fail(conn, err);
    }
    int step;
    while ((step = sqlite3_step(statement->handle)) == SQLITE_ROW) {
        if (rows)
            copy_row(statement->handle, rows);
    }
    int rc = step == SQLITE_DONE ? AW_OK : fail(conn, err);
    sqlite3_reset(statement->handle);
    return rc;
}

static int query_on_thread(void *arg, const aw_cancel *cancel)
{
    job *j = arg;
    j->conn->cancel = cancel;
    int rc = ensure_connected(j->conn, j->db->path, j->err);
    if (rc == AW_OK)
        rc = execute(j->conn, j->query.sql, j->query.params, &j->rows, j->err);
    j->conn->cancel = NULL;
    return rc;
}

static int execute_batch(connection *conn, aw_batch *batch, aw_error *err)
{
    bool skipping = false;
    for (size_t i = 0; i < batch->count; i++) {
        aw_statement *statement = &batch->statements[i];
        if (skipping && !statement->guard)
            continue;
        int rc = execute(conn, statement->sql, statement->params, NULL, err);
        if (rc != AW_OK)
            return rc;
        if (statement->guard) {
            statement->passed = sqlite3_changes(conn->handle) > 0;
            skipping = !statement->passed;
        }
    }
    return AW_OK;
}

static int commit(connection *conn, aw_error *err)
{
    int rc = execute(conn, "COMMIT", AW_NO_PARAMS, NULL, err);
    if (rc != AW_IO)
        return rc;
    /* The frame that marks a commit is written last, so a failed write cannot have left one. */
    int code = sqlite3_extended_errcode(conn->handle);
    if (code == SQLITE_FULL || code == SQLITE_IOERR_WRITE)
        return rc;
    return aw_fail(err, AW_UNKNOWN, "%s", err ? err->message : "");
}

static int transact_on_thread(void *arg, const aw_cancel *cancel)
{
    job *j = arg;
    connection *conn = j->conn;
    int rc = ensure_connected(conn, j->db->path, j->err);
    if (rc != AW_OK)
        return rc;

    rc = execute(conn, "BEGIN IMMEDIATE", AW_NO_PARAMS, NULL, j->err);
    conn->cancel = cancel;
    if (rc == AW_OK)
        rc = execute_batch(conn, j->batch, j->err);
    conn->cancel = NULL;
    if (rc == AW_OK)
        rc = commit(conn, j->err);
    if (!sqlite3_get_autocommit(conn->handle))
        execute(conn, "ROLLBACK", AW_NO_PARAMS, NULL, NULL);
    return rc;
}

static int close_on_thread(void *arg, const aw_cancel *cancel)
{
    (void)cancel;
    aw_db *db = ((job *)arg)->db;
    for (size_t i = 0; i < db->reader_count; i++)
        disconnect(&db->readers[i]);
    disconnect(&db->writer); /* Last, so that it may checkpoint and remove the WAL. */
    return AW_OK;
}

static int reopen_on_thread(void *arg, const aw_cancel *cancel)
{
    job *j = arg;
    close_on_thread(arg, cancel);
    return ensure_connected(&j->db->writer, j->db->path, j->err);
}

static int not_started(int rc, aw_error *err)
{
    return aw_fail(err, rc, "%s while waiting for the database", aw_status_text(rc));
}

static int run(aw_pool *pool, aw_work_fn fn, job *j)
{
    int result;
    int rc = aw_offload(pool, fn, j, &result);
    return rc == AW_OK ? result : not_started(rc, j->err);
}

int aw_db_query(aw_db *db, const char *sql, aw_params params, aw_rows *rows, aw_error *err)
{
    int rc = aw_semaphore_acquire(&db->free_readers);
    if (rc != AW_OK)
        return not_started(rc, err);
    job j = {db, db->readers, {.sql = sql, .params = params}, .err = err};
    while (j.conn->lent)
        j.conn++;
    j.conn->lent = true;
    rc = run(db->reader_threads, query_on_thread, &j);
    j.conn->lent = false;
    aw_semaphore_release(&db->free_readers);

    if (rc == AW_OK)
        *rows = j.rows;
    else
        aw_rows_free(&j.rows);
    return rc;
}

int aw_db_transact(aw_db *db, aw_batch *batch, aw_error *err)
{
    int rc = aw_semaphore_acquire(&db->free_writer);
    if (rc != AW_OK)
        return not_started(rc, err);
    job j = {db, &db->writer, .batch = batch, .err = err};
    rc = run(db->writer_thread, transact_on_thread, &j);
    aw_semaphore_release(&db->free_writer);
    return rc;
}

/* Runs `fn` while no connection is in use. */
static int run_alone(aw_db *db, aw_work_fn fn, aw_error *err)
{
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    aw_semaphore_acquire_shielded(&db->free_writer);
    for (size_t i = 0; i < db->reader_count; i++)
        aw_semaphore_acquire_shielded(&db->free_readers);
    int rc = run(db->writer_thread, fn, &(job){db, .err = err});
    for (size_t i = 0; i < db->reader_count; i++)
        aw_semaphore_release(&db->free_readers);
    aw_semaphore_release(&db->free_writer);
    aw_scope_close(shield);
    return rc;
}

int aw_db_reopen(aw_db *db, aw_error *err)
{
    return run_alone(db, reopen_on_thread, err);
}

int aw_sqlite_open(const char *path, size_t readers, aw_db **db, aw_error *err)
{
    aw_db *made = aw_alloc(sizeof *made + readers * sizeof(connection));
    made->path = aw_strdup(path);
    made->writer_thread = aw_pool_new(1, 0);
    made->reader_threads = aw_pool_new(readers, readers);
    made->free_writer.permits = 1;
    made->free_readers.permits = made->reader_count = readers;
    made->writer.writes = true;

    int rc = aw_db_reopen(made, err);
    if (rc == AW_OK)
        *db = made;
    else
        aw_db_close(made);
    return rc;
}

void aw_db_close(aw_db *db)
{
    if (!db)
        return;
    run_alone(db, close_on_thread, NULL);
    aw_pool_free(db->reader_threads);
    aw_pool_free(db->writer_thread);
    free(db->path);
    free(db);
}
