#pragma once

#include "store/store.h"

/* Opens the store in `folder`, which is made private to this user if it is new, and locked against
 * a second server until the store is closed. Suspends. */
int akis_sqlite_store_open(const char *folder, akis_store **store, aw_error *err);
