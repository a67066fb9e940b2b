/* Keeps a slow partner from taking every writer. A group of tasks that calls out holds a *berth* at
 * its partner. Where there is none, its hop sleeps, and a letter in the outbox keeps its place in
 * line. The line is addressed like an instance, so its courier comes by itself, even after a
 * crash. */
#pragma once

#include "base/time.h"
#include "engine/run.h"

/* The `wake_ms` of a hop that is in a line. */
#define AKIS_WHEN_CALLED AKIS_LAST_INSTANT_MS

/* Ready when zeroed. */
typedef struct akis_berth {
    struct akis_partner *partner;
    bool in_background;
    size_t weight;
} akis_berth;

/* For the hop's next `count` tasks, if they need one. May suspend, and gives AKIS_HOP_SLEEPS when
 * the hop has joined the line. */
int akis_take_berth(akis_run *run, akis_hop *hop, size_t count, akis_berth *berth);
void akis_leave_berth(akis_berth *berth);

/* Suspends until the partner has berths for those in its line, and says how many. Cancellable. */
int akis_await_berths(akis_engine *engine, const akis_id *partner, size_t *count);

/* A partner's id is a digest, which an instance's never is. */
static inline bool akis_is_partner(const akis_id *id)
{
    return id->bytes[6] >> 4 == 8;
}
