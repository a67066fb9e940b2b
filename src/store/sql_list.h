/* The store's `list` and `index`. */
#pragma once

#include "store/sql.h"

/* The most connections that lists use at once. */
enum { AKIS_LIST_READERS = 3 };

/* Both need the committer. */
int akis_sql_lists_start(akis_sql_store *sql, aw_error *err);
void akis_sql_lists_stop(akis_sql_store *sql);
