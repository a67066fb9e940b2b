/* One request and its answer. */
#pragma once

#include "api/api.h"

#include <aw/server.h>

struct akis_api {
    akis_api_options options;
    aw_server *server;
    akis_engine *engine; /* null until it serves. */
    aw_cond serving;
    aw_scope *scope;
    aw_list waiters;
    struct {
        size_t stirred; /* In this turn of the loop. */
        aw_list postponed;
        aw_timer next_turn;
    } polls;
    bool stopping, closing;
};

typedef struct akis_exchange {
    akis_api *api;
    aw_request *request;
    typeof(aw_reply_take) *reply; /* That function, unless the request is a task's. */
    aw_str path;                  /* As it was sent. */
    aw_headers given;             /* The request's headers as they count. */
    aw_headers query;
    aw_headers values; /* Of the route's placeholders. */
    akis_address address;
    const char *transition;
    const char *instance_path, *cors_origin;
    akis_doc *origin;   /* See akis_origin_of. */
    int64_t expires_ms; /* When the caller's credentials do, or zero. */
    bool verified;      /* By a script, which stands in for a token and for roles. */
    bool is_delivery;   /* By the sidecar, which is answered in its own terms. */
    akis_doc *failures; /* The reasons for AKIS_INVALID_DATA. */
    aw_header *headers; /* For the answer. */
    size_t header_count;
    aw_arena arena;
} akis_exchange;

/* A route answers the exchange, now or later. If it fails instead, the error is the answer. */
typedef int akis_route(akis_exchange *x, aw_error *err);

/* A table ends in an entry with no method. The method "*" stands for any. */
typedef struct akis_route_entry {
    const char *method, *pattern;
    akis_route *answer;
    bool works_alone; /* Needs no engine, and no identity. */
} akis_route_entry;

#define AKIS_SIDECAR_PATH "/dapr/"
#define AKIS_DOMAIN_PATH "/api/v1/{domain}"
#define AKIS_WORKFLOW_PATH AKIS_DOMAIN_PATH "/workflows/{workflow}"
#define AKIS_INSTANCE_PATH AKIS_WORKFLOW_PATH "/instances/{instance}"

akis_exchange *akis_exchange_new(akis_api *api, aw_request *request);
int akis_parse_query(akis_exchange *x, aw_error *err);

/* api.c. Finds the route, and fills in what the path and the query give. */
int akis_find_route(akis_exchange *x, const akis_route_entry **found, aw_error *err);

/* Undoes percent-encoding, into the arena. null if that is broken, or gives a NUL. */
const char *akis_unescape(akis_exchange *x, aw_str text, bool plus_is_space);

/* Both match the name in any case, and give null if there is none. */
const char *akis_header(const akis_exchange *x, const char *name);
const char *akis_query(const akis_exchange *x, const char *name);

/* What stood for `{name}` in the route's pattern, or null. */
const char *akis_route_value(const akis_exchange *x, const char *name);

/* `*value` stays as it is if the parameter is absent. */
int akis_query_int(const akis_exchange *x, const char *name, int64_t *value, aw_error *err);

/* As aw_on_hangup, which a route must not call itself: a task's request has no connection. */
void akis_on_hangup(akis_exchange *x, void (*fn)(void *arg), void *arg);

/* Copies both. The first value given for a name stands. */
void akis_set_header(akis_exchange *x, const char *name, const char *value);

/* Each of these sends the answer and frees the exchange. A body is JSON unless a Content-Type has
 * been set; akis_send_json also frees it. */
void akis_send(akis_exchange *x, int status, aw_str body);
void akis_send_json(akis_exchange *x, int status, aw_buf *body);

/* `report` may be null. */
void akis_send_problem(akis_exchange *x, const aw_error *err, const akis_report *report);

/* For when there is no stack to run a request on. */
void akis_send_overloaded(akis_exchange *x);
