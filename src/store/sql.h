/* The store on any SQL database that libaw drives. Opening it and its schema are the driver's. */
#pragma once

#include "store/committer.h"
#include "store/store.h"

typedef struct akis_sql_store {
    akis_store store;
    aw_db *db;
    akis_committer *committer;
} akis_sql_store;

/* Fills in all of `sql` but `db` and `store.close`, and marks the store as in use. */
int akis_sql_store_start(akis_sql_store *sql, aw_error *err);

/* Marks the store as cleanly stopped, if it was started. */
void akis_sql_store_stop(akis_sql_store *sql);
