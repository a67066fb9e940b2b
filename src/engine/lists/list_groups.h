/* Gathers rows into groups, and works out their figures. */
#pragma once

#include "engine/lists/question.h"

#include <aw/map.h>

/* Set `question`, which must have a grouping, to begin with. */
typedef struct akis_groups {
    const akis_question *question;
    struct akis_list_group **items;
    size_t count;
    aw_map by_identity;
    aw_buf scratch;
    aw_arena arena;
} akis_groups;

/* `values` are those of the grouping's fields. Fails past a limit. */
int akis_groups_add(akis_groups *groups, const aw_value *values, aw_error *err);

/* Writes up to `limit` groups into an open array, and tells whether more follow. May suspend. */
bool akis_put_groups(aw_buf *out, akis_groups *groups, size_t skip, size_t limit);

void akis_groups_free(akis_groups *groups);
