/* Blocking calls, moved to threads so that the loop stays free. */
#pragma once

#include <aw/task.h>

typedef struct aw_pool aw_pool;
typedef struct aw_cancel aw_cancel;
typedef int (*aw_work_fn)(void *arg, const aw_cancel *cancel);

/* A pool starts a thread whenever work finds none idle, up to `max_threads`. Past that,
 * `max_queued` more may wait. Give each kind of slow work its own, so none can starve another. */
aw_pool *aw_pool_new(size_t max_threads, size_t max_queued);

/* Joins the threads. No work may be under way. */
void aw_pool_free(aw_pool *pool);

/* Runs `work` on a thread of `pool` and suspends the task until it is over.
 *
 * Thread: `work` must not touch the loop.
 * Ownership: `arg` is borrowed until return, so it may be on the stack.
 * Cancellation: queued work is dropped. Running work sees `cancel` set and is waited for; its
 *   result is kept, and the task's next wait fails.
 *
 * Returns AW_OK if `work` ran, with its result in `*result`. Any other status (AW_CANCELED,
 * AW_TIMEOUT, AW_FULL) means that it never started. */
int aw_offload(aw_pool *pool, aw_work_fn work, void *arg, int *result);

/* For `work` to poll: AW_OK, or why it should stop. */
int aw_cancel_status(const aw_cancel *cancel);
