/* Finding out why a loop is slow. */
#pragma once

#include <aw/loop.h>

/* Counted since the loop was made. What is slow is set in aw_loop_options. */
typedef struct aw_stats {
    int64_t lag_ns, max_lag_ns; /* How late the last timer fired, and the latest of all. */
    uint64_t slow_callbacks;    /* Times that the loop was held for too long. */
    uint64_t slow_queries;
    uint64_t starved_work; /* Offloaded work that found every thread of its pool taken. */
} aw_stats;

aw_stats aw_loop_stats(void);
