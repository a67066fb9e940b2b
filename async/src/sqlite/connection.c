#include "connection.h"

enum { MAX_PREPARED = 256, STEPS_BETWEEN_CANCEL_CHECKS = 2000 };
enum { LOCK_WAIT_MS = 5000, LOCK_POLL_MS = 2 };

typedef struct {
    sqlite3_stmt *handle;
    size_t count;
    size_t sources[]; /* For each of SQLite's parameters, the index of ours: $3 gives 2. */
} prepared;

/* To count its memory, SQLite takes one lock for the whole process at every allocation. This comes
 * before main, so that a program which wants the count can turn it on again. */
[[gnu::constructor]] static void stop_counting_memory()
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

static int stop_status(const aw__sqlite_conn *conn)
{
    return conn->cancel ? aw_cancel_status(conn->cancel) : AW_OK;
}

static int status_of(int code)
{
    switch (code) {
    case SQLITE_ERROR:
    case SQLITE_MISMATCH:
    case SQLITE_RANGE:
        return AW_INVALID;
    case SQLITE_CONSTRAINT:
        return AW_CONSTRAINT;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
        return AW_BUSY;
    case SQLITE_TOOBIG:
        return AW_TOO_LARGE;
    default:
        return AW_IO;
    }
}

static int fail(aw__sqlite_conn *conn, aw_error *err)
{
    int code = sqlite3_errcode(conn->handle) & 0xff, stopped = stop_status(conn);
    if (stopped && (code == SQLITE_INTERRUPT || code == SQLITE_BUSY))
        return aw_fail(err, stopped, "the statement was stopped");

    /* The frame that marks a commit is written last, so a failed write cannot have left one. */
    int rc = status_of(code);
    if (rc == AW_IO && conn->committing && code != SQLITE_FULL &&
        sqlite3_extended_errcode(conn->handle) != SQLITE_IOERR_WRITE)
        rc = AW_UNKNOWN;
    int cause = sqlite3_system_errno(conn->handle);
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return aw_fail(err, rc, "%s (%s)", sqlite3_errmsg(conn->handle), strerror(cause));
    return aw_fail(err, rc, "%s", sqlite3_errmsg(conn->handle));
}

static int on_progress(void *conn)
{
    return stop_status(conn) != AW_OK;
}

/* Another process holds a lock. SQLite's own way of waiting could not be cancelled. */
static int on_busy(void *conn, int tries)
{
    if (stop_status(conn) != AW_OK || tries >= LOCK_WAIT_MS / LOCK_POLL_MS)
        return false;
    sqlite3_sleep(LOCK_POLL_MS);
    return true;
}

/* SQLite asks on_progress once more as a statement returns, and would then report as stopped what
 * it has committed. */
static int on_commit(void *arg)
{
    aw__sqlite_conn *conn = arg;
    conn->cancel = nullptr;
    conn->committing = true;
    return SQLITE_OK;
}

static void forget_prepared(aw__sqlite_conn *conn)
{
    size_t cursor = 0;
    for (prepared *statement; (statement = aw_map_next(&conn->prepared, &cursor));) {
        sqlite3_finalize(statement->handle);
        free(statement);
    }
    aw_map_free(&conn->prepared);
}

void aw__sqlite_disconnect(aw__sqlite_conn *conn)
{
    forget_prepared(conn);
    sqlite3_finalize(conn->pin);
    sqlite3_close(conn->handle);
    *conn = (aw__sqlite_conn){};
}

int aw__sqlite_connect(aw__sqlite_conn *conn, const aw__sqlite_source *source, bool writes,
                       const aw_cancel *cancel, aw_error *err)
{
    /* The checkpoint matters after a failed sync: it writes again, and syncs, all that the WAL
     * holds, so nothing that we go on to read is in the page cache alone. */
    static const char writer_setup[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                                       "PRAGMA foreign_keys = ON;"
                                       "PRAGMA wal_autocheckpoint = 4000;"
                                       "PRAGMA journal_size_limit = 67108864;"
                                       "PRAGMA wal_checkpoint(FULL)";
    if (conn->handle)
        return AW_OK;
    int flags = writes ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    conn->cancel = cancel;
    if (sqlite3_open_v2(source->path, &conn->handle, flags | SQLITE_OPEN_NOMUTEX, nullptr) !=
            SQLITE_OK ||
        sqlite3_busy_handler(conn->handle, on_busy, conn) != SQLITE_OK ||
        aw__sqlite_add_functions(conn, source->functions) != SQLITE_OK ||
        (writes &&
         sqlite3_exec(conn->handle, writer_setup, nullptr, nullptr, nullptr) != SQLITE_OK)) {
        int rc = fail(conn, err);
        aw__sqlite_disconnect(conn);
        return rc;
    }
    conn->cancel = nullptr;
    sqlite3_progress_handler(conn->handle, STEPS_BETWEEN_CANCEL_CHECKS, on_progress, conn);
    sqlite3_commit_hook(conn->handle, on_commit, conn);
    return AW_OK;
}

/* SQLite would run the first statement of several, and ignore the rest. */
static bool holds_statement(aw__sqlite_conn *conn, const char *sql)
{
    sqlite3_stmt *handle = nullptr;
    bool holds = *sql && (sqlite3_prepare_v2(conn->handle, sql, -1, &handle, nullptr) || handle);
    sqlite3_finalize(handle);
    return holds;
}

static prepared *remember(aw__sqlite_conn *conn, aw_str sql, sqlite3_stmt *handle)
{
    if (conn->prepared.count == MAX_PREPARED)
        forget_prepared(conn);
    size_t count = (size_t)sqlite3_bind_parameter_count(handle);
    prepared *statement = aw_alloc(sizeof *statement + count * sizeof(size_t) + sql.size);
    statement->handle = handle;
    statement->count = count;
    for (size_t i = 0; i < count; i++) {
        const char *name = sqlite3_bind_parameter_name(handle, (int)i + 1);
        statement->sources[i] = name ? strtoul(name + 1, nullptr, 10) - 1 : SIZE_MAX;
    }
    sql.data = memcpy(statement->sources + count, sql.data, sql.size);
    aw_map_put(&conn->prepared, sql, statement);
    return statement;
}

static int prepare(aw__sqlite_conn *conn, const char *sql, prepared **statement, aw_error *err)
{
    aw_str key = aw_str_of(sql);
    *statement = aw_map_get(&conn->prepared, key);
    if (*statement)
        return AW_OK;

    sqlite3_stmt *handle;
    const char *rest;
    if (sqlite3_prepare_v3(conn->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &handle, &rest))
        return fail(conn, err);
    if (!handle || holds_statement(conn, rest)) {
        sqlite3_finalize(handle);
        return aw_fail(err, AW_INVALID, "a call takes one statement; put several in a batch");
    }
    *statement = remember(conn, key, handle);
    return AW_OK;
}

static int bind_value(sqlite3_stmt *handle, int at, const aw_value *value)
{
    aw_str bytes = value->bytes;
    switch (value->type) {
    case AW_VALUE_INT:
        return sqlite3_bind_int64(handle, at, value->integer);
    case AW_VALUE_DOUBLE:
        return sqlite3_bind_double(handle, at, value->real);
    case AW_VALUE_TEXT:
        return sqlite3_bind_text64(handle, at, bytes.data, bytes.size, SQLITE_STATIC, SQLITE_UTF8);
    case AW_VALUE_BLOB:
        return sqlite3_bind_blob64(handle, at, bytes.data, bytes.size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(handle, at);
    }
}

static int bind_all(aw__sqlite_conn *conn, const prepared *statement, aw_params params,
                    aw_error *err)
{
    for (size_t i = 0; i < statement->count; i++) {
        if (statement->sources[i] >= params.count)
            return aw_fail(err, AW_INVALID, "a parameter has no value, or is not written like $1");
        if (bind_value(statement->handle, (int)i + 1, &params.items[statement->sources[i]]))
            return fail(conn, err);
    }
    return AW_OK;
}

static void copy_names(sqlite3_stmt *handle, aw_rows *rows)
{
    aw_rows_set_columns(rows, (size_t)sqlite3_column_count(handle));
    for (int i = 0; i < (int)rows->columns; i++)
        rows->names[i] = aw_arena_dup(&rows->arena, aw_str_of(sqlite3_column_name(handle, i)));
}

static aw_value copy_value(sqlite3_value *value, aw_arena *arena)
{
    aw_value copy = aw__sqlite_value(value);
    if (copy.bytes.data)
        copy.bytes.data = aw_arena_dup(arena, copy.bytes);
    return copy;
}

static int step_all(aw__sqlite_conn *conn, sqlite3_stmt *handle, aw_rows *rows, aw_error *err)
{
    /* The first step may prepare the statement again, with other columns. */
    int step = sqlite3_step(handle);
    if (rows)
        copy_names(handle, rows);
    for (; step == SQLITE_ROW; step = sqlite3_step(handle)) {
        aw_value *row = rows ? aw_rows_add(rows) : nullptr;
        for (int i = 0; row && i < (int)rows->columns; i++)
            row[i] = copy_value(sqlite3_column_value(handle, i), &rows->arena);
    }
    int rc = step == SQLITE_DONE ? AW_OK : fail(conn, err);
    sqlite3_reset(handle);
    return rc;
}

static int execute(aw__sqlite_conn *conn, aw_statement *given, bool may_write, aw_rows *rows,
                   aw_error *err)
{
    prepared *statement;
    int rc = prepare(conn, given->sql, &statement, err);
    if (rc != AW_OK)
        return rc;
    if (!may_write && !sqlite3_stmt_readonly(statement->handle))
        return aw_fail(err, AW_INVALID, "a query is read-only: write with aw_db_execute");
    if (given->guard && sqlite3_column_count(statement->handle) > 0)
        return aw_fail(err, AW_INVALID, "a guard cannot be a statement that returns rows");
    rc = bind_all(conn, statement, given->params, err);
    if (rc != AW_OK)
        return rc;

    /* SQLite's count is that of the last statement to have one, which may be an earlier one. */
    int64_t total = sqlite3_total_changes64(conn->handle);
    rc = step_all(conn, statement->handle, rows, err);
    int64_t changed =
        sqlite3_total_changes64(conn->handle) == total ? 0 : sqlite3_changes64(conn->handle);
    given->passed = changed > 0;
    if (rows)
        rows->changed = changed;
    return rc;
}

static int control(aw__sqlite_conn *conn, const char *sql, aw_error *err)
{
    return execute(conn, &(aw_statement){.sql = sql}, true, nullptr, err);
}

static int begin(aw__sqlite_conn *conn, aw_error *err)
{
    return control(conn, "BEGIN IMMEDIATE", err);
}

static int commit(aw__sqlite_conn *conn, aw_error *err)
{
    on_commit(conn);
    return control(conn, "COMMIT", err);
}

static int run_batch(aw__sqlite_conn *conn, const aw_db_request *request, aw_error *err)
{
    bool skipping = false;
    int rc = begin(conn, err);
    for (size_t i = 0; rc == AW_OK && i < request->count; i++) {
        aw_statement *statement = &request->statements[i];
        aw_rows_free(statement->rows);
        if (skipping && !statement->guard && !statement->unguarded)
            continue;
        rc = execute(conn, statement, true, statement->rows, err);
        skipping = statement->guard && !statement->passed;
    }
    return rc == AW_OK ? commit(conn, err) : rc;
}

static int run(aw__sqlite_conn *conn, const aw_db_request *request, aw_error *err)
{
    switch (request->action) {
    case AW_DB_BATCH:
        return run_batch(conn, request, err);
    case AW_DB_BEGIN:
        return begin(conn, err);
    case AW_DB_COMMIT:
        return commit(conn, err);
    case AW_DB_ROLLBACK:
        return control(conn, "ROLLBACK", err);
    default:
        return execute(conn, request->statements, request->action != AW_DB_READ, request->rows,
                       err);
    }
}

int aw__sqlite_run(aw__sqlite_conn *conn, const aw_db_request *request, const aw_cancel *cancel,
                   aw_error *err)
{
    conn->cancel = cancel;
    conn->committing = false;
    int rc = run(conn, request, err);
    conn->cancel = nullptr;
    return rc;
}

/* A statement that has given a row, and is not reset, keeps its read transaction open. */
bool aw__sqlite_pin(aw__sqlite_conn *conn, const aw_cancel *cancel)
{
    conn->cancel = cancel;
    if (!conn->pin)
        sqlite3_prepare_v2(conn->handle, "PRAGMA schema_version", -1, &conn->pin, nullptr);
    bool pinned = conn->pin && sqlite3_step(conn->pin) == SQLITE_ROW;
    if (!pinned)
        aw__sqlite_unpin(conn);
    conn->cancel = nullptr;
    return pinned;
}

void aw__sqlite_unpin(aw__sqlite_conn *conn)
{
    sqlite3_reset(conn->pin);
}
