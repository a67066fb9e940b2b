/* What the engine's files share. */
#pragma once

#include "base/aside.h"
#include "engine/engine.h"
#include "engine/pace.h"
#include "engine/relay.h"
#include "engine/room.h"

#include <aw/promise.h>

#define AKIS_NOWHERE ((akis_place){.time_ms = AW_FOREVER})

struct akis_engine {
    akis_engine_env env;
    akis_id_source ids;
    int64_t opened_ms;
    bool stopping; /* No call may begin. */
    bool halted;   /* Nothing more is waited for. */

    aw_map runs, audiences, locks, couriers;
    aw_map partners;  /* tasks/partners.c */
    size_t berths[2]; /* Taken at all partners: by callers, and in the background. */
    size_t lines;     /* Couriers of partners' lines, which may stay for long. */
    aw_map stored_revisions;
    aw_semaphore publishing;
    aw_cond published;
    uint64_t publications;

    aw_scope *writers_scope, *chores_scope, *readers_scope;
    akis_room room;
    akis_pacer pacer;
    akis_relay relay;
    size_t admitting;   /* Requests that are neither accepted nor refused yet. */
    size_t wary_starts; /* That are yet to look for their key's holder first; see requests.c. */

    /* In each line, nothing waits before this place that is not in memory. */
    akis_place next[AKIS_LINE_COUNT];
    bool backlog;      /* Accepted work waits on disk for a writer. */
    size_t wants_room; /* Sweeps that wait for a writer to end. */
    aw_cond sweep_wanted[AKIS_LINE_COUNT];

    int64_t next_expiry_ms; /* No event that waits expires before this. */
    aw_cond expiry_wanted;

    bool letters_wait;        /* In the store, with no courier. */
    bool letters_are_suspect; /* Until all that a crash left have their courier. */
    aw_cond courier_wanted;
    struct akis_calls *calls; /* calls.c */

    /* For instances that may be what crashes the server. */
    aw_semaphore suspects_turn;
    size_t scripts_running, scripts_alone; /* The second counts those who wait to, too. */
    aw_cond scripts_changed;
};

/* When a call gets no answer (status 0) or a 503, a server that is stopping may be the reason
 * itself, as when a workflow calls its own. */
static inline bool akis_may_be_our_fault(const akis_engine *engine, int64_t status)
{
    return engine->stopping && (status == 0 || status == 503);
}

/* read.c. `locate` visits the instances that an address may mean, for as long as the visit gives
 * AW_NOT_FOUND, and then fails with `if_unknown`. */
typedef int akis_visit_fn(void *arg, const akis_id *id, aw_error *err);
int akis_locate(akis_engine *engine, const akis_address *address, int if_unknown,
                akis_visit_fn *visit, void *arg, aw_error *err);
bool akis_lives_at(const akis_instance *instance, const akis_address *address);
int akis_load(akis_engine *engine, const akis_id *id, bool with_data, akis_instance **instance,
              aw_error *err);
int akis_revive(akis_engine *engine, const akis_record *record, akis_instance **instance,
                aw_error *err);
int akis_load_family(akis_engine *engine, akis_instance *instance, aw_error *err);
int akis_load_guardians(akis_engine *engine, akis_instance *instance, aw_error *err);
int akis_find_revision(akis_engine *engine, const akis_id *revision, const akis_workflow **workflow,
                       aw_error *err);
int akis_store_revision(akis_engine *engine, const akis_workflow *workflow, aw_error *err);

/* watch.c */
void akis_watch_start(akis_engine *engine, const akis_id *id, int64_t since, akis_watch *watch);
int akis_follow(akis_engine *engine, const akis_id *id, akis_watch *watch, aw_error *err);
bool akis_is_watched_at_work(const akis_engine *engine, const akis_id *id);
void akis_notify(akis_engine *engine, akis_instance *instance);

void akis_notify_ancestors(akis_engine *engine, const akis_kin *kin, bool at_work);

/* locks.c. Locks by name, which exist while they are wanted. */
typedef struct akis_lock akis_lock;
akis_lock *akis_lock_take(akis_engine *engine, aw_str name);
akis_lock *akis_lock_key(akis_engine *engine, const akis_workflow *workflow, const char *key);
void akis_lock_release(akis_engine *engine, akis_lock *lock);

/* sweep.c */
int akis_sweep_queued(void *engine);
int akis_sweep_due(void *engine);
int akis_expire_receipts(void *engine);

/* Tells the sweep that an instance waits in the store, with no writer. */
void akis_sweep_note(akis_engine *engine, akis_line line, akis_place place);

/* calls.c. Frees `engine->calls`, which may be null. */
void akis_calls_free(akis_engine *engine);
