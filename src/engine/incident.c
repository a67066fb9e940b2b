#include "base/log.h"
#include "base/text.h"
#include "engine/family/letters.h"
#include "engine/fields.h"

static akis_doc *write_incident(akis_run *run, const char *state, const char *transition,
                                const akis_incident *incident)
{
    int64_t now_ms = aw_wall_ms();
    akis_id id = akis_id_next(&run->engine->ids, now_ms);
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_id(&out, "id", &id);
    akis_put_time(&out, "createdAt", now_ms);
    akis_put_string(&out, "state", state);
    akis_put_string(&out, "transition", transition);
    akis_put_string(&out, "task", incident->task);
    akis_put_redacted_string(&out, "message", incident->message);
    akis_put_string(&out, "errorCode", incident->code);
    akis_put_string(&out, "errorLayer", incident->layer);
    akis_put_count(&out, "statusCode", incident->status_code);
    if (incident->ruling.level)
        akis_put_str(&out, "boundaryAction", akis_word_at(AKIS_ACTIONS, incident->ruling.action));
    akis_put_string(&out, "boundaryLevel", incident->ruling.level);
    akis_put_int(&out, "retryCount", incident->retries);
    akis_end_object(&out);
    return akis_doc_take(&out);
}

static void log_fault(const akis_run *run, const char *state, const akis_incident *incident)
{
    akis_log("warning", "instance %s faults in the state \"%s\": %s: %s",
             akis_id_text(&run->id).chars, state, incident->code, incident->message);
}

void akis_open_incident(akis_run *run, const akis_hop *hop, const akis_incident *incident)
{
    akis_instance *instance = run->instance;
    const akis_transition *transition = hop ? hop->command.transition : nullptr;
    akis_doc *doc =
        write_incident(run, instance->state->key, transition ? transition->key : nullptr, incident);
    *AW_PUSH(run->pending.incidents, run->pending.incident_count) = akis_doc_ref(doc);
    akis_doc_replace(&instance->incident, doc);
    instance->incidents++;
}

void akis_resolve_incidents(akis_run *run)
{
    akis_instance *instance = run->instance;
    run->pending.resolves |= instance->resolved < instance->incidents;
    instance->resolved = instance->incidents;
    akis_doc_replace(&instance->incident, nullptr);
}

int akis_fault_with(akis_run *run, const akis_hop *hop, const akis_incident *incident)
{
    akis_instance *instance = run->instance;
    if (instance->ending != AKIS_FAULTED) {
        akis_open_incident(run, hop, incident);
        log_fault(run, instance->state->key, incident);
        instance->suspended = incident->is_parents;
    }
    instance->ending = AKIS_FAULTED;
    return AKIS_HOP_FAILED;
}

static bool means_unknown(const char *code)
{
    return code && akis_ends_with(code, ":" AKIS_UNKNOWN_TYPE);
}

void akis_resolve_at_end(akis_run *run, const akis_hop *hop)
{
    bool overtakes =
        akis_command_ends(&hop->command) || akis_command_is(&hop->command, AKIS_TIMEOUT);
    akis_value *open = akis_doc_root(run->instance->incident);
    if (!overtakes || !means_unknown(akis_get_string(open, "errorCode")))
        akis_resolve_incidents(run);
}

akis_ruling akis_rule_on(const akis_instance *instance, const akis_incident *incident)
{
    bool unknown = means_unknown(incident->code);
    akis_failure failure = {incident->code, unknown ? AKIS_UNKNOWN_TYPE : nullptr,
                            incident->status_code, .is_unknown = unknown};
    return akis_boundaries_rule(nullptr, instance->state->boundary, instance->workflow->boundary,
                                &failure, false);
}

int akis_reroute(akis_run *run, akis_hop *hop, const akis_incident *incident)
{
    akis_instance *instance = run->instance;
    const char *key = incident->ruling.transition;

    /* Boundaries that lead to each other count as one chain. */
    if (!key || hop->depth >= run->engine->env.limits->chain)
        return akis_fault_with(run, hop, incident);
    akis_open_incident(run, hop, incident);
    if (instance->workflow->compensates || instance->branch.open)
        instance->debts.called |= incident->ruling.action == AKIS_ROLLBACK;
    hop->reroute = akis_any_transition(instance->workflow, instance->state, key);
    return AKIS_HOP_REROUTED;
}

static akis_incident incident_of(int status, const aw_error *cause)
{
    bool of_job = status == AKIS_POISONED || status == AKIS_DAMAGED;
    return (akis_incident){cause->message, akis_error_kind_of(status).code,
                           .layer = of_job ? "Job" : "Pipeline"};
}

int akis_fail_hop(akis_run *run, const akis_hop *hop, int status, const aw_error *cause)
{
    if (akis_is_interruption(run, status))
        return status;
    akis_incident incident = incident_of(status, cause);
    return akis_fault_with(run, hop, &incident);
}

/* What can still be read of it is enough to tell its watches and its parent. */
static int commit_condemned(akis_run *run, akis_change *change, const aw_error *cause)
{
    akis_record *record = &change->record;
    record->revision++;
    record->status = AKIS_FAULTED;
    record->queued_ms = record->due_ms = 0;
    akis_incident incident = incident_of(AKIS_DAMAGED, cause);
    akis_doc *doc = write_incident(run, record->state, nullptr, &incident), *notice = nullptr;
    log_fault(run, record->state, &incident);

    akis_instance *shown = nullptr;
    akis_letter letter = {};
    if (akis_revive(run->engine, record, &shown, nullptr) == AW_OK && shown->kin.type == 'S') {
        notice = akis_write_notice(&run->id, record->revision, AKIS_CHILD_FAULTED, doc);
        letter = (akis_letter){shown->kin.ancestors[0], .text = akis_doc_text(notice)};
    }
    aw_str text = akis_doc_text(doc);
    change->incidents = &text;
    change->incident_count = 1;
    change->last_incident = INT32_MAX + record->revision; /* Its count may be what is damaged. */
    change->letters = &letter;
    change->letter_count = notice != nullptr;
    change->frees_leases = true;

    akis_store *store = run->engine->env.store;
    int rc = store->commit(store, change, nullptr);
    if (rc == AW_OK && shown)
        akis_notify(run->engine, shown);
    if (rc == AW_OK && notice)
        akis_send_courier(run->engine, &letter.target);
    akis_instance_unref(shown);
    akis_doc_unref(notice);
    akis_doc_unref(doc);
    return rc;
}

int akis_condemn(akis_run *run, const aw_error *cause)
{
    akis_store *store = run->engine->env.store;
    aw_arena arena = {};
    akis_change change = {};
    int rc = store->load(store, &run->id, false, &arena, &change.record, nullptr);
    if (rc == AW_OK && (change.record.queued_ms || change.record.due_ms))
        rc = commit_condemned(run, &change, cause);
    aw_arena_free(&arena);
    return rc;
}

int akis_engine_incidents(akis_engine *engine, const akis_instance *instance, int64_t skip,
                          int64_t limit, bool with_messages, aw_arena *arena, akis_messages *page,
                          aw_error *err)
{
    akis_store *store = engine->env.store;
    int rc = store->incidents(store, &instance->id, skip, limit, arena, page, err);
    for (size_t i = 0; rc == AW_OK && i < page->count; i++) {
        akis_message *item = &page->items[i];
        aw_buf out = {};
        akis_doc *stored = akis_doc_of(item->text);
        akis_begin_object(&out, nullptr);
        AKIS_JSON_EACH_MEMBER(name, value, akis_doc_root(stored)) {
            if (with_messages || !yyjson_equals_str(name, "message"))
                akis_put_value(&out, yyjson_get_str(name), value);
        }
        akis_doc_unref(stored);
        akis_put_bool(&out, "isResolved", item->number != 0);
        akis_put_time(&out, "resolvedAt", item->number);
        akis_end_object(&out);
        item->text = (aw_str){aw_arena_dup(arena, aw_buf_str(&out)), out.size};
        aw_buf_free(&out);
    }
    return rc;
}
