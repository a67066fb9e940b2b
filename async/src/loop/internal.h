/* What the library's files share, and programs do not see. */
#pragma once

#include "fiber.h"

#include <aw/diagnosis.h>
#include <aw/offload.h>
#include <aw/promise.h>

#include <pthread.h>
#include <stdatomic.h>
#include <uv.h>

enum { AW__NS_PER_MS = 1000000 };

typedef struct aw_task aw_task;
typedef struct aw_watchdog aw_watchdog;

/* spin.c. Waking a sleeping thread costs more than many jobs take, so a thread that expects news
 * looks out for it a little first. It does so ever more rarely while that does not pay. */
typedef struct aw_spinner {
    unsigned misses, skips;
} aw_spinner;

/* Whether `*news` became true. */
bool aw__spin(aw_spinner *spinner, const atomic_bool *news);

/* mailbox.c. Jobs from other threads. */
typedef struct aw_mailbox {
    pthread_mutex_t lock;
    aw_list jobs;
    atomic_bool has_jobs;
    bool asleep; /* The loop needs the doorbell rung. */
    int doorbell;
} aw_mailbox;

void aw__mailbox_init(aw_mailbox *mailbox);
void aw__mailbox_destroy(aw_mailbox *mailbox);
void aw__post(aw_loop *loop, aw_job *job); /* Any thread. */
aw_list aw__mailbox_take(aw_mailbox *mailbox);

/* Sleeps until there is a job, `fd` is readable, or `wait_ns` (or AW_FOREVER) has passed. */
void aw__mailbox_wait(aw_mailbox *mailbox, int fd, int64_t wait_ns);

struct aw_loop {
    uv_loop_t uv;
    aw_loop_options options;
    aw_stats stats;
    atomic_bool running;
    aw_list microtasks;
    size_t holds;        /* Tasks and the like, which keep it running. */
    size_t outside_work; /* What other threads and processes owe it. A virtual clock waits. */
    size_t remotes;      /* They may bring news, but owe none. */

    struct aw_alarm *alarms; /* A heap of the running timers. */
    size_t timer_count, timer_capacity;
    uint32_t timer_order;
    int64_t virtual_ns, virtual_epoch_ms;

    aw_list tasks, spare_tasks; /* The first has the spare ones too. */
    size_t task_count;
    size_t spare_count, fewest_spares; /* The second: since the last trim. */
    aw_timer trim_timer;
    aw_scope *root;

    aw_pool *compute_pool, *file_pool; /* Made on first need. */
    size_t offloads;                   /* Under way. */
    bool took_mail;                    /* In this turn. */
    aw_spinner spinner;

    aw_promise *spare_promises[64];
    size_t spare_promise_count;
    aw_rejection_hook on_rejection;
    void *on_rejection_arg;

    aw_watchdog *watchdog;
    _Atomic uint64_t beat; /* Moves on with each callback. Odd while the loop sleeps. */

    char apart[64]; /* Other threads write what follows. */
    aw_mailbox mailbox;
};

/* What this thread is running. Either may be null; a task that has left its loop has no loop. */
typedef struct aw_thread {
    aw_loop *loop;
    aw_task *task;
} aw_thread;

extern thread_local aw_thread aw__thread __attribute__((tls_model("initial-exec")));

/* loop.c */
[[noreturn]] void aw__panic_off_loop();

static inline aw_loop *aw__loop()
{
    if (!aw__thread.loop)
        aw__panic_off_loop();
    return aw__thread.loop;
}

/* Every callback from libuv that can wake anything ends with this. */
void aw__run_microtasks(aw_loop *loop);

/* For uv_close, when the handle begins a block from the heap. */
void aw__free_handle(uv_handle_t *handle);

/* timer.c */
int64_t aw__next_due_ns(const aw_loop *loop); /* Or AW_FOREVER. */
void aw__run_timers(aw_loop *loop);

/* scope.c */
struct aw_scope {
    aw_scope *outer;  /* Where the owner goes back to. null unless entered. */
    aw_link link;     /* In outer->inner. */
    aw_list inner;    /* Scopes that are cancelled with this one. */
    aw_list members;  /* Tasks whose current scope this is. */
    size_t spawned;   /* Tasks of this scope that have not ended. */
    aw_cond finished; /* Signalled when the last of them does. */
    aw_timer deadline;
    int status;
    bool shielded, closing;
};

/* Cancels one task, and the scopes that it has entered. */
void aw__cancel_task(void *task);

/* task.c */
struct aw_task {
    aw_fiber fiber;
    aw_loop *loop;
    const char *name; /* null while it is a spare. */
    aw_task_fn fn;    /* Either this, or the next with `promise`. */
    aw_async_fn async_fn;
    aw_promise *promise;
    void *arg;
    aw_scope *home, *scope; /* Where it was spawned, and the innermost that it is in. */
    aw_link link;           /* In scope->members, or among the spares. */
    aw_link known;          /* In loop->tasks. */
    aw_job wake;
    const char *waits_for, *waits_at; /* For aw_dump. The second may be null. */
    struct aw_work *trip;             /* While it is off the loop. */
    int64_t first_asked_ns;           /* See aw_running_ns. */
    int wake_status;
    bool waiting, cancellable, canceled;
    bool entered_by_loop; /* And not by another task, which must then go on first. */
};

static inline aw_task *aw__task()
{
    aw__loop();
    if (!aw__thread.task)
        aw_panic("a function that suspends was called outside a task");
    return aw__thread.task;
}

static inline int aw__task_status(const aw_task *task)
{
    return task->scope->status ?: task->canceled && task->scope == task->home ? AW_CANCELED : AW_OK;
}

static inline void aw__task_move(aw_task *task, aw_scope *scope)
{
    if (task->scope)
        aw_list_remove(&task->scope->members, &task->link);
    if (scope)
        aw_list_append(&scope->members, &task->link);
    task->scope = scope;
}

void aw__free_spare_tasks(aw_loop *loop);

/* Runs the tasks that the loop would run next, and is true if `self` comes up among them. It has
 * then waited without leaving its stack. */
bool aw__stand_in_for_loop(aw_task *self);

/* Returns the status given to aw__resume. It is inlined because each frame that is returned through
 * after a switch is a mispredicted branch, and those are most of what a wait costs. */
static inline int aw__suspend(aw_task *task, bool cancellable, const char *what, const char *place)
{
    if (cancellable && aw__task_status(task) != AW_OK)
        return aw__task_status(task);
    task->waiting = true;
    task->cancellable = cancellable;
    task->waits_for = what;
    task->waits_at = place;
    if (!task->entered_by_loop || !aw__stand_in_for_loop(task))
        aw__fiber_leave(&task->fiber);
    return task->wake_status;
}

/* False if the task has been woken already. */
static inline bool aw__resume(aw_task *task, int status)
{
    if (task->loop != aw__loop())
        aw_panic("task %s was woken from another loop; see aw_remote", task->name);
    if (!task->waiting)
        return false;
    task->waiting = false;
    task->wake_status = status;
    aw_list_append(&task->loop->microtasks, &task->wake.link);
    return true;
}

/* offload.c. For a task that has left the loop: tells it of a cancel, and lets it ask. */
void aw__cancel_work(struct aw_work *work, int status);
int aw__work_status(const struct aw_work *work);

/* overflow.c. Gives the thread what it needs to report a task's stack overflow, until `end`. */
void *aw__catch_overflows();
void aw__end_catching_overflows(void *catcher);

/* watchdog.c. `start` is called on the loop's thread, and may give null. */
aw_watchdog *aw__watchdog_start(aw_loop *loop);
void aw__watchdog_rouse(aw_watchdog *watchdog);
void aw__watchdog_stop(aw_watchdog *watchdog);
uint64_t aw__watchdog_reports(const aw_watchdog *watchdog);
