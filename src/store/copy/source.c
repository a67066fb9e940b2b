#include "store/copy/source.h"

#include "store/sql_schema.h"
#include "store/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

/* `meta` is about the server that uses the store, and is the only table that stays behind. */
#define TABLES                                                                                     \
    "SELECT name, format('\"%w\"', name) FROM sqlite_schema WHERE type = 'table'"                  \
    " AND name NOT GLOB 'sqlite_*' AND name <> 'meta'"
#define META_COLUMNS "'running', 'commits'"

typedef int row_fn(void *arg, sqlite3_stmt *row, aw_error *err);

static int fail(const akis_copy_source *source, aw_error *err)
{
    return aw_fail(err, AW_IO, "SQLite: %s", sqlite3_errmsg(source->db));
}

/* `parameter` may be null. */
static int each_row(akis_copy_source *source, const char *sql, const char *parameter, row_fn *visit,
                    void *arg, aw_error *err)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(source->db, sql, -1, &statement, nullptr) != SQLITE_OK)
        return fail(source, err);
    if (parameter)
        sqlite3_bind_text(statement, 1, parameter, -1, SQLITE_STATIC);
    int rc = AW_OK;
    for (int step; rc == AW_OK && (step = sqlite3_step(statement)) != SQLITE_DONE;)
        rc = step == SQLITE_ROW ? visit(arg, statement, err) : fail(source, err);
    sqlite3_finalize(statement);
    return rc;
}

static int take_number(void *number, sqlite3_stmt *row, aw_error *)
{
    *(int64_t *)number = sqlite3_column_int64(row, 0);
    return AW_OK;
}

static const char *keep_text(akis_tables *tables, sqlite3_stmt *row, int column)
{
    return aw_arena_dup(&tables->arena, aw_str_of((const char *)sqlite3_column_text(row, column)));
}

static int add_table(void *arg, sqlite3_stmt *row, aw_error *)
{
    akis_tables *tables = arg;
    *AW_PUSH(tables->items, tables->count) =
        (akis_table){.plain_name = keep_text(tables, row, 0), .name = keep_text(tables, row, 1)};
    return AW_OK;
}

typedef struct {
    akis_tables *tables;
    akis_table *table;
} description;

static int add_column(void *arg, sqlite3_stmt *row, aw_error *)
{
    const description *d = arg;
    akis_table *table = d->table;
    const char *name = keep_text(d->tables, row, 0);
    table->column_list =
        table->column_count ? aw_arena_printf(&d->tables->arena, "%s, %s", table->column_list, name)
                            : name;
    *AW_PUSH(table->columns, table->column_count) = (akis_table_column){.name = name};
    return AW_OK;
}

static int list_tables(akis_copy_source *source, akis_tables *tables, aw_error *err)
{
    int rc = each_row(source, TABLES, nullptr, add_table, tables, err);
    for (size_t i = 0; rc == AW_OK && i < tables->count; i++) {
        akis_table *table = &tables->items[i];
        const char *count = aw_arena_printf(&tables->arena, "SELECT count(*) FROM %s", table->name);
        rc = each_row(source, "SELECT format('\"%w\"', name) FROM pragma_table_info(?)",
                      table->plain_name, add_column, &(description){tables, table}, err)
                 ?: each_row(source, count, nullptr, take_number, &table->rows, err);
    }
    return rc;
}

static int check_format(akis_copy_source *source, aw_error *err)
{
    int64_t format = 0;
    int rc = each_row(source, "PRAGMA user_version", nullptr, take_number, &format, err)
                 ?: akis_sql_check_format(format, err);
    if (rc != AW_OK || format == AKIS_SQL_FORMAT)
        return rc;
    return aw_fail(err, AW_INVALID, "%s",
                   format ? "its format is an older one; serve it once with this Akis"
                          : "its akis.db is not a store");
}

static int read_meta(akis_copy_source *source, aw_error *err)
{
    int64_t running = 0, unknown = 0;
    int rc = each_row(source, "SELECT running FROM meta", nullptr, take_number, &running, err)
                 ?: each_row(source,
                             "SELECT count(*) FROM pragma_table_info('meta')"
                             " WHERE name NOT IN (" META_COLUMNS ")",
                             nullptr, take_number, &unknown, err);
    source->crashed = running != 0;
    return unknown ? aw_fail(err, AW_INVALID, "its table meta has a column that would be lost")
                   : rc;
}

/* A reader sees what a crash has left in the log, and never moves it to the file. */
static int open_file(akis_copy_source *source, const char *folder, aw_error *err)
{
    char *path = akis_sqlite_path(folder);
    int rc = access(path, R_OK) == 0
                 ? AW_OK
                 : aw_fail(err, AW_NOT_FOUND, "its akis.db: %s", strerror(errno));
    if (rc == AW_OK &&
        sqlite3_open_v2(path, &source->db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr) !=
            SQLITE_OK)
        rc = fail(source, err);
    free(path);
    return rc ?: each_row(source, "BEGIN", nullptr, nullptr, nullptr, err);
}

typedef struct {
    const char *folder;
    int *lock;
    aw_error *err;
} locking;

static int lock_folder(void *arg)
{
    const locking *l = arg;
    *l->lock = open(l->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return akis_sqlite_lock(*l->lock, l->err);
}

int akis_copy_source_open(akis_copy_source *source, const char *folder, akis_tables *tables,
                          aw_error *err)
{
    *source = (akis_copy_source){.lock = -1};
    int rc = aw_run(lock_folder, &(locking){folder, &source->lock, err})
                 ?: open_file(source, folder, err);
    rc = rc ?: check_format(source, err) ?: read_meta(source, err);
    return rc ?: list_tables(source, tables, err);
}

void akis_copy_source_close(akis_copy_source *source)
{
    sqlite3_close(source->db);
    if (source->lock >= 0)
        close(source->lock);
}

static aw_value value_at(sqlite3_stmt *row, int column)
{
    switch (sqlite3_column_type(row, column)) {
    case SQLITE_NULL:
        return aw_null();
    case SQLITE_INTEGER:
        return aw_int(sqlite3_column_int64(row, column));
    case SQLITE_FLOAT:
        return aw_double(sqlite3_column_double(row, column));
    default:
        const void *bytes = sqlite3_column_blob(row, column) ?: ""; /* null if there are none. */
        return aw_blob(bytes, (size_t)sqlite3_column_bytes(row, column));
    }
}

typedef struct {
    const akis_table *table;
    akis_tuple_fn *take;
    void *arg;
    aw_buf tuple;
} reading;

static int pass_on(void *arg, sqlite3_stmt *row, aw_error *err)
{
    reading *r = arg;
    akis_tuple_begin(&r->tuple, r->table);
    for (size_t i = 0; i < r->table->column_count; i++) {
        const akis_table_column *column = &r->table->columns[i];
        if (!akis_tuple_add(&r->tuple, column, value_at(row, (int)i)))
            return aw_fail(err, AW_INVALID, "its column %s has a value of another type",
                           column->name);
    }
    return r->take(r->arg, aw_buf_str(&r->tuple), err);
}

int akis_copy_source_read(akis_copy_source *source, const akis_table *table, akis_tuple_fn *take,
                          void *arg, aw_error *err)
{
    reading r = {table, take, .arg = arg};
    char *sql = aw_format("SELECT %s FROM %s", table->column_list, table->name);
    int rc = each_row(source, sql, nullptr, pass_on, &r, err);
    free(sql);
    aw_buf_free(&r.tuple);
    return rc;
}

int akis_copy_source_last_number(akis_copy_source *source, const akis_table *table,
                                 const akis_table_column *column, int64_t *number, aw_error *err)
{
    char *sql = aw_format("SELECT max(n) FROM (SELECT max(%s) AS n FROM %s"
                          " UNION ALL SELECT seq FROM sqlite_sequence WHERE name = ?)",
                          column->name, table->name);
    int rc = each_row(source, sql, table->plain_name, take_number, number, err);
    free(sql);
    return rc;
}
