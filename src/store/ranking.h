/* The first rows of a search's order, among those seen so far in any order. */
#pragma once

#include "store/query.h"

#include <aw/map.h>

/* Set `search` to begin with. */
typedef struct akis_ranking {
    const akis_search *search;
    akis_row **heap; /* The last in order is on top. */
    size_t count;
    aw_map ids;
} akis_ranking;

/* Below zero if `a` comes first in the search's order. Any thread. */
int akis_compare_rows(const akis_search *search, const akis_row *a, const akis_row *b);

/* The row that another must come before to get in, or null while there is room. */
const akis_row *akis_ranking_last(const akis_ranking *ranking);

bool akis_ranking_has_room_for(const akis_ranking *ranking, const akis_row *row);
bool akis_ranking_has(const akis_ranking *ranking, const akis_id *id);

/* Copies a row that there is room for. */
void akis_ranking_add(akis_ranking *ranking, const akis_row *row);

/* Frees the ranking. Gives its rows in order, but for those that the search skips. May suspend. */
akis_hits akis_ranking_finish(akis_ranking *ranking, aw_arena *arena);
