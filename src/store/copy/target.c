#include "store/copy/target.h"

#include "store/postgres.h"
#include "store/postgres_schema.h"
#include "store/postgres_server.h"

#include <inttypes.h>
#include <libpq-fe.h>

enum { MESSAGE_BYTES = 1 << 20, PART_BYTES = 8 << 20 };

/* What surrounds the tuples of a COPY: a signature with no flags and no extension, and an end. */
#define HEADER AW_STR("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0")
#define TRAILER AW_STR("\377\377")

/* The server may have to wait for the source's disk. */
#define BEGIN                                                                                      \
    "BEGIN; SET LOCAL lock_timeout = '10s'; SET LOCAL idle_in_transaction_session_timeout = 0"

static int fail(const akis_copy_target *target, const PGresult *result, aw_error *err)
{
    const char *cause =
        PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: PQerrorMessage(target->connection);
    const char *place = PQresultErrorField(result, PG_DIAG_CONTEXT);
    return aw_fail(err, AW_IO, "PostgreSQL: %.*s%s%s%s", (int)strcspn(cause, "\n"), cause,
                   place ? " (" : "", place ?: "", place ? ")" : "");
}

/* Takes `result` over, and hands it on to `kept` unless that is null. */
static int check(const akis_copy_target *target, PGresult *result, PGresult **kept, aw_error *err)
{
    int rc = PQresultStatus(result) == PGRES_FATAL_ERROR ? fail(target, result, err) : AW_OK;
    if (rc == AW_OK && kept)
        *kept = result;
    else
        PQclear(result);
    return rc;
}

/* Runs any number of statements. `rows` gets the last one's, and may be null. */
AW_PRINTF(4, 5)
static int run(akis_copy_target *target, PGresult **rows, aw_error *err, const char *format, ...)
{
    aw_buf sql = {};
    va_list args;
    va_start(args, format);
    aw_buf_vprintf(&sql, format, args);
    va_end(args);
    int rc = check(target, PQexec(target->connection, sql.data), rows, err);
    aw_buf_free(&sql);
    return rc;
}

static int run_with(akis_copy_target *target, const char *sql, const char *parameter,
                    PGresult **rows, aw_error *err)
{
    PGresult *result =
        PQexecParams(target->connection, sql, 1, nullptr, &parameter, nullptr, nullptr, 0);
    return check(target, result, rows, err);
}

static void ignore_notice(void *, const char *)
{
}

typedef struct {
    const char *url;
    aw_error *err;
} preparation;

static int prepare_store(void *arg)
{
    const preparation *p = arg;
    aw_db *db;
    int rc = akis_postgres_connect(p->url, &db, p->err);
    if (rc == AW_OK)
        aw_db_close(db);
    return rc;
}

/* The store's own way in has checked the URL, so libpq's complaints cannot hold a password. */
static int connect_to(akis_copy_target *target, const char *url, aw_error *err)
{
    int rc = aw_run(prepare_store, &(preparation){url, err});
    if (rc != AW_OK)
        return rc;
    target->connection = PQconnectdbParams(
        (const char *const[]){"connect_timeout", "dbname", "client_encoding", nullptr},
        (const char *const[]){"10", url, "UTF8", nullptr}, true);
    PQsetNoticeProcessor(target->connection, ignore_notice, nullptr);
    return PQstatus(target->connection) == CONNECTION_OK
               ? run(target, nullptr, err, "%s", akis_postgres_setup)
               : fail(target, nullptr, err);
}

static int match_columns(akis_table *table, const PGresult *found, aw_arena *arena, aw_error *err)
{
    int count = PQntuples(found);
    if (!count)
        return aw_fail(err, AW_INVALID, "it has no place for the table %s", table->name);
    for (akis_table_column *c = table->columns; c < table->columns + table->column_count; c++) {
        int row = 0;
        while (row < count && strcmp(PQgetvalue(found, row, 0), c->name) != 0)
            row++;
        const char *type = row < count ? PQgetvalue(found, row, 1) : "";
        c->holds_integers = strcmp(type, "bigint") == 0;
        if (!c->holds_integers && strcmp(type, "text") != 0 && strcmp(type, "bytea") != 0)
            return aw_fail(err, AW_INVALID, "it has no place for the column %s of the table %s",
                           c->name, table->name);
        if (!PQgetisnull(found, row, 2))
            c->sequence = aw_arena_dup(arena, aw_str_of(PQgetvalue(found, row, 2)));
    }
    return (size_t)count == table->column_count
               ? AW_OK
               : aw_fail(err, AW_INVALID, "its table %s has a column that the source lacks",
                         table->name);
}

static int describe(akis_copy_target *target, akis_tables *tables, aw_error *err)
{
    static const char columns[] =
        "SELECT '\"' || attname || '\"', atttypid::regtype,"
        " quote_literal(pg_get_serial_sequence(attrelid::regclass::text, attname))"
        " FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped"
        " AND attrelid = to_regclass(quote_ident(current_schema()) || '.' || $1)";
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < tables->count; i++) {
        PGresult *found = nullptr;
        rc = run_with(target, columns, tables->items[i].name, &found, err)
                 ?: match_columns(&tables->items[i], found, &tables->arena, err);
        PQclear(found);
    }
    return rc;
}

static int has_rows(akis_copy_target *target, const char *rows, bool *any, aw_error *err)
{
    PGresult *first = nullptr;
    int rc = run(target, &first, err, "SELECT FROM %s LIMIT 1", rows);
    *any = PQntuples(first) > 0;
    PQclear(first);
    return rc;
}

static int check_vacant(akis_copy_target *target, const akis_tables *tables, aw_error *err)
{
    bool any;
    int rc = has_rows(target, "nodes WHERE expires_at > clock_timestamp()", &any, err);
    if (any)
        return aw_fail(err, AW_BUSY, "a server is using it");
    for (size_t i = 0; rc == AW_OK && i < tables->count; i++) {
        rc = has_rows(target, tables->items[i].name, &any, err);
        if (any)
            return aw_fail(err, AW_INVALID, "it is not empty: its table %s has rows",
                           tables->items[i].name);
    }
    return rc;
}

/* Begins a transaction that has the store to itself. */
static int seize(akis_copy_target *target, const akis_tables *tables, aw_error *err)
{
    int rc = run(target, nullptr, err, BEGIN "; LOCK akis_format, nodes IN EXCLUSIVE MODE");
    for (size_t i = 0; rc == AW_OK && i < tables->count; i++)
        rc = run(target, nullptr, err, "LOCK %s", tables->items[i].name);
    return rc ?: check_vacant(target, tables, err);
}

/* The first look takes no locks, which would hold up a store that is in use. A node that has been
 * cut off is ended, or it would come back to a store that it believes empty. */
int akis_copy_target_open(akis_copy_target *target, const char *url, akis_tables *tables,
                          aw_error *err)
{
    int rc = connect_to(target, url, err) ?: describe(target, tables, err);
    rc = rc ?: check_vacant(target, tables, err) ?: seize(target, tables, err);
    rc = rc
             ?: run(target, nullptr, err,
                    "SELECT akis_end(id, 'copy') FROM nodes;"
                    " CREATE TABLE IF NOT EXISTS " AKIS_COPY_MARK " (); COMMIT");
    return rc ?: seize(target, tables, err);
}

void akis_copy_target_close(akis_copy_target *target)
{
    PQfinish(target->connection);
    aw_buf_free(&target->put_off);
}

/* Building an index at the end is faster than adding to it row by row. */
static int put_off_indexes(akis_copy_target *target, const akis_table *table, aw_error *err)
{
    static const char indexes[] =
        "SELECT string_agg('DROP INDEX ' || indexrelid::regclass, ';'),"
        " string_agg(pg_get_indexdef(indexrelid), ';') FROM pg_index WHERE indrelid = $1::regclass"
        " AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)";
    PGresult *found = nullptr;
    int rc = run_with(target, indexes, table->name, &found, err)
                 ?: run(target, nullptr, err, "%s", PQgetvalue(found, 0, 0));
    if (rc == AW_OK)
        aw_buf_printf(&target->put_off, "%s;", PQgetvalue(found, 0, 1));
    PQclear(found);
    return rc;
}

static int put(akis_copy_target *target, aw_str bytes, aw_error *err)
{
    target->part_bytes += bytes.size;
    for (size_t at = 0, size; at < bytes.size; at += size) {
        size = bytes.size - at < MESSAGE_BYTES ? bytes.size - at : MESSAGE_BYTES;
        if (PQputCopyData(target->connection, bytes.data + at, (int)size) != 1)
            return fail(target, nullptr, err);
    }
    return AW_OK;
}

static int await_end(akis_copy_target *target, aw_error *err)
{
    return check(target, PQgetResult(target->connection), nullptr, err);
}

static int begin_part(akis_copy_target *target, aw_error *err)
{
    target->part_bytes = 0;
    return run(target, nullptr, err, "COPY %s (%s) FROM STDIN (FORMAT binary, FREEZE)",
               target->table->name, target->table->column_list)
               ?: put(target, HEADER, err);
}

static int end_part(akis_copy_target *target, aw_error *err)
{
    int rc = put(target, TRAILER, err);
    if (rc == AW_OK && PQputCopyEnd(target->connection, nullptr) != 1)
        rc = fail(target, nullptr, err);
    return rc ?: await_end(target, err);
}

/* Rows for a table that is new in the transaction can be frozen, which saves writing them again. */
int akis_copy_target_begin_rows(akis_copy_target *target, const akis_table *table, aw_error *err)
{
    target->table = table;
    int rc = table->rows ? put_off_indexes(target, table, err) : AW_OK;
    return rc ?: run(target, nullptr, err, "TRUNCATE %s", table->name) ?: begin_part(target, err);
}

/* In a binary COPY the server holds a thousand rows at a time, however large they are. So a table
 * goes in parts. */
int akis_copy_target_send(akis_copy_target *target, aw_str tuple, aw_error *err)
{
    bool is_full = target->part_bytes >= PART_BYTES;
    int rc = is_full ? end_part(target, err) ?: begin_part(target, err) : AW_OK;
    return rc ?: put(target, tuple, err);
}

int akis_copy_target_end_rows(akis_copy_target *target, aw_error *err)
{
    int rc = end_part(target, err);
    if (rc == AW_OK && target->put_off.size)
        rc = run(target, nullptr, err, "%s", target->put_off.data);
    aw_buf_free(&target->put_off);
    return rc;
}

/* The server sends a message for each tuple, and the header with whatever comes first. */
int akis_copy_target_read(akis_copy_target *target, const akis_table *table, akis_tuple_fn *take,
                          void *arg, aw_error *err)
{
    int rc = run(target, nullptr, err, "COPY %s (%s) TO STDOUT (FORMAT binary)", table->name,
                 table->column_list);
    for (size_t skipped = HEADER.size; rc == AW_OK; skipped = 0) {
        char *message;
        int size = PQgetCopyData(target->connection, &message, false);
        if (size < 0)
            return size == -1 ? await_end(target, err) : fail(target, nullptr, err);
        if ((size_t)size > skipped + TRAILER.size)
            rc = take(arg, (aw_str){message + skipped, (size_t)size - skipped}, err);
        PQfreemem(message);
    }
    return rc;
}

int akis_copy_target_resume(akis_copy_target *target, const akis_table_column *column,
                            int64_t number, aw_error *err)
{
    return run(target, nullptr, err, "SELECT setval(%s, %" PRId64 ", false)", column->sequence,
               number + 1);
}

int akis_copy_target_commit(akis_copy_target *target, const akis_tables *tables, bool after_crash,
                            aw_error *err)
{
    int rc = after_crash ? run(target, nullptr, err,
                               "UPDATE instances SET orphaned = 1 WHERE queued_at IS NOT NULL")
                         : AW_OK;
    for (size_t i = 0; rc == AW_OK && i < tables->count; i++) {
        if (tables->items[i].rows)
            rc = run(target, nullptr, err, "ANALYZE %s", tables->items[i].name);
    }
    return rc ?: run(target, nullptr, err, "DROP TABLE " AKIS_COPY_MARK "; COMMIT");
}
