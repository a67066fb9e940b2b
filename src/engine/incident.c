#include "base/log.h"
#include "engine/run.h"
#include "json/write.h"

static void put_incident(aw_buf *out, akis_run *run, const char *state, const char *transition,
                         const akis_incident *incident)
{
    int64_t now_ms = aw_wall_ms();
    akis_id id = akis_id_next(&run->engine->ids, now_ms);
    akis_begin_object(out, NULL);
    akis_put_id(out, "id", &id);
    akis_put_time(out, "createdAt", now_ms);
    akis_put_string(out, "state", state);
    akis_put_string(out, "transition", transition);
    akis_put_string(out, "task", incident->task);
    akis_put_redacted_string(out, "message", incident->message);
    akis_put_string(out, "errorCode", incident->code);
    akis_put_string(out, "errorLayer", incident->layer);
    if (incident->status_code)
        akis_put_int(out, "statusCode", incident->status_code);
    akis_put_bool(out, "isResolved", false);
    akis_put_int(out, "retryCount", 0);
    akis_end_object(out);
    akis_log("warning", "instance %s faults in the state \"%s\": %s: %s",
             akis_id_text(&run->id).chars, state, incident->code, incident->message);
}

int akis_fault_with(akis_run *run, const akis_hop *hop, const akis_incident *incident)
{
    akis_instance *instance = run->instance;
    const akis_transition *transition = hop ? hop->command.transition : NULL;
    if (instance->ending != AKIS_FAULTED)
        put_incident(&run->pending.incident, run, instance->state->key,
                     transition ? transition->key : NULL, incident);
    instance->ending = AKIS_FAULTED;
    return AKIS_HOP_FAILED;
}

static akis_incident incident_of(int status, const aw_error *cause)
{
    bool of_job = status == AKIS_POISONED || status == AKIS_DAMAGED;
    return (akis_incident){cause->message, akis_error_kind_of(status).code,
                           .layer = of_job ? "Job" : "Pipeline"};
}

int akis_fail_hop(akis_run *run, const akis_hop *hop, int status, const aw_error *cause)
{
    if (status < 0 || run->lost)
        return status;
    akis_incident incident = incident_of(status, cause);
    return akis_fault_with(run, hop, &incident);
}

int akis_condemn(akis_run *run, const aw_error *cause)
{
    akis_store *store = run->engine->env.store;
    aw_arena arena = {0};
    aw_buf text = {0};
    akis_change change = {0};
    int rc = store->load(store, &run->id, false, &arena, &change.record, NULL);
    if (rc == AW_OK && (change.record.queued_ms || change.record.due_ms)) {
        akis_incident incident = incident_of(AKIS_DAMAGED, cause);
        put_incident(&text, run, change.record.state, NULL, &incident);
        change.incident = aw_buf_str(&text);
        change.record.revision++;
        change.record.status = AKIS_FAULTED;
        change.record.queued_ms = change.record.due_ms = 0;
        rc = store->commit(store, &change, NULL);

        akis_instance *shown = NULL;
        if (rc == AW_OK && akis_revive(run->engine, &change.record, &shown, NULL) == AW_OK)
            akis_notify(run->engine, shown);
        akis_instance_unref(shown);
    }
    aw_buf_free(&text);
    aw_arena_free(&arena);
    return rc;
}
