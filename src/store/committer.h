/* Group commit. Writes that arrive while a transaction is being synced form the next one, so many
 * share one sync and a lone write waits for nobody. */
#pragma once

#include <aw/db.h>

typedef struct akis_committer akis_committer;

/* The writes of one transaction. */
typedef struct akis_group {
    aw_batch *guarded; /* Those that joined, each behind its guard. */
    aw_batch *sets;    /* What the gatherers made of those that enlisted. */
    bool *refused;     /* By ticket. The route fills it in. */
    size_t write_count, ticket_count;
    bool is_serial;
} akis_group;

/* How groups reach the disk. */
typedef struct akis_commit_route akis_commit_route;
struct akis_commit_route {
    /* Suspends until the outcome is known, unless it is cancelled. While the store is failing it
     * is called with an empty group now and then, to see whether that is over. */
    int (*send)(akis_commit_route *route, akis_committer *committer, akis_group *group,
                aw_error *cause);
    void (*free)(akis_commit_route *route); /* Optional. */
    bool is_slow_to_fail; /* So writes are not tried while the store is failing. */
};

/* Owns `route`. `*health` is kept up to date. */
akis_committer *akis_committer_new(akis_commit_route *route, aw_error *health);
void akis_committer_free(akis_committer *committer);

/* Gives the batch to add one write's statements to; the first of them is its guard. Call
 * akis_committer_wait next, without suspending in between. */
aw_batch *akis_committer_join(akis_committer *committer);

/* Collects writes, to store many with one statement. `seal` is called once for each group that it
 * has enlisted in, and must not suspend. `batch` is null if the group is refused unsent. */
typedef struct akis_gatherer akis_gatherer;
struct akis_gatherer {
    void (*seal)(akis_gatherer *gatherer, aw_batch *batch);
};

/* In a cluster, the other way to join. The write is stale if a statement passes the ticket that
 * this gives to the SQL function akis_refuse. */
size_t akis_committer_enlist(akis_committer *committer, akis_gatherer *gatherer);

/* After either: the transaction is not to overlap another node's that has asked for the same. */
void akis_committer_serialize(akis_committer *committer);

/* Suspends until the write is on disk; not cancellable. AKIS_STALE if its guard changed no row, and
 * AKIS_STORE_FAILED if the transaction failed. */
int akis_committer_wait(akis_committer *committer, aw_error *err);

/* For a route; neither suspends. The first has a group sent even if no write joins it. The second
 * marks the store as failing, and refuses the writes that have not been sent. */
void akis_committer_prompt(akis_committer *committer);
void akis_committer_fail(akis_committer *committer, const aw_error *cause);
