/* Copies a whole SQLite store into an empty PostgreSQL one.
 *
 * Tables and columns are taken from the two catalogs, so a new one is copied without a change here,
 * and one that only a single side has is refused. All rows go in one transaction, which commits
 * once they have been read back. */
#pragma once

#include <aw/error.h>

#include <stdint.h>

typedef enum { AKIS_COPYING, AKIS_VERIFYING } akis_copy_phase;

typedef struct akis_copy_progress {
    akis_copy_phase phase;
    const char *table;
    int64_t rows_done, rows;
} akis_copy_progress;

/* Hears of each row. */
typedef struct akis_copy_observer akis_copy_observer;
struct akis_copy_observer {
    void (*advance)(akis_copy_observer *observer, const akis_copy_progress *progress);
};

/* Blocks, and so is not for a thread that runs a loop. No message repeats the URL. */
int akis_store_copy(const char *folder, const char *url, akis_copy_observer *observer,
                    aw_error *err);
