/* Blocking calls and long computations, moved to threads so that the loop stays free. */
#pragma once

#include <aw/task.h>

typedef struct aw_pool aw_pool;
typedef struct aw_cancel aw_cancel;
typedef int (*aw_work_fn)(void *arg, const aw_cancel *cancel);

/* A pool starts a thread as soon as work finds all of them busy, up to `max_threads`. Past that,
 * `max_queued` more may wait. Give each kind of slow work its own, so none can starve another. It
 * serves the loop that made it, and the caller frees it. */
aw_pool *aw_pool_new(size_t max_threads, size_t max_queued);

/* The same, with threads that the kernel holds back in favour of the loop's. */
aw_pool *aw_pool_new_background(size_t max_threads, size_t max_queued);

/* Joins the threads. No work may be under way. */
void aw_pool_free(aw_pool *pool);

/* How many it has started. */
size_t aw_pool_threads(aw_pool *pool);

/* How many the process may use. Any thread. */
size_t aw_core_count();

/* The loop's own background pool, with one thread for each core. Never block in it. */
aw_pool *aw_compute_pool();

/* Runs `work` on a thread of `pool` and suspends the task until it is over.
 *
 * Thread: `work` must not touch the loop.
 * Ownership: `arg` is borrowed until return, so it may be on the stack.
 * Cancellation: queued work is dropped. Running work sees `cancel` set and is waited for; its
 *   result is kept, and the task's next wait fails.
 *
 * Returns AW_OK if `work` ran, with its result in `*result` (if asked for). Any other status
 * (AW_CANCELED, AW_TIMEOUT, AW_FULL) means that it never started. */
int aw_offload(aw_pool *pool, aw_work_fn work, void *arg, int *result);

/* For `work` to poll: AW_OK, or why it should stop. Any thread; null is never cancelled. */
int aw_cancel_status(const aw_cancel *cancel);

/* Calls `fn` for each index below `count`, on every thread of the compute pool, and suspends until
 * all calls are over. A cancel or a failure, which is returned, skips the remaining indexes. */
int aw_parallel_for(size_t count, int (*fn)(size_t index, void *arg), void *arg);

/* Moves the task itself to a thread of `pool`: for work that turns out to be long when it is
 * already under way. It fails as aw_offload does, and the task is then still on the loop.
 *
 * Until aw_return_to_loop, the task may call only what is marked "any thread", and aw_canceled.
 * One function must not use a thread-local, such as errno, on both sides of a move: the compiler
 * may keep its address. */
int aw_leave_loop(aw_pool *pool);

/* Suspends until the task is back, unless it never left. Not cancellable. */
void aw_return_to_loop();

/* Whether this thread is running a loop. Any thread. */
bool aw_on_loop();
