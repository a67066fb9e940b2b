/* The operators of a filter, and their operands. */
#include "engine/lists/question.h"

#include "base/error.h"
#include "base/fold.h"
#include "base/text.h"
#include "json/key.h"

enum { MAX_OPERAND_LENGTH = 1000 };

/* How a range's operands bound it. */
enum { FROM = 1, ABOVE = 2, UP_TO = 4, BELOW = 8 };

/* A test that is being read. */
typedef struct reading {
    akis_question *q;
    const akis_subject *subject;
    const struct operation *op;
    const char *where;
    bool negated;
    const char *compares;
    aw_value *values;
    size_t count;
} reading;

#define REFUSE(r, ...) akis_question_refuse((r)->q, AKIS_BAD_FILTER, (r)->where, __VA_ARGS__)

typedef void operand_reader(reading *r, akis_value *operand);
static operand_reader read_one, read_many, read_is_null, read_range, read_text, read_part;

enum {
    DATA = 1 << AKIS_HOLDS_ANYTHING,
    TEXTS = DATA | 1 << AKIS_HOLDS_TEXT,
    ORDERED = DATA | 1 << AKIS_HOLDS_NUMBER | 1 << AKIS_HOLDS_TIME,
    EVERY = TEXTS | ORDERED | 1 << AKIS_HOLDS_ID | 1 << AKIS_HOLDS_LETTER,
};

#define OPERATOR_NAMES                                                                             \
    "eq ne in nin isNull gt ge lt le between like match startswith endswith includes"

/* In the order of their names. */
static const struct operation {
    const char *listed_as; /* In x-filterOperators. */
    operand_reader *read;
    akis_test test;
    unsigned fits;
    bool negated;
    unsigned bounds;
} operators[] = {
    {"eq", read_one, AKIS_AMONG, .fits = EVERY},
    {"neq", read_one, AKIS_AMONG, EVERY, .negated = true},
    {"in", read_many, AKIS_AMONG, .fits = EVERY},
    {"nin", read_many, AKIS_AMONG, EVERY, .negated = true},
    {"isNull", read_is_null, AKIS_AMONG, .fits = DATA},
    {"gt", read_range, AKIS_WITHIN, ORDERED, .bounds = ABOVE},
    {"gte", read_range, AKIS_WITHIN, ORDERED, .bounds = FROM},
    {"lt", read_range, AKIS_WITHIN, ORDERED, .bounds = BELOW},
    {"lte", read_range, AKIS_WITHIN, ORDERED, .bounds = UP_TO},
    {"between", read_range, AKIS_WITHIN, ORDERED, .bounds = FROM | UP_TO},
    {"contains", read_text, AKIS_CONTAINS, .fits = TEXTS},
    {"contains", read_text, AKIS_CONTAINS, .fits = TEXTS},
    {"startsWith", read_text, AKIS_STARTS_WITH, .fits = TEXTS},
    {"endsWith", read_text, AKIS_ENDS_WITH, .fits = TEXTS},
    {"includes", read_part, AKIS_INCLUDES, .fits = DATA},
};

static void add_value(reading *r, aw_value value)
{
    if (value.bytes.data)
        value.bytes.data = aw_arena_dup(&r->q->arena, value.bytes);
    *AW_PUSH(r->values, r->count) = value;
}

/* Frees the key. */
static void add_key(reading *r, aw_buf *key)
{
    add_value(r, aw_blob(key->data, key->size));
    aw_buf_free(key);
}

static void add_tag(reading *r, akis_key_tag tag)
{
    add_value(r, aw_blob(&(char){(char)tag}, 1));
}

static bool is_short(reading *r, aw_str text)
{
    bool fits = akis_length_of(text) <= MAX_OPERAND_LENGTH;
    if (!fits)
        REFUSE(r, "an operand has at most %d characters", MAX_OPERAND_LENGTH);
    return fits;
}

/* For a column of times or of numbers. */
static bool read_integer(reading *r, akis_value *operand, int64_t *integer)
{
    aw_str text = akis_value_text(operand);
    if (r->subject->holds == AKIS_HOLDS_TIME) {
        if (akis_date_parse(text, integer))
            return true;
        REFUSE(r, "it takes a date, such as \"2027-01-05T09:00:00Z\"");
        return false;
    }
    *integer = text.size ? akis_word_index(r->subject->words, text) : -1;
    if (*integer >= 0 || (aw_str_to_int(text, integer) && *integer <= INT32_MAX))
        return true;
    REFUSE(r, "it takes a whole number, or one of: %s",
           aw_str_trim(aw_str_of(r->subject->words)).data);
    return false;
}

static void read_letter(reading *r, aw_str text)
{
    const char *letters = r->subject->letters;
    int named = akis_word_index(r->subject->words, text);
    const char *letter = named >= 0                     ? letters + named
                         : text.size == 1 && *text.data ? strchr(letters, aw_upper(*text.data))
                                                        : nullptr;
    if (letter)
        add_value(r, aw_text((aw_str){letter, 1}));
    else
        REFUSE(r, "it takes one of the letters %s, or one of: %s", letters, r->subject->words);
}

static void read_one(reading *r, akis_value *operand)
{
    akis_holding holds = r->subject->holds;
    aw_str text = akis_value_str(operand);
    aw_buf key = {};
    int64_t integer;
    akis_id id;
    if (!is_short(r, akis_value_text(operand)))
        return;
    if (yyjson_is_ctn(operand)) {
        REFUSE(r, "it takes a single value, not %s", akis_value_kind(operand));
    } else if (holds == AKIS_HOLDS_ANYTHING) {
        akis_key_add(&key, operand);
        add_key(r, &key);
    } else if (holds == AKIS_HOLDS_NUMBER || holds == AKIS_HOLDS_TIME) {
        if (read_integer(r, operand, &integer))
            add_value(r, aw_int(integer));
    } else if (!text.data) {
        REFUSE(r, "it takes a string, not %s", akis_value_kind(operand));
    } else if (holds == AKIS_HOLDS_LETTER) {
        read_letter(r, text);
    } else if (holds == AKIS_HOLDS_TEXT) {
        add_value(r, aw_text(text));
    } else if (akis_id_parse(text, &id)) {
        add_value(r, aw_blob(id.bytes, sizeof id.bytes));
    } else {
        REFUSE(r, "it takes an instance's id");
    }
}

static void read_many(reading *r, akis_value *operand)
{
    if (!yyjson_is_arr(operand))
        REFUSE(r, "it takes an array, not %s", akis_value_kind(operand));
    AKIS_JSON_EACH_ITEM(item, operand) {
        read_one(r, item);
    }
}

static void read_is_null(reading *r, akis_value *operand)
{
    if (!yyjson_is_bool(operand))
        REFUSE(r, "it takes true or false, not %s", akis_value_kind(operand));
    r->negated = yyjson_is_false(operand);
    add_tag(r, AKIS_KEY_NULL);
}

static bool spells_number(aw_str text)
{
    akis_doc *doc = akis_doc_of(text);
    bool spells =
        akis_value_text(akis_doc_root(doc)).size == text.size && yyjson_is_raw(akis_doc_root(doc));
    akis_doc_unref(doc);
    return spells;
}

/* Adds the operand, or with `after` the least value that is greater. */
static void read_bound(reading *r, akis_value *operand, bool after)
{
    aw_str text = akis_value_text(operand);
    const char *before = r->compares;
    aw_buf key = {};
    int64_t integer;
    if (r->subject->holds != AKIS_HOLDS_ANYTHING) {
        if (read_integer(r, operand, &integer))
            add_value(r, aw_int(integer + after));
    } else if (akis_date_parse(text, &integer)) {
        r->compares = "string";
        akis_key_add_instant(&key, integer + after);
        add_key(r, &key);
    } else if (!spells_number(text)) {
        REFUSE(r, "it takes a number or a date");
    } else if (is_short(r, text)) {
        r->compares = "number";
        akis_key_add_number(&key, text);
        aw_buf_add(&key, (aw_str){"", after});
        add_key(r, &key);
    }
    if (before && strcmp(before, r->compares) != 0)
        REFUSE(r, "it takes two numbers or two dates");
}

/* A range with one bound ends where the values of that bound's type do. */
static void add_open_end(reading *r, bool upper)
{
    if (!r->compares)
        add_value(r, aw_int(upper ? INT64_MAX : INT64_MIN));
    else if (strcmp(r->compares, "number") == 0)
        add_tag(r, upper ? AKIS_KEY_DATE : AKIS_KEY_NEGATIVE);
    else
        add_tag(r, upper ? AKIS_KEY_STRING : AKIS_KEY_DATE);
}

static void read_range(reading *r, akis_value *operand)
{
    unsigned bounds = r->op->bounds;
    if (bounds != (FROM | UP_TO)) {
        read_bound(r, operand, bounds & (ABOVE | UP_TO));
        add_open_end(r, bounds & (FROM | ABOVE));
        aw_value bound = r->values[0];
        if (bounds & (UP_TO | BELOW)) {
            r->values[0] = r->values[r->count - 1];
            r->values[r->count - 1] = bound;
        }
    } else if (yyjson_arr_size(operand) == 2) {
        read_bound(r, yyjson_arr_get(operand, 0), false);
        read_bound(r, yyjson_arr_get(operand, 1), true);
    } else {
        REFUSE(r, "it takes an array of two: [low, high]");
    }
}

static void read_text(reading *r, akis_value *operand)
{
    aw_buf folded = {};
    if (!yyjson_is_str(operand))
        REFUSE(r, "it takes a string, not %s", akis_value_kind(operand));
    else if (is_short(r, akis_value_str(operand)))
        akis_fold(&folded, akis_value_str(operand));
    add_value(r, aw_text(aw_buf_str(&folded)));
    aw_buf_free(&folded);
}

static void read_part(reading *r, akis_value *operand)
{
    akis_doc *part = akis_doc_of_value(operand);
    if (yyjson_is_arr(operand))
        REFUSE(r, "it takes an object or a single value, not an array");
    else if (is_short(r, akis_doc_text(part)))
        add_value(r, aw_text(akis_doc_text(part)));
    akis_doc_unref(part);
}

bool akis_is_operator(aw_str name, akis_value *operand)
{
    return !yyjson_is_obj(operand) || aw_str_is(name, "includes");
}

static void refuse_unknown(reading *r, aw_str name)
{
    for (size_t i = 0; i < AW_COUNT(operators); i++) {
        if (aw_str_is(name, operators[i].listed_as)) {
            REFUSE(r, "in a filter this operator is written %.*s",
                   AW_STR_ARG(akis_word_at(OPERATOR_NAMES, i)));
            return;
        }
    }
    REFUSE(r, "there is no such operator; they are: " OPERATOR_NAMES);
}

void akis_read_test(akis_question *q, akis_condition *whole, const akis_subject *subject,
                    aw_str name, akis_value *operand, const char *where)
{
    reading r = {q, subject, .where = where};
    int found = akis_word_index(OPERATOR_NAMES, name);
    if (found < 0) {
        refuse_unknown(&r, name);
        return;
    }
    r.op = &operators[found];
    r.negated = r.op->negated;
    if (r.op->fits & 1U << subject->holds)
        r.op->read(&r, operand);
    else
        REFUSE(&r, "this field does not take this operator");

    if (r.negated)
        whole = akis_condition_add(whole, AKIS_NONE, &q->arena);
    akis_condition_add_test(whole, r.op->test, subject->field, (aw_params){r.values, r.count},
                            &q->arena);
    akis_question_use(q, (akis_use){.field = subject->field,
                                    .where = where,
                                    .listed_as = r.op->listed_as,
                                    .compares = r.compares});
    free(r.values);
}
