/* A walk goes along one index, and comes by every instance that a search could find. It moves in
 * short steps, each a statement of its own, so it holds no connection or snapshot for long. */
#pragma once

#include "store/query.h"
#include "store/sql_filter.h"

typedef enum {
    AKIS_WALK_NAMES,     /* The instances with some ids or business keys, in one step. */
    AKIS_WALK_STANDINGS, /* Those in the standings that the filter allows, by time of creation. */
    AKIS_WALK_VALUES,    /* Those with some values in an indexed field, by time of creation. */
    AKIS_WALK_RANGE,     /* Those within a range of an indexed field, by value and then by time. */
} akis_walk_kind;

/* A spot in the order of a walk. Only a range has values. */
typedef struct akis_spot {
    aw_value value;
    int64_t time_ms;
} akis_spot;

typedef struct akis_walk {
    akis_walk_kind kind;
    bool ordered; /* It goes in the order of the search. */
    const akis_search *search;
    const akis_condition *among; /* The names or the values. */
    int64_t index;               /* The number of the indexed field. */
    akis_spot low, high;         /* What is left: from the one, up to but without the other. */
} akis_walk;

enum { AKIS_MAX_WALKS = 4 };

/* The number of the field's index, or zero if it has none. */
typedef int64_t akis_index_fn(void *arg, const akis_list_field *field);

/* The walks that are worth trying, the most promising first. Gives their number, at least 1. */
size_t akis_plan_walks(const akis_search *search, akis_index_fn *index_of, void *arg,
                       akis_walk walks[AKIS_MAX_WALKS]);

/* Whether the filter is decided by an instance's standing alone. */
bool akis_is_about_standing(const akis_condition *filter);

/* Selects the time and the value of the spot where a step would end, or no row if it would take all
 * that is left. A step goes `span` entries into the busiest part of the index. With `exactly` it is
 * `span` entries in all, which costs more to find out. */
void akis_say_edge(akis_statement *s, const akis_walk *walk, int64_t span, bool exactly);

enum {
    AKIS_ROW_ID,
    AKIS_ROW_REVISION,
    AKIS_ROW_DEFINITION,
    AKIS_ROW_STATE,
    AKIS_ROW_CREATED,
    AKIS_ROW_PASSES_PROBE,
    AKIS_ROW_FIELDS, /* The first of the search's. */
};

/* Selects those columns of the matches between the walk's spots, in the search's order. Those
 * behind `last`, if any, may be left out. */
void akis_say_rows(akis_statement *s, const akis_walk *walk, const akis_row *last);
