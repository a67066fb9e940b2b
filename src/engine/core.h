/* What the engine's files share. */
#pragma once

#include "base/aside.h"
#include "engine/engine.h"
#include "engine/pace.h"
#include "engine/relay.h"
#include "engine/room.h"
#include "store/cluster.h"

#include <aw/promise.h>

#define AKIS_NOWHERE ((akis_place){.time_ms = AW_FOREVER})

struct akis_engine {
    akis_engine_env env;
    akis_id_source ids;
    akis_cluster *cluster;              /* The store's. null on a single node, as is the next. */
    struct akis_membership *membership; /* cluster/membership.h */

    /* When it last took up what a stop had left in the store: its own, or another node's. */
    int64_t resumed_ms, after_crash_ms; /* The second is zero if that has never been a crash. */
    uint64_t resumptions;

    bool stopping; /* No call may begin. */
    bool halted;   /* Nothing more is waited for. */
    bool lapsed;   /* Its lease has been ended, and the work under that is being dropped. */

    aw_map runs, audiences, locks, couriers;
    aw_map partners;  /* tasks/partners.c */
    size_t berths[2]; /* Taken at all partners: by callers, and in the background. */
    size_t lines;     /* Couriers of partners' lines, which may stay for long. */
    aw_map stored_revisions;
    aw_semaphore publishing;
    aw_cond published;
    uint64_t publications;
    int64_t last_component; /* That has been read from the store. */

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

static inline void akis_tell(akis_engine *engine, akis_news news)
{
    if (engine->cluster)
        engine->cluster->tell(engine->cluster, news);
}

/* engine.c. Has the chores look through the store for work that a stop has left. */
void akis_take_up_store(akis_engine *engine, bool after_crash);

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

/* For the watches on other nodes; and for those here, of a commit there, which is then read by a
 * task in `scope`. With `at_work`, it cannot have brought the family to rest. */
void akis_tell_commit(akis_engine *engine, const akis_id *id, bool at_work);
void akis_notify_unseen(akis_engine *engine, const akis_id *id, bool at_work, aw_scope *scope);

/* Appends the instances that are watched to a growing array. */
void akis_add_watched(const akis_engine *engine, akis_id **ids, size_t *count);

/* locks.c. Locks by name, which exist while they are wanted. Taking one suspends, and in a cluster
 * may fail, with AKIS_STORE_FAILED. */
typedef struct akis_lock akis_lock;
int akis_lock_take(akis_engine *engine, aw_str name, akis_lock **lock, aw_error *err);
int akis_lock_key(akis_engine *engine, const akis_workflow *workflow, const char *key,
                  akis_lock **lock, aw_error *err);
void akis_lock_release(akis_engine *engine, akis_lock *lock);
int akis_give_up_on_lock(aw_error *err);

/* sweep.c */
int akis_sweep_queued(void *engine);
int akis_sweep_due(void *engine);
int akis_expire_receipts(void *engine);

/* Tells the sweep, and those of the other nodes, that an instance waits in the store with no writer
 * and no owner. New work then waits behind it. */
void akis_sweep_note(akis_engine *engine, akis_line line, akis_place place);

/* Only has the sweep look there. Returns false if it was going to. */
bool akis_sweep_prompt(akis_engine *engine, akis_line line, akis_place place);

/* Both suspend until the section has room to load an instance, and are cancellable. */
int akis_await_room(akis_engine *engine, akis_section section);
int akis_wake_in_turn(akis_engine *engine, akis_section section, const akis_id *id);

/* calls.c. Frees `engine->calls`, which may be null. */
void akis_calls_free(akis_engine *engine);
