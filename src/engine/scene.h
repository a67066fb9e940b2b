/* Calls scripts, and shows them their `context`. */
#pragma once

#include "engine/run.h"

/* What a script can see. Only the engine is always there, and the instance or the function. */
typedef struct akis_scene {
    akis_engine *engine;
    const akis_instance *instance;
    akis_run *run; /* Committed if the script turns out to be slow. */
    const akis_hop *hop;
    akis_doc *origin;
    akis_doc *body; /* In place of the hop's. */

    const akis_workflow *function; /* Or the extension; or the workflow, before an instance. */
    const akis_progress *progress; /* In place of the hop's. */
    akis_doc *event;
    akis_value *incident; /* In place of the instance's open one. */
    aw_str raw_body;

    /* For a task's mapping. */
    const akis_entry *entry;
    size_t index; /* Of the entry in its list. */
    akis_attempt *attempt;
    akis_doc *task, *response;
} akis_scene;

static inline akis_scene akis_scene_of(akis_run *run, const akis_hop *hop)
{
    return (akis_scene){run->engine, run->instance, run, hop, .origin = hop->command.origin};
}

/* context.c. See akis_call. */
void akis_scene_describe(const akis_scene *scene, akis_context_member member, aw_buf *out);

/* invocation.c. Suspends; see akis_scripts.call. */
int akis_scene_call(const akis_scene *scene, akis_program *program, akis_handler handler,
                    akis_doc **result, aw_error *err);

/* scene.c. The same for a handler that must return nothing, or `{ data, ... }`. */
int akis_scene_respond(const akis_scene *scene, akis_program *program, akis_handler handler,
                       akis_doc **result, aw_error *err);

/* A rule. No rule is true. */
int akis_scene_test(const akis_scene *scene, akis_program *rule, bool *truth, aw_error *err);

/* When a scheduled transition or the timeout is due, counting from now. */
int akis_scene_due(const akis_scene *scene, const akis_transition *transition, int64_t *due_ms,
                   aw_error *err);

/* The same for every try of one task in one hop of one instance. */
akis_id akis_scene_idempotency_key(const akis_scene *scene);
