/* What the files that build a workflow share. */
#pragma once

#include "model/build.h"
#include "model/node.h"

struct akis_builder {
    const akis_component *component;
    const akis_sources *sources;
    akis_workflow *workflow;
    akis_reader reader;
    aw_map compiled; /* Programs by the path of their file. */

    /* What was taken from `sources`, as the members of two JSON objects. */
    aw_buf files, components;
    aw_map bundled;

    akis_node *expected; /* Names of transitions, to look for when all have been built. */
    size_t expected_count;
};

/* bundle.c. These ask the sources, and note what they gave for the bundle. */
int akis_builder_read(akis_builder *b, const char *path, aw_str *text, aw_error *err);
const akis_component *akis_builder_find(akis_builder *b, akis_component_kind kind,
                                        const akis_reference *reference);
void akis_builder_seal(akis_builder *b);

/* builder.c. A reference is an object, or just a key. Its `key` is null after a fault. */
akis_reference akis_read_reference(akis_builder *b, akis_node node, akis_component_kind kind);

/* Reads a reference and resolves it. null, with a finding, if it cannot. The component's document
 * lives as long as the workflow. */
const akis_component *akis_build_reference(akis_builder *b, akis_node node,
                                           akis_component_kind kind);

/* Reports a fault later, unless the string in `node` turns out to be the key of a transition. */
void akis_expect_transition(akis_builder *b, akis_node node);

/* A positive ISO 8601 duration. Zero if it is absent. */
int64_t akis_read_duration(akis_node node);

/* Has the workflow release `thing` when it is freed. */
void akis_builder_own(akis_builder *b, void (*release)(void *thing), void *thing);

/* Makes the workflow the owner of a reference to `doc`. */
akis_doc *akis_builder_keep(akis_builder *b, akis_doc *doc);

/* build_script.c. Each gives null where there is no script. */
akis_program *akis_build_script(akis_builder *b, akis_node node, akis_handler needed);
akis_program *akis_build_rule(akis_builder *b, akis_node node);
akis_program *akis_build_any_script(akis_builder *b, akis_node node); /* Whatever it exports. */
akis_program *akis_build_event(akis_builder *b, akis_node node);
bool akis_is_script_path(akis_node node);

/* build_subflow.c */
const akis_subflow *akis_build_subflow(akis_builder *b, akis_node state);

/* forgetful.c. Checks that a workflow without history runs to its end in one go. */
void akis_check_forgetful(akis_builder *b, akis_node attributes);

/* build_transitions.c. The states must be known by then. */
/* `source` is the state that declares them, or null for the shared ones. */
akis_transitions akis_build_transitions(akis_builder *b, akis_node list, const akis_state *source);
void akis_build_deadline(akis_builder *b, akis_node node, akis_transition *timeout);
akis_execution akis_read_execution(akis_node owner, akis_execution otherwise);
const akis_transition *akis_build_special(akis_builder *b, akis_node node,
                                          akis_transition_kind kind);
void akis_order_automatic(akis_builder *b, akis_node list, akis_state *state);

static inline void *akis_builder_alloc(akis_builder *b, size_t count, size_t size)
{
    return aw_arena_alloc(&b->workflow->arena, count * size);
}
