/* A blocking call that can be walked away from: for one such as getaddrinfo, which nothing can
 * interrupt. aw_offload would have to wait it out, and with it the deadline and the end of the
 * loop. Each errand has a thread of its own, so the caller must limit their number. */
#pragma once

#include <aw/task.h>

typedef struct aw_errand aw_errand;

/* Runs `work` on a new thread. The errand owns `arg`, and gives it to `release` (if not null), on
 * either thread, once the work is over and the errand is freed. null, with `arg` released, when
 * there is no thread or descriptor to be had. */
aw_errand *aw_errand_start(void (*work)(void *arg), void (*release)(void *arg), void *arg);

/* Once it is, `arg` may be used again. */
bool aw_errand_done(const aw_errand *errand);

/* Suspends until it is done. Cancellable, which leaves the work running. */
int aw_errand_wait(aw_errand *errand);

/* Has `fn` called with `arg` when it is done, outside any task. Call it right after starting. */
void aw_errand_on_done(aw_errand *errand, void (*fn)(void *arg));

/* No task may be waiting. Work that is still running may outlive the loop. */
void aw_errand_free(aw_errand *errand);
