/* When new work may begin.
 *
 * Work that has begun is never held back. New work gets a slice of each turn of the loop, and the
 * rest of it waits in memory, so that reads, commits and answers go on under any load. Workflows
 * take turns, and so do, within each, the three kinds of work below. */
#pragma once

#include "base/id.h"

#include <aw/map.h>
#include <aw/task.h>

typedef enum {
    AKIS_SYNCHRONOUS_WORK,
    AKIS_UNSTORED_WORK, /* Asynchronous, and yet to be accepted. */
    AKIS_STORED_WORK,   /* Queued, or due. */
    AKIS_WORK_KINDS
} akis_work_kind;

/* One workflow's share. It lasts as long as the pacer. */
typedef struct akis_lane akis_lane;

/* Ready when zeroed. */
typedef struct akis_pacer {
    aw_map lanes;
    aw_list queues;  /* That somebody waits in, in the order of their turns. */
    int64_t ends_ns; /* Of the slice, which lasts no longer than the timer runs. */
    aw_timer timer;
    aw_job job;
} akis_pacer;

akis_lane *akis_lane_of(akis_pacer *pacer, const akis_id *revision);

/* Work, from when it begins until it has been written. Ready when zeroed. */
typedef struct akis_burden {
    akis_lane *lane;
    size_t bytes;
    aw_timer timer;
} akis_burden;

/* Suspends until it is the caller's turn. Cancellable. Unless `patience_ms` is AW_FOREVER, it gives
 * AW_TIMEOUT after that time (under lasting overload, a tenth of it), and AW_FULL if too many wait.
 */
int akis_await_turn(akis_lane *lane, akis_work_kind kind, int64_t patience_ms);

/* A lane that bears too much gets no turn. Taking up a burden puts down the one that was there, and
 * after a second it goes by itself: its work must be waiting for something else. */
void akis_take_up(akis_burden *burden, akis_lane *lane, size_t bytes);
void akis_put_down(akis_burden *burden);

/* Counts a script that begins (1) or ceases (-1) to compute. With many, the lane gets no turn. */
void akis_lane_computes(akis_lane *lane, int change);

/* Nobody may be waiting. */
void akis_pacer_free(akis_pacer *pacer);
