/* An instance in memory.
 *
 * Its writer changes it only between suspensions, a whole step at a time. So whenever another task
 * gets to look, it is a point that the pipeline can resume from, and may be committed as it is.
 * Once it has been handed to a reader it never changes again. */
#pragma once

#include "model/workflow.h"
#include "store/store.h"

typedef enum {
    AKIS_ACTIVE = 'A',
    AKIS_STATUS_BUSY = 'B',
    AKIS_COMPLETED = 'C',
    AKIS_FAULTED = 'F',
} akis_status;

/* What is asked of an instance: by a caller, by a rule or by a timer. */
typedef struct akis_command {
    const akis_transition *transition; /* NULL to resume from a pause. */
    int64_t pause;                     /* Which pause that is. */
    akis_doc *payload, *tags;
    char *stage;
    akis_doc *origin; /* The request that began the chain; see akis_request. */
} akis_command;

/* One task of the group that is running. */
typedef struct akis_attempt {
    int64_t started_ms, ended_ms;
    akis_doc *request;  /* Set from when it may have been sent until it has ended. */
    akis_doc *response; /* Before it has ended, only while its handler takes its time. */
    akis_doc *output;   /* To be merged when the group ends. */
    char *failure, *failure_code;
    bool has_fetched; /* By a script. Not stored. */
} akis_attempt;

typedef struct akis_response {
    char *slot; /* May be NULL. */
    akis_doc *doc;
} akis_response;

typedef enum {
    AKIS_STEP_RECORD,
    AKIS_STEP_EXECUTE,
    AKIS_STEP_EXIT,
    AKIS_STEP_ENTER,
    AKIS_STEP_CHOOSE,
    AKIS_STEP_SCHEDULE,
    AKIS_STEP_DONE,
} akis_step;
#define AKIS_STEPS "record onExecute onExit onEntry choose schedule done"

/* A command on its way through the pipeline. */
typedef struct akis_hop {
    akis_command command;
    const akis_state *from;
    int64_t number; /* Counts the instance's hops. */
    int64_t depth;  /* Counts the hops of its chain. */
    bool completes; /* It ends the instance. */
    akis_step step;
    size_t group;      /* In the step's task list, the first entry that has not been merged. */
    size_t exits_done; /* Exit tasks that a hop which this one overtook has dealt with. */
    akis_attempt *attempts;
    akis_response *responses;
    size_t attempt_count, response_count;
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
    int64_t created_ms, modified_ms, completed_ms;

    akis_doc *data; /* NULL until something is written. */
    int64_t version[3], writes;

    /* The timers are those of this visit of the state, earliest first. */
    akis_timer *timers;
    size_t timer_count;
    int64_t timeout_ms;
    akis_pause pause;

    /* Its work. While `hop` waits for calls, an updateData may run beside it as `side`. */
    bool working;
    akis_hop *hop, *side;
    akis_status ending; /* The terminal status that it is about to rest in, or zero. */
    akis_id *receipts;  /* Of requests whose outcome is the next rest. */
    size_t receipt_count;
    int64_t recoveries; /* From crashes, since it last made progress. */

    const char *damage; /* The part of its record that could not be read, or NULL. */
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

/* When a timer, the timeout or a pause's fallback is next due, or zero. */
int64_t akis_instance_due_ms(const akis_instance *instance);

akis_version_chars akis_data_version(const akis_instance *instance);

/* A hop from the current state. Takes over what `command` holds, and clears it. */
akis_hop *akis_hop_new(akis_instance *instance, akis_command *command);
void akis_hop_free(akis_hop *hop);
void akis_hop_drop_attempts(akis_hop *hop);
void akis_attempt_free(akis_attempt *attempt);

/* The tasks of the hop's current step; none if it is not such a step. */
akis_task_list akis_hop_tasks(const akis_instance *instance, const akis_hop *hop);

void akis_command_free(akis_command *command);

static inline bool akis_command_is(const akis_command *command, akis_transition_kind kind)
{
    return command->transition && command->transition->kind == kind;
}

static inline bool akis_command_ends(const akis_command *command)
{
    return akis_command_is(command, AKIS_CANCEL) || akis_command_is(command, AKIS_EXIT);
}

/* Takes the caller from a command's origin. */
void akis_actor_set(akis_actor *actor, akis_doc *origin);
