/* Which instances wait for which, so that a cycle of calls is refused instead of waited out. It is
 * in memory only: after a restart each call is made again, and enters its wait again.
 *
 * A node knows only its own waits. So one that lasts sends a *probe* after its target, which each
 * node passes on along the waits that it has, and which comes back only if there is a cycle. */
#pragma once

#include "engine/core.h"

/* A task's wait for another instance. Zeroed but for the first two members. */
typedef struct akis_wait {
    akis_engine *engine;
    const akis_instance *waiter; /* null for a function, which nobody can wait for. */

    akis_id target;
    const char *target_flow;
    bool for_family; /* For the target's open subflows too. */

    struct akis_hold *holds; /* One for each instance that it keeps from resting. */
    size_t hold_count;

    int64_t rank; /* A probe stops at a wait of higher rank, so a cycle loses only one call. */
    int64_t probed_ns, probes;
    int64_t passed; /* The mark of the last probe that it passed on. */
    bool is_on_cycle;

    /* Of the last search that reached it. */
    uint64_t search;
    struct akis_wait *next_in_search, *reached_from;
} akis_wait;

/* Enters the wait, or aims it anew. AKIS_CALL_CYCLE, with the instances on the cycle in the
 * message, if the target itself waits for the waiter. `flow` is borrowed. Neither suspends. */
int akis_wait_for(akis_wait *wait, const akis_id *target, const char *flow, bool for_family,
                  aw_error *err);
void akis_wait_end(akis_wait *wait);

/* To be called now and then while it lasts. AKIS_CALL_CYCLE once a probe has come back. */
int akis_wait_probe(akis_wait *wait, aw_error *err);
void akis_pass_probe(akis_engine *engine, const akis_id *id, int64_t mark);
