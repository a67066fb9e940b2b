/* Connecting to PostgreSQL, and what is peculiar to it. */
#include "store/postgres.h"

#include "store/cluster/node.h"
#include "store/postgres_growth.h"
#include "store/postgres_schema.h"
#include "store/postgres_server.h"
#include "store/postgres_sets.h"
#include "store/sql_list.h"

/* Lists can never take the last five. */
enum { CONNECTIONS = AKIS_LIST_READERS + 5 };

typedef struct {
    akis_sql_store sql;
    aw_scope *chores;
} postgres_store;

/* Text can be sent as its bytes, which spares a copy on the loop. */
static void add_document(aw_batch *batch, aw_value id, aw_str data)
{
    aw_batch_add(batch, AKIS_SQL_PUT_DOCUMENT("$2"), AW_PARAMS(id, aw_blob(data.data, data.size)));
}

static const akis_sql_dialect dialect = {.is_postgres = true, .add_document = add_document};

int akis_postgres_connect(const char *url, aw_db **db, aw_error *err)
{
    static const aw_db_options options = {.connections = CONNECTIONS, .setup = akis_postgres_setup};
    aw_db *opened = nullptr;
    int rc = aw_postgres_open(url, &options, &opened, err);
    if (rc == AW_OK)
        rc = akis_postgres_check_server(opened, err) ?: akis_postgres_migrate(opened, err);
    if (rc == AW_OK)
        *db = opened;
    else
        aw_db_close(opened);
    return rc;
}

static int start(postgres_store *self, const char *url, int64_t lease_ms, aw_error *err)
{
    akis_sql_store *sql = &self->sql;
    akis_node_options node = {url, akis_postgres_setup, lease_ms, sql->db, &sql->node};
    akis_sql_store_init(sql);
    if (aw_spawn(self->chores, "growth of tables", akis_postgres_watch_growth, sql->db) != AW_OK)
        aw_panic("there is no stack for watching the tables");
    return akis_node_join(&node, &sql->store, &sql->committer, err)
               ?: akis_sql_lists_start(sql, err);
}

static void close_store(akis_store *store)
{
    postgres_store *self = (postgres_store *)store;
    aw_scope_cancel(self->chores);
    aw_scope_close(self->chores);
    akis_sql_lists_stop(&self->sql);
    if (store->cluster)
        akis_node_leave(store->cluster);
    aw_db_close(self->sql.db);
    free(self->sql.sets);
    free(self);
}

int akis_postgres_store_open(const char *url, int64_t lease_ms, akis_store **store, aw_error *err)
{
    postgres_store *self = aw_alloc(sizeof *self);
    *self = (postgres_store){
        {.store.close = close_store, .dialect = &dialect, .sets = akis_sets_new(&self->sql)},
        aw_scope_new()};

    int rc = akis_postgres_connect(url, &self->sql.db, err) ?: start(self, url, lease_ms, err);
    if (rc == AW_OK) {
        *store = &self->sql.store;
    } else {
        aw_error_wrap(err, "cannot use the PostgreSQL store");
        close_store(&self->sql.store);
    }
    return rc;
}
