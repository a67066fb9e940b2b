#include "engine/codec.h"

#include "base/aside.h"
#include "base/text.h"
#include "json/draft.h"
#include "json/write.h"

/* Zero and false are left out: most records have little to say. */
static void put_count(aw_buf *out, const char *name, int64_t count)
{
    if (count)
        akis_put_int(out, name, count);
}

static void put_flag(aw_buf *out, const char *name, bool flag)
{
    if (flag)
        akis_put_bool(out, name, true);
}

static char *get_copy(akis_value *object, const char *name)
{
    return aw_strdup(akis_get_string(object, name));
}

static akis_doc *get_doc(akis_value *object, const char *name)
{
    return akis_doc_of_value(akis_get(object, name));
}

static void put_transition(aw_buf *out, const akis_transition *transition)
{
    akis_put_str(out, "kind", akis_word_at(AKIS_KINDS, transition->kind));
    akis_put_string(out, "transition", transition->key);
}

static const akis_transition *get_transition(akis_value *object, const akis_workflow *workflow,
                                             const akis_state *from)
{
    int kind = akis_word_index(AKIS_KINDS, akis_value_str(akis_get(object, "kind")));
    return kind < 0 ? NULL
                    : akis_workflow_transition(workflow, from, (akis_transition_kind)kind,
                                               akis_get_string(object, "transition"));
}

static void put_command(akis_draft *draft, const akis_command *command)
{
    aw_buf *out = &draft->text;
    if (command->transition)
        put_transition(out, command->transition);
    put_count(out, "pause", command->pause);
    akis_draft_put(draft, "payload", command->payload);
    akis_put_doc(out, "tags", command->tags);
    akis_put_string(out, "stage", command->stage);
    akis_put_doc(out, "origin", command->origin);
}

static bool get_command(akis_value *object, const akis_workflow *workflow, const akis_state *from,
                        akis_command *command)
{
    *command = (akis_command){
        .transition = get_transition(object, workflow, from),
        .pause = akis_get_int(object, "pause"),
        .payload = get_doc(object, "payload"),
        .tags = get_doc(object, "tags"),
        .stage = get_copy(object, "stage"),
        .origin = get_doc(object, "origin"),
    };
    return command->transition || command->pause;
}

void akis_encode_message(aw_buf *out, const akis_command *command, const akis_id *receipt)
{
    akis_draft draft = {0};
    akis_begin_object(&draft.text, NULL);
    put_command(&draft, command);
    akis_put_id(&draft.text, "receipt", receipt);
    akis_end_object(&draft.text);
    *out = akis_draft_finish(&draft);
}

bool akis_decode_message(aw_str text, const akis_instance *instance, akis_command *command,
                         akis_id *receipt, bool *has_receipt)
{
    aw_scope *aside = akis_step_aside(text.size);
    akis_doc *doc = akis_doc_of(text);
    akis_value *message = akis_doc_root(doc);
    bool whole = get_command(message, instance->workflow, instance->state, command);
    *has_receipt = akis_id_parse(akis_value_str(akis_get(message, "receipt")), receipt);
    akis_doc_unref(doc);
    akis_step_back(aside);
    return whole;
}

static void put_attempt(akis_draft *draft, const akis_attempt *attempt)
{
    aw_buf *out = &draft->text;
    akis_begin_object(out, NULL);
    put_count(out, "startedAt", attempt->started_ms);
    put_count(out, "endedAt", attempt->ended_ms);
    akis_draft_put(draft, "request", attempt->request);
    akis_draft_put(draft, "response", attempt->response);
    akis_draft_put(draft, "output", attempt->output);
    akis_put_string(out, "failure", attempt->failure);
    akis_put_string(out, "failureCode", attempt->failure_code);
    akis_end_object(out);
}

static akis_attempt get_attempt(akis_value *object)
{
    return (akis_attempt){
        .started_ms = akis_get_int(object, "startedAt"),
        .ended_ms = akis_get_int(object, "endedAt"),
        .request = get_doc(object, "request"),
        .response = get_doc(object, "response"),
        .output = get_doc(object, "output"),
        .failure = get_copy(object, "failure"),
        .failure_code = get_copy(object, "failureCode"),
    };
}

static void put_hop(akis_draft *draft, const char *name, const akis_hop *hop)
{
    aw_buf *out = &draft->text;
    if (!hop)
        return;
    akis_begin_object(out, name);
    put_command(draft, &hop->command);
    akis_put_string(out, "from", hop->from->key);
    akis_put_int(out, "number", hop->number);
    put_count(out, "depth", hop->depth);
    put_flag(out, "completes", hop->completes);
    akis_put_str(out, "step", akis_word_at(AKIS_STEPS, hop->step));
    put_count(out, "group", (int64_t)hop->group);
    put_count(out, "exitsDone", (int64_t)hop->exits_done);
    akis_begin_array(out, "attempts");
    for (size_t i = 0; i < hop->attempt_count; i++)
        put_attempt(draft, &hop->attempts[i]);
    akis_end_array(out);
    akis_begin_array(out, "responses");
    for (size_t i = 0; i < hop->response_count; i++) {
        akis_begin_object(out, NULL);
        akis_put_string(out, "slot", hop->responses[i].slot);
        akis_draft_put(draft, "response", hop->responses[i].doc);
        akis_end_object(out);
    }
    akis_end_array(out);
    akis_end_object(out);
}

static bool get_hop(akis_value *object, const akis_instance *instance, akis_hop **found)
{
    if (!object)
        return true;
    akis_hop *hop = *found = aw_alloc(sizeof *hop);
    int step = akis_word_index(AKIS_STEPS, akis_value_str(akis_get(object, "step")));
    hop->from = akis_workflow_state(instance->workflow, akis_get_string(object, "from"));
    if (step < 0 || !hop->from ||
        !get_command(object, instance->workflow, hop->from, &hop->command))
        return false;
    hop->step = (akis_step)step;
    hop->number = akis_get_int(object, "number");
    hop->depth = akis_get_int(object, "depth");
    hop->completes = akis_get_bool(object, "completes");
    hop->group = (size_t)akis_get_int(object, "group");
    hop->exits_done = (size_t)akis_get_int(object, "exitsDone");
    AKIS_JSON_EACH_ITEM(item, akis_get(object, "attempts")) {
        *AW_PUSH(hop->attempts, hop->attempt_count) = get_attempt(item);
    }
    AKIS_JSON_EACH_ITEM(item, akis_get(object, "responses")) {
        *AW_PUSH(hop->responses, hop->response_count) =
            (akis_response){get_copy(item, "slot"), get_doc(item, "response")};
    }
    if (!hop->command.transition)
        return hop->step >= AKIS_STEP_CHOOSE;
    size_t tasks = akis_hop_tasks(instance, hop).count;
    return hop->group <= tasks && hop->attempt_count <= tasks - hop->group;
}

static void put_work(akis_draft *draft, const akis_instance *instance)
{
    aw_buf *out = &draft->text;
    akis_begin_object(out, NULL);
    put_hop(draft, "hop", instance->hop);
    put_hop(draft, "side", instance->side);
    if (instance->ending)
        akis_put_str(out, "ending", (aw_str){&(char){(char)instance->ending}, 1});
    put_count(out, "recoveries", instance->recoveries);
    akis_begin_array(out, "receipts");
    for (size_t i = 0; i < instance->receipt_count; i++)
        akis_put_id(out, NULL, &instance->receipts[i]);
    akis_end_array(out);
    akis_end_object(out);
}

static bool get_work(akis_value *work, akis_instance *instance)
{
    instance->ending = (akis_status)(akis_get_string(work, "ending") ?: "")[0];
    instance->recoveries = akis_get_int(work, "recoveries");
    AKIS_JSON_EACH_ITEM(item, akis_get(work, "receipts")) {
        akis_id_parse(akis_value_str(item), AW_PUSH(instance->receipts, instance->receipt_count));
    }
    return yyjson_is_obj(work) && get_hop(akis_get(work, "hop"), instance, &instance->hop) &&
           get_hop(akis_get(work, "side"), instance, &instance->side);
}

static void put_timers(aw_buf *out, const akis_instance *instance)
{
    put_count(out, "timeoutAt", instance->timeout_ms);
    put_count(out, "pause", instance->pause.number);
    put_count(out, "resumeAt", instance->pause.due_ms);
    put_flag(out, "resumeCompletes", instance->pause.completes);
    if (!instance->timer_count)
        return;
    akis_begin_array(out, "timers");
    for (size_t i = 0; i < instance->timer_count; i++) {
        akis_begin_object(out, NULL);
        put_transition(out, instance->timers[i].transition);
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
        akis_timer timer = {get_transition(item, instance->workflow, instance->state),
                            akis_get_int(item, "at")};
        if (!timer.transition)
            return false;
        *AW_PUSH(instance->timers, instance->timer_count) = timer;
    }
    return true;
}

static void put_details(aw_buf *out, const akis_instance *instance)
{
    akis_begin_object(out, NULL);
    put_count(out, "hops", instance->hops);
    put_count(out, "writes", instance->writes);
    akis_begin_array(out, "version");
    for (size_t i = 0; i < AW_COUNT(instance->version); i++)
        akis_put_int(out, NULL, instance->version[i]);
    akis_end_array(out);
    akis_put_string(out, "stage", instance->stage);
    akis_put_doc(out, "tags", instance->tags);
    akis_put_string(out, "createdBy", instance->creator.id);
    akis_put_string(out, "createdFor", instance->creator.subject);
    akis_put_string(out, "modifiedBy", instance->modifier.id);
    akis_put_string(out, "modifiedFor", instance->modifier.subject);
    put_count(out, "completedAt", instance->completed_ms);
    put_timers(out, instance);
    akis_end_object(out);
}

static bool get_details(akis_value *details, akis_instance *instance)
{
    instance->hops = akis_get_int(details, "hops");
    instance->writes = akis_get_int(details, "writes");
    for (size_t i = 0; i < AW_COUNT(instance->version); i++)
        akis_value_to_int(yyjson_arr_get(akis_get(details, "version"), i), &instance->version[i]);
    instance->stage = get_copy(details, "stage");
    instance->tags = get_doc(details, "tags");
    instance->creator =
        (akis_actor){get_copy(details, "createdBy"), get_copy(details, "createdFor")};
    instance->modifier =
        (akis_actor){get_copy(details, "modifiedBy"), get_copy(details, "modifiedFor")};
    instance->completed_ms = akis_get_int(details, "completedAt");
    return yyjson_is_obj(details) && get_timers(details, instance);
}

akis_encoded akis_encode(const akis_instance *instance)
{
    akis_encoded out = {.data = akis_doc_ref(instance->data)};
    put_details(&out.details, instance);
    akis_draft work = {0};
    if (instance->working || instance->hop)
        put_work(&work, instance);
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
    instance->data = akis_doc_of(record->data);

    akis_doc *details = akis_doc_of(record->details), *work = akis_doc_of(record->work);
    if (!state)
        instance->damage = "state";
    if (!get_details(akis_doc_root(details), instance))
        instance->damage = "details";
    if (work && !get_work(akis_doc_root(work), instance))
        instance->damage = "pending work";
    if (instance->data && !yyjson_is_obj(akis_doc_root(instance->data))) {
        instance->damage = "data";
        akis_doc_replace(&instance->data, NULL);
    }
    akis_doc_unref(details);
    akis_doc_unref(work);
    return instance;
}

void akis_freeze(aw_buf *out, const akis_record *record)
{
    akis_begin_object(out, NULL);
    akis_put_id(out, "id", &record->id);
    akis_put_id(out, "definition", &record->definition);
    akis_put_string(out, "key", record->key);
    akis_put_string(out, "state", record->state);
    akis_put_str(out, "status", (aw_str){&record->status, 1});
    akis_put_int(out, "revision", record->revision);
    akis_put_int(out, "createdAt", record->created_ms);
    akis_put_int(out, "modifiedAt", record->modified_ms);
    akis_put_json(out, "details", record->details);
    akis_put_json(out, "data", record->data);
    akis_end_object(out);
}

static const char *thaw_string(aw_arena *arena, akis_value *object, const char *name)
{
    aw_str text = akis_value_str(akis_get(object, name));
    return text.data ? aw_arena_dup(arena, text) : NULL;
}

static aw_str thaw_json(aw_arena *arena, akis_value *object, const char *name)
{
    akis_doc *doc = get_doc(object, name);
    aw_str text = akis_doc_text(doc);
    if (doc)
        text.data = aw_arena_dup(arena, text);
    akis_doc_unref(doc);
    return text;
}

bool akis_thaw(aw_str frozen, aw_arena *arena, akis_record *record)
{
    aw_scope *aside = akis_step_aside(frozen.size);
    akis_doc *doc = akis_doc_of(frozen);
    akis_value *object = akis_doc_root(doc);
    *record = (akis_record){
        .key = thaw_string(arena, object, "key"),
        .state = thaw_string(arena, object, "state"),
        .status = (akis_get_string(object, "status") ?: "")[0],
        .revision = akis_get_int(object, "revision"),
        .created_ms = akis_get_int(object, "createdAt"),
        .modified_ms = akis_get_int(object, "modifiedAt"),
        .details = thaw_json(arena, object, "details"),
        .data = thaw_json(arena, object, "data"),
    };
    bool whole = akis_id_parse(akis_value_str(akis_get(object, "id")), &record->id) &&
                 akis_id_parse(akis_value_str(akis_get(object, "definition")), &record->definition);
    akis_doc_unref(doc);
    akis_step_back(aside);
    return whole;
}
