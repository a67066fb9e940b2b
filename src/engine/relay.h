/* Continuations: asynchronous work that is committed, and then handed through a broker to whichever
 * server gets the message.
 *
 * The message only names the instance. Its row is queued all the while, so the sweep does what no
 * message has done, and one that is lost, late or repeated changes nothing. */
#pragma once

#include "engine/engine.h"

typedef struct akis_broker akis_broker;
struct akis_broker {
    /* The longest that work waits for its message, before the sweep is sent for it. */
    int64_t grace_ms;

    /* Asks for akis_engine_continue to be called on some server of the store. Suspends for up to
     * `grace_ms`, and is cancellable. */
    int (*publish)(akis_broker *broker, const akis_id *id, aw_error *err);
};

/* Sees to it that the instance's queued work is run, if it has any that nobody runs. Does not wait
 * for that. */
int akis_engine_continue(akis_engine *engine, const akis_id *id, aw_error *err);

/* For the engine's own files. All is ready when zeroed. */
typedef struct akis_relay {
    size_t under_way;  /* Publishes. */
    bool is_down;      /* The last one failed. */
    int64_t failed_ns; /* When it did. */

    /* While the timer runs, when the oldest work was queued whose message may never come. */
    int64_t oldest_ms;
    aw_timer grace;
} akis_relay;

/* Whether work that is accepted now should go by way of the broker. */
bool akis_relay_is_open(const akis_engine *engine);

/* For work that has been committed at that place with no owner. Never suspends. */
void akis_relay_send(akis_engine *engine, akis_place place);

/* Sends the sweep for all that may still wait for its message. */
void akis_relay_recall(akis_engine *engine);
