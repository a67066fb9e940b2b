#include "engine/cluster/membership.h"
#include "engine/family/letters.h"
#include "engine/tasks/amendments.h"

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

void akis_pending_free(akis_engine *engine, akis_pending *pending)
{
    aw_buf_free(&pending->history);
    aw_buf_free(&pending->journal);
    for (size_t i = 0; i < pending->incident_count; i++)
        akis_doc_unref(pending->incidents[i]);
    for (size_t i = 0; i < pending->letter_count; i++)
        akis_doc_unref(pending->letters[i].doc);
    for (size_t i = 0; i < pending->lease_count; i++)
        free(pending->leases[i].name);
    for (size_t i = 0; i < pending->lock_count; i++)
        akis_lock_release(engine, pending->locks[i]);
    aw_arena_free(&pending->event_texts);
    free(pending->events.items);
    free(pending->amended);
    free(pending->leases);
    free(pending->locks);
    free(pending->incidents);
    free(pending->letters);
    *pending = (akis_pending){};
}

void akis_run_forget(akis_run *run)
{
    akis_put_down(&run->burden);
    akis_inbox_clear(run);
    akis_instance_unref(run->instance);
    akis_pending_free(run->engine, &run->pending);
    akis_doc_replace(&run->ended_by, nullptr);
    free(run->lost);
    run->instance = nullptr;
    run->lost = nullptr;
    run->provisional = false;
}

void akis_run_release(akis_run *run)
{
    if (--run->holders)
        return;
    akis_run_forget(run);
    free(aw_map_remove(&run->engine->runs, akis_id_bytes(&run->id)));
}

static int take_gate(akis_run *run, int64_t patience_ms, aw_error *err)
{
    if (!run->engine->cluster) {
        aw_semaphore_acquire_shielded(&run->gate);
        return AW_OK;
    }
    int64_t since_ns = aw_now_ns();
    aw_semaphore_acquire_shielded(&run->gate);
    int64_t left_ms = patience_ms - aw_ms_since(since_ns);
    return akis_close_gate(run, left_ms > 0 ? left_ms : 0, err);
}

int akis_run_take_gate(akis_run *run, aw_error *err)
{
    int rc = take_gate(run, AKIS_LOCK_PATIENCE_MS, err);
    return rc == AKIS_BUSY ? akis_give_up_on_lock(err) : rc;
}

int akis_run_load(akis_run *run, aw_error *err)
{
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
    rc = rc ?: akis_apply_amendments(run, err);
    if (rc == AW_OK && akis_is_at_work(instance))
        rc = akis_inbox_load(run, err);
    if (rc != AW_OK)
        akis_run_forget(run);
    return rc;
}

int akis_run_enter(akis_run *run, aw_error *err)
{
    return akis_run_take_gate(run, err) ?: akis_run_load(run, err);
}

int akis_run_enter_within(akis_run *run, int64_t patience_ms, aw_error *err)
{
    return take_gate(run, patience_ms, err) ?: akis_run_load(run, err);
}

void akis_run_leave(akis_run *run)
{
    if (run->keeps_nodes_out)
        run->engine->cluster->unlock(run->engine->cluster, &run->id);
    run->keeps_nodes_out = false;
    aw_semaphore_release(&run->gate);
}

void akis_run_resume(akis_run *run)
{
    akis_instance *instance = run->instance;
    if (instance->status == AKIS_FAULTED) {
        instance->completed_ms = 0;
        instance->receipt_count = 0; /* The fault was their outcome. */
    }
    run->provisional = true;
    instance->working = true;
    instance->status = AKIS_STATUS_BUSY;
}

void akis_run_begin(akis_run *run, akis_command *command)
{
    akis_run_resume(run);
    akis_replace_hop(run, command);
}

static akis_lane *lane_of(akis_run *run)
{
    return run->lane =
               run->lane ?: akis_lane_of(&run->engine->pacer, &run->instance->workflow->revision);
}

/* Requests that come faster than they are committed had better wait than overflow to the disk,
 * which doubles their cost. So even a small one counts. */
static size_t burden_of(const akis_run *run, akis_work_kind kind)
{
    enum { LEAST_UNSTORED_BYTES = 16 << 10 };
    size_t bytes = akis_size_of(run->instance);
    return bytes >= AKIS_LARGE_BYTES    ? bytes
           : kind == AKIS_UNSTORED_WORK ? LEAST_UNSTORED_BYTES
                                        : 0;
}

int akis_run_await_turn(akis_run *run, akis_work_kind kind, int64_t patience_ms)
{
    int rc = akis_await_turn(lane_of(run), kind, patience_ms);
    if (rc == AW_OK)
        akis_take_up(&run->burden, run->lane, burden_of(run, kind));
    return rc;
}

void akis_count_script(akis_run *run, int change)
{
    run->scripts_running += (size_t)change;
    akis_lane_computes(lane_of(run), change);
}
