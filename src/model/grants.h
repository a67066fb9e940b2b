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

/* Sets the workflow's `guards_by_data` if a grant looks into an instance's data. */
akis_grants akis_build_grants(akis_builder *b, akis_node list);

/* Other names for a state, each for some callers. */
typedef struct akis_aliases {
    struct akis_alias *items;
    size_t count;
} akis_aliases;

akis_aliases akis_build_aliases(akis_builder *b, akis_node list);

/* The `x-roles` of a master schema. NULL if it has none. Faults are reported at `node`. */
typedef struct akis_field_rules akis_field_rules;
const akis_field_rules *akis_build_field_rules(akis_builder *b, akis_node node, akis_value *schema);

/* Any deny that matches refuses, and a caller with no roles cannot show that one does not.
 * Otherwise an allow must match, if there are any. `roles` is an array of names, which match in any
 * case. */
bool akis_grants_admit(akis_grants grants, akis_value *roles);
