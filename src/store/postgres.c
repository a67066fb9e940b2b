/* Connecting to PostgreSQL, and what is peculiar to it. */
#include "store/postgres.h"

#include "store/cluster/node.h"
#include "store/postgres_schema.h"
#include "store/sql_list.h"

/* Lists can never take the last five. */
enum { CONNECTIONS = AKIS_LIST_READERS + 5 };

static void add_document(aw_batch *batch, aw_value id, aw_str data)
{
    aw_batch_add(batch, AKIS_SQL_PUT_DOCUMENT("$2"), AW_PARAMS(id, aw_text(data)));
}

static const akis_sql_dialect dialect = {.is_postgres = true, .add_document = add_document};

static void close_store(akis_store *store)
{
    akis_sql_store *sql = (akis_sql_store *)store;
    akis_sql_lists_stop(sql);
    if (store->cluster)
        akis_node_leave(store->cluster);
    aw_db_close(sql->db);
    free(sql);
}

int akis_postgres_store_open(const char *url, int64_t lease_ms, akis_store **store, aw_error *err)
{
    static const aw_db_options options = {.connections = CONNECTIONS};
    akis_sql_store *sql = aw_alloc(sizeof *sql);
    *sql = (akis_sql_store){.store.close = close_store, .dialect = &dialect};

    int rc = aw_postgres_open(url, &options, &sql->db, err);
    if (rc == AW_OK)
        rc = akis_postgres_migrate(sql->db, err);
    if (rc == AW_OK) {
        akis_node_options node = {url, options.setup, lease_ms, sql->db, &sql->node};
        akis_sql_store_init(sql);
        rc = akis_node_join(&node, &sql->store, &sql->committer, err)
                 ?: akis_sql_lists_start(sql, err);
    }

    if (rc == AW_OK) {
        *store = &sql->store;
    } else {
        aw_error_wrap(err, "cannot use the PostgreSQL store");
        close_store(&sql->store);
    }
    return rc;
}
