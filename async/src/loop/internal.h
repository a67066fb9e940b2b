/* What the library's files share, and programs do not see. */
#pragma once

#include <aw/diagnosis.h>
#include <aw/promise.h>

#include <pthread.h>
#include <uv.h>

typedef struct aw_task aw_task;

struct aw_loop {
    uv_loop_t uv;
    aw_loop_options options;
    aw_stats stats;
    aw_list microtasks;

    uv_timer_t alarm;  /* Ends libuv's wait when our first timer is due. */
    aw_timer **timers; /* A binary heap. */
    size_t timer_count, timer_capacity;
    uint64_t timer_order;
    int64_t virtual_ns, virtual_epoch_ms;
    size_t outside_work; /* Offloads and fetches, which the virtual clock waits for. */

    uv_async_t doorbell;
    pthread_mutex_t posted_lock;
    aw_list posted;

    aw_task *running; /* NULL between tasks. */
    size_t task_count;
    aw_list spare_tasks;
    size_t spare_count, fewest_spares; /* The second: since the last trim. */
    aw_timer trim_timer;
    aw_scope *root;

    aw_rejection_hook on_rejection;
    void *on_rejection_arg;
};

/* loop.c. Every callback from libuv that can wake anything ends with this. */
void aw__run_microtasks(aw_loop *loop);

/* For uv_close, when the handle begins a block from the heap. */
void aw__free_handle(uv_handle_t *handle);

/* timer.c */
void aw__run_timers(aw_loop *loop);

/* task.c */
struct aw_scope {
    aw_scope *outer;  /* Where the owner goes back to. NULL unless entered. */
    aw_link link;     /* In outer->inner. */
    aw_list inner;    /* Scopes that are cancelled with this one. */
    aw_list members;  /* Tasks whose current scope this is. */
    size_t spawned;   /* Tasks of this scope that have not ended. */
    aw_cond finished; /* Signalled when the last of them does. */
    aw_timer deadline;
    int status;
    bool shielded;
};

aw_task *aw__current_task(void);
aw_scope *aw__task_scope(const aw_task *task);
void aw__task_move(aw_task *task, aw_scope *scope);
void aw__interrupt_members(aw_scope *scope);
void aw__free_spare_tasks(aw_loop *loop);

/* Returns the status given to aw__resume. */
int aw__suspend(bool cancellable);

/* False if the task has been woken already. */
bool aw__resume(aw_task *task, int status);
