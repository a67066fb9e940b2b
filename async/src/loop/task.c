#include "internal.h"

/* Stacks are kept for reuse. Beyond a few, those that a whole period did not need are given back,
 * though only so many at a time, since each takes microseconds. */
enum { FEW_SPARES = 32, TRIM_PERIOD_MS = 500, TRIMMED_AT_ONCE = 256 };

/* Not inlined, so that the thread is looked up afresh: the task may have been on another. */
[[gnu::noinline]] static void check_ending(const aw_task *task)
{
    if (!aw__thread.loop)
        aw_panic("task %s ended before aw_return_to_loop", task->name);
    if (task->scope != task->home)
        aw_panic("task %s ended inside a scope that it had not closed", task->name);
}

static inline void run_async(aw_task *task)
{
    aw_error err;
    err.message[0] = '\0';
    int status = task->async_fn(task->arg, &err);
    check_ending(task);
    err.status = status;
    if (status != AW_OK && !err.message[0])
        aw_error_set(&err, status, "%s: %s", task->name, aw_status_text(status));
    if (status == AW_OK)
        aw_promise_resolve(task->promise, task->arg, nullptr);
    else
        aw_promise_reject(task->promise, &err);
    aw_promise_unref(task->promise);
}

static void run_task(aw_fiber *fiber)
{
    aw_task *task = AW_CONTAINER(fiber, aw_task, fiber);
    if (task->fn) {
        task->fn(task->arg);
        check_ending(task);
    } else {
        run_async(task);
    }
    task->name = nullptr;
}

static void destroy_coldest(aw_loop *loop)
{
    aw_task *task = AW_CONTAINER(aw_list_shift(&loop->spare_tasks), aw_task, link);
    loop->spare_count--;
    aw_list_remove(&loop->tasks, &task->known);
    aw__fiber_destroy(&task->fiber);
    free(task);
}

void aw__free_spare_tasks(aw_loop *loop)
{
    while (loop->spare_count)
        destroy_coldest(loop);
}

static void trim_spares(aw_timer *timer)
{
    aw_loop *loop = AW_CONTAINER(timer, aw_loop, trim_timer);
    for (int trimmed = 0; loop->fewest_spares > FEW_SPARES; loop->fewest_spares--) {
        if (trimmed++ == TRIMMED_AT_ONCE) {
            aw_timer_start(timer, 0, trim_spares);
            return;
        }
        destroy_coldest(loop);
    }
    loop->fewest_spares = loop->spare_count;
    if (loop->spare_count > FEW_SPARES)
        aw_timer_start(timer, TRIM_PERIOD_MS, trim_spares);
}

static void retire(aw_loop *loop, aw_task *task)
{
    aw__task_move(task, nullptr);
    if (--task->home->spawned == 0 && task->home->finished.waiters.first)
        aw_cond_broadcast(&task->home->finished);
    loop->task_count--;
    loop->holds--;
    aw_list_append(&loop->spare_tasks, &task->link);
    if (++loop->spare_count > FEW_SPARES && !loop->trim_timer.position)
        aw_timer_start(&loop->trim_timer, TRIM_PERIOD_MS, trim_spares);
}

static inline void enter(aw_task *task, void (*switch_to)(aw_fiber *fiber))
{
    aw_task *caller = aw__thread.task;
    aw__thread.task = task;
    task->first_asked_ns = -1;
    switch_to(&task->fiber);
    aw__thread.task = caller;
    if (!task->name)
        retire(aw__thread.loop, task);
}

static void wake(aw_job *job)
{
    aw_task *task = AW_CONTAINER(job, aw_task, wake);
    task->entered_by_loop = true;
    enter(task, aw__fiber_resume);
}

bool aw__stand_in_for_loop(aw_task *self)
{
    aw_list *microtasks = &aw__thread.loop->microtasks;
    while (microtasks->first && AW_CONTAINER(microtasks->first, aw_job, link)->run == wake) {
        aw_task *next = AW_CONTAINER(aw_list_shift(microtasks), aw_task, wake.link);
        if (next == self) {
            self->first_asked_ns = -1;
            return true;
        }
        next->entered_by_loop = false;
        enter(next, aw__fiber_resume);
    }
    return false;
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
    if (loop->task_count == loop->options.max_tasks)
        return nullptr;
    aw_task *task = aw_alloc(sizeof *task);
    if (!aw__fiber_init(&task->fiber, loop->options.stack_bytes, run_task)) {
        free(task);
        return nullptr;
    }
    task->loop = loop;
    task->wake.run = wake;
    aw_list_append(&loop->tasks, &task->known);
    return task;
}

static inline void start(aw_loop *loop, aw_task *task, aw_scope *scope, const char *name, void *arg)
{
    if (!task->fn && !task->async_fn)
        aw_panic("a task was started without a function");
    task->name = name ?: "unnamed";
    task->arg = arg;
    task->canceled = task->entered_by_loop = false;
    task->home = scope ?: loop->root;
    task->home->spawned++;
    aw__task_move(task, task->home);
    loop->task_count++;
    loop->holds++;
    enter(task, aw__fiber_start);
}

int aw_spawn(aw_scope *scope, const char *name, aw_task_fn fn, void *arg)
{
    aw_loop *loop = aw__loop();
    aw_task *task = obtain(loop);
    if (!task)
        return AW_FULL;
    task->fn = fn;
    task->async_fn = nullptr;
    start(loop, task, scope, name, arg);
    return AW_OK;
}

aw_promise *aw_async(aw_scope *scope, const char *name, aw_async_fn fn, void *arg)
{
    aw_loop *loop = aw__loop();
    aw_promise *promise = aw_promise_new_at(name ?: "unnamed");
    aw_task *task = obtain(loop);
    if (!task) {
        aw_promise_fail(promise, AW_FULL, "there is no stack for another task beside %zu",
                        loop->task_count);
        return promise;
    }
    task->fn = nullptr;
    task->async_fn = fn;
    task->promise = aw_promise_ref(promise);
    aw_promise_on_cancel(promise, aw__cancel_task, task);
    start(loop, task, scope, name, arg);
    return promise;
}

int64_t aw_running_ns()
{
    aw_task *task = aw__task();
    int64_t now_ns = aw_now_ns();
    if (task->first_asked_ns < 0)
        task->first_asked_ns = now_ns;
    return now_ns - task->first_asked_ns;
}

size_t aw_stack_left()
{
    const aw_task *task = aw__thread.task ?: aw__task();
    return (size_t)((char *)__builtin_frame_address(0) - task->fiber.stack);
}
