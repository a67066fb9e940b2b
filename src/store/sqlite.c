/* The data folder, its lock, and what is peculiar to SQLite. */
#include "store/sqlite.h"

#include "store/sole_writer.h"
#include "store/sql_list.h"
#include "store/sql_schema.h"
#include "store/sqlite_functions.h"

#include <aw/retry.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Lists can never take the last three. */
enum { READERS = AKIS_LIST_READERS + 3 };
enum { LOCK_RETRIES = 24, LOCK_RETRY_MS = 20 };

typedef struct {
    akis_sql_store sql;
    int lock;
} sqlite_store;

/* SQLite writes only the pages that differ, if a row keeps its size. So a document is padded, by a
 * thirty-second on average, and most members that are added cost one page. */
static void add_document(aw_batch *batch, aw_value id, aw_str data)
{
    size_t step = 256;
    while (step * 32 <= data.size)
        step *= 2;
    aw_batch_add(batch, AKIS_SQL_PUT_DOCUMENT("$2 || format('%*s', $3, '')"),
                 AW_PARAMS(id, aw_text(data), aw_int((int64_t)(step - data.size % step))));
}

static const akis_sql_dialect dialect = {.add_document = add_document};

/* The steps from each format to the next. */
static const char *const *const migrations[AKIS_SQL_FORMAT] = {akis_sql_first_format};

static int take_step(aw_db *db, int64_t format, aw_error *err)
{
    aw_batch *batch = aw_batch_new();
    for (const char *const *statement = migrations[format]; *statement; statement++)
        aw_batch_add(batch, *statement, AW_NO_PARAMS);
    char *mark = aw_format("PRAGMA user_version = %" PRId64, format + 1);
    aw_batch_add(batch, mark, AW_NO_PARAMS);
    int rc = aw_db_transact(db, batch, err);
    aw_batch_free(batch);
    free(mark);
    return rc;
}

static int migrate(aw_db *db, aw_error *err)
{
    aw_rows rows;
    int rc = aw_db_query(db, "PRAGMA user_version", AW_NO_PARAMS, &rows, err);
    if (rc != AW_OK)
        return rc;
    int64_t format = aw_row(&rows, 0)->integer;
    aw_rows_free(&rows);
    rc = akis_sql_check_format(format, err);
    for (; rc == AW_OK && format < AKIS_SQL_FORMAT; format++)
        rc = take_step(db, format, err);
    return rc;
}

/* Makes the folder and those above it. Each new name is synced, or a power cut could take the
 * folder away with all that was committed in it. */
static bool make_folder(const char *folder)
{
    const char *slash = strrchr(folder, '/');
    char *parent =
        slash ? aw_str_dup((aw_str){folder, (size_t)(slash - folder) ?: 1}) : aw_strdup(".");
    bool made = mkdir(folder, 0700) == 0 ||
                (errno == ENOENT && slash && make_folder(parent) && mkdir(folder, 0700) == 0);
    bool exists = made || errno == EEXIST;
    int fd = made ? open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
    free(parent);
    return exists;
}

char *akis_sqlite_path(const char *folder)
{
    return aw_format("%s%s/akis.db", *folder == '/' ? "" : "./", folder);
}

int akis_sqlite_lock(int fd, aw_error *err)
{
    if (fd < 0)
        return aw_fail(err, AW_IO, "%s", strerror(errno));

    /* A server that has just been killed may need a moment to be gone. */
    aw_retry retry = {.limit = LOCK_RETRIES};
    while (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return aw_fail(err, AW_IO, "cannot lock it: %s", strerror(errno));
        if (aw_retry_wait(&retry, LOCK_RETRY_MS) != AW_OK)
            return aw_fail(err, AW_IO, "it is locked by another Akis server");
    }
    return AW_OK;
}

/* SQLite gives its other files the permissions of this one, so it is made here, private. */
static int claim_folder(const char *folder, const char *path, int *lock, aw_error *err)
{
    *lock = make_folder(folder) ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    int rc = akis_sqlite_lock(*lock, err);
    if (rc != AW_OK)
        return rc;
    int file = access(folder, W_OK) == 0 ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0)
        return aw_fail(err, AW_IO, "it is not writable: %s", strerror(errno));
    close(file);
    return AW_OK;
}

/* Marks the store as in use, until `stop` says that it was left cleanly. */
static int start(akis_sql_store *sql, aw_error *err)
{
    akis_store *store = &sql->store;
    akis_sql_store_init(sql);
    aw_rows rows;
    int rc = akis_sql_query_one(
        store, "SELECT running, commits, (SELECT max(number) FROM outbox) FROM meta", AW_NO_PARAMS,
        &rows, err);
    if (rc != AW_OK)
        return rc;
    const aw_value *row = aw_row(&rows, 0);
    store->crashed = row[0].integer != 0;
    sql->committer =
        akis_committer_new(akis_sole_writer_new(sql->db, row[1].integer), &store->health);
    sql->last_letter = row[2].integer;
    aw_rows_free(&rows);
    return akis_sql_write(store, "UPDATE meta SET running = 1", AW_NO_PARAMS, err)
               ?: akis_sql_lists_start(sql, err);
}

static void stop(akis_sql_store *sql)
{
    akis_sql_lists_stop(sql);
    if (sql->committer && sql->store.health.status == AW_OK)
        akis_sql_write(&sql->store, "UPDATE meta SET running = 0", AW_NO_PARAMS, nullptr);
    akis_committer_free(sql->committer);
}

static void close_store(akis_store *store)
{
    sqlite_store *self = (sqlite_store *)store;
    stop(&self->sql);
    aw_db_close(self->sql.db);
    if (self->lock >= 0)
        close(self->lock);
    free(self);
}

int akis_sqlite_store_open(const char *folder, akis_store **store, aw_error *err)
{
    /* A write that was accepted is seen to its end, however slow the disk. */
    static const aw_db_options options = {
        .connections = READERS, .timeout_ms = AW_FOREVER, .functions = akis_sqlite_functions};
    sqlite_store *self = aw_alloc(sizeof *self);
    self->sql.store.close = close_store;
    self->sql.dialect = &dialect;
    char *path = akis_sqlite_path(folder);

    int rc = claim_folder(folder, path, &self->lock, err);
    if (rc == AW_OK)
        rc = aw_sqlite_open(path, &options, &self->sql.db, err);
    if (rc == AW_OK)
        rc = migrate(self->sql.db, err);
    if (rc == AW_OK)
        rc = start(&self->sql, err);
    free(path);

    if (rc == AW_OK) {
        *store = &self->sql.store;
    } else {
        aw_error_wrap(err, "cannot use the data folder %s", folder);
        close_store(&self->sql.store);
    }
    return rc;
}
