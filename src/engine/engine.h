/* The engine decides what happens next to an instance. It knows no SQL, HTTP or JavaScript, and it
 * takes its time from the loop, so a loop with a virtual clock runs it unchanged.
 *
 * Functions that take an aw_error suspend, and are for tasks that nobody cancels.
 * Whatever they tell of an instance has been committed. */
#pragma once

#include "base/error.h"
#include "engine/instance.h"
#include "engine/pace.h"
#include "model/catalog.h"

typedef struct akis_engine akis_engine;

/* All of it is borrowed for the engine's life. */
typedef struct akis_engine_env {
    akis_store *store;
    akis_catalog *catalog;
    const akis_task_env *tasks;
    const akis_settings *settings;
    const akis_limits *limits;
    struct akis_broker *broker; /* For continuations; see relay.h. May be null. */
    const char *url;            /* Where this server can be reached from its own machine. */
    void (*randomize)(void *bytes, size_t size);
} akis_engine_env;

/* Adds what has been published to the catalog, and takes up the work that the store holds. */
int akis_engine_open(const akis_engine_env *env, akis_engine **engine, aw_error *err);

/* Begins no more calls, and suspends until those under way have ended or `grace_ms` has passed.
 * What is left is in the store, for the next start. */
void akis_engine_stop(akis_engine *engine, int64_t grace_ms);

/* Stops it, if need be. No watch may be left. */
void akis_engine_close(akis_engine *engine);

/* Hears of the commits in an instance's family. It holds no stack, and is zeroed but for the first
 * three members.
 */
typedef struct akis_watch {
    /* May stop this watch but no other, and must not suspend. `instance` is borrowed. */
    void (*notify)(struct akis_watch *watch, akis_instance *instance);

    /* For an outcome: the rest of the whole family, or with `own_rest` that of the instance alone.
     * Other watches follow the state, and may be shown an instance without its data. */
    bool rest_only, own_rest;

    int64_t since; /* The revision before which it is shown nothing. */
    uint64_t born; /* Nor what a reading of the family found that began by then. */
    aw_link link;
    struct akis_audience *audience;
} akis_watch;

/* An instance as a route names it: by id, or else by business key. */
typedef struct akis_address {
    const char *domain, *flow, *instance;
} akis_address;

/* Starts the watch and tells it how the instance stands, with no commit falling between the two. */
int akis_engine_watch(akis_engine *engine, const akis_address *address, akis_watch *watch,
                      aw_error *err);
void akis_watch_stop(akis_engine *engine, akis_watch *watch);

typedef struct akis_request {
    akis_address address;
    const char *version;    /* Of the workflow, for a start. */
    const char *transition; /* As the caller named it. */
    int64_t pause;          /* For an acknowledgement: which pause, or zero for the current one. */

    const char *key, *stage;
    akis_doc *payload, *tags;

    /* {"headers": {}, "query": {}, "route": {}, "caller": {"id", "subject", "roles"}} */
    akis_doc *origin;

    /* With an Idempotency-Key: a digest of the key and its scope, and one of the request. */
    const akis_id *idempotency_key, *fingerprint;
    bool repeats_for_ever; /* As an instance's task may, by a retry long after. */

    struct akis_event *event;    /* For akis_engine_event; see events/event.h. */
    const akis_instance *parent; /* For a start: makes it a subprocess of that one. */

    /* With AKIS_INVALID_DATA, gets the reasons; see validate.h. May be null. */
    akis_doc **failures;

    /* The watch is only for a definition that asks for it; or is, whatever the definition asks. */
    bool prefers_not_to_wait, insists_on_waiting;

    /* For a caller who waits for the outcome. It is started on acceptance, and may have been
     * notified by the time the call returns. The caller stops it, after a failure too. */
    akis_watch *watch;
} akis_request;

typedef struct akis_accepted {
    akis_id id;
    const char *version; /* Of the instance's workflow. null for a repeated request. */
    bool watched;        /* The request's watch will hear of the outcome. */
    bool forwarded;      /* To a subflow. */
    int64_t hop;         /* For a retry: the number of the one that goes on. */
} akis_accepted;

/* For a request whose body is yet to be parsed. A large one waits for its turn, so that one which
 * is refused has cost little. Put the burden down once the request has been submitted. */
int akis_engine_await_parsing(akis_engine *engine, size_t bytes, akis_burden *burden,
                              aw_error *err);

/* Each returns once the request is durably accepted. A failure has changed nothing. */
typedef int akis_submit_fn(akis_engine *engine, const akis_request *request,
                           akis_accepted *accepted, aw_error *err);
akis_submit_fn akis_engine_start, akis_engine_transition, akis_engine_acknowledge,
    akis_engine_retry;

/* Suspends until the catalog has what other nodes have published, and knows of that workflow if
 * they do. Either name may be null. */
int akis_engine_catch_up(akis_engine *engine, const char *domain, const char *flow, aw_error *err);

/* `report` gets the reasons for AKIS_BAD_DEFINITION, and the warnings. */
int akis_engine_publish(akis_engine *engine, akis_doc *definition, akis_report *report,
                        aw_error *err);

typedef enum { AKIS_WITHOUT_DATA, AKIS_WITH_DATA } akis_extent;

/* The caller releases `*instance`, which comes with its family. Data that is not asked for may be
 * there all the same, and is if the workflow guards by it. */
int akis_engine_read(akis_engine *engine, const akis_address *address, akis_extent extent,
                     akis_instance **instance, aw_error *err);

/* The same by id alone. AW_NOT_FOUND if there is none. */
int akis_engine_read_id(akis_engine *engine, const akis_id *id, akis_extent extent,
                        akis_instance **instance, aw_error *err);

typedef struct akis_instances {
    akis_instance **items;
    size_t count;
} akis_instances;

/* The subflows and subprocesses that it has started, oldest first, without data or families. Free
 * them after a failure too. */
int akis_engine_children(akis_engine *engine, const akis_instance *parent, akis_instances *children,
                         aw_error *err);
void akis_instances_free(akis_instances *instances);

/* Lends them to `visit` one at a time. That may suspend, and its failure ends the round. Both read
 * in pages, and so not all as of one moment. */
typedef int akis_child_fn(void *arg, akis_instance *child, aw_error *err);
int akis_engine_each_child(akis_engine *engine, const akis_instance *parent, akis_child_fn *visit,
                           void *arg, aw_error *err);

const akis_engine_env *akis_engine_env_of(const akis_engine *engine);

/* Incidents as JSON in the API's shape, newest first. */
int akis_engine_incidents(akis_engine *engine, const akis_instance *instance, int64_t skip,
                          int64_t limit, bool with_messages, aw_arena *arena, akis_messages *page,
                          aw_error *err);

/* Runs the workflow's `output` script, which it must have. */
int akis_engine_output(akis_engine *engine, const akis_instance *instance, akis_doc **result,
                       aw_error *err);

/* AW_OK, or why the engine can accept nothing just now. Never suspends. */
int akis_engine_health(const akis_engine *engine, aw_error *err);
