#include "internal.h"

#include <signal.h>
#include <time.h>

enum { NS_PER_MS = 1000000 };

static _Thread_local aw_loop *current;

aw_loop *aw_loop_current(void)
{
    if (!current)
        aw_panic("no loop is running on this thread");
    return current;
}

int64_t aw_now_ns(void)
{
    if (current && current->options.virtual_clock)
        return current->virtual_ns;
    return (int64_t)uv_hrtime();
}

int64_t aw_wall_ms(void)
{
    if (current && current->options.virtual_clock)
        return current->virtual_epoch_ms + current->virtual_ns / NS_PER_MS;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / NS_PER_MS;
}

aw_stats aw_loop_stats(void)
{
    return aw_loop_current()->stats;
}

void aw__free_handle(uv_handle_t *handle)
{
    free(handle);
}

void aw_microtask(aw_job *job)
{
    aw_list_append(&aw_loop_current()->microtasks, &job->link);
}

void aw__run_microtasks(aw_loop *loop)
{
    for (aw_link *link; (link = aw_list_shift(&loop->microtasks));) {
        aw_job *job = AW_CONTAINER(link, aw_job, link);
        job->run(job);
    }
}

void aw_loop_post(aw_loop *loop, aw_job *job)
{
    /* Ringing under the lock keeps the loop from running the job, ending and being freed first. */
    pthread_mutex_lock(&loop->posted_lock);
    aw_list_append(&loop->posted, &job->link);
    uv_async_send(&loop->doorbell);
    pthread_mutex_unlock(&loop->posted_lock);
}

static void run_posted(uv_async_t *doorbell)
{
    aw_loop *loop = AW_CONTAINER(doorbell, aw_loop, doorbell);
    pthread_mutex_lock(&loop->posted_lock);
    aw_list posted = loop->posted;
    loop->posted = (aw_list){0};
    pthread_mutex_unlock(&loop->posted_lock);

    for (aw_link *link; (link = aw_list_shift(&posted));) {
        aw_list_append(&loop->microtasks, link);
        aw__run_microtasks(loop);
    }
}

aw_loop *aw_loop_new(const aw_loop_options *options)
{
    aw_loop *loop = aw_alloc(sizeof *loop);
    if (options)
        loop->options = *options;
    loop->options.stack_bytes = loop->options.stack_bytes ?: (size_t)1 << 20;
    loop->options.max_tasks = loop->options.max_tasks ?: 20000;
    loop->options.slow_query_ms = loop->options.slow_query_ms ?: 500;
    loop->virtual_epoch_ms = aw_wall_ms();
    loop->root = aw_scope_new();
    pthread_mutex_init(&loop->posted_lock, NULL);
    signal(SIGPIPE, SIG_IGN);

    int rc = uv_loop_init(&loop->uv);
    if (rc == 0)
        rc = uv_async_init(&loop->uv, &loop->doorbell, run_posted);
    if (rc != 0)
        aw_panic("cannot make an event loop: %s", uv_strerror(rc));
    uv_timer_init(&loop->uv, &loop->alarm);
    return loop;
}

void aw_loop_free(aw_loop *loop)
{
    if (!loop)
        return;
    uv_close((uv_handle_t *)&loop->alarm, NULL);
    uv_close((uv_handle_t *)&loop->doorbell, NULL);
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    if (uv_loop_close(&loop->uv) != 0)
        aw_panic("a loop was freed while a server or a client was still open on it");
    aw__free_spare_tasks(loop);
    pthread_mutex_destroy(&loop->posted_lock);
    free(loop->timers);
    free(loop->root);
    free(loop);
}

static void stop_waiting(uv_timer_t *alarm)
{
    uv_stop(alarm->loop);
}

/* Handles the I/O that is ready, waiting for some until the first timer is due. */
static void poll_once(aw_loop *loop)
{
    uv_timer_stop(&loop->alarm);
    int64_t wait_ns = loop->timer_count ? loop->timers[0]->due_ns - aw_now_ns() : AW_FOREVER;
    bool skips = loop->options.virtual_clock && loop->timer_count && !loop->outside_work;
    if (skips && wait_ns > 0)
        loop->virtual_ns += wait_ns;
    if (skips || wait_ns <= 0) {
        uv_run(&loop->uv, UV_RUN_NOWAIT);
        return;
    }
    if (loop->timer_count && !loop->options.virtual_clock) {
        uv_update_time(&loop->uv);
        uv_timer_start(&loop->alarm, stop_waiting, (uint64_t)(wait_ns / NS_PER_MS + 1), 0);
    }
    uv_run(&loop->uv, UV_RUN_ONCE);
}

struct main_call {
    aw_task_fn fn;
    void *arg;
    int result;
};

static int run_main(void *arg)
{
    struct main_call *call = arg;
    call->result = call->fn(call->arg);
    return AW_OK;
}

int aw_loop_run(aw_loop *loop, int (*main)(void *arg), void *arg)
{
    if (current)
        aw_panic("aw_loop_run was called inside a running loop, which it would block");
    current = loop;
    struct main_call call = {main, arg, AW_FULL};
    aw_spawn(NULL, "main", run_main, &call, NULL);
    aw__run_microtasks(loop);
    while (loop->task_count) {
        poll_once(loop);
        aw__run_timers(loop);
    }
    current = NULL;
    return call.result;
}
