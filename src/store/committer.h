/* Group commit. Writes that arrive while a transaction is being synced form the next one, so many
 * share one sync and a lone write waits for nobody. */
#pragma once

#include <aw/db.h>

typedef struct akis_committer akis_committer;

/* `commits` is the count in the table `meta`. `*health` is kept up to date. */
akis_committer *akis_committer_new(aw_db *db, int64_t commits, aw_error *health);
void akis_committer_free(akis_committer *committer);

/* Gives the batch to add one write's statements to; the first of them is its guard. Call
 * akis_committer_wait next, without suspending in between. */
aw_batch *akis_committer_join(akis_committer *committer);

/* Suspends until the batch is on disk; not cancellable. AKIS_STALE if the guard changed no row, and
 * AKIS_STORE_FAILED if the batch failed. */
int akis_committer_wait(akis_committer *committer, aw_error *err);
