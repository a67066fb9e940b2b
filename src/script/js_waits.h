/* What a call can wait for: its timers and its fetches.
 *
 * A script may be running on any thread, so its natives only record what it wishes. The wishes are
 * acted on when it has nothing left to run, and its task is back on the loop. The records are in
 * the JavaScript heap, and so count against its limit. */
#pragma once

#include <aw/map.h>
#include <aw/task.h>

#include <quickjs.h>

typedef struct js_runtime js_runtime;
typedef struct js_fetch js_fetch;

/* All three are ready when zeroed, and are so again once cleared. */
typedef struct js_timers {
    aw_list waiting; /* The first is due first. */
    size_t count;
    int32_t last_id;
} js_timers;

typedef struct js_fetches {
    aw_list queued, sent;
    size_t queued_count, sent_count;
    int32_t last_id;
    aw_cond answered;
} js_fetches;

typedef struct js_promises {
    aw_list unhandled; /* Rejections, the oldest first. */
    aw_map by_promise; /* The same. */
    aw_list inputs;    /* Of combinators, and pending when last looked at. */
    aw_list losers;    /* Inputs that have been set apart. */
    size_t input_count, prune_at, rejection_count;
} js_promises;

/* Functions that give a bool, and are no question, give false if an exception is pending. */

/* js_timers.c. Any thread. */
int64_t akis_js_timers_due_ns(const js_runtime *runtime); /* AW_FOREVER if there is none. */
bool akis_js_timers_matter(js_runtime *runtime);          /* Whether one would run script code. */
bool akis_js_timers_fire(js_runtime *runtime);            /* The first. */
void akis_js_timers_clear(js_runtime *runtime);

/* js_fetch.c. These three are for the loop, and may suspend. The first ends the aborted fetches,
 * and sends those for which there is room. */
void akis_js_fetches_send(js_runtime *runtime);
int64_t akis_js_fetches_answered_ns(const js_runtime *runtime); /* The first, or AW_FOREVER. */
js_fetch *akis_js_fetches_take(js_runtime *runtime, int64_t before_ns); /* That one, or null. */

/* Hands the outcome to the script, and frees the fetch. Any thread. */
bool akis_js_fetch_deliver(js_runtime *runtime, js_fetch *fetch);

/* An error that names the line of the oldest fetch that is neither delivered nor aborted. Borrowed;
 * undefined if there is no such fetch. */
JSValueConst akis_js_fetches_pending(const js_runtime *runtime);

/* Both return to the loop if a fetch has been sent. The first rejects the oldest pending one. */
bool akis_js_fetches_abandon_first(js_runtime *runtime);
void akis_js_fetches_clear(js_runtime *runtime);

/* js_promises.c. Any thread. */
void akis_js_promises_watch(js_runtime *runtime);
void akis_js_promises_clear(js_runtime *runtime);

/* Throws the reason of the oldest rejection that nothing handles, if there is one. */
bool akis_js_check_rejections(js_runtime *runtime);

/* Forgets those that came since `rejection_count` was `count`. */
void akis_js_excuse_rejections(js_runtime *runtime, size_t count);

/* A loser is a pending input of a combinator that has settled. The first sets them apart, and says
 * if there are any. The others say whether since then a loser has settled, which is told once for
 * each, and whether an input of a combinator that is still pending has. */
bool akis_js_find_losers(js_runtime *runtime);
bool akis_js_take_settled_loser(js_runtime *runtime);
bool akis_js_has_settled_input(const js_runtime *runtime);
