#include "fiber.h"
#include "internal.h"

/* Stacks are kept for reuse. Beyond a few, those that a whole period did not need are given back.
 */
enum { FEW_SPARES = 32, TRIM_PERIOD_MS = 500 };

struct aw_task {
    aw_fiber fiber;
    const char *name;
    aw_task_fn fn; /* NULL once it has returned. */
    void *arg;
    aw_promise *done;
    aw_scope *scope; /* The innermost that it is in. */
    aw_link link;    /* In scope->members, or among the spares. */
    aw_job wake;
    int64_t entered_ns;
    int wake_status;
    bool waiting, cancellable;
};

aw_task *aw__current_task(void)
{
    aw_task *task = aw_loop_current()->running;
    if (!task)
        aw_panic("a function that suspends was called outside a task");
    return task;
}

aw_scope *aw__task_scope(const aw_task *task)
{
    return task->scope;
}

void aw__task_move(aw_task *task, aw_scope *scope)
{
    if (task->scope)
        aw_list_remove(&task->scope->members, &task->link);
    if (scope)
        aw_list_append(&scope->members, &task->link);
    task->scope = scope;
}

static void announce(aw_task *task, int status)
{
    if (status == AW_OK) {
        aw_promise_resolve(task->done, NULL, NULL);
    } else {
        aw_error reason;
        aw_error_set(&reason, status, "task %s: %s", task->name, aw_status_text(status));
        aw_promise_reject(task->done, &reason);
    }
    aw_promise_unref(task->done);
}

/* One fiber runs many tasks, one after another. */
static void run_tasks(aw_fiber *fiber)
{
    aw_task *task = AW_CONTAINER(fiber, aw_task, fiber);
    for (;;) {
        aw_scope *home = task->scope;
        int status = task->fn(task->arg);
        if (task->scope != home)
            aw_panic("task %s ended inside a scope that it had not closed", task->name);
        if (task->done)
            announce(task, status);
        aw__task_move(task, NULL);
        if (--home->spawned == 0)
            aw_cond_broadcast(&home->finished);
        task->fn = NULL;
        aw__fiber_leave(fiber);
    }
}

static void destroy(aw_task *task)
{
    aw__fiber_destroy(&task->fiber);
    free(task);
}

static void trim_spares(aw_timer *timer)
{
    aw_loop *loop = AW_CONTAINER(timer, aw_loop, trim_timer);
    for (; loop->fewest_spares > FEW_SPARES; loop->fewest_spares--, loop->spare_count--)
        destroy(AW_CONTAINER(aw_list_shift(&loop->spare_tasks), aw_task, link));
    loop->fewest_spares = loop->spare_count;
    if (loop->spare_count > FEW_SPARES)
        aw_timer_start(timer, TRIM_PERIOD_MS, trim_spares);
}

static void enter(aw_loop *loop, aw_task *task)
{
    aw_task *caller = loop->running;
    loop->running = task;
    task->entered_ns = aw_now_ns();
    aw__fiber_enter(&task->fiber);
    loop->running = caller;
    if (task->fn)
        return;

    loop->task_count--;
    aw_list_append(&loop->spare_tasks, &task->link);
    if (++loop->spare_count > FEW_SPARES && !loop->trim_timer.position)
        aw_timer_start(&loop->trim_timer, TRIM_PERIOD_MS, trim_spares);
}

static void wake(aw_job *job)
{
    enter(aw_loop_current(), AW_CONTAINER(job, aw_task, wake));
}

static aw_task *obtain(aw_loop *loop)
{
    aw_link *warmest = loop->spare_tasks.last;
    if (warmest) {
        aw_list_remove(&loop->spare_tasks, warmest);
        if (--loop->spare_count < loop->fewest_spares)
            loop->fewest_spares = loop->spare_count;
        return AW_CONTAINER(warmest, aw_task, link);
    }
    aw_task *task = aw_alloc(sizeof *task);
    if (!aw__fiber_init(&task->fiber, loop->options.stack_bytes, run_tasks)) {
        free(task);
        return NULL;
    }
    task->wake.run = wake;
    return task;
}

int aw_spawn(aw_scope *scope, const char *name, aw_task_fn fn, void *arg, aw_promise **done)
{
    aw_loop *loop = aw_loop_current();
    aw_task *task = loop->task_count < loop->options.max_tasks ? obtain(loop) : NULL;
    if (!task)
        return AW_FULL;

    task->name = name;
    task->fn = fn;
    task->arg = arg;
    task->done = done ? aw_promise_new_at(name) : NULL;
    if (done)
        *done = aw_promise_ref(task->done);
    aw__task_move(task, scope ?: loop->root);
    task->scope->spawned++;
    loop->task_count++;
    enter(loop, task);
    return AW_OK;
}

void aw__free_spare_tasks(aw_loop *loop)
{
    for (aw_link *link; (link = aw_list_shift(&loop->spare_tasks));)
        destroy(AW_CONTAINER(link, aw_task, link));
}

int aw__suspend(bool cancellable)
{
    aw_task *task = aw__current_task();
    if (cancellable && task->scope->status != AW_OK)
        return task->scope->status;
    task->waiting = true;
    task->cancellable = cancellable;
    aw__fiber_leave(&task->fiber);
    return task->wake_status;
}

bool aw__resume(aw_task *task, int status)
{
    if (!task->waiting)
        return false;
    task->waiting = false;
    task->wake_status = status;
    aw_microtask(&task->wake);
    return true;
}

void aw__interrupt_members(aw_scope *scope)
{
    AW_LIST_EACH(link, &scope->members) {
        aw_task *task = AW_CONTAINER(link, aw_task, link);
        if (task->cancellable)
            aw__resume(task, scope->status);
    }
}

int64_t aw_running_ns(void)
{
    return aw_now_ns() - aw__current_task()->entered_ns;
}

size_t aw_stack_left(void)
{
    return (size_t)((char *)__builtin_frame_address(0) - aw__current_task()->fiber.stack);
}
