/* Which walks can answer a search. Only a test that every match must pass can narrow one. */
#include "store/sql_walk.h"

#include "json/key.h"

static constexpr akis_index_ref no_index = {};

bool akis_is_about_standing(const akis_condition *filter)
{
    for (const akis_condition *part = filter->first; part; part = part->next) {
        if (!akis_is_about_standing(part))
            return false;
    }
    return akis_has_parts(filter) || filter->field.column >= AKIS_COLUMN_FLOW;
}

/* Narrows `*low` and `*high` to what the search allows of the field. */
static void narrow(const akis_search *search, const akis_list_field *field, aw_value *low,
                   aw_value *high)
{
    for (const akis_condition *part = search->filter->first; part; part = part->next) {
        if (part->test != AKIS_WITHIN || !akis_same_field(&part->field, field))
            continue;
        if (akis_compare_values(&part->values[0], low) > 0)
            *low = part->values[0];
        if (akis_compare_values(&part->values[1], high) < 0)
            *high = part->values[1];
    }
}

static akis_walk by_time(const akis_search *search, akis_walk_kind kind,
                         const akis_condition *among, akis_index_ref index)
{
    aw_value low = aw_int(INT64_MIN), high = aw_int(INT64_MAX);
    narrow(search, &(akis_list_field){.column = AKIS_COLUMN_CREATED}, &low, &high);
    return (akis_walk){kind,
                       .search = search,
                       .among = among,
                       .index = index,
                       .ordered = !search->order_count,
                       .low.time_ms = low.integer,
                       .high.time_ms = high.integer};
}

static akis_walk by_value(const akis_search *search, const akis_list_field *field,
                          akis_index_ref index)
{
    static const char first = AKIS_KEY_NULL, end = AKIS_KEY_END;
    aw_value low = aw_blob(&first, 1), high = aw_blob(&end, 1);
    narrow(search, field, &low, &high);
    const akis_sort *sort = search->fields;
    return (akis_walk){AKIS_WALK_RANGE,
                       .search = search,
                       .index = index,
                       .ordered = search->order_count == 1 &&
                                  akis_same_field(&sort->field, field) &&
                                  sort->descending != search->oldest_first,
                       .low = {low, INT64_MIN},
                       .high = {high, INT64_MIN}};
}

/* Leaves room for the walk through the standings. */
static void offer(akis_walk *walks, size_t *count, akis_walk walk)
{
    for (size_t i = 0; i < *count; i++) {
        if (walks[i].index.number == walk.index.number)
            return;
    }
    if (walk.index.number && *count < AKIS_MAX_WALKS - 1)
        walks[(*count)++] = walk;
}

size_t akis_plan_walks(const akis_search *search, const akis_indexes *indexes,
                       akis_walk walks[AKIS_MAX_WALKS])
{
    size_t count = 0;
    bool narrows_standings = false;
    for (const akis_condition *part = search->filter->first; part; part = part->next) {
        narrows_standings |= akis_is_about_standing(part);
        if (part->test != AKIS_AMONG || !part->value_count)
            continue;
        if (part->field.column == AKIS_COLUMN_ID || part->field.column == AKIS_COLUMN_KEY) {
            *walks = by_time(search, AKIS_WALK_NAMES, part, no_index);
            return 1;
        }
        offer(
            walks, &count,
            by_time(search, AKIS_WALK_VALUES, part, akis_index_of(indexes, search, &part->field)));
    }
    bool wants_standings = narrows_standings || !count;

    /* With no limit each instance must be seen once. That takes a single walk, and one by time of
     * creation, which never changes. */
    if (!search->limit && count)
        return 1;
    if (search->limit && search->order_count == 1) {
        const akis_list_field *sorted = &search->fields->field;
        offer(walks, &count, by_value(search, sorted, akis_index_of(indexes, search, sorted)));
    }
    for (const akis_condition *part = search->filter->first; part; part = part->next) {
        if (search->limit && part->test == AKIS_WITHIN)
            offer(walks, &count,
                  by_value(search, &part->field, akis_index_of(indexes, search, &part->field)));
    }
    if (wants_standings)
        walks[count++] = by_time(search, AKIS_WALK_STANDINGS, nullptr, no_index);
    return count;
}

akis_walk akis_walk_without_index(const akis_walk *walk)
{
    akis_walk plain = by_time(walk->search, AKIS_WALK_STANDINGS, nullptr, no_index);
    if (walk->kind == AKIS_WALK_VALUES) {
        plain.low.time_ms = walk->low.time_ms;
        plain.high.time_ms = walk->high.time_ms;
    }
    return plain;
}
