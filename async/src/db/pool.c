/* A database's connections, from opening to closing. */
#include "db.h"

aw_db_options aw_db_resolve_options(const aw_db_options *options, size_t default_connections)
{
    aw_db_options given = options ? *options : (aw_db_options){};
    if (given.timeout_ms < 0 || given.grace_ms < 0)
        aw_panic("a database was given a negative time limit; AW_FOREVER stands for none");
    if (given.connections > UINT16_MAX)
        aw_panic("a database cannot have %zu connections", given.connections);
    return (aw_db_options){.connections = given.connections ?: default_connections,
                           .timeout_ms = given.timeout_ms ?: 30000,
                           .grace_ms = given.grace_ms ?: 2000,
                           .functions = given.functions,
                           .setup = given.setup,
                           .observer = given.observer};
}

static int gave_up(int rc, aw_error *err)
{
    return aw_fail(err, rc, "%s while waiting for a free connection", aw_status_text(rc));
}

static int await_reopening(aw_db *db, aw_error *err)
{
    if (db->closed)
        aw_panic("a database was used while it was being closed");
    int rc = AW_OK;
    db->held_back++;
    while (rc == AW_OK && db->reopening)
        rc = aw_cond_wait(&db->changed, AW_FOREVER);
    db->held_back--;
    if (rc == AW_OK)
        return rc;
    aw_cond_broadcast(&db->changed);
    return gave_up(rc, err);
}

int aw__db_enter(aw_db *db, aw_error *err)
{
    int rc = await_reopening(db, err);
    if (rc == AW_OK)
        db->users++;
    return rc;
}

static void *take_idle(aw_db *db)
{
    while (db->idle_count) {
        void *conn = db->idle[--db->idle_count];
        if (db->driver->state(conn) == AW_DB_IDLE)
            return conn;
        db->driver->disconnect(conn);
    }
    return nullptr;
}

int aw__db_start(aw_db *db, void **conn, const aw_db_request *request, aw_error *err)
{
    int rc = aw_semaphore_acquire(&db->slots);
    if (rc != AW_OK)
        return gave_up(rc, err);

    *conn = take_idle(db);
    if (*conn) {
        rc = db->driver->run(*conn, request, err);
        if (rc != AW_NETWORK)
            return rc;
        /* It may have died while idle. Nothing was changed, so a new one can take over. */
        db->driver->disconnect(*conn);
        *conn = nullptr;
    }
    rc = db->driver->connect(db->source, conn, err);
    if (rc == AW_OK)
        return db->driver->run(*conn, request, err);
    aw_semaphore_release(&db->slots);
    return rc;
}

static void give_back(aw_db *db, void *conn)
{
    if (db->driver->state(conn) == AW_DB_IN_TRANSACTION) {
        aw_scope *shield = aw_scope_enter_shielded(db->options.grace_ms);
        db->driver->run(conn, &(aw_db_request){.action = AW_DB_ROLLBACK}, nullptr);
        aw_scope_close(shield);
    }
    if (db->driver->state(conn) == AW_DB_IDLE)
        db->idle[db->idle_count++] = conn;
    else
        db->driver->disconnect(conn);
    aw_semaphore_release(&db->slots);
}

void aw__db_leave(aw_db *db, void **conn)
{
    if (*conn)
        give_back(db, *conn);
    *conn = nullptr;
    if (--db->users == 0)
        aw_cond_broadcast(&db->changed);
}

static void disconnect_all(aw_db *db)
{
    if (db->driver->close_readers)
        db->driver->close_readers(db->source);
    while (db->idle_count)
        db->driver->disconnect(db->idle[--db->idle_count]);
}

static int reconnect(aw_db *db, aw_error *err)
{
    while (db->users) {
        int rc = aw_cond_wait(&db->changed, AW_FOREVER);
        if (rc != AW_OK)
            return gave_up(rc, err);
    }
    disconnect_all(db);
    int rc = db->driver->connect(db->source, &db->idle[0], err);
    db->idle_count = rc == AW_OK;
    return rc;
}

int aw_db_reopen(aw_db *db, aw_error *err)
{
    aw_scope *limit = aw_scope_enter(db->options.timeout_ms);
    int rc = await_reopening(db, err);
    if (rc == AW_OK) {
        db->reopening = true;
        rc = reconnect(db, err);
        db->reopening = false;
        aw_cond_broadcast(&db->changed);
    }
    aw_scope_close(limit);
    return rc;
}

void aw_db_sever(aw_db *db)
{
    if (db->driver->sever)
        db->driver->sever(db->source);
}

int aw_db_open(const aw_db_driver *driver, void *source, aw_db_options options, aw_db **db,
               aw_error *err)
{
    aw_db *made = aw_alloc(sizeof *made);
    *made = (aw_db){
        .driver = driver,
        .source = source,
        .options = options,
        .slots = {.permits = options.connections, .queue.what = "a database connection"},
        .idle = aw_alloc(options.connections * sizeof(void *)),
        .changed.what = "a database to be unused or reopened",
    };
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
    while (!db->unclosed_txns && (db->users || db->held_back || db->reopening))
        aw_cond_wait_shielded(&db->changed);
    if (db->unclosed_txns)
        aw_panic("a database was closed before one of its transactions");
    db->closed = true;
    disconnect_all(db);
    db->driver->free(db->source);
    free(db->idle);
    free(db);
}
