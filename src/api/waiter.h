/* A request that is held open: a long poll, or a synchronous call. It has no stack while it waits;
 * a task runs for it only to look at a commit, or at the end of its window. */
#pragma once

#include "api/exchange.h"

typedef struct akis_waiter akis_waiter;

/* Answers the exchange and returns true, or returns false to go on waiting. May suspend.
 * `instance` is the newest that has not been looked at; it is null only when `last`. With `last` it
 * must answer, or have the watch hear of the instance once more. */
typedef bool akis_answer_fn(akis_waiter *waiter, akis_instance *instance, bool last);

struct akis_waiter {
    akis_watch watch; /* For the engine to start. */
    akis_exchange *x;
    akis_id id;
    akis_accepted accepted; /* For a write. */
    int64_t window_ms;      /* `answer` may set it, until it first returns false. */

    akis_api *api;
    akis_answer_fn *answer;
    akis_instance *unseen;
    aw_link link, postponed;
    aw_timer timer;
    bool looking, timed, over, hung_up;
};

akis_waiter *akis_waiter_new(akis_exchange *x, akis_answer_fn *answer, bool rest_only);

/* For one that turns out not to be needed. The exchange is left unanswered. */
void akis_waiter_free(akis_waiter *waiter);

/* If `rc` is AW_OK, looks at what the watch has heard and goes on waiting; otherwise frees the
 * waiter, and leaves the exchange unanswered. Returns `rc`. */
int akis_waiter_hold(akis_waiter *waiter, int rc);

/* What `Prefer: wait=N` asks for, or else `otherwise_ms`. */
int64_t akis_preferred_wait_ms(const akis_exchange *x, int64_t otherwise_ms);

/* Has every waiter notice that the server is stopping. */
void akis_waiters_stir(akis_api *api);
