#pragma once

#include "store/store.h"

#include <aw/db.h>

/* Opens the store in the current schema of the PostgreSQL database at `url`, making its tables if
 * there are none. No message repeats the URL. Suspends. */
int akis_postgres_store_open(const char *url, int64_t lease_ms, akis_store **store, aw_error *err);

/* The first part of that: checks the server and brings the tables up to date, but takes no lease.
 */
int akis_postgres_connect(const char *url, aw_db **db, aw_error *err);
