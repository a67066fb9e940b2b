/* The members of a script's `context`. */
#pragma once

#include <aw/memory.h>

#define AKIS_CONTEXT_MEMBERS(X)                                                                    \
    X(AKIS_CONTEXT_INSTANCE, "instance")                                                           \
    X(AKIS_CONTEXT_BODY, "body")                                                                   \
    X(AKIS_CONTEXT_RESPONSE, "response")                                                           \
    X(AKIS_CONTEXT_TASK_RESPONSE, "taskResponse")                                                  \
    X(AKIS_CONTEXT_OUTPUT_RESPONSE, "outputResponse")                                              \
    X(AKIS_CONTEXT_COMPENSATED, "compensated")                                                     \
    X(AKIS_CONTEXT_RAW_BODY, "rawBody")                                                            \
    X(AKIS_CONTEXT_EVENT, "eventPayload")                                                          \
    X(AKIS_CONTEXT_RELATED, "related")                                                             \
    X(AKIS_CONTEXT_MUTATIONS, "mutations")                                                         \
    X(AKIS_CONTEXT_HEADERS, "headers")                                                             \
    X(AKIS_CONTEXT_QUERY, "queryParameters")                                                       \
    X(AKIS_CONTEXT_ROUTE, "routeValues")                                                           \
    X(AKIS_CONTEXT_CALLER, "caller")                                                               \
    X(AKIS_CONTEXT_WORKFLOW, "workflow")                                                           \
    X(AKIS_CONTEXT_TRANSITION, "transition")                                                       \
    X(AKIS_CONTEXT_CURRENT_TRANSITION, "currentTransition")                                        \
    X(AKIS_CONTEXT_INCIDENT, "incident")                                                           \
    X(AKIS_CONTEXT_RUNTIME, "runtime")                                                             \
    X(AKIS_CONTEXT_CONFIG, "config")                                                               \
    X(AKIS_CONTEXT_SECRETS, "secrets")                                                             \
    X(AKIS_CONTEXT_IDEMPOTENCY_KEY, "idempotencyKey")

typedef enum {
#define X(member, name) member,
    AKIS_CONTEXT_MEMBERS(X)
#undef X
        AKIS_CONTEXT_MEMBER_COUNT
} akis_context_member;

/* The methods of `related` and `mutations`. */
typedef enum {
    AKIS_READ_PARENT,
    AKIS_READ_SUB,
    AKIS_READ_SUBS,
    AKIS_READ_SUB_KEYS,
    AKIS_SET_STAGE
} akis_context_method;

/* Carries one out, and writes its result, or nothing for null. `argument` may be absent. The script
 * may catch AW_INVALID; any other failure ends it. */
typedef int akis_method_fn(void *arg, akis_context_method method, aw_str argument, aw_buf *out,
                           aw_error *err);
