/* A blocking call that can be walked away from. libpq's calls to connect and to cancel cannot be
 * interrupted, and a stalled server or resolver holds them for as long as it likes. aw_offload
 * would have to wait that out, and with it the deadline, aw_db_close and the end of the loop. */
#pragma once

#include <aw/task.h>

typedef struct aw__errand aw__errand;

/* Runs `work` on a thread of its own. The errand owns `arg`, and gives it to `release`, on either
 * thread, once the work is over and the errand is freed. NULL, with `arg` released, when there is
 * no thread or descriptor to be had. */
aw__errand *aw__errand_start(void (*work)(void *arg), void (*release)(void *arg), void *arg);

bool aw__errand_done(const aw__errand *errand);

/* Suspends until the work is over, after which `arg` may be used again. Cancellable. */
int aw__errand_wait(aw__errand *errand);

void aw__errand_free(aw__errand *errand);
