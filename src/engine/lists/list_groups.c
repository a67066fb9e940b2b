#include "engine/lists/list_groups.h"

#include "base/aside.h"
#include "base/error.h"
#include "base/text.h"
#include "json/sum.h"
#include "json/write.h"

enum { MAX_GROUPS = 10000 };

/* One figure of one group. */
typedef struct {
    akis_sum *sum;
    aw_value extreme; /* Its bytes are on the heap. */
} tally;

typedef struct akis_list_group {
    int64_t count;
    tally tallies[AKIS_FIGURE_COUNT];
    aw_value keys[];
} group;

/* Arrays and objects are neither grouped nor compared, so they count as absent. */
static aw_value plain(const akis_list_field *field, aw_value value)
{
    bool absent = field->column == AKIS_COLUMN_DATA &&
                  (*value.bytes.data == AKIS_KEY_NULL || *value.bytes.data == AKIS_KEY_CONTAINER);
    return absent ? aw_null() : value;
}

static group *group_for(akis_groups *groups, const aw_value *values)
{
    const akis_grouping *grouping = groups->question->grouping;
    aw_buf *identity = &groups->scratch;
    aw_buf_truncate(identity, 0);
    for (size_t i = 0; i < grouping->key_count; i++) {
        int64_t head[] = {values[i].type, values[i].integer, (int64_t)values[i].bytes.size};
        aw_buf_add(identity, (aw_str){(const char *)head, sizeof head});
        aw_buf_add(identity, values[i].bytes);
    }
    group *g = aw_map_get(&groups->by_identity, aw_buf_str(identity));
    if (g || groups->count == MAX_GROUPS)
        return g;

    g = aw_arena_alloc(&groups->arena, sizeof *g + grouping->key_count * sizeof(aw_value));
    for (size_t i = 0; i < grouping->key_count; i++) {
        g->keys[i] = values[i];
        if (values[i].bytes.data)
            g->keys[i].bytes.data = aw_arena_dup(&groups->arena, values[i].bytes);
    }
    aw_str kept = {aw_arena_dup(&groups->arena, aw_buf_str(identity)), identity->size};
    aw_map_put(&groups->by_identity, kept, g);
    *AW_PUSH(groups->items, groups->count) = g;
    return g;
}

/* False for a number that cannot be added exactly. */
static bool add_to_tally(tally *t, akis_figure figure, const aw_value *value, aw_arena *arena)
{
    if (value->type == AW_VALUE_NULL)
        return true;
    if (figure <= AKIS_MEAN) {
        t->sum = t->sum ?: aw_arena_alloc(arena, sizeof *t->sum);
        return akis_sum_add(t->sum, value->bytes);
    }
    int order = akis_compare_values(value, &t->extreme);
    if (t->extreme.type == AW_VALUE_NULL || (figure == AKIS_LEAST ? order < 0 : order > 0)) {
        free((char *)t->extreme.bytes.data);
        t->extreme = *value;
        t->extreme.bytes.data = value->bytes.data ? aw_str_dup(value->bytes) : nullptr;
    }
    return true;
}

int akis_groups_add(akis_groups *groups, const aw_value *given, aw_error *err)
{
    const akis_grouping *grouping = groups->question->grouping;
    aw_value values[AW_COUNT(grouping->fields)] = {};
    for (size_t i = 0; i < grouping->field_count; i++) {
        values[i] = plain(&grouping->fields[i].field, given[i]);
        if (values[i].bytes.size >= AKIS_MAX_KEY_BYTES)
            return aw_fail(err, AKIS_BAD_GROUPING,
                           "a value is past the limit of %d bytes for groups",
                           AKIS_MAX_KEY_BYTES - 2);
    }
    group *g = group_for(groups, values);
    if (!g)
        return aw_fail(err, AKIS_BAD_GROUPING, "there are more groups than the limit of %d",
                       MAX_GROUPS);
    g->count++;
    for (akis_figure i = 0; i < AKIS_FIGURE_COUNT; i++) {
        const akis_sort *of = grouping->figures[i];
        if (of && !add_to_tally(&g->tallies[i], i, &values[of - grouping->fields], &groups->arena))
            return aw_fail(err, AKIS_BAD_AGGREGATION,
                           "a number cannot be added exactly: it has over %d digits before or "
                           "after the point",
                           AKIS_SUM_PLACES);
    }
    return AW_OK;
}

/* By the question's order, and then by each key. */
static int compare_groups(const void *first, const void *second, void *arg)
{
    const akis_question *q = arg;
    const group *a = *(group *const *)first, *b = *(group *const *)second;
    for (size_t sort = 0; sort <= q->order_count; sort++) {
        const akis_sort *asked = sort < q->order_count ? &q->order[sort] : nullptr;
        for (size_t i = 0; i < q->grouping->key_count; i++) {
            int order = akis_compare_values(&a->keys[i], &b->keys[i]);
            if (order && (!asked || akis_same_field(&asked->field, &q->grouping->fields[i].field)))
                return asked && asked->descending ? -order : order;
        }
    }
    return 0;
}

static void put_field(aw_buf *out, const akis_list_field *field, const aw_value *value)
{
    akis_holding holds = akis_holding_of(field->column);
    if (value->type == AW_VALUE_NULL)
        akis_put_json(out, nullptr, AW_STR("null"));
    else if (holds == AKIS_HOLDS_ANYTHING)
        akis_put_key(out, nullptr, value->bytes);
    else if (holds == AKIS_HOLDS_ID)
        akis_put_id(out, nullptr, (const akis_id *)value->bytes.data);
    else if (holds == AKIS_HOLDS_TIME)
        akis_put_time(out, nullptr, value->integer);
    else if (holds == AKIS_HOLDS_NUMBER)
        akis_put_int(out, nullptr, value->integer);
    else
        akis_put_str(out, nullptr, value->bytes);
}

static void put_keys(aw_buf *out, const akis_grouping *grouping, const group *g)
{
    aw_buf name = {};
    akis_begin_object(out, "keys");
    for (size_t i = 0; i < grouping->key_count; i++) {
        akis_put_name(out, aw_str_of(grouping->names[i]));
        size_t start = out->size;
        put_field(out, &grouping->fields[i].field, &g->keys[i]);

        akis_doc *written = akis_doc_of((aw_str){out->data + start, out->size - start});
        aw_buf_add(&name, (aw_str){"_", i > 0});
        aw_buf_add(&name, akis_value_text(akis_doc_root(written)));
        akis_doc_unref(written);
    }
    akis_end_object(out);
    akis_put_str(out, "name", aw_buf_str(&name));
    aw_buf_free(&name);
}

static void put_group(aw_buf *out, const akis_grouping *grouping, const group *g)
{
    static const akis_sum nothing;
    akis_begin_object(out, nullptr);
    put_keys(out, grouping, g);
    if (grouping->counts)
        akis_put_int(out, "count", g->count);
    for (akis_figure i = 0; i < AKIS_FIGURE_COUNT; i++) {
        if (!grouping->figures[i])
            continue;
        akis_put_name(out, akis_word_at(AKIS_FIGURES, i));
        if (i == AKIS_SUM)
            akis_put_sum(out, nullptr, g->tallies[i].sum ?: &nothing);
        else if (i == AKIS_MEAN)
            akis_put_mean(out, nullptr, g->tallies[i].sum ?: &nothing);
        else
            put_field(out, &grouping->figures[i]->field, &g->tallies[i].extreme);
    }
    akis_end_object(out);
}

bool akis_put_groups(aw_buf *out, akis_groups *groups, size_t skip, size_t limit)
{
    const akis_question *q = groups->question;
    if (!q->grouping->key_count) /* Figures of everything have a row even if there is nothing. */
        group_for(groups, nullptr);
    aw_scope *aside = akis_step_aside(groups->count * sizeof(akis_sum));
    if (groups->count)
        qsort_r(groups->items, groups->count, sizeof(group *), compare_groups, (void *)q);
    for (size_t i = skip; i < groups->count && i < skip + limit; i++)
        put_group(out, q->grouping, groups->items[i]);
    akis_step_back(aside);
    return groups->count > skip + limit;
}

void akis_groups_free(akis_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        for (size_t figure = 0; figure < AKIS_FIGURE_COUNT; figure++)
            free((char *)groups->items[i]->tallies[figure].extreme.bytes.data);
    }
    free(groups->items);
    aw_map_free(&groups->by_identity);
    aw_buf_free(&groups->scratch);
    aw_arena_free(&groups->arena);
}
