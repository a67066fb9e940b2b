#include "internal.h"

static void cancel(aw_scope *scope, int status)
{
    if (scope->status != AW_OK)
        return;
    scope->status = status;
    aw_timer_stop(&scope->deadline);
    aw__interrupt_members(scope);
    AW_LIST_EACH(link, &scope->inner) {
        cancel(AW_CONTAINER(link, aw_scope, link), status);
    }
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

aw_scope *aw_scope_new(void)
{
    return aw_alloc(sizeof(aw_scope));
}

static aw_scope *enter(int64_t timeout_ms, bool shielded)
{
    aw_task *task = aw__current_task();
    aw_scope *scope = aw_scope_new();
    scope->outer = aw__task_scope(task);
    scope->shielded = shielded;
    if (!shielded) {
        scope->status = scope->outer->status;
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

int aw_scope_close(aw_scope *scope)
{
    if (!scope)
        return AW_OK;
    aw_task *task = aw__current_task();
    if (scope->outer && aw__task_scope(task) != scope)
        aw_panic("a scope must be closed by the task that entered it, innermost first");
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

int aw_canceled(void)
{
    return aw__task_scope(aw__current_task())->status;
}

int64_t aw_time_left_ms(void)
{
    if (aw_canceled() != AW_OK)
        return 0;
    int64_t due_ns = AW_FOREVER;
    for (const aw_scope *scope = aw__task_scope(aw__current_task()); scope;
         scope = scope->shielded ? NULL : scope->outer) {
        if (scope->deadline.position && scope->deadline.due_ns < due_ns)
            due_ns = scope->deadline.due_ns;
    }
    int64_t left_ns = due_ns - aw_now_ns();
    return due_ns == AW_FOREVER ? AW_FOREVER : left_ns > 0 ? left_ns / 1000000 : 0;
}
