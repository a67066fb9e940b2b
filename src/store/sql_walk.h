/* A walk goes along one index, and comes by every instance that a search could find. It moves in
 * short steps, each a statement of its own, so it holds no connection or snapshot for long. */
#pragma once

#include "store/query.h"
#include "store/sql_filter.h"
#include "store/sql_indexes.h"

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
    akis_index_ref index;        /* Of the field, for the last two kinds. */
    akis_spot low, high;         /* What is left: from the one, up to but without the other. */
} akis_walk;

enum { AKIS_MAX_WALKS = 4 };

/* The walks that are worth trying, the most promising first. Gives their number, at least 1. */
size_t akis_plan_walks(const akis_search *search, const akis_indexes *indexes,
                       akis_walk walks[AKIS_MAX_WALKS]);

/* A walk through the standings that comes by all that `walk` has yet to. */
akis_walk akis_walk_without_index(const akis_walk *walk);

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

/* A set of akis_column, as bits. */
typedef uint32_t akis_columns;

/* Empty if all of the search can be said. Otherwise, what Akis needs in order to do the rest. */
akis_columns akis_columns_to_sift(const akis_statement *s, const akis_search *search);

/* Selects those columns of the matches between the walk's spots, in the search's order. Those
 * behind `last`, if any, may be left out.
 *
 * If there are columns to sift, they take the place of the search's fields, and the rows are in no
 * order and pass only what can be said of the filter. The data comes as text, or as null once
 * there has been some megabytes of it. */
void akis_say_rows(akis_statement *s, const akis_walk *walk, const akis_row *last);
