/* Akis's own statuses. They are positive, beside libaw's, and travel in the same aw_error. */
#pragma once

#include <aw/error.h>

/* Each with the HTTP status and the code under which the API reports it. */
#define AKIS_ERRORS(X)                                                                             \
    X(AKIS_BAD_REQUEST, 400, "Request:Invalid")                                                    \
    X(AKIS_UNKNOWN_DOMAIN, 400, "Instance:100001")                                                 \
    X(AKIS_VERSION_TAKEN, 409, "Instance:100002")                                                  \
    X(AKIS_UNKNOWN_INSTANCE, 404, "Instance:100013")                                               \
    X(AKIS_UNKNOWN_WORKFLOW, 404, "Instance:100015")                                               \
    X(AKIS_NO_CANCEL, 400, "Instance:100016")                                                      \
    X(AKIS_UNKNOWN_TARGET, 404, "Instance:100017")                                                 \
    X(AKIS_FINISHED, 400, "Instance:100018")                                                       \
    X(AKIS_KEY_TAKEN, 409, "Instance:100019")                                                      \
    X(AKIS_NO_UPDATE, 400, "Instance:100024")                                                      \
    X(AKIS_NO_EXIT, 400, "Instance:100026")                                                        \
    X(AKIS_BUSY, 409, "Instance:100031")                                                           \
    X(AKIS_NO_INCIDENT, 404, "Instance:100037")                                                    \
    X(AKIS_NOT_CALLABLE, 403, "Transition:100010")                                                 \
    X(AKIS_CHAIN_TOO_LONG, 400, "Transition:100017")                                               \
    X(AKIS_UNKNOWN_TRANSITION, 400, "Transition:100020")                                           \
    X(AKIS_SHARED_UNAVAILABLE, 400, "Transition:100021")                                           \
    X(AKIS_ALREADY_STARTED, 400, "Transition:100022")                                              \
    X(AKIS_UNAVAILABLE, 400, "Transition:100024")                                                  \
    X(AKIS_MAPPING_FAILED, 400, "Execution:200002")                                                \
    X(AKIS_RULE_FAILED, 500, "Execution:RuleFailed")                                               \
    X(AKIS_SCRIPT_FAILED, 500, "Unexpected")                                                       \
    X(AKIS_POISONED, 500, "Execution:Poisoned")                                                    \
    X(AKIS_DAMAGED, 500, "Store:Damaged")                                                          \
    X(AKIS_STORE_FAILED, 503, "Store:Unavailable")                                                 \
    X(AKIS_STALE, 409, "Store:Conflict")                                                           \
    X(AKIS_BAD_DEFINITION, 400, "App:900006")                                                      \
    X(AKIS_FORBIDDEN, 403, "Authorization:110001")                                                 \
    X(AKIS_KEY_HELD, 409, "Instance:100025")                                                       \
    X(AKIS_NOT_FAULTED, 400, "Instance:100027")                                                    \
    X(AKIS_RETURN_FAILED, 500, "Instance:100030")                                                  \
    X(AKIS_UNKNOWN_TASK, 404, "Instance:100038")                                                   \
    X(AKIS_BAD_TASK_ID, 400, "Instance:100039")                                                    \
    X(AKIS_CHILD_KEEPS_HISTORY, 400, "Instance:100044")                                            \
    X(AKIS_NO_HISTORY, 409, "Instance:100045")                                                     \
    X(AKIS_CANNOT_REST, 500, "Instance:100046")                                                    \
    X(AKIS_SUBFLOW_OPEN, 400, "Transition:100023")                                                 \
    X(AKIS_NO_SCHEMA_RULE, 400, "Transition:100025")                                               \
    X(AKIS_LEASE_LOST, 409, "Execution:200010")                                                    \
    X(AKIS_LEASE_UNNAMED, 400, "Execution:200011")                                                 \
    X(AKIS_LEASE_NAME_FAILED, 400, "Execution:200012")                                             \
    X(AKIS_LEASE_REFUSED, 409, "Execution:200014")                                                 \
    X(AKIS_CALL_CYCLE, 409, "Execution:CallCycle")                                                 \
    X(AKIS_CALLED_INTO_CYCLE, 508, "Execution:CallCycle")                                          \
    X(AKIS_OUTCOME_UNKNOWN, 409, "Execution:OutcomeUnknown")                                       \
    X(AKIS_NOTHING_TO_SETTLE, 409, "Execution:NothingToSettle")                                    \
    X(AKIS_TOO_MANY_EVENTS, 503, "Limit:Events")                                                   \
    X(AKIS_TOO_DEEP, 400, "Limit:Depth")                                                           \
    X(AKIS_INVALID_DATA, 400, "App:900002")                                                        \
    X(AKIS_FIELD_REFUSED, 400, "Validation:900010")                                                \
    X(AKIS_BAD_FILTER, 400, "Validation:900011")                                                   \
    X(AKIS_BAD_SORT, 400, "Validation:900012")                                                     \
    X(AKIS_BAD_GROUPING, 400, "Validation:900013")                                                 \
    X(AKIS_BAD_AGGREGATION, 400, "Validation:900014")                                              \
    X(AKIS_UNAUTHENTICATED, 401, "Authorization:Unauthenticated")                                  \
    X(AKIS_BAD_SELECTOR, 400, "Authorization:110002")                                              \
    X(AKIS_BAD_AUTHORIZE_TYPE, 400, "Authorization:110005")                                        \
    X(AKIS_UNKNOWN_COMPONENT, 404, "Cache:300001")                                                 \
    X(AKIS_UNKNOWN_FUNCTION, 404, "Function:800001")                                               \
    X(AKIS_WRONG_SCOPE, 403, "Function:800002")                                                    \
    X(AKIS_WRONG_VERB, 405, "Function:800003")                                                     \
    X(AKIS_NO_SUCH_SLOT, 404, "Function:800004")                                                   \
    X(AKIS_BAD_TARGET, 400, "Function:800005")                                                     \
    X(AKIS_NO_INPUT_SCHEMA, 400, "Function:800006")                                                \
    X(AKIS_FUNCTION_FAILED, 500, "Function:Failed")                                                \
    X(AKIS_EXTENSION_FAILED, 500, "Extension:600001")                                              \
    X(AKIS_NOT_DECLARED, 404, "notfound")                                                          \
    X(AKIS_NOT_NAMED, 400, "validation")                                                           \
    X(AKIS_NOT_AN_EVENT, 400, "NotAnEventTransition")                                              \
    X(AKIS_NO_EVENT, 400, "EventDefinitionMissing")                                                \
    X(AKIS_BAD_EVENT_ACTION, 400, "InvalidEventAction")                                            \
    X(AKIS_BAD_EVENT, 400, "InvalidEventPayload")                                                  \
    X(AKIS_UNKNOWN_ROUTE, 404, "Request:UnknownRoute")                                             \
    X(AKIS_BAD_METHOD, 405, "Request:MethodNotAllowed")                                            \
    X(AKIS_TOO_SLOW, 408, "Limit:Time")                                                            \
    X(AKIS_TOO_LARGE, 413, "Limit:Size")                                                           \
    X(AKIS_BAD_MEDIA_TYPE, 415, "Request:UnsupportedMediaType")                                    \
    X(AKIS_KEY_REUSED, 422, "Request:IdempotencyKeyReused")                                        \
    X(AKIS_HEADERS_TOO_LARGE, 431, "Limit:Headers")                                                \
    X(AKIS_OVERLOADED, 503, "Server:Unavailable")

enum {
    AKIS_NO_ERROR = AW_OK,
#define X(name, http_status, code) name,
    AKIS_ERRORS(X)
#undef X
};

typedef struct akis_error_kind {
    int http_status;
    const char *code;
} akis_error_kind;

/* A status of libaw's counts as AKIS_OVERLOADED: it means that we ran short or are stopping. */
akis_error_kind akis_error_kind_of(int status);
