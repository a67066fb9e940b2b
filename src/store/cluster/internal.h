/* What the files of a node share. Two tasks do its work, each on a connection of its own: the
 * committer sends batches (commits.c), and the keeper renews the lease and carries news (keeper.c).
 * So no batch, however slow, holds up a renewal. */
#pragma once

#include "base/error.h"
#include "base/log.h"
#include "store/cluster/node.h"

#include <aw/map.h>

#include <inttypes.h>

static constexpr int64_t AKIS_NS_PER_MS = 1'000'000;

/* Beyond a lease's length, for a statement that may wait for a lock and for a sync. */
static constexpr int64_t AKIS_SLACK_MS = 2000;

/* link.c. One connection, whose call can be broken off without a word to the server. */
typedef struct akis_link {
    aw_db *db;
    aw_scope *call; /* Of the one that is under way. */
    bool is_broken_off;
    aw_timer limit;
} akis_link;

/* Both give AW_NETWORK or AW_UNKNOWN when they are broken off, as the first is after `limit_ms`. */
int akis_link_execute(akis_link *link, int64_t limit_ms, const char *sql, aw_params params,
                      aw_rows *rows, aw_error *err);
int akis_link_transact(akis_link *link, aw_batch *const *batches, size_t count, aw_error *err);
void akis_link_break(akis_link *link);

/* Something that is asked of the database at the end of a batch. */
typedef struct akis_ask {
    aw_link link;
    bool is_aboard; /* Of the batch that is being sent. */
    bool is_awaited;
    int status; /* AW_BUSY until it is settled. */
    aw_cond settled;
} akis_ask;

typedef struct akis_node {
    akis_cluster cluster;
    akis_node_options options;
    akis_store *store;
    char *host;

    /* The lease. */
    int64_t id, epoch, commits;
    int64_t lasts_until_ns; /* At the least. */
    enum { AKIS_SOUND, AKIS_UNSURE, AKIS_LAPSED } state;
    int unsound_renewals; /* Since the committer last fenced, or took the lease. */

    /* The committer's. */
    akis_commit_route route;
    akis_committer *committer;
    akis_link writing;
    int64_t progress_ns; /* When the batch in flight last showed any, or zero if there is none. */
    int64_t patience_ms; /* With one that shows none. */
    aw_list turns, claims;
    aw_map lock_waits;

    /* The keeper's. */
    aw_db_observer observer;
    akis_link keeping;
    aw_scope *tasks;
    aw_cond wanted;
    char *channel;
    int64_t listens_as; /* The id under which it does, or zero. */
    int64_t disconnections, failures;
    aw_error absence;   /* Why it is out of touch, if it is. */
    bool has_recovered; /* From a failure, and the engine has not been told. */
    int64_t renewed_ns, renews_at_ns, reaps_from_ns;
    struct akis_suspect *suspects; /* Those that are being reaped. */
    size_t suspect_count;

    /* News that has not been sent. */
    aw_buf outgoing;
    size_t payload_at; /* Where its last payload begins. */
    bool is_alone, has_withheld;
    int64_t heard; /* How many payloads from others. */
} akis_node;

static inline akis_node *akis_node_of(akis_cluster *cluster)
{
    return AW_CONTAINER(cluster, akis_node, cluster);
}

/* lease.c. The first takes a new one. The second gives the present one up. */
int akis_lease_take(akis_node *node, aw_error *err);
int akis_lease_give_up(akis_node *node, aw_error *err);
void akis_lease_renewed(akis_node *node, int64_t asked_ns);
bool akis_lease_holds(akis_cluster *cluster);
extern const aw_error akis_lease_ended;

/* Raises the epoch, so that no batch that was sent before can still commit, and leaves the node
 * sound or lapsed. `doubtful` is null, or a group that may have been committed: then AW_NOT_FOUND
 * says that it was not. */
int akis_lease_fence(akis_node *node, akis_group *doubtful, aw_error *err);

/* commits.c */
int akis_commits_send(akis_commit_route *route, akis_committer *committer, akis_group *group,
                      aw_error *cause);
void akis_commits_note_refused(akis_group *group, aw_str tickets);

/* asks.c. The first suspends until the ask is settled. Failing leaves those that nobody awaits. */
int akis_ask_await(akis_node *node, aw_list *list, akis_ask *ask, aw_error *err);
void akis_ask_settle(aw_list *list, akis_ask *ask, int status);
void akis_asks_board(aw_list *list);
void akis_asks_fail(aw_list *list);

/* locks.c and claims.c. Each adds what is aboard to a batch, and settles it once that is stored. */
void akis_locks_offer(akis_cluster *cluster);
const aw_rows *akis_locks_add(akis_node *node, aw_batch *batch);
void akis_locks_settle(akis_node *node, const aw_rows *rows);
void akis_locks_wake(akis_node *node, const akis_id *name); /* Null for all who wait. */
void akis_locks_forget(akis_node *node);
void akis_claims_offer(akis_cluster *cluster);
void akis_claims_add(akis_node *node, aw_batch *batch);
void akis_claims_settle(akis_node *node);

/* news.c */
void akis_news_offer(akis_node *node);
void akis_news_tell_turn(akis_node *node, const akis_id *lock);
void akis_news_greet(akis_node *node);
void akis_news_note_company(akis_node *node, bool is_alone);
void akis_news_missed(akis_node *node, bool after_crash);
int akis_news_send(akis_node *node, int64_t limit_ms, aw_error *err);

/* keeper.c. Starting makes the first round before it returns. */
int akis_keeper_start(akis_node *node, aw_error *err);
void akis_keeper_disconnected(aw_db_observer *observer);

/* reaper.c. A name for the processes that this one can see, or null if there is none to trust. */
char *akis_reaper_host();

/* Goes through what akis_renew has said of the other nodes, and ends the leases of those that are
 * gone. Unless it `waits`, that is left to a task. */
void akis_reaper_review(akis_node *node, const aw_rows *nodes, bool waits);
