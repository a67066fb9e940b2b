/* Tasks, the scopes that own and cancel them, and ways for them to wait.
 *
 * A function that "suspends" may be called only from a task. A "cancellable" one returns
 * AW_CANCELED or AW_TIMEOUT as soon as the task's scope is cancelled or past its deadline.
 * Cancellation is sticky: every later cancellable wait in that scope fails too. */
#pragma once

#include <aw/loop.h>

typedef struct aw_scope aw_scope;
typedef int (*aw_task_fn)(void *arg);

/* Runs `fn` on a stack of its own, at once and until it first suspends, like a call of an async
 * function in JavaScript. The task belongs to `scope`, or to the loop when that is null.
 *
 * Ownership: `name` and `arg` must outlive the task. What `fn` returns is dropped; see aw_async.
 *
 * Returns AW_FULL, and runs nothing, when there is no stack to be had. */
int aw_spawn(aw_scope *scope, const char *name, aw_task_fn fn, void *arg);

/* A scope that no task is in yet: a home for tasks that outlive the code which spawns them. Like
 * those that are entered, it is freed by aw_scope_close. */
aw_scope *aw_scope_new();

/* Opens a scope inside the task's current one and moves the task into it. It is cancelled with the
 * outer scope, and by itself after `timeout_ms` (or AW_FOREVER). */
aw_scope *aw_scope_enter(int64_t timeout_ms);

/* The same, but the outer scope's cancellation does not reach it: for cleaning up. */
aw_scope *aw_scope_enter_shielded(int64_t timeout_ms);

/* Cancels the scope, and the scopes inside it. Its tasks go on running until they return. */
void aw_scope_cancel(aw_scope *scope);

/* Replaces the scope's deadline. */
void aw_scope_set_timeout(aw_scope *scope, int64_t timeout_ms);

/* Suspends until the scope's tasks have ended, then frees it. A task that entered it is back in
 * the outer scope. Not cancellable. Returns AW_OK, or why the scope was cancelled. */
int aw_scope_close(aw_scope *scope);

/* AW_OK, or why the task's scope was cancelled. */
int aw_canceled();

/* Until the nearest deadline that reaches the task, or AW_FOREVER. */
int64_t aw_time_left_ms();

/* Both suspend and are cancellable. aw_yield lets timers and I/O run. */
int aw_sleep(int64_t delay_ms);
int aw_yield();

/* For how long the task has run without suspending, counted from when it first asked: a long job's
 * cue to yield. */
int64_t aw_running_ns();

/* Bytes between the caller's frame and the end of the task's stack. Also off the loop. */
size_t aw_stack_left();

/* A queue of waiting tasks. Ready when zeroed. Check the condition again after waking. */
typedef struct aw_cond {
    aw_list waiters;
    const char *what; /* Optional: what is waited for, such as "a fetch", for aw_dump. */
    bool outside;     /* The news comes from another thread or process: a virtual clock waits. */
} aw_cond;

/* Suspends; cancellable. Also AW_TIMEOUT after `timeout_ms` (or AW_FOREVER). */
int aw_cond_wait(aw_cond *cond, int64_t timeout_ms);

/* Suspends; not cancellable. For work that must be seen to its end. */
void aw_cond_wait_shielded(aw_cond *cond);

/* Wakes the longest waiter, in a microtask. False if there is none. */
bool aw_cond_signal(aw_cond *cond);
void aw_cond_broadcast(aw_cond *cond);

/* First come, first served. Set `permits` to begin with: 1 makes a lock. */
typedef struct aw_semaphore {
    size_t permits;
    aw_cond queue;
} aw_semaphore;

/* Suspends while there is no permit. Cancellable, and then takes none. */
int aw_semaphore_acquire(aw_semaphore *semaphore);

/* The same, but not cancellable. */
void aw_semaphore_acquire_shielded(aw_semaphore *semaphore);

void aw_semaphore_release(aw_semaphore *semaphore);
