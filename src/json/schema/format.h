/* The values of "format". */
#pragma once

#include <aw/memory.h>

typedef struct akis_format {
    const char *name;
    bool (*fits)(aw_str text); /* null for one of the standard's that is not supported. */
    const char *description;   /* Completes "must be ". */
} akis_format;

/* null if the standard has none of that name. */
const akis_format *akis_format_named(aw_str name);
