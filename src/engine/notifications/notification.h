/* Notifications are letters to a channel. One is stored by the commit that causes it, and removed
 * once the receiver has taken it.
 *
 * A channel has a *queue* in the outbox for each try. A failure moves the letter on to the next,
 * whose delay is longer but the same for all in it. So each queue is due in about its own order,
 * and a letter that keeps failing is never in the way of new ones.
 *
 * A letter is a notification (tasks/notification.h) with "from", and later "tries" and "dueAt". */
#pragma once

#include "engine/scene.h"

/* compose.c. Performs a notification task, and gives its response. Fails only when it is stopped.
 */
int akis_run_notification(const akis_scene *scene, akis_doc *request, akis_doc **response);

/* Posts those of the state in which the hop has stopped. Returns as a step does. */
int akis_announce_state(akis_run *run, const akis_hop *hop);

/* queues.c. The addressee of a channel's letters that have failed so many times. */
akis_id akis_queue_id(const char *channel, int64_t tries);

/* One round of a queue's courier. Suspends until a letter is due, and is cancellable. `*has_more`
 * says that the queue must be read again. Whoever sets it meanwhile signals `stirred`. */
int akis_serve_queue(akis_engine *engine, const akis_id *queue, bool *has_more, aw_cond *stirred);

/* A version that no UUID has tells it from an instance, and from a partner. */
enum { AKIS_QUEUE_VERSION = 9 };

static inline bool akis_is_queue(const akis_id *id)
{
    return id->bytes[6] >> 4 == AKIS_QUEUE_VERSION;
}
