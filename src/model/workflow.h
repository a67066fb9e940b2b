/* A workflow as the engine runs it: checked, linked, compiled, and never changed afterwards. */
#pragma once

#include "model/function.h"
#include "model/schedule.h"
#include "model/shape.h"
#include "model/view.h"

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

enum { AKIS_SUBTYPE_SUSPENDED = 4, AKIS_SUBTYPE_BUSY, AKIS_SUBTYPE_HUMAN };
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
    AKIS_ABANDON, /* Nowhere: it ends a child that has no cancel to take. */
    AKIS_KIND_COUNT
} akis_transition_kind;
#define AKIS_KINDS "stateTransition sharedTransition start cancel updateData exit timeout abandon"

/* Whether a caller waits for the outcome, if the definition has a say. */
typedef enum { AKIS_AS_ASKED, AKIS_SYNCHRONOUS, AKIS_ASYNCHRONOUS } akis_execution;

typedef struct akis_state akis_state;

typedef struct akis_availability {
    const akis_state *state;
    akis_grants roles; /* Beside the transition's own. */
} akis_availability;

typedef enum { AKIS_ACQUIRE, AKIS_RELEASE, AKIS_EXTEND } akis_lock_action;

typedef struct akis_resource_lock {
    akis_program *name;
    akis_lock_action action;
    int64_t ttl_ms;
    bool rejects; /* A conflict refuses the transition, and does not fault the instance. */
} akis_resource_lock;

typedef struct akis_transition {
    const char *key;
    akis_transition_kind kind;
    akis_trigger trigger;
    const akis_state *source;               /* That declares it, if it is AKIS_OWN. */
    const akis_state *target;               /* null for $self. */
    const struct akis_transition *namesake; /* Of an AKIS_OWN: the next state's with that key. */
    akis_bump bump;
    int64_t priority; /* Among automatic ones, lowest first. */
    akis_program *rule, *mapping, *timer, *event;
    int64_t delay_ms; /* When there is no `timer`, or the workflow timeout's fails. */
    akis_task_list tasks;
    akis_availability *available_in; /* None means every state. */
    size_t available_count;
    akis_grants roles;
    akis_shapes schemas;
    akis_views views;
    const akis_resource_lock *lock;
    akis_execution execution; /* Its own, or else the workflow's. */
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

typedef struct akis_subflow {
    akis_reference process;
    akis_program *mapping;
    akis_bump bump;                         /* For what comes back. */
    akis_value *overrides, *view_overrides; /* As they were written; see overrides.h. */
} akis_subflow;

typedef struct akis_state_notification {
    akis_program *rule, *mapping;
} akis_state_notification;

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
    const akis_subflow *subflow;
    const akis_boundary *boundary;
    akis_grants query_roles;
    akis_aliases aliases;
    const akis_state_notification *notifications;
    size_t notification_count;
    akis_views views;
};

typedef struct akis_possession {
    void (*release)(void *thing);
    void *thing;
} akis_possession;

typedef struct akis_workflow {
    const char *domain, *key, *version;

    /* All that it was built from, and the digest of that. Instances are tied to the revision. */
    akis_doc *bundle;
    akis_id revision;

    aw_map states;
    const akis_state *declared; /* The same, in the order of the definition. */
    size_t declared_count;
    const akis_state *initial;
    aw_map own_transitions; /* By key, the first that a state declares. */
    akis_transitions shared;
    const akis_transition *special[AKIS_KIND_COUNT]; /* From AKIS_START on. Only that is certain. */
    akis_program *output, *event;
    akis_value *example; /* A body to start it with, for people to try. May be null. */
    const akis_boundary *boundary;
    const akis_schedule *schedule;
    const akis_shape *master;
    akis_grants query_roles;
    const akis_field_rules *field_rules;
    akis_references functions, extensions;
    akis_execution execution;
    bool forgets;             /* It keeps no history. */
    bool keeps_keys;          /* A business key is never free again. */
    bool compensates;         /* Some task entry has a compensation. */
    bool has_events;          /* Some transition is an event's. */
    bool may_wait_for_people; /* It has a human state, or a subflow, which may have one. */
    bool has_children;        /* It may start subflows or subprocesses. */
    bool
        inherits_readers; /* A subflow with no queryRoles for all its states, under one that has. */
    bool guards_by_data;  /* What a caller is shown may depend on the data. */

    /* A function or an extension is built as a workflow that has this, and no states. */
    const akis_function *function;

    aw_arena arena;
    akis_possession *possessions;
    size_t possession_count;
} akis_workflow;

void akis_workflow_free(akis_workflow *workflow);

const akis_state *akis_workflow_state(const akis_workflow *workflow, const char *key);

/* The transition of that kind and key, or null. `from` matters to AKIS_OWN alone. */
const akis_transition *akis_workflow_transition(const akis_workflow *workflow,
                                                const akis_state *from, akis_transition_kind kind,
                                                const char *key);

/* For a boundary or an event: the one that `from`, which may be null, offers under that key, or
 * else any that the workflow has. */
const akis_transition *akis_any_transition(const akis_workflow *workflow, const akis_state *from,
                                           const char *key);

/* What a caller means by `name` in that state, where it need not be available. May be null. */
const akis_transition *akis_named_transition(const akis_workflow *workflow, const akis_state *state,
                                             const char *name);

/* The transition that an event of that name takes in `state`; or in the first state that has one.
 * null if there is none. */
const akis_transition *akis_event_transition(const akis_workflow *workflow, const akis_state *state,
                                             const char *name);
const akis_transition *akis_first_event_transition(const akis_workflow *workflow, const char *name);

/* The kind of transition that `name` is vNext's alias for, or AKIS_OWN. */
akis_transition_kind akis_aliased_kind(const char *name);

bool akis_is_available(const akis_transition *transition, const akis_state *state);

/* Visits the state's own transitions, then the shared ones that are available in it, then gives
 * null. `*cursor` starts at 0. */
const akis_transition *akis_next_transition(const akis_workflow *workflow, const akis_state *state,
                                            size_t *cursor);

/* While the subflow of `state` is open: whether a request for `transition`, which may be null, is
 * the parent's and not passed on; and whether the parent then takes it. */
bool akis_parent_keeps(const akis_transition *transition, const akis_state *state);
bool akis_is_offered_over_subflow(const akis_transition *transition, const akis_state *state);

static inline bool akis_may_reject(const akis_transition *transition)
{
    return transition && transition->lock && transition->lock->rejects;
}

/* Who may read an instance in that state. */
static inline akis_grants akis_readers_in(const akis_workflow *workflow, const akis_state *state)
{
    return state && state->query_roles.count ? state->query_roles : workflow->query_roles;
}

/* The member of a definition's attributes that stands for `inherits_readers`. */
#define AKIS_INHERITS_READERS "$inheritsReaders"

/* Whether an instance that stops in the state stays Busy there. */
bool akis_rests_busy(const akis_state *state);
