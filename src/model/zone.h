/* Time zones, read from the system's tzdata. The C library is not asked, because it holds one zone
 * for the whole process. Times here are seconds since 1970. */
#pragma once

#include <aw/memory.h>

enum { AKIS_DAY_S = 86400 };

/* Immutable. null stands for UTC. */
typedef struct akis_zone akis_zone;

/* Blocks. `name` is IANA's, and is looked for below $TZDIR or /usr/share/zoneinfo. */
int akis_zone_load(const char *name, aw_arena *arena, const akis_zone **zone, aw_error *err);

/* `file` is TZif (RFC 8536), of version 2 or later. */
bool akis_zone_parse(aw_str file, aw_arena *arena, const akis_zone **zone);

typedef struct akis_zone_span {
    int64_t offset_s; /* Local time less UTC. */
    int64_t until_s;  /* When that may next change, or INT64_MAX. */
} akis_zone_span;

akis_zone_span akis_zone_at(const akis_zone *zone, int64_t instant_s);
