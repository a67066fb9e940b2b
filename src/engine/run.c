#include "engine/run.h"

akis_run *akis_run_hold(akis_engine *engine, const akis_id *id)
{
    akis_run *run = aw_map_get(&engine->runs, akis_id_bytes(id));
    if (!run) {
        run = aw_alloc(sizeof *run);
        *run = (akis_run){engine, *id, .gate.permits = 1, .committing.permits = 1,
                          .stirred.what = "its tasks, or an arrival"};
        aw_map_put(&engine->runs, akis_id_bytes(&run->id), run);
    }
    run->holders++;
    return run;
}

void akis_run_forget(akis_run *run)
{
    akis_inbox_clear(run);
    akis_instance_unref(run->instance);
    aw_buf_free(&run->pending.history);
    aw_buf_free(&run->pending.incident);
    free(run->lost);
    run->instance = NULL;
    run->pending = (akis_pending){0};
    run->lost = NULL;
    run->provisional = false;
}

void akis_run_release(akis_run *run)
{
    if (--run->holders)
        return;
    akis_run_forget(run);
    free(aw_map_remove(&run->engine->runs, akis_id_bytes(&run->id)));
}

int akis_run_enter(akis_run *run, aw_error *err)
{
    aw_semaphore_acquire_shielded(&run->gate);
    if (run->instance)
        return AW_OK;

    akis_instance *instance;
    int rc = akis_load(run->engine, &run->id, true, &instance, err);
    if (rc != AW_OK)
        return rc;
    run->instance = instance;
    if (instance->damage)
        rc = aw_fail(err, AKIS_DAMAGED, "the stored %s of the instance cannot be read",
                     instance->damage);
    else if (instance->working)
        rc = akis_inbox_load(run, err);
    if (rc != AW_OK)
        akis_run_forget(run);
    return rc;
}

void akis_run_leave(akis_run *run)
{
    aw_semaphore_release(&run->gate);
}

void akis_run_begin(akis_run *run, akis_command *command)
{
    run->provisional = true;
    run->instance->working = true;
    run->instance->status = AKIS_STATUS_BUSY;
    run->instance->hop = akis_begin_hop(run, command);
}
