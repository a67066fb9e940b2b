/* Threads, and the queue of work for them. Knows nothing of tasks. */
#pragma once

#include "internal.h"

struct aw_cancel {
    atomic_int status;
};

typedef struct aw_work {
    aw_job job; /* In the pool's queue, and then posted to the loop. */
    aw_work_fn fn;
    void *arg;
    aw_cancel cancel;
    int result;
    bool started;      /* Under the pool's lock. */
    int64_t queued_ms; /* Zero unless it found every thread taken. */
    bool starved;
} aw_work;

/* All on the loop's thread. Work that was admitted is finished in the end, whatever became of it.
 */
bool aw__pool_admit(aw_pool *pool, aw_work *work);    /* False when the queue is full. */
bool aw__pool_submit(aw_pool *pool, aw_work *work);   /* False when no thread can be made. */
bool aw__pool_withdraw(aw_pool *pool, aw_work *work); /* False when a thread has taken it. */
void aw__pool_finish(aw_pool *pool, const aw_work *work);
