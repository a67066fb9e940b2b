/* What the store is asked for a list, and what it answers. */
#pragma once

#include "base/id.h"
#include "store/filter.h"

typedef struct akis_hit {
    akis_id id;
    int64_t revision; /* The one that matched. */
    int64_t created_ms;
} akis_hit;

/* Below zero if `a` is the older. */
static inline int akis_compare_ages(const akis_hit *a, const akis_hit *b)
{
    return (a->created_ms > b->created_ms) - (a->created_ms < b->created_ms)
               ?: akis_id_compare(&a->id, &b->id);
}

typedef struct akis_hits {
    akis_hit *items;
    size_t count;
} akis_hits;

/* An instance that passes the filter. */
typedef struct akis_row {
    akis_hit hit;
    akis_id definition;
    const char *state;
    const aw_value *values;      /* Of the search's fields. */
    const akis_condition *fails; /* The probe that it was read under, unless it passes that. */
} akis_row;

typedef struct akis_sort {
    akis_list_field field;
    bool descending;
} akis_sort;

typedef struct akis_search {
    const char *domain, *flow;
    const akis_condition *filter; /* An AKIS_ALL. */

    /* The first `order_count` of the fields give the order. Then the time of creation does. */
    const akis_sort *fields;
    size_t field_count, order_count;
    bool oldest_first;

    /* With no limit nothing is kept, and `admit` sees every row once. */
    size_t skip, limit;

    /* Both are optional, and `admit` may change them for the rows that are yet to be read. It is
     * told which rows fail the first, and spared those that fail the second. */
    const akis_condition *probe, *sieve;

    /* Is shown each row that would be kept, and may clear `*admitted`. It may suspend, and its
     * failure ends the search. */
    int (*admit)(void *arg, const akis_row *row, bool *admitted, aw_error *err);
    bool (*is_abandoned)(void *arg); /* Optional. A long search asks now and then, and ends. */
    void *arg;
} akis_search;
