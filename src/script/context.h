/* The members of a script's `context`. */
#pragma once

#define AKIS_CONTEXT_MEMBERS(X)                                                                    \
    X(AKIS_CONTEXT_INSTANCE, "instance")                                                           \
    X(AKIS_CONTEXT_BODY, "body")                                                                   \
    X(AKIS_CONTEXT_RESPONSE, "response")                                                           \
    X(AKIS_CONTEXT_TASK_RESPONSE, "taskResponse")                                                  \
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
