#pragma once

#include "store/store.h"

/* Opens the store in the current schema of the PostgreSQL database at `url`, making its tables if
 * there are none. No message repeats the URL. Suspends. */
int akis_postgres_store_open(const char *url, int64_t lease_ms, akis_store **store, aw_error *err);
