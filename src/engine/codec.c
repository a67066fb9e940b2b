#include "engine/codec.h"

#include "engine/fields.h"

static void put_timers(aw_buf *out, const akis_instance *instance)
{
    akis_put_count(out, "timeoutAt", instance->timeout_ms);
    akis_put_count(out, "pause", instance->pause.number);
    akis_put_count(out, "resumeAt", instance->pause.due_ms);
    akis_put_flag(out, "resumeCompletes", instance->pause.completes);
    if (!instance->timer_count)
        return;
    akis_begin_array(out, "timers");
    for (size_t i = 0; i < instance->timer_count; i++) {
        akis_begin_object(out, nullptr);
        akis_encode_transition(out, instance->timers[i].transition);
        akis_put_int(out, "at", instance->timers[i].due_ms);
        akis_end_object(out);
    }
    akis_end_array(out);
}

static bool get_timers(akis_value *details, akis_instance *instance)
{
    if (instance->workflow->special[AKIS_TIMEOUT])
        instance->timeout_ms = akis_get_int(details, "timeoutAt");
    instance->pause =
        (akis_pause){akis_get_int(details, "pause"), akis_get_int(details, "resumeAt"),
                     akis_get_bool(details, "resumeCompletes")};
    AKIS_JSON_EACH_ITEM(item, akis_get(details, "timers")) {
        akis_timer timer = {akis_decode_transition(item, instance->workflow),
                            akis_get_int(item, "at")};
        if (!timer.transition)
            return false;
        *AW_PUSH(instance->timers, instance->timer_count) = timer;
    }
    return true;
}

void akis_encode_kin(aw_buf *out, const akis_kin *kin)
{
    if (!kin->type)
        return;
    akis_begin_object(out, "kin");
    akis_put_str(out, "type", (aw_str){&kin->type, 1});
    akis_put_id(out, "root", &kin->root);
    akis_put_string(out, "state", kin->parent_state);
    akis_put_flag(out, "borrowsKey", kin->borrows_key);
    akis_begin_array(out, "ancestors");
    for (size_t i = 0; i < kin->ancestor_count; i++)
        akis_put_id(out, nullptr, &kin->ancestors[i]);
    akis_end_array(out);
    akis_end_object(out);
}

akis_kin akis_decode_kin(akis_value *owner)
{
    akis_value *object = akis_get(owner, "kin");
    akis_kin kin = {.root = akis_get_id(object, "root"),
                    .parent_state = akis_get_copy(object, "state"),
                    .borrows_key = akis_get_bool(object, "borrowsKey")};
    AKIS_JSON_EACH_ITEM(item, akis_get(object, "ancestors")) {
        akis_id_parse(akis_value_str(item), AW_PUSH(kin.ancestors, kin.ancestor_count));
        kin.type = (akis_get_string(object, "type") ?: "")[0];
    }
    return kin;
}

static void put_ties(aw_buf *out, const akis_instance *instance)
{
    akis_encode_kin(out, &instance->kin);
    akis_put_set_id(out, "branch", &instance->branch.id);
    akis_put_flag(out, "branchOpen", instance->branch.open);
    akis_put_count(out, "branchHeard", instance->branch.heard);
    akis_put_count(out, "branchDepth", instance->branch.depth);
    akis_put_flag(out, "canceled", instance->canceled);
    akis_put_flag(out, "suspended", instance->suspended);
    if (!instance->lease_count)
        return;
    akis_begin_object(out, "leases");
    for (size_t i = 0; i < instance->lease_count; i++) {
        akis_put_name(out, aw_str_of(instance->leases[i].name));
        akis_put_int(out, nullptr, instance->leases[i].expires_ms);
    }
    akis_end_object(out);
}

static void get_ties(akis_value *details, akis_instance *instance)
{
    instance->kin = akis_decode_kin(details);
    instance->branch =
        (akis_branch){akis_get_id(details, "branch"), akis_get_bool(details, "branchOpen"),
                      akis_get_int(details, "branchHeard"), akis_get_int(details, "branchDepth")};
    instance->canceled = akis_get_bool(details, "canceled");
    instance->suspended = akis_get_bool(details, "suspended");
    AKIS_JSON_EACH_MEMBER(name, expiry, akis_get(details, "leases")) {
        akis_lease *lease = AW_PUSH(instance->leases, instance->lease_count);
        lease->name = aw_strdup(yyjson_get_str(name));
        akis_value_to_int(expiry, &lease->expires_ms);
    }
}

static void put_debts(aw_buf *out, const akis_debts *debts)
{
    if (!debts->issued && !debts->called)
        return;
    akis_begin_object(out, "debts");
    akis_put_count(out, "top", debts->top.number);
    akis_put_count(out, "topIn", debts->top.revision);
    akis_put_count(out, "count", debts->count);
    akis_put_count(out, "issued", debts->issued);
    akis_put_flag(out, "called", debts->called);
    akis_put_flag(out, "awaitsSubflow", debts->awaits_subflow);
    akis_end_object(out);
}

static akis_debts get_debts(akis_value *object)
{
    return (akis_debts){
        .top = {akis_get_int(object, "top"), akis_get_int(object, "topIn")},
        .count = akis_get_int(object, "count"),
        .issued = akis_get_int(object, "issued"),
        .called = akis_get_bool(object, "called"),
        .awaits_subflow = akis_get_bool(object, "awaitsSubflow"),
    };
}

static void put_details(aw_buf *out, const akis_instance *instance)
{
    akis_begin_object(out, nullptr);
    akis_put_count(out, "hops", instance->hops);
    akis_put_count(out, "writes", instance->writes);
    akis_put_count(out, "first", (int64_t)instance->first.bytes);
    akis_begin_array(out, "version");
    for (size_t i = 0; i < AW_COUNT(instance->version); i++)
        akis_put_int(out, nullptr, instance->version[i]);
    akis_end_array(out);
    akis_put_string(out, "stage", instance->stage);
    akis_put_doc(out, "tags", instance->tags);
    akis_put_string(out, "createdBy", instance->creator.id);
    akis_put_string(out, "createdFor", instance->creator.subject);
    akis_put_string(out, "modifiedBy", instance->modifier.id);
    akis_put_string(out, "modifiedFor", instance->modifier.subject);
    akis_put_count(out, "completedAt", instance->completed_ms);
    akis_put_string(out, "previousBy", instance->previous.id);
    akis_put_string(out, "previousFor", instance->previous.subject);
    akis_put_count(out, "incidents", instance->incidents);
    akis_put_count(out, "resolved", instance->resolved);
    akis_put_doc(out, "incident", instance->incident);
    put_ties(out, instance);
    put_debts(out, &instance->debts);
    put_timers(out, instance);
    akis_end_object(out);
}

static bool get_details(akis_value *details, akis_instance *instance)
{
    instance->hops = akis_get_int(details, "hops");
    instance->writes = akis_get_int(details, "writes");
    instance->first.bytes = (size_t)akis_get_int(details, "first");
    for (size_t i = 0; i < AW_COUNT(instance->version); i++)
        akis_value_to_int(yyjson_arr_get(akis_get(details, "version"), i), &instance->version[i]);
    instance->stage = akis_get_copy(details, "stage");
    instance->tags = akis_get_doc(details, "tags");
    instance->creator =
        (akis_actor){akis_get_copy(details, "createdBy"), akis_get_copy(details, "createdFor")};
    instance->modifier =
        (akis_actor){akis_get_copy(details, "modifiedBy"), akis_get_copy(details, "modifiedFor")};
    instance->completed_ms = akis_get_int(details, "completedAt");
    instance->previous =
        (akis_actor){akis_get_copy(details, "previousBy"), akis_get_copy(details, "previousFor")};
    instance->incidents = akis_get_int(details, "incidents");
    instance->resolved = akis_get_int(details, "resolved");
    instance->incident = akis_get_doc(details, "incident");
    get_ties(details, instance);
    instance->debts = get_debts(akis_get(details, "debts"));
    return yyjson_is_obj(details) && get_timers(details, instance);
}

static akis_facets facets_of(const akis_instance *instance, const char *stage)
{
    const akis_kin *kin = &instance->kin;
    static const akis_id none;
    return (akis_facets){
        .type = akis_instance_type(instance),
        .parent = kin->type ? kin->ancestors[0] : none,
        .branch = akis_awaits_child(instance) ? instance->branch.id : none,
        .borrows_key = kin->borrows_key,
        .stage = stage,
        .state_type = (int)instance->state->type,
        .state_subtype = instance->state->subtype,
        .completed_ms = instance->completed_ms,
        .ancestors = kin->ancestors,
        .ancestor_count = kin->type == 'S' ? kin->ancestor_count : 0,
    };
}

akis_encoded akis_encode(const akis_instance *instance)
{
    akis_encoded out = {.data = akis_doc_ref(instance->data), .stage = aw_strdup(instance->stage)};
    out.facets = facets_of(instance, out.stage);
    put_details(&out.details, instance);
    akis_draft work = {};
    if (instance->working || instance->hop)
        akis_encode_work(&work, instance);
    out.record = (akis_record){
        .id = instance->id,
        .definition = instance->workflow->revision,
        .domain = instance->workflow->domain,
        .flow = instance->workflow->key,
        .key = instance->key,
        .state = instance->state->key,
        .status = (char)instance->status,
        .revision = instance->revision,
        .created_ms = instance->created_ms,
        .modified_ms = instance->modified_ms,
        .queued_ms = instance->working ? instance->modified_ms : 0,
        .due_ms = instance->working ? 0 : akis_instance_due_ms(instance),
        .details = aw_buf_str(&out.details),
        .data = akis_doc_text(out.data),
    };
    out.work = akis_draft_finish(&work);
    out.record.work = (aw_str){out.work.data, out.work.size};
    return out;
}

void akis_encoded_free(akis_encoded *encoded)
{
    aw_buf_free(&encoded->details);
    aw_buf_free(&encoded->work);
    akis_doc_unref(encoded->data);
    free(encoded->stage);
}

/* Scripts and merges trust the text. Grants that look into it would otherwise parse it on the loop,
 * so for them the tree is kept. */
static bool is_sound(akis_doc *data, const akis_workflow *workflow)
{
    return workflow->guards_by_data ? yyjson_is_obj(akis_doc_root(data))
                                    : akis_is_json_object(akis_doc_text(data));
}

akis_instance *akis_decode(const akis_record *record, const akis_workflow *workflow)
{
    akis_instance *instance = akis_instance_new(&record->id, workflow);
    const akis_state *state = akis_workflow_state(workflow, record->state);
    instance->state = state ?: workflow->initial;
    instance->status = (akis_status)record->status;
    instance->key = aw_strdup(record->key);
    instance->revision = record->revision;
    instance->created_ms = record->created_ms;
    instance->modified_ms = record->modified_ms;
    instance->working = record->queued_ms != 0;
    instance->is_foreign = record->owner != AKIS_OURS;
    instance->is_orphan = record->is_orphan;
    instance->data = akis_doc_of(record->data);

    akis_doc *details = akis_doc_of(record->details), *work = akis_doc_of(record->work);
    if (!state)
        instance->damage = "state";
    if (!get_details(akis_doc_root(details), instance))
        instance->damage = "details";
    if (instance->data && !is_sound(instance->data, workflow)) {
        instance->damage = "data";
        akis_doc_replace(&instance->data, nullptr);
    }
    if (instance->first.bytes && instance->first.bytes < akis_doc_size(instance->data))
        instance->first.data = akis_doc_ref(instance->data);
    if (work && !akis_decode_work(akis_doc_root(work), instance))
        instance->damage = "pending work";
    akis_doc_unref(details);
    akis_doc_unref(work);
    return instance;
}
