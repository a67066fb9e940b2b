/* ISO 8601. Instants are milliseconds since 1970, in UTC. */
#pragma once

#include <aw/memory.h>

/* The last instant of the year 9999, and so also the longest duration. */
#define AKIS_LAST_INSTANT_MS INT64_C(253402300799999)

typedef struct akis_time_chars {
    char chars[32];
} akis_time_chars;

/* "2027-01-05T09:00:00.000Z" */
akis_time_chars akis_time_text(int64_t instant_ms);

/* "2027-01-05T09:00:00", with an optional fraction and zone. No zone means UTC. */
bool akis_instant_parse(const char *text, int64_t *instant_ms);

/* "P2DT12H", "PT0.5S". A month counts 30 days and a year 365. */
bool akis_duration_parse(const char *text, int64_t *duration_ms);
