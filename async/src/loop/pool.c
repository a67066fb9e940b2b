/* Whenever work is queued, one thread is *seeking*: awake, or on its way, and not yet running
 * anything. If it takes work and leaves more behind, it first calls up another. So quick work is
 * drained by one or two threads, and work that blocks has a thread of its own at once. */
#include "pool.h"

#include <sys/resource.h>
#include <unistd.h>

enum { BACKGROUND_NICENESS = 10, IDLE_SECONDS = 1 };

struct aw_pool {
    aw_loop *loop;
    size_t max_threads, max_queued;
    void (*on_idle)();
    int niceness; /* Of a background pool. Threads start one another, and would inherit theirs. */
    bool background;
    size_t load; /* Work that the loop has not heard the end of. */

    char apart[64];
    pthread_mutex_t lock; /* Guards what follows, but `seeking` may be raised without it. */
    pthread_cond_t called;
    pthread_t *threads;
    size_t thread_count, sleeping;
    atomic_size_t seeking;
    size_t calls; /* For sleepers, who count as seeking from then on. */
    aw_list queue;
    atomic_bool has_work;
    bool closing;
};

static void *serve(void *arg);

static int64_t rough_now_ms()
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / AW__NS_PER_MS;
}

/* Gives up the lock before it wakes a thread, which would only wait for it. */
static void unlock_with_seeker(aw_pool *pool)
{
    atomic_store_explicit(&pool->has_work, pool->queue.first != nullptr, memory_order_relaxed);
    bool wanted = pool->queue.first && !pool->seeking, calls = wanted && pool->sleeping;
    pthread_t thread;
    if (calls) {
        pool->sleeping--;
        pool->calls++;
        pool->seeking++;
    } else if (wanted && pool->thread_count < pool->max_threads &&
               pthread_create(&thread, nullptr, serve, pool) == 0) {
        *AW_PUSH(pool->threads, pool->thread_count) = thread;
        pool->seeking++;
    }
    pthread_mutex_unlock(&pool->lock);
    if (calls)
        pthread_cond_signal(&pool->called);
}

/* The caller holds the lock. */
static void sleep_until_called(aw_pool *pool)
{
    void (*on_idle)() = pool->on_idle;
    struct timespec idle_at;
    clock_gettime(CLOCK_MONOTONIC, &idle_at);
    idle_at.tv_sec += IDLE_SECONDS;
    while (!pool->calls && !pool->closing) {
        if (!on_idle) {
            pthread_cond_wait(&pool->called, &pool->lock);
        } else if (pthread_cond_clockwait(&pool->called, &pool->lock, CLOCK_MONOTONIC, &idle_at)) {
            pthread_mutex_unlock(&pool->lock);
            on_idle();
            on_idle = nullptr;
            pthread_mutex_lock(&pool->lock);
        }
    }
}

/* Takes the next work, or gives null when the pool closes. The caller holds the lock, and seeks. */
static aw_work *seek(aw_pool *pool, aw_spinner *spinner)
{
    while (!pool->queue.first && !pool->closing) {
        if (pool->seeking == 1) {
            pthread_mutex_unlock(&pool->lock);
            bool seen = aw__spin(spinner, &pool->has_work);
            pthread_mutex_lock(&pool->lock);
            if (seen || pool->queue.first)
                continue;
        }
        pool->seeking--;
        pool->sleeping++;
        sleep_until_called(pool);
        pool->calls--;
    }
    if (pool->closing)
        return nullptr;
    aw_work *work = AW_CONTAINER(aw_list_shift(&pool->queue), aw_work, job.link);
    work->started = true;
    pool->seeking--;
    return work;
}

static void *serve(void *arg)
{
    aw_pool *pool = arg;
    if (pool->background)
        setpriority(PRIO_PROCESS, (id_t)gettid(), pool->niceness);
    void *catcher = aw__catch_overflows();
    aw_spinner spinner = {};
    pthread_mutex_lock(&pool->lock);
    for (aw_work *work; (work = seek(pool, &spinner));) {
        unlock_with_seeker(pool);
        work->starved =
            work->queued_ms && rough_now_ms() - work->queued_ms >= pool->loop->options.slow_ms;
        work->result = work->fn(work->arg, &work->cancel);
        pool->seeking++; /* Before the loop hears, so that its next work starts no thread. */
        aw__post(pool->loop, &work->job);
        pthread_mutex_lock(&pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    aw__end_catching_overflows(catcher);
    return nullptr;
}

aw_pool *aw_pool_new(size_t max_threads, size_t max_queued)
{
    if (max_threads == 0)
        aw_panic("a pool needs at least one thread");
    aw_pool *pool = aw_alloc(sizeof *pool);
    *pool = (aw_pool){aw__loop(),
                      max_threads,
                      max_queued,
                      aw__loop()->options.on_idle_thread,
                      .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                      .called = PTHREAD_COND_INITIALIZER};
    return pool;
}

aw_pool *aw_pool_new_background(size_t max_threads, size_t max_queued)
{
    aw_pool *pool = aw_pool_new(max_threads, max_queued);
    pool->background = true;
    pool->niceness = getpriority(PRIO_PROCESS, 0) + BACKGROUND_NICENESS;
    return pool;
}

void aw_pool_free(aw_pool *pool)
{
    if (!pool)
        return;
    if (pool->load)
        aw_panic("a pool was freed while work was under way");
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->called);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], nullptr);
    pthread_cond_destroy(&pool->called);
    pthread_mutex_destroy(&pool->lock);
    free(pool->threads);
    free(pool);
}

size_t aw_pool_threads(aw_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t count = pool->thread_count;
    pthread_mutex_unlock(&pool->lock);
    return count;
}

bool aw__pool_admit(aw_pool *pool, aw_work *work)
{
    if (pool->loop != aw__loop())
        aw_panic("a pool was used on another loop than the one that made it");
    bool has_thread = pool->load < pool->max_threads;
    if (!has_thread && pool->load - pool->max_threads >= pool->max_queued)
        return false;
    work->queued_ms = has_thread ? 0 : rough_now_ms();
    pool->load++;
    pool->loop->outside_work++;
    pool->loop->offloads++;
    return true;
}

bool aw__pool_submit(aw_pool *pool, aw_work *work)
{
    pthread_mutex_lock(&pool->lock);
    aw_list_append(&pool->queue, &work->job.link);
    bool had_thread = pool->thread_count > 0;
    unlock_with_seeker(pool);
    return had_thread || aw_pool_threads(pool) > 0 || !aw__pool_withdraw(pool, work);
}

void aw__pool_finish(aw_pool *pool, const aw_work *work)
{
    pool->load--;
    pool->loop->outside_work--;
    pool->loop->offloads--;
    pool->loop->stats.starved_work += work->starved;
}

bool aw__pool_withdraw(aw_pool *pool, aw_work *work)
{
    pthread_mutex_lock(&pool->lock);
    bool queued = !work->started;
    if (queued)
        aw_list_remove(&pool->queue, &work->job.link);
    unlock_with_seeker(pool);
    return queued;
}
