/* The gate of an instance, across nodes. Whenever a node does not have it, others may change the
 * instance, unless its writer is here; and even then they may add to its inbox. */
#include "engine/cluster/membership.h"

enum {
    RETRY_MS = 250,

    /* Arrivals are numbered upwards from the revision, shifted by this. An inbox is emptied only by
     * a commit, so a node that finds it empty still gives a number that the writer has not seen. */
    ARRIVAL_BITS = 20,
};

/* Its owner may have added to the journal, which leaves the revision as it is. */
static bool is_current(const akis_instance *instance, const akis_standing *standing)
{
    return instance->revision == standing->revision && !(instance->working && instance->is_foreign);
}

int akis_close_gate(akis_run *run, int64_t patience_ms, aw_error *err)
{
    akis_cluster *cluster = run->engine->cluster;
    akis_standing standing;
    int rc = cluster->lock_gate(cluster, &run->id, patience_ms, &standing, err);
    if (rc != AW_OK)
        return rc;
    run->keeps_nodes_out = true;

    /* The owner may take the last arrival out of the inbox before this node has read it. */
    run->arrival_floor = standing.revision << ARRIVAL_BITS;
    if (run->arrival_floor < standing.last_arrival)
        run->arrival_floor = standing.last_arrival;

    if (run->writing && (run->lost || run->instance->is_foreign))
        return aw_fail(err, AKIS_STORE_FAILED, "the instance is passing to another node");
    if (run->instance && !run->writing && !is_current(run->instance, &standing))
        akis_run_forget(run);
    bool has_news = run->instance && standing.last_arrival > run->last_arrival;
    return has_news ? akis_inbox_load(run, err) : AW_OK;
}

static bool can_be_ended(const akis_workflow *workflow)
{
    return workflow->special[AKIS_CANCEL] || workflow->special[AKIS_EXIT];
}

/* It depends on nothing that work changes, so the writer and those who read the store agree. */
bool akis_can_be_reached(const akis_instance *instance)
{
    const akis_workflow *workflow = instance->workflow;
    if (can_be_ended(workflow) || workflow->special[AKIS_UPDATE] || workflow->has_events ||
        instance->kin.type)
        return true;
    size_t cursor = 0;
    for (const akis_state *state; (state = aw_map_next(&workflow->states, &cursor));) {
        if (state->long_poll || state->subflow)
            return true;
    }
    return false;
}

/* A place in a partner's line must be committed with the sleep, or its turn could come too soon. */
static int save_results(akis_run *run)
{
    if (run->lost)
        return run->lost->status;
    return run->pending.has_result && !run->pending.letter_count ? akis_commit(run) : AW_OK;
}

int akis_close_gate_to_rest(akis_run *run)
{
    if (!akis_can_be_reached(run->instance))
        return AW_OK;
    for (;;) {
        aw_error err;
        int rc = run->keeps_nodes_out ? akis_inbox_load(run, &err)
                                      : akis_close_gate(run, RETRY_MS, &err);
        if (rc != AKIS_BUSY && rc != AKIS_STORE_FAILED)
            return rc;

        /* It may be long, and the results in hand must not depend on this node for that long. */
        int stopped = save_results(run) ?: rc == AKIS_BUSY ? aw_canceled() : aw_sleep(RETRY_MS);
        if (stopped != AW_OK || run->engine->lapsed)
            return stopped ?: rc;
    }
}

int akis_run_adopt(akis_run *run, aw_error *err)
{
    akis_cluster *cluster = run->engine->cluster;
    aw_semaphore_acquire_shielded(&run->gate);
    if (run->writing)
        return AW_OK;
    akis_run_forget(run);
    int rc = akis_run_load(run, err);
    if (rc == AW_OK && run->instance->working && run->instance->is_foreign)
        rc = cluster->adopt(cluster, &run->id, err);
    return rc;
}

/* The run's own gate keeps this node from posting meanwhile. An arrival that cannot be read now is
 * met again before the writer rests. */
static int fetch_arrivals(void *arg)
{
    akis_run *run = arg;
    run->holders++;
    run->is_fetching = true;
    aw_semaphore_acquire_shielded(&run->gate);
    run->is_fetching = false;
    aw_error err;
    if (run->writing)
        akis_inbox_load(run, &err);
    akis_run_leave(run);
    akis_run_release(run);
    return AW_OK;
}

void akis_fetch_arrivals(akis_engine *engine, const akis_id *id, aw_scope *scope)
{
    akis_run *run = aw_map_get(&engine->runs, akis_id_bytes(id));
    if (run && !run->is_fetching)
        aw_spawn(scope, "arrivals", fetch_arrivals, run);
}

void akis_look_for_enders(akis_run *run)
{
    if (!run || !run->engine->cluster || run->provisional || !can_be_ended(run->instance->workflow))
        return;
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    fetch_arrivals(run);
    if (run->inbox_enders)
        aw_yield(); /* To the writer, if this is one of its tasks. */
    aw_scope_close(shield);
}
