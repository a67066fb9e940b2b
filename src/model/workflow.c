#include "model/workflow.h"

void akis_workflow_free(akis_workflow *workflow)
{
    if (!workflow)
        return;
    for (size_t i = workflow->possession_count; i > 0; i--)
        workflow->possessions[i - 1].release(workflow->possessions[i - 1].thing);
    akis_doc_unref(workflow->bundle);
    aw_map_free(&workflow->states);
    aw_map_free(&workflow->own_transitions);
    aw_arena_free(&workflow->arena);
    free(workflow->possessions);
    free(workflow);
}

const akis_state *akis_workflow_state(const akis_workflow *workflow, const char *key)
{
    return aw_map_get(&workflow->states, aw_str_of(key));
}

const akis_transition *akis_workflow_transition(const akis_workflow *workflow,
                                                const akis_state *from, akis_transition_kind kind,
                                                const char *key)
{
    akis_transitions among = {(akis_transition *)workflow->special[kind], 1};
    if (kind == AKIS_OWN || kind == AKIS_SHARED)
        among = kind == AKIS_OWN ? from->transitions : workflow->shared;
    for (size_t i = 0; key && among.items && i < among.count; i++) {
        if (strcmp(among.items[i].key, key) == 0)
            return &among.items[i];
    }
    return nullptr;
}

akis_transition_kind akis_aliased_kind(const char *name)
{
    return strcmp(name, "cancel") == 0               ? AKIS_CANCEL
           : strcmp(name, "exit") == 0               ? AKIS_EXIT
           : strcmp(name, "update-parent-data") == 0 ? AKIS_UPDATE
                                                     : AKIS_OWN;
}

const akis_transition *akis_named_transition(const akis_workflow *workflow, const akis_state *state,
                                             const char *name)
{
    const akis_transition *elsewhere = workflow->special[akis_aliased_kind(name)];
    for (akis_transition_kind kind = AKIS_CANCEL; kind <= AKIS_EXIT; kind++) {
        const akis_transition *special = akis_workflow_transition(workflow, nullptr, kind, name);
        if (special && akis_is_available(special, state))
            return special;
        elsewhere = special ?: elsewhere;
    }
    return akis_workflow_transition(workflow, state, AKIS_OWN, name)
               ?: akis_workflow_transition(workflow, nullptr, AKIS_SHARED, name) ?: elsewhere;
}

const akis_transition *akis_any_transition(const akis_workflow *workflow, const akis_state *from,
                                           const char *key)
{
    return akis_named_transition(workflow, from ?: workflow->initial, key)
               ?: aw_map_get(&workflow->own_transitions, aw_str_of(key));
}

const akis_transition *akis_event_transition(const akis_workflow *workflow, const akis_state *state,
                                             const char *name)
{
    const akis_transition *transition = akis_named_transition(workflow, state, name);
    return transition && transition->trigger == AKIS_EVENT && akis_is_available(transition, state)
               ? transition
               : nullptr;
}

const akis_transition *akis_first_event_transition(const akis_workflow *workflow, const char *name)
{
    const akis_transition *found = nullptr;
    const akis_transition *shared = akis_workflow_transition(workflow, nullptr, AKIS_SHARED, name);
    if (shared && shared->trigger == AKIS_EVENT) {
        for (size_t i = 0; !found && i < workflow->declared_count; i++)
            found = akis_event_transition(workflow, &workflow->declared[i], name);
        return found;
    }
    const akis_transition *own = aw_map_get(&workflow->own_transitions, aw_str_of(name));
    for (; !found && own; own = own->namesake)
        found = akis_event_transition(workflow, own->source, name);
    return found;
}

bool akis_is_available(const akis_transition *transition, const akis_state *state)
{
    for (size_t i = 0; i < transition->available_count; i++) {
        if (transition->available_in[i].state == state)
            return true;
    }
    return transition->available_count == 0;
}

const akis_transition *akis_next_transition(const akis_workflow *workflow, const akis_state *state,
                                            size_t *cursor)
{
    size_t own = state->transitions.count;
    if (*cursor < own)
        return &state->transitions.items[(*cursor)++];
    while (*cursor - own < workflow->shared.count) {
        const akis_transition *shared = &workflow->shared.items[(*cursor)++ - own];
        if (akis_is_available(shared, state) &&
            !akis_workflow_transition(workflow, state, AKIS_OWN, shared->key))
            return shared;
    }
    return nullptr;
}

bool akis_parent_keeps(const akis_transition *transition, const akis_state *state)
{
    return transition && akis_is_available(transition, state) &&
           (transition->kind != AKIS_OWN || transition->trigger == AKIS_EVENT);
}

bool akis_is_offered_over_subflow(const akis_transition *transition, const akis_state *state)
{
    return transition->kind > AKIS_SHARED ||
           (transition->kind == AKIS_SHARED && (transition->target ?: state) == state);
}

bool akis_rests_busy(const akis_state *state)
{
    return state->subtype == AKIS_SUBTYPE_BUSY ||
           (!state->subflow && state->automatic_count > 0 &&
            state->automatic_count == state->transitions.count);
}
