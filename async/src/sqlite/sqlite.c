/* The SQLite driver: which thread does what.
 *
 * Only one connection ever writes or checkpoints: before 3.51.3, two that did so at the same moment
 * could corrupt the WAL. It is the whole of libaw's pool. Reads go straight into the queue of the
 * reader threads and get a connection there, so a thread runs one after another without sleeping,
 * and none waits behind a slow one while a thread is free. */
#include "readers.h"

enum { DEFAULT_READERS = 4 };

typedef struct {
    aw__sqlite_source source;
    bool in_memory, path_is_absolute;
    aw_pool *writer_thread, *reader_threads;
    aw__sqlite_conn writer;
    aw__sqlite_readers *readers;
} database;

typedef struct {
    database *db;
    const aw_db_request *request;
    aw_error *err;
    uint64_t ticket;
} job;

static int not_started(int rc, aw_error *err)
{
    return aw_fail(err, rc, "%s while waiting for the database", aw_status_text(rc));
}

static int on_writer(aw_work_fn fn, job j)
{
    int result;
    int rc = aw_offload(j.db->writer_thread, fn, &j, &result);
    return rc == AW_OK ? result : not_started(rc, j.err);
}

static int on_writer_shielded(aw_work_fn fn, job j)
{
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    int rc = on_writer(fn, j);
    aw_scope_close(shield);
    return rc;
}

/* Connections that are opened later must find the same file, even after a chdir. */
static int make_path_absolute(database *db, aw_error *err)
{
    const char *file = sqlite3_db_filename(db->writer.handle, "main");
    if (!file || !*file)
        return aw_fail(err, AW_INVALID, "the path names no file, and is not \":memory:\"");
    free(db->source.path);
    db->source.path = aw_strdup(file);
    db->path_is_absolute = true;
    return AW_OK;
}

static int connect_work(void *arg, const aw_cancel *cancel)
{
    job *j = arg;
    int rc = aw__sqlite_connect(&j->db->writer, &j->db->source, true, cancel, j->err);
    if (rc == AW_OK && !j->db->in_memory && !j->db->path_is_absolute)
        rc = make_path_absolute(j->db, j->err);
    return rc;
}

static int disconnect_work(void *arg, const aw_cancel *)
{
    aw__sqlite_disconnect(&((job *)arg)->db->writer);
    return AW_OK;
}

static int close_readers_work(void *arg, const aw_cancel *)
{
    aw__sqlite_readers_close(((job *)arg)->db->readers);
    return AW_OK;
}

static int run_work(void *arg, const aw_cancel *cancel)
{
    job *j = arg;
    return aw__sqlite_run(&j->db->writer, j->request, cancel, j->err);
}

static int read_work(void *arg, const aw_cancel *cancel)
{
    job *j = arg;
    return aw__sqlite_readers_run(j->db->readers, j->ticket, &j->db->source, j->request, cancel,
                                  j->err);
}

static int connect_writer(void *db, void **conn, aw_error *err)
{
    int rc = on_writer(connect_work, (job){db, .err = err});
    if (rc == AW_OK)
        *conn = db;
    return rc;
}

/* A database in memory would go with its connection. */
static void disconnect_writer(void *conn)
{
    database *db = conn;
    if (!db->in_memory)
        on_writer_shielded(disconnect_work, (job){.db = db});
}

static aw_db_state writer_state(void *conn)
{
    const database *db = conn;
    return sqlite3_get_autocommit(db->writer.handle) ? AW_DB_IDLE : AW_DB_IN_TRANSACTION;
}

static int run_on_writer(void *db, const aw_db_request *request, aw_error *err)
{
    job j = {db, request, .err = err};
    return request->action == AW_DB_ROLLBACK ? on_writer_shielded(run_work, j)
                                             : on_writer(run_work, j);
}

static int run_on_reader(void *source, const aw_db_request *request, aw_error *err)
{
    database *db = source;
    job j = {db, request, err, aw__sqlite_readers_ticket(db->readers)};
    int result;
    int rc = aw_offload(db->reader_threads, read_work, &j, &result);
    if (rc == AW_OK)
        return result;
    aw__sqlite_readers_forfeit(db->readers);
    return not_started(rc, err);
}

static void close_readers(void *db)
{
    on_writer_shielded(close_readers_work, (job){.db = db});
}

static void free_database(void *source)
{
    database *db = source;
    if (db->writer.handle)
        on_writer_shielded(disconnect_work, (job){.db = db});
    aw__sqlite_readers_free(db->readers);
    aw_pool_free(db->reader_threads);
    aw_pool_free(db->writer_thread);
    free(db->source.path);
    free(db);
}

#define WRITER                                                                                     \
    .connect = connect_writer, .disconnect = disconnect_writer, .state = writer_state,             \
    .run = run_on_writer, .free = free_database

static const aw_db_driver memory_driver = {WRITER};
static const aw_db_driver file_driver = {WRITER, .read = run_on_reader,
                                         .close_readers = close_readers};

int aw_sqlite_open(const char *path, const aw_db_options *options, aw_db **db, aw_error *err)
{
    aw_db_options resolved = aw_db_resolve_options(options, DEFAULT_READERS);
    database *made = aw_alloc(sizeof *made);
    made->source = (aw__sqlite_source){aw_strdup(path ?: ""), resolved.functions};
    made->in_memory = strcmp(made->source.path, ":memory:") == 0;
    made->writer_thread = aw_pool_new(1, 1);
    /* Each queued read is a waiting task, and the loop limits those. */
    made->reader_threads = aw_pool_new(resolved.connections, INT32_MAX);
    made->readers = aw__sqlite_readers_new(resolved.connections);

    resolved.connections = 1;
    return aw_db_open(made->in_memory ? &memory_driver : &file_driver, made, resolved, db, err);
}
