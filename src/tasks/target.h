/* What the tasks that address a workflow of this server share. */
#pragma once

#include "tasks/options.h"

/* `useDapr` and `validateSsl` choose a way over the network, which no such task takes. */
#define AKIS_TARGET_MEMBERS "domain flow useDapr " AKIS_CALL_MEMBERS

/* Checks those members. */
int akis_check_target(const akis_task_type *type, akis_value *config, aw_error *err);

/* Checks a member that is to be a new instance's business key. It may be absent. */
int akis_check_business_key(akis_value *object, const char *name, aw_error *err);

/* All is borrowed from the call, but for the last two members. */
typedef struct akis_target {
    const char *domain, *flow;
    const char *instance;      /* Its id, or else its key. null unless the task addresses one. */
    akis_call_headers headers; /* Their names are in lower case. */
    akis_doc *origin;          /* The call as a request from within; see akis_request. */
} akis_target;

typedef enum { AKIS_TO_WORKFLOW, AKIS_TO_INSTANCE } akis_target_kind;

/* Checks the call's request, and fills a zeroed target, which is freed after a failure too. A call
 * that `waits` is nested in its caller's, and is AKIS_TOO_DEEP past the limit. */
int akis_target_of(const akis_task_type *type, const akis_task_call *call, akis_target_kind kind,
                   bool waits, akis_target *target, aw_error *err);
void akis_target_free(akis_target *target);
