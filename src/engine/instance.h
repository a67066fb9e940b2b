/* An instance in memory.
 *
 * Its writer changes it only between suspensions, a whole step at a time. So whenever another task
 * gets to look, it is a point that the pipeline can resume from, and may be committed as it is.
 * Once it has been handed to a reader it never changes again. */
#pragma once

#include "engine/debts.h"
#include "engine/first_delta.h"
#include "store/store.h"

typedef enum {
    AKIS_ACTIVE = 'A',
    AKIS_STATUS_BUSY = 'B',
    AKIS_COMPLETED = 'C',
    AKIS_FAULTED = 'F',
} akis_status;

/* What is asked of an instance: by a caller, a rule, a timer or a relative. It has one of the first
 * three members. */
typedef struct akis_command {
    const akis_transition *transition;
    int64_t pause;    /* To resume from. */
    akis_doc *notice; /* That its subflow has ended, or its parent faulted; see letters.h. */
    bool from_parent;
    akis_doc *payload, *tags;
    char *stage;
    akis_doc *origin; /* The request that began the chain; see akis_request. */
} akis_command;

typedef enum {
    AKIS_STEP_RECORD,
    AKIS_STEP_PREPARE,
    AKIS_STEP_UNDO,
    AKIS_STEP_EXECUTE,
    AKIS_STEP_EXIT,
    AKIS_STEP_ENTER,
    AKIS_STEP_SUBFLOW,
    AKIS_STEP_NOTICE,
    AKIS_STEP_CHOOSE,
    AKIS_STEP_SCHEDULE,
    AKIS_STEP_DONE,
} akis_step;
#define AKIS_STEPS                                                                                 \
    "record prepare compensate onExecute onExit onEntry subflow notice choose schedule done"

/* A command on its way through the pipeline. */
typedef struct akis_hop {
    akis_command command;
    const akis_state *from;
    int64_t number;   /* Counts the instance's hops. */
    int64_t depth;    /* Counts the hops of its chain. */
    bool completes;   /* It ends the instance. */
    bool by_boundary; /* An error boundary chose it. */
    akis_step step;
    size_t group;      /* In the step's task list, the first entry that has not been merged. */
    size_t exits_done; /* Exit tasks that a hop which this one overtook has dealt with. */
    akis_progress tasks;
    int64_t wake_ms;                /* When its group is to go on, after AKIS_HOP_SLEEPS. */
    const akis_transition *reroute; /* That a boundary is about to put in its place. */
} akis_hop;

typedef struct akis_timer {
    const akis_transition *transition;
    int64_t due_ms;
} akis_timer;

/* A wait for a client's acknowledgement. */
typedef struct akis_pause {
    int64_t number; /* Of the hop that paused. Zero when there is no pause. */
    int64_t due_ms;
    bool completes;
} akis_pause;

typedef struct akis_actor {
    char *id, *subject;
} akis_actor;

/* Where an instance stands among those that started it. It is all zeros for a root. */
typedef struct akis_kin {
    char type;          /* 'S' for a subflow, 'P' for a subprocess. */
    akis_id *ancestors; /* Its parent, and on upwards for as long as that is a subflow. */
    size_t ancestor_count;
    akis_id root;
    char *parent_state;
    bool borrows_key;
} akis_kin;

/* The subflow that was started last. */
typedef struct akis_branch {
    akis_id id;
    bool open;
    int64_t heard; /* The child's revision, up to which its notices have been dealt with. */
    int64_t depth; /* Of the hop that started it. */
} akis_branch;

typedef struct akis_instance {
    size_t references;
    akis_id id;
    const akis_workflow *workflow;
    const akis_state *state;
    akis_status status;
    int64_t revision, hops;
    char *key, *stage;
    akis_doc *tags;
    akis_actor creator, modifier;
    akis_actor previous; /* Who took the last manual transition. */
    int64_t created_ms, modified_ms, completed_ms;

    akis_doc *data; /* null until something is written. */
    int64_t version[3], writes;
    akis_first_delta first;

    /* The timers are those of this visit of the state, earliest first. */
    akis_timer *timers;
    size_t timer_count;
    int64_t timeout_ms;
    akis_pause pause;

    akis_kin kin;
    akis_branch branch;
    struct akis_instance *child;  /* In one that was read: its subflow, if that is under way. */
    struct akis_instance *parent; /* If it inherits its readers, and was asked for by itself. */
    bool canceled;
    bool suspended; /* Its last fault was only its parent's. */

    int64_t incidents, resolved; /* The second: how many of them, from the first. */
    akis_doc *incident;          /* The newest, while it is open. */
    akis_lease *leases;
    size_t lease_count;
    akis_debts debts;

    /* Its work. While `hop` waits for calls, an updateData may run beside it as `side`. */
    bool working;
    akis_hop *hop, *side;
    akis_status ending; /* The terminal status that it is about to rest in, or zero. */
    akis_id *receipts;  /* Of requests whose outcome is the next rest. */
    size_t receipt_count;
    bool has_journal;
    int64_t recoveries; /* From crashes, since it last made progress. */

    bool is_foreign; /* In a cluster, this node is not its owner. */
    bool is_orphan;  /* As in akis_record. */

    const char *damage; /* The part of its record that could not be read, or null. */
} akis_instance;

typedef struct akis_version_chars {
    char chars[64];
} akis_version_chars;

akis_instance *akis_instance_new(const akis_id *id, const akis_workflow *workflow);
akis_instance *akis_instance_ref(akis_instance *instance);
void akis_instance_unref(akis_instance *instance);

static inline bool akis_is_terminal(const akis_instance *instance)
{
    return instance->status == AKIS_COMPLETED || instance->status == AKIS_FAULTED;
}

/* Its hop waits out a retry delay, with no writer. */
static inline bool akis_is_asleep(const akis_instance *instance)
{
    return instance->hop && !instance->working && !akis_is_terminal(instance);
}

static inline bool akis_is_at_work(const akis_instance *instance)
{
    return instance->working || akis_is_asleep(instance);
}

static inline bool akis_awaits_child(const akis_instance *instance)
{
    return instance->branch.open && !akis_is_terminal(instance);
}

/* Its hop has come to the compensations, and those of its subflow are not over. */
static inline bool akis_undoes_subflow(const akis_instance *instance)
{
    return instance->debts.awaits_subflow && instance->hop && instance->hop->step == AKIS_STEP_UNDO;
}

/* Whether the link to that child is open, as it stays while the parent is faulted. */
static inline bool akis_is_open_branch(const akis_instance *parent, const akis_id *child)
{
    return parent->branch.open && akis_id_compare(&parent->branch.id, child) == 0;
}

static inline bool akis_has_incident(const akis_instance *instance)
{
    return instance->incident || instance->status == AKIS_FAULTED;
}

/* These three are for an instance that was read with its family. */
const akis_instance *akis_leaf(const akis_instance *instance);
bool akis_family_rests(const akis_instance *instance);
akis_status akis_effective_status(const akis_instance *instance);

/* 'R', 'S' or 'P'. */
static inline char akis_instance_type(const akis_instance *instance)
{
    return (char)(instance->kin.type ?: 'R');
}

/* How a child's link has ended: "completed", "canceled" or "faulted". null while it is open. */
const char *akis_link_outcome(const akis_instance *parent, const akis_instance *child);

/* The id of the link between a child and its parent. */
akis_id akis_link_id(const akis_id *child);

/* What an acknowledgement names its pause by. It differs between the members of a family. */
int64_t akis_pause_token(const akis_instance *instance);

/* The kin of a new child of that type. */
akis_kin akis_kin_under(const akis_instance *parent, char type);
void akis_kin_free(akis_kin *kin);

/* When a timer, the timeout, a retry or a pause's fallback is next due, or zero. */
int64_t akis_instance_due_ms(const akis_instance *instance);

akis_version_chars akis_data_version(const akis_instance *instance);

/* A hop from the current state. Takes over what `command` holds, and clears it. */
akis_hop *akis_hop_new(akis_instance *instance, akis_command *command);
void akis_hop_free(akis_hop *hop);

/* The tasks of the hop's current step; none if it is not such a step. */
akis_task_list akis_hop_tasks(const akis_instance *instance, const akis_hop *hop);

void akis_command_free(akis_command *command);

static inline bool akis_command_is(const akis_command *command, akis_transition_kind kind)
{
    return command->transition && command->transition->kind == kind;
}

static inline bool akis_command_ends(const akis_command *command)
{
    return akis_command_is(command, AKIS_CANCEL) || akis_command_is(command, AKIS_EXIT) ||
           akis_command_is(command, AKIS_ABANDON);
}

static inline bool akis_command_is_set(const akis_command *command)
{
    return command->transition || command->pause || command->notice;
}

/* Takes the caller from a command's origin. */
void akis_actor_set(akis_actor *actor, akis_doc *origin);
