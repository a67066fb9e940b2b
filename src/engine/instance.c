#include "engine/instance.h"

#include <inttypes.h>
#include <stdio.h>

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
    akis_doc_unref(instance->tags);
    akis_doc_unref(instance->data);
    akis_actor_set(&instance->creator, NULL);
    akis_actor_set(&instance->modifier, NULL);
    free(instance->key);
    free(instance->stage);
    free(instance->timers);
    free(instance->receipts);
    free(instance);
}

int64_t akis_instance_due_ms(const akis_instance *instance)
{
    const int64_t times[] = {instance->timer_count ? instance->timers[0].due_ms : 0,
                             instance->timeout_ms, instance->pause.due_ms};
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
    const int64_t *v = instance->version;
    snprintf(text.chars, sizeof text.chars, "%" PRId64 ".%" PRId64 ".%" PRId64, v[0], v[1], v[2]);
    return text;
}

akis_hop *akis_hop_new(akis_instance *instance, akis_command *command)
{
    akis_hop *hop = aw_alloc(sizeof *hop);
    hop->command = *command;
    hop->from = instance->state;
    hop->number = ++instance->hops;
    hop->completes = akis_command_ends(command);
    *command = (akis_command){0};
    return hop;
}

void akis_attempt_free(akis_attempt *attempt)
{
    akis_doc_unref(attempt->request);
    akis_doc_unref(attempt->response);
    akis_doc_unref(attempt->output);
    free(attempt->failure);
    free(attempt->failure_code);
}

void akis_hop_drop_attempts(akis_hop *hop)
{
    for (size_t i = 0; i < hop->attempt_count; i++)
        akis_attempt_free(&hop->attempts[i]);
    free(hop->attempts);
    hop->attempts = NULL;
    hop->attempt_count = 0;
}

void akis_hop_free(akis_hop *hop)
{
    if (!hop)
        return;
    akis_command_free(&hop->command);
    akis_hop_drop_attempts(hop);
    for (size_t i = 0; i < hop->response_count; i++) {
        free(hop->responses[i].slot);
        akis_doc_unref(hop->responses[i].doc);
    }
    free(hop->responses);
    free(hop);
}

akis_task_list akis_hop_tasks(const akis_instance *instance, const akis_hop *hop)
{
    if (hop->step == AKIS_STEP_EXECUTE)
        return hop->command.transition->tasks;
    /* A new instance has never entered the state that it starts from. */
    if (hop->step == AKIS_STEP_EXIT && !akis_command_is(&hop->command, AKIS_START))
        return instance->state->on_exits;
    return hop->step == AKIS_STEP_ENTER ? instance->state->on_entries : (akis_task_list){0};
}

void akis_command_free(akis_command *command)
{
    akis_doc_unref(command->payload);
    akis_doc_unref(command->tags);
    akis_doc_unref(command->origin);
    free(command->stage);
    *command = (akis_command){0};
}

void akis_actor_set(akis_actor *actor, akis_doc *origin)
{
    akis_value *caller = akis_get(akis_doc_root(origin), "caller");
    free(actor->id);
    free(actor->subject);
    actor->id = aw_strdup(akis_get_string(caller, "id"));
    actor->subject = aw_strdup(akis_get_string(caller, "subject"));
}
