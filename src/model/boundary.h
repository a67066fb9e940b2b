/* Error boundaries: what is to be done about a failure. */
#pragma once

#include "model/node.h"

typedef enum {
    AKIS_ABORT,
    AKIS_RETRY,
    AKIS_ROLLBACK,
    AKIS_IGNORE,
    AKIS_NOTIFY,
    AKIS_LOG
} akis_action;
#define AKIS_ACTIONS "Abort Retry Rollback Ignore Notify Log"

typedef struct akis_retry_policy {
    int64_t max_retries;
    int64_t first_ms, max_ms;
    double multiplier; /* 1 for a fixed delay. */
    bool jitters;
} akis_retry_policy;

/* A list that is empty is no filter. */
typedef struct akis_filter {
    const char **names;
    size_t count;
} akis_filter;

typedef struct akis_rule {
    akis_filter types, codes;
    int64_t priority;
    akis_action action;
    const char *transition;
    akis_retry_policy retry;
    bool logs;
} akis_rule;

typedef struct akis_boundary {
    const akis_rule **rules; /* In the order in which they are tried. */
    size_t count;
} akis_boundary;

/* build_boundary.c. Each gives null if the node is absent. Only the first's rules take transitions.
 */
const akis_boundary *akis_build_boundary(akis_builder *b, akis_node node);
const akis_boundary *akis_build_item_boundary(akis_builder *b, akis_node node);
const akis_boundary *akis_build_compensation_boundary(akis_builder *b, akis_node node);

/* `onTimeout` may name a state in place of a transition. Once all transitions are built, this adds
 * one to each such state, which only a boundary can take. */
void akis_add_timeout_routes(akis_builder *b);

/* The error type of a call that goes at most once, and may or may not have had its effect. */
#define AKIS_UNKNOWN_TYPE "OutcomeUnknown"

/* What a rule is matched against. Any of it may be null or zero. */
typedef struct akis_failure {
    const char *code, *type;
    int64_t status;
    bool is_unknown; /* Then no rule retries it, and only one that names it lets it pass. */
    bool is_risky;   /* To send again. Then only a rule that names it retries it. */
} akis_failure;

typedef struct akis_ruling {
    const char *level; /* "Task", "State" or "Global". null if no rule matches, which aborts. */
    akis_action action;
    const char *transition; /* Its key, or null. */
    const akis_retry_policy *retry;
    bool logs;
} akis_ruling;

/* Any boundary may be null. */
akis_ruling akis_boundaries_rule(const akis_boundary *task, const akis_boundary *state,
                                 const akis_boundary *global, const akis_failure *failure,
                                 bool may_retry);

static inline bool akis_ruling_excuses(const akis_ruling *ruling)
{
    return ruling->action == AKIS_IGNORE || ruling->action == AKIS_LOG;
}

static inline bool akis_ruling_stops(const akis_ruling *ruling)
{
    return ruling->action != AKIS_RETRY && !akis_ruling_excuses(ruling);
}

/* The delay after `retries` earlier ones. `chance`, from 0 to 1, places it within the jitter. */
int64_t akis_backoff_ms(const akis_retry_policy *policy, int64_t retries, double chance);
