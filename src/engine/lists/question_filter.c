/* The structure of a filter: its logic, and the fields that it names. */
#include "engine/lists/question.h"

#include "base/error.h"
#include "base/text.h"
#include "model/workflow.h"

/* Deeper or longer, and the statement would pass SQLite's own limits. */
enum { MAX_LOGIC_DEPTH = 10, MAX_TESTS = 200 };

#define DATA "attributes"
#define STATUSES "Active Busy Completed Faulted Passive", "ABCFP"
#define COLUMN_NAMES                                                                               \
    "id key flow stage currentState state effectiveState status effectiveStatus instanceType"      \
    " effectiveStateType effectiveStateSubType createdAt modifiedAt completedAt"

/* In the order of their names. */
static const struct {
    akis_column column;
    akis_holding holds;
    const char *words, *letters;
} columns[] = {
    {AKIS_COLUMN_ID, .holds = AKIS_HOLDS_ID},
    {AKIS_COLUMN_KEY, .holds = AKIS_HOLDS_TEXT},
    {AKIS_COLUMN_FLOW, .holds = AKIS_HOLDS_TEXT},
    {AKIS_COLUMN_STAGE, .holds = AKIS_HOLDS_TEXT},
    {AKIS_COLUMN_STATE, .holds = AKIS_HOLDS_TEXT},
    {AKIS_COLUMN_STATE, .holds = AKIS_HOLDS_TEXT},
    {AKIS_COLUMN_EFFECTIVE_STATE, .holds = AKIS_HOLDS_TEXT},
    {AKIS_COLUMN_STATUS, AKIS_HOLDS_LETTER, STATUSES},
    {AKIS_COLUMN_EFFECTIVE_STATUS, AKIS_HOLDS_LETTER, STATUSES},
    {AKIS_COLUMN_TYPE, AKIS_HOLDS_LETTER, "Root SubFlow SubProcess", "RSP"},
    {AKIS_COLUMN_EFFECTIVE_TYPE, AKIS_HOLDS_NUMBER, .words = AKIS_STATE_TYPES},
    {AKIS_COLUMN_EFFECTIVE_SUBTYPE, AKIS_HOLDS_NUMBER, .words = AKIS_SUBTYPES},
    {AKIS_COLUMN_CREATED, .holds = AKIS_HOLDS_TIME},
    {AKIS_COLUMN_MODIFIED, .holds = AKIS_HOLDS_TIME},
    {AKIS_COLUMN_COMPLETED, .holds = AKIS_HOLDS_TIME},
};

akis_holding akis_holding_of(akis_column column)
{
    for (size_t i = 0; i < AW_COUNT(columns); i++) {
        if (columns[i].column == column)
            return columns[i].holds;
    }
    return AKIS_HOLDS_ANYTHING;
}

/* The member `name` of a field in the data. With no path, the field is the data itself. */
static akis_subject member_of(akis_question *q, aw_str path, aw_str name)
{
    size_t start = path.size + (path.data != nullptr);
    char *joined = aw_arena_alloc(&q->arena, start + name.size + 1);
    if (path.data) {
        memcpy(joined, path.data, path.size);
        joined[path.size] = AKIS_PATH_SEPARATOR;
    }
    memcpy(joined + start, name.data, name.size);
    return (akis_subject){.field = {AKIS_COLUMN_DATA, {joined, start + name.size}}};
}

bool akis_subject_named(akis_question *q, aw_str name, int status, const char *where,
                        akis_subject *subject)
{
    int found = akis_word_index(COLUMN_NAMES, name);
    if (found >= 0) {
        *subject = (akis_subject){{.column = columns[found].column},
                                  columns[found].holds,
                                  columns[found].words,
                                  columns[found].letters};
        return true;
    }
    aw_str rest = name, part;
    bool in_data = aw_str_next(&rest, '.', &part) && aw_str_is(part, DATA) && rest.size;
    for (*subject = (akis_subject){}; in_data && aw_str_next(&rest, '.', &part);) {
        *subject = member_of(q, subject->field.path, part);
        in_data = part.size > 0 && !memchr(part.data, '\0', part.size);
    }
    if (in_data)
        return true;
    aw_str near = akis_nearest_word(COLUMN_NAMES " " DATA, name);
    if (near.data && !aw_str_is(name, DATA))
        akis_question_refuse(q, status, where, "there is no such field; did you mean %.*s?",
                             AW_STR_ARG(near));
    else
        akis_question_refuse(q, status, where,
                             "there is no such field; one in the data is written " DATA ".NAME");
    return false;
}

static bool count_test(akis_question *q)
{
    if (++q->test_count == MAX_TESTS + 1)
        akis_question_refuse(q, AKIS_BAD_FILTER, "filter", "it has over %d conditions", MAX_TESTS);
    return q->test_count <= MAX_TESTS;
}

static bool is_logic(aw_str name)
{
    return akis_word_index("and or not", name) >= 0;
}

/* Reads what is asked of a field: operators, and in the data also its members. */
static void read_field(akis_question *q, akis_condition *whole, const akis_subject *subject,
                       akis_value *asked, const char *where)
{
    bool in_data = subject->field.column == AKIS_COLUMN_DATA;
    bool is_root = in_data && !subject->field.path.data;
    if (!yyjson_obj_size(asked))
        akis_question_refuse(q, AKIS_BAD_FILTER, where, "it needs %s, such as %s",
                             is_root ? "a field" : "an operator",
                             is_root ? "{\"total\": {\"eq\": 1}}" : "{\"eq\": …}");
    AKIS_JSON_EACH_MEMBER(key, value, asked) {
        aw_str name = akis_value_str(key);
        const char *inside = akis_question_path(q, where, name);
        if (is_logic(name)) {
            akis_question_refuse(q, AKIS_BAD_FILTER, inside, "it cannot stand inside a field");
        } else if (memchr(name.data, '\0', name.size)) {
            akis_question_refuse(q, AKIS_BAD_FILTER, inside, "a name cannot hold U+0000");
        } else if (in_data && (is_root || !akis_is_operator(name, value))) {
            akis_subject member = member_of(q, subject->field.path, name);
            read_field(q, whole, &member, value, inside);
        } else if (count_test(q)) {
            akis_read_test(q, whole, subject, name, value, inside);
        }
    }
}

static void read_all(akis_question *q, akis_condition *whole, akis_value *object, const char *where,
                     int depth);

/* What is joined by "and" stays flat, which is where the store looks for tests to seek by. */
static void read_logic(akis_question *q, akis_condition *whole, aw_str name, akis_value *parts,
                       const char *where, int depth)
{
    if (depth > MAX_LOGIC_DEPTH) {
        akis_question_refuse(q, AKIS_BAD_FILTER, where, "and, or and not nest at most %d deep",
                             MAX_LOGIC_DEPTH);
    } else if (aw_str_is(name, "not")) {
        akis_condition *none = akis_condition_add(whole, AKIS_NONE, &q->arena);
        read_all(q, akis_condition_add(none, AKIS_ALL, &q->arena), parts, where, depth);
    } else if (!yyjson_arr_size(parts)) {
        akis_question_refuse(q, AKIS_BAD_FILTER, where, "it takes an array of at least one filter");
    } else {
        akis_condition *any =
            aw_str_is(name, "or") ? akis_condition_add(whole, AKIS_ANY, &q->arena) : nullptr;
        size_t index = 0;
        AKIS_JSON_EACH_ITEM(part, parts) {
            read_all(q, any ? akis_condition_add(any, AKIS_ALL, &q->arena) : whole, part,
                     aw_arena_printf(&q->arena, "%s[%zu]", where, index++), depth);
        }
    }
}

static void read_all(akis_question *q, akis_condition *whole, akis_value *object, const char *where,
                     int depth)
{
    if (!yyjson_is_obj(object))
        akis_question_refuse(q, AKIS_BAD_FILTER, where, "a filter is an object, not %s",
                             akis_value_kind(object));
    else if (!yyjson_obj_size(object))
        count_test(q);
    AKIS_JSON_EACH_MEMBER(key, value, object) {
        aw_str name = akis_value_str(key);
        const char *inside = akis_question_path(q, where, name);
        akis_subject subject = {};
        if (is_logic(name))
            read_logic(q, whole, name, value, inside, depth + 1);
        else if (aw_str_is(name, DATA) ||
                 akis_subject_named(q, name, AKIS_BAD_FILTER, inside, &subject))
            read_field(q, whole, &subject, value, inside);
    }
}

void akis_read_filter(akis_question *q, akis_value *filter)
{
    read_all(q, &q->filter, filter, "filter", 0);
}
