/* What the store asks of a PostgreSQL server, and of each connection to it. */
#pragma once

#include <aw/db.h>

/* For `aw_db_options.setup`. It overrides whatever the server, the database or the role has set
 * that could lose a commit, or fail or slow a batch. */
extern const char akis_postgres_setup[];

/* Fails with the cause if the server is unfit to hold a store. Suspends. */
int akis_postgres_check_server(aw_db *db, aw_error *err);
