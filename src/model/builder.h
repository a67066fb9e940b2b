/* What the files that build a workflow share. */
#pragma once

#include "model/build.h"
#include "model/node.h"

typedef struct akis_builder {
    const akis_component *component;
    const akis_sources *sources;
    akis_workflow *workflow;
    akis_reader reader;
    aw_map compiled; /* Programs by the path of their file. */

    /* What was taken from `sources`, as the members of two JSON objects. */
    aw_buf files, tasks;
    aw_map bundled;
} akis_builder;

/* bundle.c. These ask the sources, and note what they gave for the bundle. */
int akis_builder_read(void *builder, const char *path, aw_str *text, aw_error *err);
const akis_component *akis_builder_task(akis_builder *b, const char *domain, const char *key,
                                        const char *version);
void akis_builder_seal(akis_builder *b);

/* build_script.c. Each gives NULL where there is no script. */
akis_program *akis_build_task_mapping(akis_builder *b, akis_node node);
akis_program *akis_build_script(akis_builder *b, akis_node node, akis_handler needed);
akis_program *akis_build_rule(akis_builder *b, akis_node node);
bool akis_is_script_path(akis_node node);

/* build_tasks.c */
akis_task_list akis_build_tasks(akis_builder *b, akis_node list);
void akis_build_task(akis_builder *b, akis_node task, akis_entry *entry);

/* build_transitions.c. The states must be known by then. */
akis_transitions akis_build_transitions(akis_builder *b, akis_node list, akis_transition_kind kind);
const akis_transition *akis_build_special(akis_builder *b, akis_node node,
                                          akis_transition_kind kind);
void akis_order_automatic(akis_builder *b, akis_node list, akis_state *state);

static inline void *akis_builder_alloc(akis_builder *b, size_t count, size_t size)
{
    return aw_arena_alloc(&b->workflow->arena, count * size);
}

/* Makes the workflow the owner of a reference to `doc`. */
static inline akis_doc *akis_builder_keep(akis_builder *b, akis_doc *doc)
{
    return *AW_PUSH(b->workflow->docs, b->workflow->doc_count) = doc;
}
