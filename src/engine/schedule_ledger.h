/* What the store keeps of a workflow's schedule. It is one entry among the values, under a domain
 * that no definition can have, so no task can reach it. */
#pragma once

#include "engine/engine.h"
#include "json/labels.h"

enum { AKIS_MAX_WAITING_TICKS = 100 };

/* The ways for a tick to start nothing. */
typedef enum { AKIS_TICK_SKIPPED, AKIS_TICK_MISSED, AKIS_TICK_REFUSED, AKIS_LOSSES } akis_loss;

typedef struct akis_tally {
    int64_t count, last_ms;
} akis_tally;

typedef struct akis_ledger {
    const char *domain, *flow;
    akis_id etag;

    akis_id timing;     /* Of the schedule. Unset while the workflow has none. */
    int64_t since_ms;   /* When that timing was first seen. */
    int64_t through_ms; /* Each tick up to here has started, waits, or is in a tally. */

    /* Ticks that are to start, oldest first. The first may have, just before a crash. */
    int64_t waiting_ms[AKIS_MAX_WAITING_TICKS];
    size_t waiting_count;
    int64_t recoveries; /* From crashes, while the first was to start. */

    int64_t started_ms; /* The last tick that did, with its instance. */
    akis_id instance;

    akis_tally lost[AKIS_LOSSES];
    aw_error refusal; /* Only the message of the last one. */
} akis_ledger;

/* Both suspend. Where there is none, it is read as blank. A write is AKIS_STALE if another came
 * since the reading. The names are borrowed. */
int akis_ledger_read(akis_engine *engine, const char *domain, const char *flow, akis_ledger *ledger,
                     aw_error *err);
int akis_ledger_write(akis_engine *engine, akis_ledger *ledger, aw_error *err);

/* Writes what it has of ticks that have started nothing, as members of an open object. */
void akis_put_unstarted(aw_buf *out, const akis_ledger *ledger);

typedef struct akis_tick_key {
    char chars[AKIS_MAX_KEY_CHARACTERS + 1];
} akis_tick_key;

/* The business key of a tick's instance: "nightly-20270105T020000Z". */
akis_tick_key akis_key_of_tick(const char *flow, int64_t tick_ms);
