#include "internal.h"

static void interrupt(aw_task *task, int status)
{
    if (task->trip)
        aw__cancel_work(task->trip, status);
    else if (task->cancellable)
        aw__resume(task, status);
}

static void cancel(aw_scope *scope, int status)
{
    if (scope->status != AW_OK)
        return;
    scope->status = status;
    aw_timer_stop(&scope->deadline);
    AW_LIST_EACH(link, &scope->members) {
        interrupt(AW_CONTAINER(link, aw_task, link), status);
    }
    AW_LIST_EACH(link, &scope->inner) {
        cancel(AW_CONTAINER(link, aw_scope, link), status);
    }
}

void aw__cancel_task(void *arg)
{
    aw_task *task = arg;
    task->canceled = true;
    aw_scope *outermost = nullptr;
    for (aw_scope *scope = task->scope; scope != task->home; scope = scope->outer)
        outermost = scope;
    if (!outermost)
        interrupt(task, aw__task_status(task));
    else if (!outermost->shielded)
        cancel(outermost, AW_CANCELED);
}

static void expire(aw_timer *timer)
{
    cancel(AW_CONTAINER(timer, aw_scope, deadline), AW_TIMEOUT);
}

void aw_scope_cancel(aw_scope *scope)
{
    cancel(scope, AW_CANCELED);
}

void aw_scope_set_timeout(aw_scope *scope, int64_t timeout_ms)
{
    aw_timer_start(&scope->deadline, timeout_ms, expire);
}

aw_scope *aw_scope_new()
{
    aw_scope *scope = aw_alloc(sizeof *scope);
    scope->finished.what = "the tasks of a scope";
    return scope;
}

static aw_scope *enter(int64_t timeout_ms, bool shielded)
{
    aw_task *task = aw__task();
    aw_scope *scope = aw_scope_new();
    scope->outer = task->scope;
    scope->shielded = shielded;
    if (!shielded) {
        scope->status = aw__task_status(task);
        aw_list_append(&scope->outer->inner, &scope->link);
    }
    aw__task_move(task, scope);
    aw_scope_set_timeout(scope, timeout_ms);
    return scope;
}

aw_scope *aw_scope_enter(int64_t timeout_ms)
{
    return enter(timeout_ms, false);
}

aw_scope *aw_scope_enter_shielded(int64_t timeout_ms)
{
    return enter(timeout_ms, true);
}

static void check_closer(const aw_scope *scope, const aw_task *task)
{
    for (const aw_scope *own = task->home; own && scope->spawned; own = own->outer) {
        if (own == scope)
            aw_panic("task %s closed the scope that it belongs to, and would wait for itself",
                     task->name);
    }
    if (scope->outer && task->scope != scope)
        aw_panic("a scope must be closed by the task that entered it, innermost first");
    if (scope->closing)
        aw_panic("task %s closed a scope that another task is closing", task->name);
}

int aw_scope_close(aw_scope *scope)
{
    if (!scope)
        return AW_OK;
    aw_task *task = aw__task();
    check_closer(scope, task);
    scope->closing = true;
    while (scope->spawned)
        aw_cond_wait_shielded(&scope->finished);

    if (scope->outer) {
        aw__task_move(task, scope->outer);
        if (!scope->shielded)
            aw_list_remove(&scope->outer->inner, &scope->link);
    }
    aw_timer_stop(&scope->deadline);
    int status = scope->status;
    free(scope);
    return status;
}

int aw_canceled()
{
    const aw_task *task = aw__thread.task;
    return task && !aw__thread.loop ? aw__work_status(task->trip) : aw__task_status(aw__task());
}

int64_t aw_time_left_ms()
{
    if (aw_canceled() != AW_OK)
        return 0;
    int64_t due_ns = AW_FOREVER;
    for (const aw_scope *scope = aw__task()->scope; scope;
         scope = scope->shielded ? nullptr : scope->outer) {
        if (aw_timer_due_ns(&scope->deadline) < due_ns)
            due_ns = aw_timer_due_ns(&scope->deadline);
    }
    if (due_ns == AW_FOREVER)
        return AW_FOREVER;
    int64_t left_ns = due_ns - aw_now_ns();
    return left_ns > 0 ? left_ns / AW__NS_PER_MS : 0;
}
