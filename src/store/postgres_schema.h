#pragma once

#include <aw/db.h>

/* While this table is there, a copy has begun to fill the store, and no node may join. */
#define AKIS_COPY_MARK "akis_unfinished_copy"

/* Brings the tables in the connection's current schema to AKIS_SQL_FORMAT, all at once or not at
 * all. Any number of nodes may do so together. The table `akis_format` holds the `version`. */
int akis_postgres_migrate(aw_db *db, aw_error *err);

/* The names of the store's tables, as the text of a PostgreSQL array. The caller frees it. */
char *akis_postgres_tables();
