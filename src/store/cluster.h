/* What a store offers when several servers share it. Each of them is a *node*.
 *
 * A node has a lease on the database's clock, which every write checks. While that lasts it owns
 * each instance that it has last committed with work to do, or has claimed, and it keeps its locks.
 * When a lease has run out another node ends it, and all that it covered is free again. */
#pragma once

#include "store/store.h"

/* A hint to the other nodes. It says where to look in the store, and may come late or twice. */
typedef struct akis_news {
    enum akis_news_kind : uint8_t {
        AKIS_NEWS_COMMIT,  /* The instance `id`, or a descendant, has changed; see akis_tell_commit.
                            */
        AKIS_NEWS_ARRIVAL, /* The inbox of the instance `id` has grown. */
        AKIS_NEWS_QUEUED,  /* Work that nobody owns is queued since the time `number`. */
        AKIS_NEWS_DUE,     /* An instance is due at the time `number`. */
        AKIS_NEWS_LETTERS, /* Letters wait for `id`. */
        AKIS_NEWS_EXPIRY,  /* An event expires at the time `number`. */
        AKIS_NEWS_PUBLISHED, /* There is a new component. */
        AKIS_NEWS_PROBE      /* The wait with the mark `number` leads to the instance `id`. */
    } kind;
    akis_id id;
    int64_t number;
} akis_news;

typedef struct akis_cluster_listener akis_cluster_listener;
struct akis_cluster_listener {
    /* These two must not suspend. `missed` stands for any news at all: the node has not been able
     * to hear for a while, or another has gone without telling what it left. */
    void (*hear)(akis_cluster_listener *listener, const akis_news *news);
    void (*missed)(akis_cluster_listener *listener, bool after_crash);

    /* The lease has been ended, and every write and lock fails. Suspends until no work is left that
     * began under it. The store then takes a new lease, and calls `missed`. */
    void (*lapsed)(akis_cluster_listener *listener);
};

/* How an instance stands in the store at the moment that its gate has been taken. */
typedef struct akis_standing {
    int64_t revision;     /* Zero if there is no such instance. */
    int64_t last_arrival; /* The highest number in its inbox, or zero. */
} akis_standing;

/* Those that take an aw_error suspend, are not cancellable, and fail as the store's writes do. */
typedef struct akis_cluster akis_cluster;
struct akis_cluster {
    /* May be null, and is the engine's to set. */
    akis_cluster_listener *listener;

    /* Keeps the other nodes out; a node's own tasks must settle it among themselves first. It waits
     * for up to `patience_ms`, and then gives AKIS_BUSY. A read that follows sees all that was
     * written under the lock before. */
    int (*lock)(akis_cluster *cluster, const akis_id *name, int64_t patience_ms, aw_error *err);

    /* The same for the lock that has an instance's id for a name. */
    int (*lock_gate)(akis_cluster *cluster, const akis_id *id, int64_t patience_ms,
                     akis_standing *standing, aw_error *err);

    /* Never suspends. It takes effect after the writes that have been asked for so far. */
    void (*unlock)(akis_cluster *cluster, const akis_id *name);

    /* Never suspends. News is sent in batches, and a node does not hear its own. */
    void (*tell)(akis_cluster *cluster, akis_news news);

    /* Makes this node the owner of up to `*count` instances that have none, the first in the line
     * up to `until_ms`, and sets `*count`. `*next_ms` is the time of the first that is left, or
     * AW_FOREVER. */
    int (*claim)(akis_cluster *cluster, akis_line line, int64_t until_ms, akis_place *places,
                 size_t *count, int64_t *next_ms, aw_error *err);

    /* The same for one instance with queued work. AKIS_STALE if it has none, or another owner. */
    int (*adopt)(akis_cluster *cluster, const akis_id *id, aw_error *err);

    /* Whether the lease is sure to last, so that a call may begin. Never suspends. */
    bool (*holds_lease)(akis_cluster *cluster);
};
