/* Task types. The engine shapes a request, commits it, and hands it to `perform`. */
#pragma once

#include "base/id.h"
#include "base/limits.h"
#include "json/doc.h"

#include <aw/fetch.h>

#define AKIS_USER_AGENT "akis/" AKIS_VERSION

/* What the keys of the state store and cache-aside tasks begin with in the store. */
#define AKIS_TASK_KEY_PREFIX "custom:"

typedef struct akis_task_call akis_task_call;

/* A start or a transition that a task asks of this server. */
typedef struct akis_order {
    enum { AKIS_ORDER_START, AKIS_ORDER_SUBPROCESS, AKIS_ORDER_TRANSITION } kind;
    const char *domain, *flow;
    const char *version, *key;         /* For a new instance. */
    const char *instance, *transition; /* For one that exists: its id or its key. */
    akis_doc *payload, *tags, *origin;
    bool sync;
} akis_order;

/* Carries it out, once for each idempotency key, and writes the task's data. Suspends, and is
 * cancellable. A refusal is one of Akis's own statuses. */
typedef int akis_order_fn(const akis_task_call *call, const akis_order *order, aw_buf *data,
                          aw_error *err);

/* A GET of this server's own API that never leaves the process. */
typedef struct akis_lookup {
    const char *target; /* Path and query. */
    aw_headers headers;
    akis_doc *origin;

    aw_response answer; /* It borrows from the next two, which the caller frees. */
    aw_buf body;
    aw_arena arena;
} akis_lookup;

/* Fills in the answer, unless it is cancelled. Suspends. */
struct akis_api;
typedef int akis_lookup_fn(struct akis_api *api, akis_lookup *lookup, aw_error *err);

struct akis_connections;
struct akis_engine;

/* What tasks may use. */
typedef struct akis_task_env {
    aw_client *client;
    const struct akis_connections *connections;
    const akis_limits *limits;
    struct akis_store *store;
    akis_order_fn *order;
    akis_lookup_fn *look_up;
    struct akis_api *api;
} akis_task_env;

struct akis_task_call {
    const akis_task_env *env;
    akis_value *request; /* The config, as the input handler left it. */
    size_t request_bytes;
    akis_value *caller_headers; /* Of the request that began the chain. May be null. */
    akis_id instance, idempotency_key;
    akis_doc *origin; /* That request as a whole; see akis_request. May be null. */
    const char *domain;
    struct akis_engine *engine;
    struct akis_run *run; /* null in a function or an extension. */

    void *ticket;   /* From the type's `reserve`, or null. */
    bool only_once; /* Nothing may send the request a second time. */

    /* Comes right before each sending. Suspends while another node may have taken the work over,
     * and fails only when it is cancelled. */
    int (*await_clearance)(const akis_task_call *call);
};

typedef struct akis_task_type {
    int number; /* vNext's. */
    const char *name;
    const char *alias; /* Optional: a shorter name. */
    const char *title; /* With its article, for messages: "an HTTP". */
    bool supported;
    const char *members;  /* Of its config, separated by spaces. */
    const char *defaults; /* A JSON object that the config is laid over. */

    const char *required; /* Optional: members that the config or an input handler must fill. */
    const char *partner;  /* Optional: the member that names whom it calls. */

    /* Optional. Checks a config at load, and a request before it is sent. */
    int (*check)(akis_value *config, aw_error *err);

    /* Optional. For one that has passed: checks that this deployment has a way to its partner. */
    int (*check_reach)(const struct akis_connections *connections, akis_value *config,
                       aw_error *err);

    /* Optional, both or neither. The first waits for all that the call needs before it can go, such
     * as its turn, and may set `*ticket`, which is given to the second in the end. It fails only
     * when it is cancelled; any other trouble is for `perform` to report. */
    int (*reserve)(const akis_task_call *call, void **ticket);
    void (*release)(void *ticket);

    /* null if the task has no effect outside. Suspends, and gives the standard response, which says
     * whether the task succeeded. Fails only when it is cancelled. */
    int (*perform)(const akis_task_call *call, akis_doc **response);
} akis_task_type;

extern const akis_task_type akis_http_task, akis_external_http_task, akis_soap_task,
    akis_script_task, akis_start_task, akis_trigger_task, akis_subprocess_task, akis_data_task,
    akis_list_task, akis_instance_task, akis_state_store_task, akis_cache_aside_task,
    akis_fan_out_task, akis_dapr_endpoint_task, akis_dapr_binding_task, akis_dapr_service_task,
    akis_dapr_publish_task, akis_notification_task;

/* aw_fetch for a script, within the limit on responses, and under `key` unless it has its own. */
int akis_script_fetch(const akis_task_env *env, const aw_fetch_request *request, const akis_id *key,
                      aw_response **response, aw_error *err);

/* By number or by name, in any case. null if vNext has no such type. */
const akis_task_type *akis_task_type_find(aw_str name);

/* The members that every standard response has. `status` is 0 when no answer came, and `error` is
 * null on success. */
void akis_put_verdict(aw_buf *out, const akis_task_type *type, int64_t status, const char *error);
