#pragma once

#include <stdint.h>

/* Every limit that an operator can set. The defaults are with the flags, in cli/options.c. */
typedef struct akis_limits {
    int64_t body_bytes, bodies_bytes, data_bytes, response_bytes, header_bytes;
    int64_t nesting;
    int64_t chain, depth;
    int64_t header_ms, list_ms;
    int64_t script_compute_ms, script_total_ms, script_memory_bytes;
    int64_t runs, waiting_scripts;
    int64_t connections;
    int64_t waiting_events, event_ms;
} akis_limits;
