/* Work that its task's cancellation must not reach. A shield would keep out the server's halt too,
 * so it runs in a task of its own, beside the writers. */
#include "engine/tasks/effect.h"

typedef struct {
    aw_task_fn work;
    void *arg;
    aw_scope *scope; /* null once the work has ended. */
    int rc;
    aw_cond ended;
} charge;

static int run_charge(void *arg)
{
    charge *c = arg;
    c->scope = aw_scope_enter(AW_FOREVER);
    c->rc = c->work(c->arg);
    aw_scope_close(c->scope);
    c->scope = nullptr;
    aw_cond_signal(&c->ended);
    return AW_OK;
}

int akis_escort(const akis_scene *scene, aw_task_fn work, void *arg)
{
    if (!akis_is_careful(scene) || !akis_entry_waits(scene->entry) ||
        scene->entry->type == &akis_fan_out_task)
        return work(arg);

    charge c = {work, arg, .ended.what = "a call that must not be abandoned"};
    bool began = aw_spawn(scene->engine->writers_scope, "call", run_charge, &c) == AW_OK;
    if (c.scope && aw_cond_wait(&c.ended, AW_FOREVER) == AW_TIMEOUT && c.scope)
        aw_scope_cancel(c.scope);
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    if (!began) /* Out of stacks. Its own timeout still ends it. */
        c.rc = work(arg);
    while (c.scope)
        aw_cond_wait(&c.ended, AW_FOREVER);
    aw_scope_close(shield);
    return c.rc;
}
