/* Which places in an instance's data the master schema guards with `x-roles`. */
#pragma once

#include "model/grants.h"

/* One place. null stands for one with no guard at or below it. Places may form cycles. */
typedef struct akis_field {
    size_t number;
    const size_t *guards; /* Indexes into akis_field_rules.guards. All must admit. */
    size_t guard_count;
    const struct akis_named_field *members;
    size_t member_count;
    const struct akis_field *others, *items;
} akis_field;

struct akis_field_rules {
    const akis_field *root;
    akis_grants *guards;
    size_t guard_count, field_count;
};

/* For each guard, whether it refuses the caller: an array to free, or null if none does. */
bool *akis_refusing_guards(const akis_field_rules *rules, const akis_occasion *occasion);

/* Writes `value`, which is at `field`, without what is hidden below it. */
void akis_put_unhidden(aw_buf *out, akis_value *value, const akis_field *field,
                       const bool *refused);

/* Whether anything on the way to the members' `path`, or below its end, is hidden. */
bool akis_path_meets_hidden(const akis_field_rules *rules, const char *const *path, size_t length,
                            const bool *refused);

typedef struct akis_named_field {
    aw_str name;
    const akis_field *field;
} akis_named_field;

/* The order of a field's members, for qsort and bsearch. */
int akis_compare_named_fields(const void *a, const void *b);
