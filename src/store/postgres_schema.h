#pragma once

#include <aw/db.h>

/* Brings the tables in the connection's current schema to AKIS_SQL_FORMAT, all at once or not at
 * all. Any number of nodes may do so together. The table `akis_format` holds the `version`. */
int akis_postgres_migrate(aw_db *db, aw_error *err);

/* The names of the store's tables, as the text of a PostgreSQL array. The caller frees it. */
char *akis_postgres_tables();
