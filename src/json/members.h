/* Looks up members of one object by name. yyjson's own lookup is a scan, which makes work on two
 * large objects quadratic. */
#pragma once

#include "json/doc.h"

#include <aw/map.h>

typedef struct akis_members {
    akis_value *object;
    aw_map index; /* Empty when a scan is as quick. */
} akis_members;

akis_members akis_members_of(akis_value *object, size_t lookups);

/* With two members of one name, gives the last. */
akis_value *akis_members_get(const akis_members *members, akis_value *name);

void akis_members_free(akis_members *members);
