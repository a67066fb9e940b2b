/* The data folder, its lock, and the schema. */
#include "store/sqlite.h"

#include "store/sql_list.h"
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

/* Large columns come last, because SQLite reads a row from its start. The indexes on keys and
 * times are partial, so an instance that has neither costs them nothing. */
static const char *const first_format[] = {
    "CREATE TABLE meta (running INTEGER NOT NULL, commits INTEGER NOT NULL)",
    "INSERT INTO meta VALUES (0, 0)",
    "CREATE TABLE components (number INTEGER PRIMARY KEY, component TEXT NOT NULL)",
    "CREATE TABLE definitions (revision BLOB PRIMARY KEY, domain TEXT NOT NULL,"
    " flow TEXT NOT NULL, bundle TEXT NOT NULL)",
    "CREATE TABLE instances (id BLOB PRIMARY KEY, domain TEXT NOT NULL, flow TEXT NOT NULL,"
    " definition BLOB NOT NULL, key TEXT, state TEXT NOT NULL, status TEXT NOT NULL,"
    " revision INTEGER NOT NULL, created_at INTEGER NOT NULL, modified_at INTEGER NOT NULL,"
    " queued_at INTEGER, due_at INTEGER, completed_at INTEGER, type TEXT NOT NULL, parent BLOB,"
    " branch BLOB, borrows_key INTEGER NOT NULL, keeps_key INTEGER NOT NULL, stage TEXT,"
    " effective_state TEXT NOT NULL,"
    " effective_status TEXT NOT NULL, effective_type INTEGER NOT NULL,"
    " effective_subtype INTEGER NOT NULL, details TEXT NOT NULL, work TEXT, data TEXT)",
    "CREATE TABLE documents (instance BLOB PRIMARY KEY, data TEXT NOT NULL)",
    "CREATE UNIQUE INDEX keys ON instances (domain, flow, key, " AKIS_SQL_KEY_RANK ")"
    " WHERE key IS NOT NULL",
    "CREATE INDEX children ON instances (parent, id) WHERE parent IS NOT NULL",
    "CREATE INDEX queued ON instances (queued_at, id) WHERE queued_at IS NOT NULL",
    "CREATE INDEX due ON instances (due_at, id) WHERE due_at IS NOT NULL",
    "CREATE INDEX standings ON instances (domain, flow, status, state, type, effective_status,"
    " effective_state, effective_type, effective_subtype, created_at, id)",
    "CREATE TABLE fields (number INTEGER PRIMARY KEY, domain TEXT NOT NULL, flow TEXT NOT NULL,"
    " path BLOB, filled_to INTEGER)",
    "CREATE INDEX workflow_fields ON fields (domain, flow)",
    "CREATE TABLE field_values (instance BLOB NOT NULL, field INTEGER NOT NULL,"
    " created_at INTEGER NOT NULL, value BLOB NOT NULL, PRIMARY KEY (instance, field))"
    " WITHOUT ROWID",
    "CREATE INDEX by_value ON field_values (field, value, created_at)",
    "CREATE TABLE history (instance BLOB NOT NULL, revision INTEGER NOT NULL,"
    " events TEXT NOT NULL, PRIMARY KEY (instance, revision))",
    "CREATE TABLE journal (number INTEGER PRIMARY KEY, instance BLOB NOT NULL,"
    " entry TEXT NOT NULL)",
    "CREATE INDEX journals ON journal (instance, number)",
    "CREATE TABLE incidents (instance BLOB NOT NULL, number INTEGER NOT NULL,"
    " resolved_at INTEGER, incident TEXT NOT NULL, PRIMARY KEY (instance, number))",
    "CREATE TABLE outbox (number INTEGER PRIMARY KEY, target BLOB NOT NULL,"
    " letter TEXT NOT NULL)",
    "CREATE INDEX addressees ON outbox (target, number)",
    "CREATE TABLE leases (name TEXT PRIMARY KEY, owner BLOB NOT NULL,"
    " expires_at INTEGER NOT NULL)",
    "CREATE INDEX lease_owners ON leases (owner)",
    "CREATE INDEX lease_expiry ON leases (expires_at)",
    "CREATE TABLE kept (domain TEXT NOT NULL, key TEXT NOT NULL, etag BLOB NOT NULL,"
    " expires_at INTEGER, value TEXT NOT NULL, PRIMARY KEY (domain, key))",
    "CREATE INDEX kept_expiry ON kept (expires_at) WHERE expires_at IS NOT NULL",
    "CREATE TABLE inbox (instance BLOB NOT NULL, number INTEGER NOT NULL,"
    " message TEXT NOT NULL, PRIMARY KEY (instance, number))",
    "CREATE TABLE receipts (key BLOB PRIMARY KEY, request BLOB NOT NULL, instance BLOB NOT NULL,"
    " expires_at INTEGER NOT NULL, execution INTEGER NOT NULL, outcome TEXT)",
    "CREATE INDEX expiry ON receipts (expires_at)",
    "CREATE TABLE events (number INTEGER PRIMARY KEY AUTOINCREMENT, status TEXT NOT NULL,"
    " domain TEXT NOT NULL, flow TEXT NOT NULL, transition TEXT, instance BLOB, key TEXT, id TEXT,"
    " digest BLOB, fingerprint BLOB, reason TEXT, received_at INTEGER NOT NULL, due_at INTEGER,"
    " ended_at INTEGER, expires_at INTEGER, size INTEGER NOT NULL, message TEXT)",
    "CREATE INDEX workflow_events ON events (domain, flow, number)",
    "CREATE INDEX event_statuses ON events (domain, flow, status, number)",
    "CREATE INDEX event_keys ON events (domain, flow, key, status) WHERE key IS NOT NULL",
    "CREATE INDEX event_instances ON events (instance, status) WHERE instance IS NOT NULL",
    "CREATE INDEX event_digests ON events (digest) WHERE digest IS NOT NULL",
    "CREATE INDEX events_due ON events (due_at) WHERE due_at IS NOT NULL",
    "CREATE INDEX event_expiry ON events (expires_at) WHERE expires_at IS NOT NULL",
    "CREATE TABLE event_totals (domain TEXT NOT NULL, flow TEXT NOT NULL, count INTEGER NOT NULL,"
    " bytes INTEGER NOT NULL, PRIMARY KEY (domain, flow))",
    "PRAGMA user_version = 1",
    nullptr,
};

/* The steps from each format to the next. An empty file has format 0. */
static const char *const *const migrations[] = {first_format};

static int migrate(aw_db *db, aw_error *err)
{
    aw_rows rows;
    int rc = aw_db_query(db, "PRAGMA user_version", AW_NO_PARAMS, &rows, err);
    if (rc != AW_OK)
        return rc;
    int64_t format = aw_row(&rows, 0)->integer;
    aw_rows_free(&rows);
    if ((size_t)format > AW_COUNT(migrations))
        return aw_fail(err, AW_INVALID,
                       "it has format version %" PRId64
                       ", from a newer Akis; this one reads up to %zu",
                       format, AW_COUNT(migrations));

    for (size_t step = (size_t)format; rc == AW_OK && step < AW_COUNT(migrations); step++) {
        aw_batch *batch = aw_batch_new();
        for (const char *const *statement = migrations[step]; *statement; statement++)
            aw_batch_add(batch, *statement, AW_NO_PARAMS);
        rc = aw_db_transact(db, batch, err);
        aw_batch_free(batch);
    }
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

/* SQLite gives its other files the permissions of this one, so it is made here, private. */
static int claim_folder(const char *folder, const char *path, int *lock, aw_error *err)
{
    *lock = make_folder(folder) ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (*lock < 0)
        return aw_fail(err, AW_IO, "%s", strerror(errno));

    /* A server that has just been killed may need a moment to be gone. */
    aw_retry retry = {.limit = LOCK_RETRIES};
    while (flock(*lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return aw_fail(err, AW_IO, "cannot lock it: %s", strerror(errno));
        if (aw_retry_wait(&retry, LOCK_RETRY_MS) != AW_OK)
            return aw_fail(err, AW_IO, "it is locked by another Akis server");
    }
    int file = access(folder, W_OK) == 0 ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file < 0)
        return aw_fail(err, AW_IO, "it is not writable: %s", strerror(errno));
    close(file);
    return AW_OK;
}

static void close_store(akis_store *store)
{
    sqlite_store *self = (sqlite_store *)store;
    akis_sql_store_stop(&self->sql);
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
    char *path = aw_format("%s%s/akis.db", *folder == '/' ? "" : "./", folder);

    int rc = claim_folder(folder, path, &self->lock, err);
    if (rc == AW_OK)
        rc = aw_sqlite_open(path, &options, &self->sql.db, err);
    if (rc == AW_OK)
        rc = migrate(self->sql.db, err);
    if (rc == AW_OK)
        rc = akis_sql_store_start(&self->sql, err);
    free(path);

    if (rc == AW_OK) {
        *store = &self->sql.store;
    } else {
        aw_error_wrap(err, "cannot use the data folder %s", folder);
        close_store(&self->sql.store);
    }
    return rc;
}
