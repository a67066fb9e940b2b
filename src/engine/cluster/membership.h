/* The engine as one node among several that share a store; see store/cluster.h.
 *
 * The gate of an instance and the named locks are taken in the store too, so all that holds under
 * them on one node holds for the cluster. Only the owner of an instance has a writer for it. The
 * other nodes post to its inbox, and read what it has committed when they hear of it. */
#pragma once

#include "engine/run.h"

/* Long enough for the lease of a node that has died with the lock to be ended. */
enum { AKIS_LOCK_PATIENCE_MS = 30000 };

typedef struct akis_membership {
    akis_cluster_listener listener;
    akis_engine *engine;
    aw_cond lapse_over;

    /* Whether all is being read again, and whether it must be once more. */
    bool rereading, must_reread;

    /* Instances that this node may own, but has no writer for. No claim would find them. */
    akis_id *strays;
    size_t stray_count;

    /* The catalog has all that was published before this time; see freshness.c. */
    int64_t fresh_ns;
    int64_t failed_ns; /* When the last read that failed began. */
    aw_error failure;
    bool refreshing, must_refresh;
    aw_cond refreshed;
} akis_membership;

/* membership.c. These do nothing outside a cluster. After the second, no more news is heard. */
void akis_join_cluster(akis_engine *engine);
void akis_leave_cluster(akis_engine *engine);
void akis_membership_free(akis_membership *membership);

/* For a node that stops: has the others look for what it would have found. */
void akis_hand_over_chores(akis_engine *engine);
void akis_await_end_of_lapse(akis_engine *engine);

/* Suspends until stored work may begin a call. False if it is cancelled first, or the server
 * stops. */
bool akis_await_lease(akis_engine *engine);

/* The same for a task. That of a function has no run, and is no work that another node would do. */
static inline bool akis_may_call(akis_engine *engine, const akis_run *run)
{
    return !engine->cluster || !run || akis_await_lease(engine);
}

/* A task's `await_clearance`. A call that has been dispatched is not given up at a stop. */
int akis_await_lease_to_send(const akis_task_call *call);

/* gate.c. With the run's own gate held, takes the cluster's, and makes the run as the store has it.
 * AKIS_BUSY if another node has it for all of `patience_ms`. akis_run_leave gives it up. */
int akis_close_gate(akis_run *run, int64_t patience_ms, aw_error *err);

/* Whether anything may be accepted for the instance while it is at work. If not, its writer rests
 * without the cluster's gate, and its inbox refuses everything, on a single node too. */
bool akis_can_be_reached(const akis_instance *instance);

/* As akis_close_gate, for a writer that wants to rest. It fails only if the writer must give up. */
int akis_close_gate_to_rest(akis_run *run);

/* Takes the run's own gate and loads the instance, having made this node its owner if it has work
 * and none. What it loads is only a guess until the gate is entered. Call akis_run_leave. */
int akis_run_adopt(akis_run *run, aw_error *err);

/* Has the instance's writer, if it is here, see what other nodes have posted. */
void akis_fetch_arrivals(akis_engine *engine, const akis_id *id, aw_scope *scope);

/* For a writer, before a step that a cancel must prevent if it has been accepted, on whichever
 * node: news may be late. Suspends, if the workflow has a cancel or an exit. */
void akis_look_for_enders(akis_run *run);

/* claims.c. The first is a round of the sweep; the second has that wake the instance. */
int akis_claim_page(akis_engine *engine, akis_line line);
void akis_note_stray(akis_engine *engine, const akis_id *id);

/* freshness.c. The first never suspends. The second is for a publisher, before it answers. */
void akis_refresh_catalog(akis_engine *engine);
void akis_announce_publication(akis_engine *engine);
