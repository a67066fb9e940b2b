/* Who may: a list of `{ "role": name, "grant": "allow" | "deny" }`. */
#pragma once

#include "model/node.h"

typedef struct akis_grant {
    const char *role; /* NULL for $Everyone. */
    bool denies;
} akis_grant;

typedef struct akis_grants {
    akis_grant *items;
    size_t count;
} akis_grants;

akis_grants akis_read_grants(akis_node list, aw_arena *arena);

/* Any deny that matches refuses, and a caller with no roles cannot show that one does not.
 * Otherwise an allow must match, if there are any. `roles` is an array of names, which match in any
 * case. */
bool akis_grants_admit(akis_grants grants, akis_value *roles);
