/* A schema as the graph of its subschemas, with no more than x-roles needs. For fields.c. */
#pragma once

#include "model/grants.h"

#include <aw/map.h>

typedef struct akis_part akis_part;

typedef struct akis_parts {
    akis_part **items;
    size_t count;
} akis_parts;

struct akis_part {
    akis_node node;
    size_t number;
    akis_grants roles;
    bool matters; /* It has x-roles, or leads to a part that does. */

    akis_parts beside; /* They describe the same value: $ref, allOf and their kin. */
    aw_map members;    /* By name. */
    aw_str name;       /* Its own, among its parent's members. */
    akis_part *others, *items;
    akis_parts vague; /* Which values they describe depends on the data. */
    akis_parts parents;
};

/* The first is the root. Reports each x-roles that cannot be enforced. */
akis_parts akis_parts_read(akis_builder *b, akis_node schema);
void akis_parts_free(akis_parts *parts);

static inline void akis_parts_add(akis_parts *parts, akis_part *part)
{
    *AW_PUSH(parts->items, parts->count) = part;
}
