#pragma once

#include "store/store.h"

/* Opens the store in `folder`, which is made private to this user if it is new, and locked against
 * a second server until the store is closed. Suspends. */
int akis_sqlite_store_open(const char *folder, akis_store **store, aw_error *err);

/* The database's file in the folder. The caller frees it. */
char *akis_sqlite_path(const char *folder);

/* Keeps servers out of the folder that is open as `fd`, until that is closed. If it is negative,
 * errno is the failure. Suspends. */
int akis_sqlite_lock(int fd, aw_error *err);
