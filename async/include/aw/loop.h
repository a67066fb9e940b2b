/* The event loop: one thread that runs timers and I/O, and all microtasks after each of them. */
#pragma once

#include <aw/list.h>
#include <aw/memory.h>

#define AW_FOREVER INT64_MAX

typedef struct aw_loop aw_loop;

/* What the watchdog found. Borrowed for the length of the report. */
typedef struct aw_blockage {
    int64_t for_ms;        /* At least. */
    const char *task;      /* null outside any task, or if that could not be learnt. */
    const char *backtrace; /* A line for each frame. Link with -rdynamic to have names in it. */
} aw_blockage;

typedef struct aw_loop_options {
    size_t stack_bytes; /* Address space for each task. Default 1 MiB. */
    size_t max_tasks;   /* Default 20,000: each stack takes two of the kernel's mappings. */

    /* Time stands still, and jumps to the next timer when all tasks wait. It does not while a pool,
     * a callback, a fetch or a query owes an answer, so no deadline can end those. */
    bool virtual_clock;

    /* When one callback and its microtasks have held the loop for `slow_ms` (default 100), the
     * watchdog calls `on_blocked` once, on its own thread, while they still do. The default prints
     * to stderr. The backtrace is taken by SIGURG, which ends a sleep() or poll() early. AW_FOREVER
     * turns the watchdog off. */
    int64_t slow_ms;
    void (*on_blocked)(const aw_blockage *blockage, void *arg);
    void *arg;

    int64_t slow_query_ms; /* Default 500. */
    /* Called on a pool's thread once it has had no work for a second: to empty its caches. */
    void (*on_idle_thread)();
} aw_loop_options;

/* `options` may be null, and a zero member means its default. Ignores SIGPIPE for the process.
 * Any thread; the loop then belongs to the thread that runs it. The caller frees it. */
aw_loop *aw_loop_new(const aw_loop_options *options);

/* Any thread, once it has stopped. All that was made on the loop must have been closed. */
void aw_loop_free(aw_loop *loop);

/* Runs `main` as a task, until every task, aw_after and aw_remote has ended. Returns what `main`
 * did, AW_FULL if there is no stack for it, or AW_DEADLOCK at once inside a running loop, which it
 * would block. If all tasks wait and nothing could wake one, it aborts with a list of them.
 * Afterwards it may be run again, on any thread. */
int aw_loop_run(aw_loop *loop, int (*main)(void *arg), void *arg);

/* The three above in one, with default options. */
int aw_run(int (*main)(void *arg), void *arg);

/* The loop that is running on this thread. */
aw_loop *aw_loop_current();

/* Any thread; a virtual clock shows only on its loop's. */
int64_t aw_now_ns();  /* Monotonic. */
int64_t aw_wall_ms(); /* Since 1970. It may step in either direction. */

/* Steps the wall clock of the running loop, which must be virtual. Timers do not notice. */
void aw_step_wall_clock(int64_t by_ms);

static inline int64_t aw_ms_since(int64_t began_ns)
{
    return (aw_now_ns() - began_ns) / 1000000;
}

/* A callback in a queue. Until it runs, its owner keeps it alive and does not queue it again. */
typedef struct aw_job {
    aw_link link;
    void (*run)(struct aw_job *job);
} aw_job;

/* Runs `job` before the next timer or I/O callback. */
void aw_microtask(aw_job *job);

/* A one-shot timer, owned by the caller, and stopped when zeroed. Its members are private. It does
 * not keep the loop running. Stop it before its memory goes. It fires outside any task. */
typedef struct aw_timer {
    void (*fire)(struct aw_timer *timer);
    uint32_t order, position;
} aw_timer;

/* Starts or restarts it. It never fires early, timers due together fire in the order of starting,
 * and a delay of zero fires after the next look at I/O. AW_FOREVER leaves it stopped. */
void aw_timer_start(aw_timer *timer, int64_t delay_ms, void (*fire)(aw_timer *timer));
void aw_timer_stop(aw_timer *timer);

/* On the clock of aw_now_ns, or AW_FOREVER while it is stopped. */
int64_t aw_timer_due_ns(const aw_timer *timer);

/* Suspends the task until the process gets one of `signals`. Cancellable. AW_INVALID if one cannot
 * be caught. Afterwards they are dropped until the task next suspends, and then have their default
 * action unless it waits for them again. */
int aw_signal_wait(const int *signals, size_t count);
