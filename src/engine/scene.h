/* Calls scripts, and shows them their `context`. */
#pragma once

#include "engine/run.h"

/* Members of `context` that the items of a fan-out share. Ready when zeroed. */
typedef struct akis_shown {
    akis_doc *members[AKIS_CONTEXT_MEMBER_COUNT];
    int64_t changes; /* Of the instance, when they were written. */
} akis_shown;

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
    akis_value *argument;    /* For the handler, after `context`. */
    akis_error_name *thrown; /* Gets the name of what a script throws. */
    akis_doc **returned;     /* If set, gets all that an outputHandler returns. */
    size_t *held_bytes;      /* Counts the documents of all the attempts that go together. */
    akis_id seed;            /* What Idempotency-Keys derive from where there is no hop. */
    aw_buf *journal;         /* Where there is no run, for a fan-out that may be tried again. */

    /* For an item of a fan-out. */
    const struct akis_item *item;
    akis_shown *shown;
    aw_scope *clock; /* Its timeout, which starts anew once its call has its turn. */
} akis_scene;

static inline akis_scene akis_scene_of(akis_run *run, const akis_hop *hop)
{
    return (akis_scene){run->engine, run->instance, run, hop, .origin = hop->command.origin};
}

/* The function or the workflow whose script it is. */
static inline const akis_workflow *akis_scene_owner(const akis_scene *scene)
{
    return scene->function ?: scene->instance->workflow;
}

/* context.c. See akis_call. */
akis_sight akis_scene_show(const akis_scene *scene, akis_context_member member);

/* invocation.c. Suspends; see akis_scripts.call. The second also parses the result. */
int akis_scene_invoke(const akis_scene *scene, akis_program *program, akis_handler handler,
                      akis_doc **result, aw_error *err);
int akis_scene_call(const akis_scene *scene, akis_program *program, akis_handler handler,
                    akis_doc **result, aw_error *err);

void akis_shown_clear(akis_shown *shown);

/* These three do nothing without a run, and may suspend. The first makes a change in the scene's
 * attempt part of the next commit, and the second does so for the response that is being handled.
 */
void akis_scene_note(const akis_scene *scene);
void akis_scene_keep_response(const akis_scene *scene);
int akis_scene_commit(const akis_scene *scene);

/* scene.c. As akis_scene_call, for a handler that must return nothing, or `{ data, ... }`. */
int akis_scene_respond(const akis_scene *scene, akis_program *program, akis_handler handler,
                       akis_doc **result, aw_error *err);

/* The same, but the result is not parsed. */
int akis_scene_respond_in_text(const akis_scene *scene, akis_program *program, akis_handler handler,
                               akis_doc **result, aw_error *err);

/* A rule. No rule is true. */
int akis_scene_test(const akis_scene *scene, akis_program *rule, bool *truth, aw_error *err);

/* When a scheduled transition or the timeout is due, counting from now. */
int akis_scene_due(const akis_scene *scene, const akis_transition *transition, int64_t *due_ms,
                   aw_error *err);

/* The same for every try of one task or item in one hop of one instance, until a retry by hand
 * follows a refusal. */
akis_id akis_scene_idempotency_key(const akis_scene *scene);

/* A script's error could quote a field that is hidden from the caller. Then `err` goes to the log,
 * and says only that `what` failed. Gives its status. May suspend. */
int akis_scene_withhold(const akis_scene *scene, const char *what, aw_error *err);
