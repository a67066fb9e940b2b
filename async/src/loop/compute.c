#include "internal.h"

#include <aw/flow.h>

/* A thread takes this share of what is left for it, so runs are long at first and even at last. */
enum { RUNS_FOR_EACH_THREAD = 4 };

typedef struct {
    int (*fn)(size_t index, void *arg);
    void *arg;
    size_t count, threads;
    atomic_size_t next;
} range;

size_t aw_core_count()
{
    return uv_available_parallelism();
}

aw_pool *aw_compute_pool()
{
    aw_loop *loop = aw__loop();
    if (!loop->compute_pool)
        loop->compute_pool = aw_pool_new_background(aw_core_count(), loop->options.max_tasks);
    return loop->compute_pool;
}

static int take_runs(void *arg, const aw_cancel *cancel)
{
    range *r = arg;
    for (size_t at = atomic_load(&r->next); at < r->count;) {
        size_t end = at + ((r->count - at) / (r->threads * RUNS_FOR_EACH_THREAD) ?: 1);
        if (!atomic_compare_exchange_weak(&r->next, &at, end))
            continue;
        for (; at < end; at++) {
            int rc = aw_cancel_status(cancel) ?: r->fn(at, r->arg);
            if (rc != AW_OK)
                return rc;
        }
    }
    return AW_OK;
}

static int use_thread(size_t, void *arg, aw_error *)
{
    int result;
    return aw_offload(aw_compute_pool(), take_runs, arg, &result) ?: result;
}

int aw_parallel_for(size_t count, int (*fn)(size_t index, void *arg), void *arg)
{
    size_t cores = aw_core_count();
    range r = {fn, arg, count, .threads = count < cores ? count : cores};
    return aw_concurrent_map(r.threads, cores, use_thread, &r, nullptr);
}
