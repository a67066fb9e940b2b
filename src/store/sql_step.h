/* The reads of a walk's step. What the database cannot do of a search is done here. */
#pragma once

#include "store/ranking.h"
#include "store/sql_walk.h"

/* As akis_say_edge. */
int akis_read_edge(akis_sql_store *sql, const akis_walk *walk, int64_t span, bool exactly,
                   aw_rows *edge, aw_error *err);

/* Ready when zeroed, and to be freed after a failure too. */
typedef struct akis_matches {
    akis_row *items;
    size_t count;
    aw_arena arena;
} akis_matches;

/* The matches between the walk's spots, in the search's order. Those that the ranking has no room
 * for may be left out. */
int akis_read_matches(akis_sql_store *sql, const akis_walk *walk, const akis_ranking *ranking,
                      akis_matches *matches, aw_error *err);
void akis_matches_free(akis_matches *matches);
