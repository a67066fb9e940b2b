/* Task types. The engine shapes a request, commits it, and hands it to `perform`. */
#pragma once

#include "base/id.h"
#include "base/limits.h"
#include "json/doc.h"

#include <aw/fetch.h>

#define AKIS_USER_AGENT "akis/" AKIS_VERSION

/* What tasks may use to reach the outside. */
typedef struct akis_task_env {
    aw_client *client;
    const akis_limits *limits;
} akis_task_env;

typedef struct akis_task_call {
    const akis_task_env *env;
    akis_value *request; /* The config, as the input handler left it. */
    size_t request_bytes;
    akis_value *caller_headers; /* Of the request that began the chain. May be NULL. */
    akis_id instance, idempotency_key;
    akis_doc *origin; /* That request as a whole; see akis_request. May be NULL. */
    const char *domain;
    struct akis_engine *engine;
    struct akis_run *run; /* NULL in a function or an extension. */
} akis_task_call;

typedef struct akis_task_type {
    int number; /* vNext's. */
    const char *name;
    bool supported;
    const char *members;  /* Of its config, separated by spaces. */
    const char *defaults; /* A JSON object that the config is laid over. */

    const char *required; /* Optional: a member that the config or an input handler must fill. */

    /* Optional. Checks a config at load, and a request before it is sent. */
    int (*check)(akis_value *config, aw_error *err);

    /* NULL if the task has no effect outside. Suspends, and gives the standard response, which says
     * whether the task succeeded. Fails only when it is cancelled. */
    int (*perform)(const akis_task_call *call, akis_doc **response);
} akis_task_type;

extern const akis_task_type akis_http_task, akis_script_task, akis_cache_aside_task,
    akis_fan_out_task;

/* aw_fetch for a script, within the limit on responses, and under `key` unless it has its own. */
int akis_script_fetch(const akis_task_env *env, const aw_fetch_request *request, const akis_id *key,
                      aw_response **response, aw_error *err);

/* By number or by name, in any case. NULL if vNext has no such type. */
const akis_task_type *akis_task_type_find(aw_str name);

/* The members that every standard response has. `status` is 0 when no answer came, and `error` is
 * NULL on success. */
void akis_put_verdict(aw_buf *out, const akis_task_type *type, int64_t status, const char *error);
