/* A question as a whole: its texts, its order and its grouping. */
#include "engine/lists/question.h"

#include "base/error.h"
#include "base/text.h"

enum { MAX_LENGTH = 5000, MAX_NESTING = 64, MAX_REASONS = 20, MAX_SORT_FIELDS = 8 };

void akis_question_refuse(akis_question *q, int status, const char *where, const char *format, ...)
{
    q->status = q->status ?: status;
    if (q->reasons->count == MAX_REASONS)
        return;
    aw_buf message = {};
    va_list args;
    va_start(args, format);
    aw_buf_vprintf(&message, format, args);
    va_end(args);
    akis_report_add(q->reasons, AKIS_FAULT, "", where, message.data);
    aw_buf_free(&message);
}

int akis_question_verdict(const akis_question *q, aw_error *err)
{
    aw_error all;
    if (akis_report_verdict(q->reasons, AKIS_FAULT, &all) == AW_OK)
        return AW_OK;
    return aw_fail(err, q->status, "%s", all.message);
}

const char *akis_question_path(akis_question *q, const char *where, aw_str name)
{
    return aw_arena_printf(&q->arena, "%s.%.*s", where, AW_STR_ARG(name));
}

void akis_question_use(akis_question *q, akis_use use)
{
    if (use.field.column != AKIS_COLUMN_DATA)
        return;
    akis_use **end = &q->uses;
    while (*end)
        end = &(*end)->next;
    *end = aw_arena_alloc(&q->arena, sizeof use);
    **end = use;
}

size_t akis_length_of(aw_str text)
{
    size_t length = 0;
    for (size_t i = 0; i < text.size; i++)
        length += (text.data[i] & 0xc0) != 0x80;
    return length;
}

/* Whether it is an object. Refuses members that are not among `names`, or are there twice. */
static bool check_members(akis_question *q, akis_value *object, const char *names, int status,
                          const char *where)
{
    if (!yyjson_is_obj(object))
        akis_question_refuse(q, status, where, "it must be an object with some of: %s", names);
    unsigned seen = 0;
    AKIS_JSON_EACH_MEMBER(name, value, object) {
        int index = akis_word_index(names, akis_value_str(name));
        const char *inside = akis_question_path(q, where, akis_value_str(name));
        if (index < 0)
            akis_question_refuse(q, status, inside, "the members here are: %s", names);
        else if (seen & 1U << index)
            akis_question_refuse(q, status, inside, "it is given twice");
        else
            seen |= 1U << index;
    }
    return yyjson_is_obj(object);
}

static bool read_field_name(akis_question *q, akis_value *name, int status, const char *where,
                            akis_list_field *field)
{
    akis_subject subject;
    if (!yyjson_is_str(name)) {
        akis_question_refuse(q, status, where, "it takes a field's name, not %s",
                             akis_value_kind(name));
        return false;
    }
    if (!akis_subject_named(q, akis_value_str(name), status, where, &subject))
        return false;
    *field = subject.field;
    return true;
}

/* Calls `read` for each item of the member "fields". False if there is no such member. */
static bool read_fields(akis_question *q, akis_value *object, size_t most, int status,
                        const char *where,
                        void (*read)(akis_question *q, akis_value *item, const char *where))
{
    akis_value *fields = akis_get_loosely(object, "fields");
    size_t count = yyjson_arr_size(fields);
    if (fields && (akis_get_loosely(object, "field") || akis_get_loosely(object, "direction")))
        akis_question_refuse(q, status, where, "it takes one field or \"fields\", not both");
    else if (fields && (!count || count > most))
        akis_question_refuse(q, status, where, "\"fields\" is an array of 1 to %zu", most);
    else
        for (size_t i = 0; i < count; i++)
            read(q, yyjson_arr_get(fields, i),
                 aw_arena_printf(&q->arena, "%s.fields[%zu]", where, i));
    return fields;
}

static bool is_grouped_by(const akis_grouping *grouping, const akis_list_field *field)
{
    for (size_t i = 0; i < grouping->key_count; i++) {
        if (akis_same_field(&grouping->fields[i].field, field))
            return true;
    }
    return false;
}

static void read_sort(akis_question *q, akis_value *item, const char *where)
{
    if (!check_members(q, item, "field direction", AKIS_BAD_SORT, where))
        return;
    akis_value *direction = akis_get_loosely(item, "direction");
    int way = direction ? akis_word_index("asc desc", akis_value_str(direction)) : 0;
    if (way < 0)
        akis_question_refuse(q, AKIS_BAD_SORT, akis_question_path(q, where, AW_STR("direction")),
                             "it is asc or desc");
    akis_list_field field;
    where = akis_question_path(q, where, AW_STR("field"));
    if (!read_field_name(q, akis_get_loosely(item, "field"), AKIS_BAD_SORT, where, &field))
        return;
    if (q->grouping && !is_grouped_by(q->grouping, &field))
        akis_question_refuse(q, AKIS_BAD_SORT, where, "groups sort by the fields of groupBy only");
    q->order[q->order_count++] = (akis_sort){field, way == 1};
    akis_question_use(q, (akis_use){.field = field, .where = where, .sorts = !q->grouping});
}

static void read_order(akis_question *q, akis_value *order, const char *where)
{
    q->order = aw_arena_alloc(&q->arena, MAX_SORT_FIELDS * sizeof *q->order);
    if (read_fields(q, order, MAX_SORT_FIELDS, AKIS_BAD_SORT, where, read_sort))
        check_members(q, order, "fields field direction", AKIS_BAD_SORT, where);
    else
        read_sort(q, order, where);
}

/* Gives its place among the grouping's fields, or null. */
static const akis_sort *add_field(akis_question *q, akis_value *name, int status, const char *where)
{
    akis_sort *added = &q->grouping->fields[q->grouping->field_count];
    if (!read_field_name(q, name, status, where, &added->field))
        return nullptr;
    q->grouping->field_count++;
    akis_question_use(q, (akis_use){.field = added->field, .where = where});
    return added;
}

static void read_group_key(akis_question *q, akis_value *name, const char *where)
{
    const akis_sort *added = add_field(q, name, AKIS_BAD_GROUPING, where);
    if (!added)
        return;
    if (is_grouped_by(q->grouping, &added->field))
        akis_question_refuse(q, AKIS_BAD_GROUPING, where, "it is given twice");
    q->grouping->names[q->grouping->key_count++] = aw_arena_dup(&q->arena, akis_value_str(name));
}

static void read_figures(akis_question *q, akis_value *asked, const char *where)
{
    check_members(q, asked, "count " AKIS_FIGURES, AKIS_BAD_AGGREGATION, where);
    akis_value *count = akis_get_loosely(asked, "count");
    q->grouping->counts = yyjson_is_true(count);
    if (count && !yyjson_is_bool(count))
        akis_question_refuse(q, AKIS_BAD_AGGREGATION, akis_question_path(q, where, AW_STR("count")),
                             "it takes true or false");

    for (size_t i = 0; i < AKIS_FIGURE_COUNT; i++) {
        aw_str word = akis_word_at(AKIS_FIGURES, i);
        const char *inside = akis_question_path(q, where, word);
        akis_value *name = akis_get_loosely(asked, aw_arena_dup(&q->arena, word));
        const akis_sort *of = name ? add_field(q, name, AKIS_BAD_AGGREGATION, inside) : nullptr;
        if (of && i <= AKIS_MEAN && of->field.column != AKIS_COLUMN_DATA)
            akis_question_refuse(q, AKIS_BAD_AGGREGATION, inside, "it takes a field of the data");
        q->grouping->figures[i] = of;
    }
}

static void read_grouping(akis_question *q, akis_value *group_by, akis_value *figures)
{
    q->grouping = aw_arena_alloc(&q->arena, sizeof *q->grouping);
    q->grouping->counts = true;
    if (group_by &&
        check_members(q, group_by, "field fields aggregations", AKIS_BAD_GROUPING, "groupBy") &&
        !read_fields(q, group_by, AKIS_MAX_GROUP_FIELDS, AKIS_BAD_GROUPING, "groupBy",
                     read_group_key))
        read_group_key(q, akis_get_loosely(group_by, "field"), "groupBy.field");

    akis_value *inner = akis_get_loosely(group_by, "aggregations");
    if (inner && figures)
        akis_question_refuse(q, AKIS_BAD_AGGREGATION, "aggregations", "groupBy has them already");
    else if (inner || figures)
        read_figures(q, inner ?: figures, inner ? "groupBy.aggregations" : "aggregations");
}

/* Gives the order, if the filter is a wrapper that has one. */
static akis_value *read_wrapped_filter(akis_question *q, akis_value *root)
{
    static const char members[] = "filter groupBy aggregations orderBy";
    bool wraps = false;
    AKIS_JSON_EACH_MEMBER(name, value, root) {
        wraps |= akis_word_index(members, akis_value_str(name)) >= 0;
    }
    if (wraps)
        check_members(q, root, members, AKIS_BAD_FILTER, "filter");
    akis_value *filter = wraps ? akis_get_loosely(root, "filter") : root;
    akis_value *group_by = akis_get_loosely(root, "groupBy");
    akis_value *figures = akis_get_loosely(root, "aggregations");
    if (filter)
        akis_read_filter(q, filter);
    if (group_by || figures)
        read_grouping(q, group_by, figures);
    return akis_get_loosely(root, "orderBy");
}

/* null if there is no text, or it is refused. */
static akis_doc *parse(akis_question *q, const char *given, int status, const char *where,
                       const char *example)
{
    aw_str text = aw_str_trim(aw_str_of(given));
    akis_doc *checked = nullptr;
    aw_error cause;
    if (!text.size)
        return nullptr;
    if (akis_length_of(text) > MAX_LENGTH)
        akis_question_refuse(q, status, where, "it has over %d characters", MAX_LENGTH);
    else if (*text.data != '{')
        akis_question_refuse(q, status, where, "it must be a JSON object, such as %s", example);
    else if (akis_doc_parse(text, MAX_NESTING, &checked, &cause) != AW_OK)
        akis_question_refuse(q, status, where, "it is %s", cause.message);

    /* The checked copy has lost the first of two members with one name. Both count here. */
    akis_doc *doc = checked ? akis_doc_of(text) : nullptr;
    akis_doc_unref(checked);
    return doc;
}

void akis_question_read(akis_question *q, const char *filter, const char *order)
{
    akis_doc *asked = parse(q, filter, AKIS_BAD_FILTER, "filter",
                            "{\"status\": {\"eq\": \"A\"}}; the legacy text form, as in "
                            "status=eq:A, is not supported");
    akis_doc *sorted = parse(q, order, AKIS_BAD_SORT, "orderBy",
                             "{\"field\": \"createdAt\", \"direction\": \"desc\"}");
    akis_value *inner = read_wrapped_filter(q, akis_doc_root(asked));
    if (sorted && inner)
        akis_question_refuse(q, AKIS_BAD_SORT, "orderBy", "the filter has an order already");
    else if (sorted || inner)
        read_order(q, inner ?: akis_doc_root(sorted), "orderBy");
    akis_doc_unref(asked);
    akis_doc_unref(sorted);
}
