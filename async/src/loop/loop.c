/* libuv is only ever asked for what is ready. The sleeping is done here, so that the watchdog can
 * tell it from work, and so that other threads need no system call to reach a loop that is awake.
 */
#include "internal.h"

#include <signal.h>
#include <time.h>

/* Timers that are closer together than this share a wake-up. */
enum { SHORTEST_SLEEP_NS = 500000 };

thread_local aw_thread aw__thread;

void aw__panic_off_loop()
{
    if (aw__thread.task)
        aw_panic("task %s used the loop before aw_return_to_loop", aw__thread.task->name);
    aw_panic("no loop is running on this thread");
}

aw_loop *aw_loop_current()
{
    return aw__loop();
}

static const aw_loop *virtual_loop()
{
    const aw_loop *loop = aw__thread.loop;
    return loop && loop->options.virtual_clock ? loop : nullptr;
}

static int64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t aw_now_ns()
{
    const aw_loop *loop = virtual_loop();
    return loop ? loop->virtual_ns : read_clock_ns(CLOCK_MONOTONIC);
}

int64_t aw_wall_ms()
{
    const aw_loop *loop = virtual_loop();
    return loop ? loop->virtual_epoch_ms + loop->virtual_ns / AW__NS_PER_MS
                : read_clock_ns(CLOCK_REALTIME) / AW__NS_PER_MS;
}

void aw_step_wall_clock(int64_t by_ms)
{
    if (!virtual_loop())
        aw_panic("aw_step_wall_clock needs a loop with a virtual clock");
    aw_loop_current()->virtual_epoch_ms += by_ms;
}

void aw__free_handle(uv_handle_t *handle)
{
    free(handle);
}

void aw_microtask(aw_job *job)
{
    aw_list_append(&aw__loop()->microtasks, &job->link);
}

static void advance_beat(aw_loop *loop, unsigned steps)
{
    uint64_t beat = atomic_load_explicit(&loop->beat, memory_order_relaxed);
    atomic_store_explicit(&loop->beat, beat + steps, memory_order_relaxed);
}

/* At the first chance in a turn, so that a thread which has finished does not idle until its end.
 * But only once, so that the thread's next work has time to gather into a batch. */
static void run_posted(aw_loop *loop)
{
    if (loop->took_mail || !atomic_load_explicit(&loop->mailbox.has_jobs, memory_order_relaxed))
        return;
    loop->took_mail = true;
    aw_list jobs = aw__mailbox_take(&loop->mailbox);
    for (aw_link *link; (link = aw_list_shift(&jobs));) {
        aw_list_append(&loop->microtasks, link);
        aw__run_microtasks(loop);
    }
}

void aw__run_microtasks(aw_loop *loop)
{
    for (aw_link *link; (link = aw_list_shift(&loop->microtasks));) {
        aw_job *job = AW_CONTAINER(link, aw_job, link);
        job->run(job);
    }
    advance_beat(loop, 2);
    run_posted(loop);
}

aw_loop *aw_loop_new(const aw_loop_options *options)
{
    aw_loop *loop = aw_alloc(sizeof *loop);
    if (options)
        loop->options = *options;
    if (loop->options.slow_ms < 0)
        aw_panic("slow_ms is negative; AW_FOREVER turns the watchdog off");
    loop->options.stack_bytes = loop->options.stack_bytes ?: (size_t)1 << 20;
    loop->options.max_tasks = loop->options.max_tasks ?: 20000;
    loop->options.slow_ms = loop->options.slow_ms ?: 100;
    loop->options.slow_query_ms = loop->options.slow_query_ms ?: 500;
    loop->virtual_epoch_ms = aw_wall_ms();
    loop->root = aw_scope_new();
    aw__mailbox_init(&loop->mailbox);
    signal(SIGPIPE, SIG_IGN);

    int rc = uv_loop_init(&loop->uv);
    if (rc != 0)
        aw_panic("cannot make an event loop: %s", uv_strerror(rc));
    return loop;
}

void aw_loop_free(aw_loop *loop)
{
    if (!loop)
        return;
    if (loop->running)
        aw_panic("a loop was freed while it was running");
    if (uv_loop_close(&loop->uv) != 0)
        aw_panic("a loop was freed while a server, client, database, poll or errand was still open "
                 "on it");
    aw_pool_free(loop->compute_pool);
    aw_pool_free(loop->file_pool);
    aw__free_spare_tasks(loop);
    aw__mailbox_destroy(&loop->mailbox);
    while (loop->spare_promise_count)
        free(loop->spare_promises[--loop->spare_promise_count]);
    free(loop->alarms);
    free(loop->root);
    free(loop);
}

[[noreturn]] static void report_deadlock()
{
    aw_buf tasks = {};
    aw_dump(&tasks);
    aw_panic("deadlock: every task waits, and no timer, socket or thread could wake one\n%s",
             aw_buf_str(&tasks).data);
}

/* Until a timer is due, or there is I/O or a job from another thread. */
static void await_news(aw_loop *loop)
{
    int64_t due_ns = aw__next_due_ns(loop);
    int64_t wait_ns = due_ns == AW_FOREVER ? due_ns : due_ns - aw_now_ns();
    bool has_io = uv_loop_alive(&loop->uv);
    if (wait_ns <= 0 || loop->mailbox.has_jobs || (has_io && uv_backend_timeout(&loop->uv) == 0))
        return;
    if (due_ns == AW_FOREVER && !has_io && !loop->outside_work && !loop->remotes)
        report_deadlock();
    if (loop->options.virtual_clock) {
        if (due_ns != AW_FOREVER && !loop->outside_work) {
            loop->virtual_ns = due_ns;
            return;
        }
        wait_ns = AW_FOREVER;
    }
    if (!has_io && loop->offloads && aw__spin(&loop->spinner, &loop->mailbox.has_jobs))
        return;

    wait_ns = wait_ns > SHORTEST_SLEEP_NS ? wait_ns : SHORTEST_SLEEP_NS;
    advance_beat(loop, 1);
    aw__mailbox_wait(&loop->mailbox, has_io ? uv_backend_fd(&loop->uv) : -1, wait_ns);
    atomic_fetch_add(&loop->beat, 1); /* Ordered before the look at the watchdog. */
    aw__watchdog_rouse(loop->watchdog);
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
    if (aw__thread.loop || aw__thread.task)
        return AW_DEADLOCK;
    if (atomic_exchange(&loop->running, true))
        aw_panic("a loop was run on two threads at once");
    aw__thread.loop = loop;
    void *catcher = aw__catch_overflows();
    loop->watchdog = aw__watchdog_start(loop);

    struct main_call call = {main, arg, AW_FULL};
    aw_spawn(nullptr, "main", run_main, &call);
    aw__run_microtasks(loop);
    while (loop->holds) {
        await_news(loop);
        loop->took_mail = false;
        if (uv_loop_alive(&loop->uv))
            uv_run(&loop->uv, UV_RUN_NOWAIT);
        run_posted(loop);
        aw__run_timers(loop);
    }
    uv_run(&loop->uv, UV_RUN_NOWAIT); /* Handles that were closed last are freed. */

    loop->stats = aw_loop_stats();
    aw__watchdog_stop(loop->watchdog);
    aw__end_catching_overflows(catcher);
    aw__thread.loop = nullptr;
    loop->running = false;
    return call.result;
}

int aw_run(int (*main)(void *arg), void *arg)
{
    aw_loop *loop = aw_loop_new(nullptr);
    int rc = aw_loop_run(loop, main, arg);
    aw_loop_free(loop);
    return rc;
}
