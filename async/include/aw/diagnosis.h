/* Finding out why a loop is slow or stuck. The watchdog is set up in aw_loop_options. */
#pragma once

#include <aw/loop.h>

/* Counted since the loop was made. What is slow is set in aw_loop_options. */
typedef struct aw_stats {
    int64_t lag_ns, max_lag_ns; /* How late the last timer fired, and the latest of all. */
    uint64_t slow_callbacks;    /* The watchdog's reports. */
    uint64_t slow_queries;
    uint64_t starved_work; /* Offloaded work that waited `slow_ms` or more for a thread. */
    size_t tasks;          /* Now. */
} aw_stats;

aw_stats aw_loop_stats();

/* Adds to `out` a line for each task, with what it waits for. */
void aw_dump(aw_buf *out);
