#include "internal.h"

#include <sched.h>

enum {
    SPIN_NS = 50000, /* More than a wake-up takes, or two threads could never fall into step. */
    LOOKS_BEFORE_YIELDING = 2000,
    MAX_MISSES = 8,
};

bool aw__spin(aw_spinner *spinner, const atomic_bool *news)
{
    if (spinner->skips) {
        spinner->skips--;
        return false;
    }
    for (uint64_t end_ns = 0;; sched_yield()) {
        for (int i = 0; i < LOOKS_BEFORE_YIELDING; i++) {
            if (atomic_load_explicit(news, memory_order_relaxed)) {
                spinner->misses = 0;
                return true;
            }
        }
        uint64_t now_ns = uv_hrtime();
        end_ns = end_ns ?: now_ns + SPIN_NS;
        if (now_ns >= end_ns)
            break;
    }
    spinner->misses += spinner->misses < MAX_MISSES;
    spinner->skips = (1U << spinner->misses) - 2;
    return false;
}
