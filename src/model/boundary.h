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

typedef struct akis_boundary akis_boundary;

/* NULL if the node is absent. */
const akis_boundary *akis_build_boundary(akis_builder *b, akis_node node);

/* What a rule is matched against. Any of it may be NULL or zero. */
typedef struct akis_failure {
    const char *code, *type;
    int64_t status;
} akis_failure;

typedef struct akis_ruling {
    const char *level; /* "Task", "State" or "Global". NULL if no rule matches, which aborts. */
    akis_action action;
    const char *transition; /* Its key, or NULL. */
} akis_ruling;

/* Any boundary may be NULL. */
akis_ruling akis_boundaries_rule(const akis_boundary *task, const akis_boundary *state,
                                 const akis_boundary *global, const akis_failure *failure,
                                 bool may_retry);

/* Once all the workflow's states and transitions have been built. */
void akis_add_timeout_routes(akis_builder *b);
