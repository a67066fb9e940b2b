#include "model/workflow.h"

void akis_workflow_free(akis_workflow *workflow)
{
    if (!workflow)
        return;
    for (size_t i = 0; i < workflow->program_count; i++)
        workflow->programs[i]->host->free_program(workflow->programs[i]);
    for (size_t i = 0; i < workflow->doc_count; i++)
        akis_doc_unref(workflow->docs[i]);
    akis_doc_unref(workflow->bundle);
    aw_map_free(&workflow->states);
    aw_arena_free(&workflow->arena);
    free(workflow->programs);
    free(workflow->docs);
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
    return NULL;
}

bool akis_is_available(const akis_transition *transition, const akis_state *state)
{
    for (size_t i = 0; i < transition->available_count; i++) {
        if (transition->available_in[i] == state)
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
    return NULL;
}

bool akis_rests_busy(const akis_state *state)
{
    return state->subtype == AKIS_SUBTYPE_BUSY ||
           (state->automatic_count > 0 && state->automatic_count == state->transitions.count);
}
