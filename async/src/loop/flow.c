#include <aw/flow.h>

typedef struct {
    aw_item_fn fn;
    void *arg;
    size_t next, count;
    aw_scope *scope;
    aw_error failure;
} mapping;

static int map_items(void *arg)
{
    mapping *m = arg;
    while (m->next < m->count && m->failure.status == AW_OK) {
        size_t index = m->next++;
        aw_error err;
        err.message[0] = '\0';
        int rc = aw_canceled() ?: m->fn(index, m->arg, &err);
        if (rc != AW_OK && m->failure.status == AW_OK) {
            aw_error_set(&m->failure, rc, "%s", *err.message ? err.message : aw_status_text(rc));
            aw_scope_cancel(m->scope);
        }
    }
    return AW_OK;
}

int aw_concurrent_map(size_t count, size_t limit, aw_item_fn fn, void *arg, aw_error *err)
{
    if (limit == 0)
        return aw_fail(err, AW_INVALID, "the limit of a concurrent map must be at least 1");
    mapping m = {fn, arg, .count = count, .scope = aw_scope_enter(AW_FOREVER)};
    /* The caller is the last of the workers, so running out of stacks costs only time. */
    for (size_t workers = 1; workers < limit && count - m.next > 1 && !m.failure.status;
         workers++) {
        if (aw_spawn(m.scope, "map", map_items, &m) != AW_OK)
            break;
    }
    map_items(&m);
    aw_scope_close(m.scope);
    return m.failure.status ? aw_fail(err, m.failure.status, "%s", m.failure.message) : AW_OK;
}

int aw_latest_run(aw_latest *latest, aw_task_fn fn, void *arg)
{
    if (latest->current)
        aw_scope_cancel(latest->current);
    aw_scope *scope = latest->current = aw_scope_enter(AW_FOREVER);
    int rc = fn(arg);
    if (latest->current == scope)
        latest->current = nullptr;
    return aw_scope_close(scope) ?: rc;
}

static int stay_quiet(void *quiet_ms)
{
    return aw_sleep(*(const int64_t *)quiet_ms);
}

int aw_debounce(aw_latest *latest, int64_t quiet_ms)
{
    return aw_latest_run(latest, stay_quiet, &quiet_ms);
}
