/* The tasks of one order. They run side by side, and their results are merged when all have ended,
 * in the order of the definition, so the outcome does not depend on which was quicker. */
#include "engine/history.h"
#include "engine/run.h"

typedef struct {
    akis_run *run;
    akis_hop *hop;
    aw_scope *scope;
    size_t starting; /* The index for the task that is being spawned. */
    size_t running;
    int stopped; /* Why a task ended without a result. */
} group;

static bool has_failed(const akis_hop *hop)
{
    for (size_t i = 0; i < hop->tasks.attempt_count; i++) {
        if (hop->tasks.attempts[i].failure)
            return true;
    }
    return false;
}

static int run_member(void *arg)
{
    group *g = arg;
    akis_run *run = g->run;
    size_t index = g->starting;
    g->running++;
    int rc = akis_attempt_task(run, g->hop, index);
    if (g->hop->tasks.attempts[index].failure)
        aw_scope_cancel(g->scope);
    g->running--;

    /* The last result can share the commit that comes before the next effect. */
    if (rc == AW_OK && run->pending.has_result &&
        (g->running || run->instance->side || run->instance->recoveries))
        rc = akis_commit(run);
    g->stopped = g->stopped ?: rc;
    aw_cond_broadcast(&run->stirred);
    return AW_OK;
}

static int await_news(akis_run *run)
{
    int64_t wait_ms = akis_patience_ms(run);
    if (run->suspicion == AKIS_COUNTED && wait_ms > AKIS_PROBATION_MS)
        wait_ms = AKIS_PROBATION_MS;
    if (aw_cond_wait(&run->stirred, wait_ms) == AW_OK)
        return AW_OK;
    return aw_canceled() ?: akis_suspect_waits(run);
}

static int run_side_by_side(akis_run *run, akis_hop *hop)
{
    group g = {run, hop, .scope = aw_scope_new()};
    for (; g.starting < hop->tasks.attempt_count && !has_failed(hop); g.starting++) {
        if (!hop->tasks.attempts[g.starting].ended_ms &&
            aw_spawn(g.scope, "task", run_member, &g) != AW_OK)
            run_member(&g); /* Out of stacks: it loses nothing but time. */
    }

    int rc = AW_OK;
    while (rc == AW_OK && g.running) {
        /* An update is committed at once, since the calls may be a long time yet. */
        if (akis_needs_attention(run, hop))
            rc = akis_attend(run, hop) ?: akis_commit(run);
        else
            rc = await_news(run);
    }
    aw_scope_cancel(g.scope);
    aw_scope_close(g.scope);
    if (rc == AW_OK && run->lost)
        rc = run->lost->status;
    /* After a failure, those that were stopped were stopped because of it. */
    return rc != AW_OK || has_failed(hop) ? rc : g.stopped;
}

static int fault_for(akis_run *run, const akis_hop *hop, const akis_entry *entry,
                     const akis_attempt *attempt)
{
    akis_value *response = akis_doc_root(attempt->response);
    bool failed_itself = !akis_get_bool(response, "isSuccess");
    akis_incident incident = {
        .message = attempt->failure,
        .code = attempt->failure_code,
        .layer = akis_get(akis_get(response, "metadata"), "ExceptionType") ? "Transport" : "Task",
        .task = entry->key,
        .status_code = failed_itself ? akis_get_int(response, "statusCode") : 0,
    };
    return akis_fault_with(run, hop, &incident);
}

static void merge_result(akis_run *run, akis_hop *hop, const akis_entry *entry,
                         akis_attempt *attempt)
{
    aw_error err;
    bool written;
    int rc = akis_write_data(run, attempt->output, AKIS_BUMP_PATCH, &written, &err);
    if (rc != AW_OK && !attempt->failure) {
        attempt->failure = aw_strdup(err.message);
        attempt->failure_code = aw_strdup(akis_error_kind_of(err.status).code);
    }
    if (attempt->ended_ms || attempt->request || attempt->has_fetched)
        akis_record_task(run, hop, entry, attempt, written);
    if (attempt->response)
        *AW_PUSH(hop->tasks.responses, hop->tasks.response_count) =
            (akis_response){aw_strdup(entry->slot), akis_doc_ref(attempt->response), NULL};
}

/* `rc` says how the waiting ended. A hop that is overtaken leaves its failures in history alone. */
static int close_group(akis_run *run, akis_hop *hop, const akis_entry *entries, int rc)
{
    akis_seal(run);
    for (size_t i = 0; i < hop->tasks.attempt_count; i++) {
        merge_result(run, hop, &entries[i], &hop->tasks.attempts[i]);
        if (rc == AW_OK && hop->tasks.attempts[i].failure)
            rc = fault_for(run, hop, &entries[i], &hop->tasks.attempts[i]);
    }
    if (rc != AKIS_HOP_FAILED)
        hop->group += hop->tasks.attempt_count;
    akis_drop_attempts(&hop->tasks);
    akis_unseal(run);
    return rc;
}

void akis_abandon_group(akis_run *run, akis_hop *hop)
{
    if (hop->tasks.attempts)
        close_group(run, hop, akis_hop_tasks(run->instance, hop).entries + hop->group,
                    AKIS_HOP_FAILED);
}

int akis_run_group(akis_run *run, akis_hop *hop)
{
    akis_task_list list = akis_hop_tasks(run->instance, hop);
    const akis_entry *entries = list.entries + hop->group;
    while (hop->group + hop->tasks.attempt_count < list.count &&
           entries[hop->tasks.attempt_count].order == entries[0].order)
        (void)AW_PUSH(hop->tasks.attempts, hop->tasks.attempt_count);

    bool waits = entries[0].type->perform || (entries[0].mapping && entries[0].mapping->waits);
    int rc = hop->tasks.attempt_count == 1 && !waits ? akis_attempt_task(run, hop, 0)
                                                     : run_side_by_side(run, hop);
    if (rc != AW_OK && rc != AKIS_HOP_FAILED && rc != AKIS_HOP_OVERTAKEN)
        return rc;
    return close_group(run, hop, entries, rc);
}

void akis_rearm_group(akis_run *run, akis_hop *hop)
{
    (void)run, (void)hop; /* PLACEHOLDER */
}
