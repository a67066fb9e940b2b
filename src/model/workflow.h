/* A workflow as the engine runs it: checked, linked, compiled, and never changed afterwards. */
#pragma once

#include "model/grants.h"
#include "script/script.h"
#include "tasks/task.h"

#include <aw/map.h>

/* The names of each enumeration stand in the order of its values, which are vNext's. */

typedef enum {
    AKIS_INITIAL = 1,
    AKIS_INTERMEDIATE,
    AKIS_FINISH,
    AKIS_SUBFLOW,
    AKIS_WIZARD
} akis_state_type;
#define AKIS_STATE_TYPES " initial intermediate finish subFlow wizard" /* None is 0. */

enum { AKIS_SUBTYPE_BUSY = 5 };
#define AKIS_SUBTYPES "none success error terminated suspended busy human cancelled timeout"

typedef enum { AKIS_MANUAL, AKIS_AUTOMATIC, AKIS_SCHEDULED, AKIS_EVENT } akis_trigger;
#define AKIS_TRIGGERS "manual automatic scheduled event"

typedef enum { AKIS_BUMP_NONE, AKIS_BUMP_PATCH, AKIS_BUMP_MINOR, AKIS_BUMP_MAJOR } akis_bump;
#define AKIS_BUMPS "None Patch Minor Major"

/* Where a transition is declared. */
typedef enum {
    AKIS_OWN,
    AKIS_SHARED,
    AKIS_START,
    AKIS_CANCEL,
    AKIS_UPDATE,
    AKIS_EXIT,
    AKIS_TIMEOUT,
    AKIS_KIND_COUNT
} akis_transition_kind;
#define AKIS_KINDS "stateTransition sharedTransition start cancel updateData exit timeout"

typedef struct akis_entry {
    const char *key;  /* Names it in history and incidents. */
    const char *slot; /* Its name in `context.taskResponse`, or NULL. */
    int64_t order;
    const akis_task_type *type;
    akis_doc *config;
    akis_program *mapping;
} akis_entry;

/* In ascending order. Entries of equal order run together. */
typedef struct akis_task_list {
    akis_entry *entries;
    size_t count;
} akis_task_list;

typedef struct akis_state akis_state;

typedef struct akis_transition {
    const char *key;
    akis_transition_kind kind;
    akis_trigger trigger;
    const akis_state *target; /* NULL for $self. */
    akis_bump bump;
    int64_t priority; /* Among automatic ones, lowest first. */
    akis_program *rule, *mapping, *timer;
    int64_t delay_ms; /* When there is no `timer`, or the workflow timeout's fails. */
    akis_task_list tasks;
    const akis_state **available_in; /* None means every state. */
    size_t available_count;
    akis_value *labels, *annotations;
} akis_transition;

typedef struct akis_transitions {
    akis_transition *items;
    size_t count;
} akis_transitions;

typedef struct akis_long_poll {
    bool terminate;
    bool sets_window; /* `fallback_seconds` was given, and is not just the default. */
    int64_t fallback_seconds;

    /* Who is shown it. At most one of the two is given. */
    akis_grants roles;
    akis_program *rule;
} akis_long_poll;

struct akis_state {
    const char *key;
    akis_state_type type;
    int subtype;
    akis_value *labels;
    akis_task_list on_entries, on_exits;
    akis_transitions transitions;
    const akis_transition **automatic; /* In the order in which they are tried. */
    size_t automatic_count;
    const akis_long_poll *long_poll;
};

typedef struct akis_workflow {
    const char *domain, *key, *version;

    /* All that it was built from, and the digest of that. Instances are tied to the revision. */
    akis_doc *bundle;
    akis_id revision;

    aw_map states;
    const akis_state *initial;
    akis_transitions shared;
    const akis_transition *special[AKIS_KIND_COUNT]; /* From AKIS_START on. Only that is certain. */
    akis_program *output;
    akis_value *example; /* A body to start it with, for people to try. May be NULL. */

    aw_arena arena;
    akis_program **programs;
    akis_doc **docs;
    size_t program_count, doc_count;
} akis_workflow;

void akis_workflow_free(akis_workflow *workflow);

const akis_state *akis_workflow_state(const akis_workflow *workflow, const char *key);

/* The transition of that kind and key, or NULL. `from` matters to AKIS_OWN alone. */
const akis_transition *akis_workflow_transition(const akis_workflow *workflow,
                                                const akis_state *from, akis_transition_kind kind,
                                                const char *key);

bool akis_is_available(const akis_transition *transition, const akis_state *state);

/* Visits the state's own transitions, then the shared ones that are available in it, then gives
 * NULL. `*cursor` starts at 0. */
const akis_transition *akis_next_transition(const akis_workflow *workflow, const akis_state *state,
                                            size_t *cursor);

/* Whether an instance that stops in the state stays Busy there. */
bool akis_rests_busy(const akis_state *state);
