/* The work that an instance has in hand or in its inbox. */
#include "base/aside.h"
#include "base/text.h"
#include "engine/codec.h"
#include "engine/fields.h"

void akis_encode_transition(aw_buf *out, const akis_transition *transition)
{
    akis_put_str(out, "kind", akis_word_at(AKIS_KINDS, transition->kind));
    akis_put_string(out, "transition", transition->key);
    akis_put_string(out, "of", transition->source ? transition->source->key : nullptr);
}

const akis_transition *akis_decode_transition(akis_value *object, const akis_workflow *workflow)
{
    int kind = akis_word_index(AKIS_KINDS, akis_value_str(akis_get(object, "kind")));
    const akis_state *source = akis_workflow_state(workflow, akis_get_string(object, "of"));
    if (kind < 0 || (kind == AKIS_OWN && !source))
        return nullptr;
    return akis_workflow_transition(workflow, source, (akis_transition_kind)kind,
                                    akis_get_string(object, "transition"));
}

static void put_command(akis_draft *draft, const akis_command *command)
{
    aw_buf *out = &draft->text;
    if (command->transition)
        akis_encode_transition(out, command->transition);
    akis_put_count(out, "pause", command->pause);
    akis_put_doc(out, "notice", command->notice);
    akis_put_flag(out, "fromParent", command->from_parent);
    akis_draft_put(draft, "payload", command->payload);
    akis_put_doc(out, "tags", command->tags);
    akis_put_string(out, "stage", command->stage);
    akis_put_doc(out, "origin", command->origin);
}

static bool get_command(akis_value *object, const akis_workflow *workflow, akis_command *command)
{
    *command = (akis_command){
        .transition = akis_decode_transition(object, workflow),
        .pause = akis_get_int(object, "pause"),
        .notice = akis_get_doc(object, "notice"),
        .from_parent = akis_get_bool(object, "fromParent"),
        .payload = akis_get_doc(object, "payload"),
        .tags = akis_get_doc(object, "tags"),
        .stage = akis_get_copy(object, "stage"),
        .origin = akis_get_doc(object, "origin"),
    };
    return akis_command_is_set(command);
}

void akis_encode_message(aw_buf *out, const akis_command *command, const akis_id *receipt)
{
    akis_draft draft = {};
    akis_begin_object(&draft.text, nullptr);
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
    bool whole = get_command(message, instance->workflow, command);
    *has_receipt = akis_id_parse(akis_value_str(akis_get(message, "receipt")), receipt);
    akis_doc_unref(doc);
    akis_step_back(aside);
    return whole;
}

static void put_hop(akis_draft *draft, const char *name, const akis_hop *hop,
                    akis_first_delta first)
{
    aw_buf *out = &draft->text;
    if (!hop)
        return;
    akis_begin_object(out, name);
    akis_command command = hop->command;
    if (akis_is_first_delta(command.payload, first)) {
        akis_put_bool(out, "isFirst", true);
        command.payload = nullptr;
    }
    put_command(draft, &command);
    akis_put_string(out, "from", hop->from->key);
    akis_put_int(out, "number", hop->number);
    akis_put_count(out, "depth", hop->depth);
    akis_put_flag(out, "completes", hop->completes);
    akis_put_str(out, "step", akis_word_at(AKIS_STEPS, hop->step));
    akis_put_count(out, "group", (int64_t)hop->group);
    akis_put_count(out, "exitsDone", (int64_t)hop->exits_done);
    akis_put_flag(out, "byBoundary", hop->by_boundary);
    akis_put_count(out, "wakeAt", hop->wake_ms);
    if (hop->reroute) {
        akis_begin_object(out, "reroute");
        akis_encode_transition(out, hop->reroute);
        akis_end_object(out);
    }
    akis_encode_progress(draft, &hop->tasks);
    akis_end_object(out);
}

static bool get_hop(akis_value *object, const akis_instance *instance, akis_hop **found)
{
    if (!object)
        return true;
    akis_hop *hop = *found = aw_alloc(sizeof *hop);
    int step = akis_word_index(AKIS_STEPS, akis_value_str(akis_get(object, "step")));
    hop->from = akis_workflow_state(instance->workflow, akis_get_string(object, "from"));
    if (step < 0 || !hop->from || !get_command(object, instance->workflow, &hop->command))
        return false;
    if (akis_get_bool(object, "isFirst"))
        akis_doc_replace(&hop->command.payload, akis_first_delta_doc(instance->first));
    hop->step = (akis_step)step;
    hop->number = akis_get_int(object, "number");
    hop->depth = akis_get_int(object, "depth");
    hop->completes = akis_get_bool(object, "completes");
    hop->group = (size_t)akis_get_int(object, "group");
    hop->exits_done = (size_t)akis_get_int(object, "exitsDone");
    hop->by_boundary = akis_get_bool(object, "byBoundary");
    hop->wake_ms = akis_get_int(object, "wakeAt");
    hop->reroute = akis_decode_transition(akis_get(object, "reroute"), instance->workflow);
    if (!akis_decode_progress(object, &hop->tasks))
        return false;
    if (!hop->command.transition)
        return hop->step >= AKIS_STEP_SUBFLOW;
    size_t tasks = akis_hop_tasks(instance, hop).count;
    return hop->group <= tasks && hop->tasks.attempt_count <= tasks - hop->group;
}

void akis_encode_work(akis_draft *draft, const akis_instance *instance)
{
    aw_buf *out = &draft->text;
    akis_begin_object(out, nullptr);
    put_hop(draft, "hop", instance->hop, instance->first);
    put_hop(draft, "side", instance->side, instance->first);
    if (instance->debts.current) {
        akis_begin_object(out, "debt");
        akis_encode_debt(draft, instance->debts.current);
        akis_end_object(out);
    }
    if (instance->ending)
        akis_put_str(out, "ending", (aw_str){&(char){(char)instance->ending}, 1});
    akis_put_count(out, "journal", instance->has_journal ? instance->revision : 0);
    akis_put_count(out, "recoveries", instance->recoveries);
    akis_begin_array(out, "receipts");
    for (size_t i = 0; i < instance->receipt_count; i++)
        akis_put_id(out, nullptr, &instance->receipts[i]);
    akis_end_array(out);
    akis_end_object(out);
}

bool akis_decode_work(akis_value *work, akis_instance *instance)
{
    instance->ending = (akis_status)(akis_get_string(work, "ending") ?: "")[0];
    instance->has_journal = akis_get_int(work, "journal") != 0;
    instance->recoveries = akis_get_int(work, "recoveries");
    AKIS_JSON_EACH_ITEM(item, akis_get(work, "receipts")) {
        akis_id_parse(akis_value_str(item), AW_PUSH(instance->receipts, instance->receipt_count));
    }
    akis_value *debt = akis_get(work, "debt");
    if (debt && !(instance->debts.current = akis_decode_debt(debt, instance->workflow)))
        return false;
    bool whole = yyjson_is_obj(work) && get_hop(akis_get(work, "hop"), instance, &instance->hop) &&
                 get_hop(akis_get(work, "side"), instance, &instance->side);
    if (instance->hop)
        instance->hop->tasks.written_in = akis_get_int(work, "journal");
    return whole;
}
