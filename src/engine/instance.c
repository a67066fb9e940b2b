#include "engine/instance.h"

akis_instance *akis_instance_new(const akis_id *id, const akis_workflow *workflow)
{
    akis_instance *instance = aw_alloc(sizeof *instance);
    instance->references = 1;
    instance->id = *id;
    instance->workflow = workflow;
    instance->state = workflow->initial;
    return instance;
}

akis_instance *akis_instance_ref(akis_instance *instance)
{
    instance->references++;
    return instance;
}

void akis_instance_unref(akis_instance *instance)
{
    if (!instance || --instance->references)
        return;
    akis_hop_free(instance->hop);
    akis_hop_free(instance->side);
    akis_debt_free(instance->debts.current);
    akis_doc_unref(instance->tags);
    akis_doc_unref(instance->data);
    akis_doc_unref(instance->first.data);
    akis_actor_set(&instance->creator, nullptr);
    akis_actor_set(&instance->modifier, nullptr);
    akis_actor_set(&instance->previous, nullptr);
    akis_kin_free(&instance->kin);
    akis_instance_unref(instance->child);
    akis_instance_unref(instance->parent);
    akis_doc_unref(instance->incident);
    for (size_t i = 0; i < instance->lease_count; i++)
        free(instance->leases[i].name);
    free(instance->leases);
    free(instance->key);
    free(instance->stage);
    free(instance->timers);
    free(instance->receipts);
    free(instance);
}

const akis_instance *akis_leaf(const akis_instance *instance)
{
    while (instance->child)
        instance = instance->child;
    return instance;
}

bool akis_family_rests(const akis_instance *instance)
{
    while (instance->child && !akis_is_at_work(instance))
        instance = instance->child;
    /* A child that is awaited but not there is yet to start, or its end is yet to be heard of. */
    return !akis_is_at_work(instance) && !akis_awaits_child(instance);
}

akis_status akis_effective_status(const akis_instance *instance)
{
    return akis_family_rests(instance) ? akis_leaf(instance)->status : AKIS_STATUS_BUSY;
}

const char *akis_link_outcome(const akis_instance *parent, const akis_instance *child)
{
    bool awaited = akis_is_open_branch(parent, &child->id);
    if (!akis_is_terminal(child))
        return awaited || child->kin.type == 'P' ? nullptr : "canceled";
    return child->status == AKIS_FAULTED ? "faulted" : child->canceled ? "canceled" : "completed";
}

akis_id akis_link_id(const akis_id *child)
{
    return AKIS_DIGEST(akis_id_bytes(child), AW_STR("link"));
}

int64_t akis_pause_token(const akis_instance *instance)
{
    if (instance->kin.type != 'S' || !instance->pause.number)
        return instance->pause.number;
    return (int64_t)(aw_hash(akis_id_bytes(&instance->id), 0) >> 16) + instance->pause.number;
}

akis_kin akis_kin_under(const akis_instance *parent, char type)
{
    akis_kin kin = {type, .root = parent->kin.type ? parent->kin.root : parent->id,
                    .parent_state = aw_strdup(parent->state->key)};
    *AW_PUSH(kin.ancestors, kin.ancestor_count) = parent->id;
    for (size_t i = 0; parent->kin.type == 'S' && i < parent->kin.ancestor_count; i++)
        *AW_PUSH(kin.ancestors, kin.ancestor_count) = parent->kin.ancestors[i];
    return kin;
}

void akis_kin_free(akis_kin *kin)
{
    free(kin->ancestors);
    free(kin->parent_state);
    *kin = (akis_kin){};
}

int64_t akis_instance_due_ms(const akis_instance *instance)
{
    int64_t times[] = {instance->timer_count ? instance->timers[0].due_ms : 0,
                       instance->pause.due_ms, instance->timeout_ms};
    if (akis_is_asleep(instance)) { /* Only the timeout does not wait for the chain to end. */
        times[0] = instance->hop->wake_ms;
        times[1] = 0;
        times[2] = akis_command_ends(&instance->hop->command) ? 0 : times[2];
    }
    int64_t first_ms = 0;
    for (size_t i = 0; i < AW_COUNT(times); i++) {
        if (times[i] && (!first_ms || times[i] < first_ms))
            first_ms = times[i];
    }
    return akis_is_terminal(instance) ? 0 : first_ms;
}

akis_version_chars akis_data_version(const akis_instance *instance)
{
    akis_version_chars text;
    char *at = text.chars;
    for (size_t i = 0; i < AW_COUNT(instance->version); i++) {
        at += aw_print_int(at, instance->version[i]);
        *at++ = '.';
    }
    at[-1] = '\0';
    return text;
}

akis_hop *akis_hop_new(akis_instance *instance, akis_command *command)
{
    akis_hop *hop = aw_alloc(sizeof *hop);
    hop->command = *command;
    hop->from = instance->state;
    hop->number = ++instance->hops;
    hop->completes = akis_command_ends(command);
    *command = (akis_command){};
    return hop;
}

void akis_hop_free(akis_hop *hop)
{
    if (!hop)
        return;
    akis_command_free(&hop->command);
    akis_progress_free(&hop->tasks);
    free(hop);
}

akis_task_list akis_hop_tasks(const akis_instance *instance, const akis_hop *hop)
{
    if (hop->step == AKIS_STEP_UNDO && instance->debts.current)
        return (akis_task_list){instance->debts.current->entry->compensation, 1};
    if (hop->step == AKIS_STEP_EXECUTE)
        return hop->command.transition->tasks;
    /* A new instance has never entered the state that it starts from. */
    if (hop->step == AKIS_STEP_EXIT && !akis_command_is(&hop->command, AKIS_START))
        return instance->state->on_exits;
    bool enters = hop->step == AKIS_STEP_ENTER && !akis_command_is(&hop->command, AKIS_ABANDON);
    return enters ? instance->state->on_entries : (akis_task_list){};
}

void akis_command_free(akis_command *command)
{
    akis_doc_unref(command->notice);
    akis_doc_unref(command->payload);
    akis_doc_unref(command->tags);
    akis_doc_unref(command->origin);
    free(command->stage);
    *command = (akis_command){};
}

void akis_actor_set(akis_actor *actor, akis_doc *origin)
{
    akis_value *caller = akis_get(akis_doc_root(origin), "caller");
    free(actor->id);
    free(actor->subject);
    actor->id = aw_strdup(akis_get_string(caller, "id"));
    actor->subject = aw_strdup(akis_get_string(caller, "subject"));
}
