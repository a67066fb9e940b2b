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
