/* When new work may begin.
 *
 * Work that has begun is never held back. New work gets a slice of each turn of the loop, and the
 * rest of it waits in memory, so that reads, commits and answers go on under any load. Workflows
 * take turns, and so do, within each, the work that has a waiting caller and the work that has
 * none. */
#pragma once

#include "model/workflow.h"

#include <aw/task.h>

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

akis_lane *akis_lane_of(akis_pacer *pacer, const akis_workflow *workflow);

/* Suspends until it is the caller's turn. False if it is cancelled first, or has waited for
 * `patience_ms` (or AW_FOREVER); under lasting overload, for a tenth of that. */
bool akis_await_turn(akis_lane *lane, bool in_background, int64_t patience_ms);

/* Counts a script that begins (1) or ceases (-1) to compute. With many, the lane gets no turn. */
void akis_lane_computes(akis_lane *lane, int change);

/* Nobody may be waiting. */
void akis_pacer_free(akis_pacer *pacer);
