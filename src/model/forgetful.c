/* What `"history": "none"` asks of a workflow: that nothing in it waits. */
#include "model/builder.h"

#define BECAUSE "is not allowed with \"history\": \"none\""

static void check_state(akis_node node, const akis_state *state)
{
    if (state->long_poll)
        akis_fault(akis_member(node, "interaction"), BECAUSE);
    if (state->type == AKIS_WIZARD)
        akis_fault(akis_member(node, "stateType"), BECAUSE);
    if (state->subtype >= AKIS_SUBTYPE_SUSPENDED && state->subtype <= AKIS_SUBTYPE_HUMAN)
        akis_fault(akis_member(node, "subType"), BECAUSE);
    if (state->automatic_count < state->transitions.count)
        akis_fault(akis_member(node, "transitions"), "one that is not automatic " BECAUSE);
}

static bool leads_to_marked(const akis_workflow *workflow, const akis_state *state,
                            const bool *marked)
{
    for (size_t i = 0; i < state->automatic_count; i++) {
        if (marked[(state->automatic[i]->target ?: state) - workflow->declared])
            return true;
    }
    return false;
}

/* Backwards, since most transitions lead to a later state: then one round marks them all. */
static void mark_those_that_finish(const akis_workflow *workflow, bool *marked)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = workflow->declared_count; i-- > 0;) {
            const akis_state *state = &workflow->declared[i];
            if (!marked[i] &&
                (state->type == AKIS_FINISH || leads_to_marked(workflow, state, marked)))
                changed = marked[i] = true;
        }
    }
}

void akis_check_forgetful(akis_builder *b, akis_node attributes)
{
    static const char *const waiting[] = {"cancel", "exit", "updateData", "timeout"};
    const akis_workflow *workflow = b->workflow;
    for (size_t i = 0; i < AW_COUNT(waiting); i++) {
        if (akis_member(attributes, waiting[i]).value)
            akis_fault(akis_member(attributes, waiting[i]), BECAUSE);
    }
    if (workflow->shared.count)
        akis_fault(akis_member(attributes, "sharedTransitions"), BECAUSE);

    size_t count;
    akis_node *nodes = akis_node_items(akis_member(attributes, "states"), &count);
    bool *finishes = aw_arena_alloc(&b->reader.scratch, count * sizeof *finishes);
    mark_those_that_finish(workflow, finishes);
    for (size_t i = 0; i < count; i++) {
        check_state(nodes[i], &workflow->declared[i]);
        if (!finishes[i])
            akis_fault(nodes[i], "a state that leads to no finish state " BECAUSE);
    }
}
