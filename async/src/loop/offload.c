#include "internal.h"

#include <aw/offload.h>

#include <stdatomic.h>

struct aw_cancel {
    atomic_int status;
};

struct aw_pool {
    aw_loop *loop;
    size_t max_threads, max_queued;
    pthread_t *threads;
    size_t thread_count;

    pthread_mutex_t lock; /* Guards what follows. */
    pthread_cond_t has_work;
    aw_list queue;
    size_t load; /* Work that is queued or running. */
    bool closing;
};

/* Lives on the stack of the task that waits for it. */
struct work {
    aw_job job; /* In the pool's queue, then in the loop's. */
    aw_work_fn fn;
    void *arg;
    aw_cancel cancel;
    int result;
    bool started; /* Under the pool's lock. */
    bool finished;
    aw_cond done;
};

int aw_cancel_status(const aw_cancel *cancel)
{
    return atomic_load_explicit(&cancel->status, memory_order_relaxed);
}

static void *serve(void *arg)
{
    aw_pool *pool = arg;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        aw_link *link = aw_list_shift(&pool->queue);
        if (!link) {
            pthread_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        struct work *work = AW_CONTAINER(link, struct work, job.link);
        work->started = true;
        pthread_mutex_unlock(&pool->lock);
        work->result = work->fn(work->arg, &work->cancel);

        pthread_mutex_lock(&pool->lock);
        pool->load--;
        pthread_mutex_unlock(&pool->lock);
        aw_loop_post(pool->loop, &work->job);
        pthread_mutex_lock(&pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

aw_pool *aw_pool_new(size_t max_threads, size_t max_queued)
{
    aw_pool *pool = aw_alloc(sizeof *pool);
    pool->loop = aw_loop_current();
    pool->max_threads = max_threads;
    pool->max_queued = max_queued;
    pool->threads = aw_alloc(max_threads * sizeof *pool->threads);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    return pool;
}

void aw_pool_free(aw_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
    free(pool->threads);
    free(pool);
}

static bool enqueue(aw_pool *pool, struct work *work)
{
    pthread_mutex_lock(&pool->lock);
    if (pool->load >= pool->thread_count && pool->thread_count < pool->max_threads &&
        pthread_create(&pool->threads[pool->thread_count], NULL, serve, pool) == 0)
        pool->thread_count++;
    bool fits = pool->thread_count && pool->load < pool->thread_count + pool->max_queued;
    if (fits) {
        aw_list_append(&pool->queue, &work->job.link);
        pool->load++;
    }
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->has_work);
    return fits;
}

/* False if a thread has taken the work already. */
static bool withdraw(aw_pool *pool, struct work *work)
{
    pthread_mutex_lock(&pool->lock);
    bool queued = !work->started;
    if (queued) {
        aw_list_remove(&pool->queue, &work->job.link);
        pool->load--;
    }
    pthread_mutex_unlock(&pool->lock);
    return queued;
}

static void finish(aw_job *job)
{
    struct work *work = AW_CONTAINER(job, struct work, job);
    work->finished = true;
    aw_cond_signal(&work->done);
}

int aw_offload(aw_pool *pool, aw_work_fn fn, void *arg, int *result)
{
    struct work work = {.job.run = finish, .fn = fn, .arg = arg};
    int rc = aw_canceled();
    if (rc != AW_OK)
        return rc;
    if (!enqueue(pool, &work))
        return AW_FULL;

    pool->loop->outside_work++;
    rc = aw_cond_wait(&work.done, AW_FOREVER);
    if (rc == AW_OK || !withdraw(pool, &work)) {
        atomic_store_explicit(&work.cancel.status, rc, memory_order_relaxed);
        while (!work.finished)
            aw_cond_wait_shielded(&work.done);
        *result = work.result;
        rc = AW_OK;
    }
    pool->loop->outside_work--;
    return rc;
}
