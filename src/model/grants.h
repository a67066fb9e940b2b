/* Who may: a list of `{ "role": name, "grant": "allow" | "deny" }`, where `allOf` or `anyOf` may
 * stand in for `role`. */
#pragma once

#include "model/node.h"

typedef struct akis_grants {
    struct akis_grant *items;
    size_t count;
    bool allows;          /* Some grant does, so the list admits only those whom it names. */
    akis_value *declared; /* As it was written. */
} akis_grants;

/* Sets the workflow's `guards_by_data` if a grant looks into an instance's data. */
akis_grants akis_build_grants(akis_builder *b, akis_node list);

/* What a grant may look at in an instance, beside its data. */
typedef enum {
    AKIS_FACT_ID,
    AKIS_FACT_KEY,
    AKIS_FACT_STATE,
    AKIS_FACT_STAGE,
    AKIS_FACT_STARTER, /* From here on they are the names of people. */
    AKIS_FACT_STARTER_SUBJECT,
    AKIS_FACT_MODIFIER,
    AKIS_FACT_MODIFIER_SUBJECT,
    AKIS_FACT_PREVIOUS,
    AKIS_FACT_PREVIOUS_SUBJECT,
    AKIS_FACT_COUNT
} akis_fact;

/* What grants are judged on. What is null matches nobody. */
typedef struct akis_occasion {
    akis_value *origin;
    const char *transition;
    const char *facts[AKIS_FACT_COUNT];
    akis_doc *data;
    bool facts_unknown, data_unknown; /* They might be anything. */
} akis_occasion;

/* A match is yes, no or unknown, as any role is for a caller who has none. A deny refuses unless it
 * is no. Then an allow must be yes, if there are any. */
bool akis_grants_admit(akis_grants grants, const akis_occasion *occasion);

/* Other names for a state, each for some callers. */
typedef struct akis_aliases {
    struct akis_alias *items;
    size_t count;
} akis_aliases;

akis_aliases akis_build_aliases(akis_builder *b, akis_node list);

/* The label, in the caller's language, of the first that admits the caller. null if none does. */
const char *akis_choose_alias(akis_aliases aliases, const akis_occasion *occasion);

/* Of `[{ "label", "language" }]`, the one that suits an Accept-Language best. Any may be null. */
const char *akis_choose_label(akis_value *labels, const char *accepted);

/* The `x-roles` of a master schema; see fields.h. null if it has none. Faults are reported at
 * `node`. */
typedef struct akis_field_rules akis_field_rules;
const akis_field_rules *akis_build_field_rules(akis_builder *b, akis_node node, akis_value *schema);
