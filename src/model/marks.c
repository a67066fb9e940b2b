#include "model/marks.h"

/* References can make a small schema describe any number of fields. */
enum { MAX_VISITS = 20000, MAX_DEPTH = 128 };

typedef struct {
    akis_value *root;
    char separator;
    bool seeks_one;
    akis_mark_fn *visit;
    void *arg;
    aw_buf path; /* With a separator before each name. */
    akis_value *open[MAX_DEPTH];
    size_t depth, visits;
} tour;

static void enter(tour *t, akis_value *schema, aw_str rest);

static void enter_member(tour *t, aw_str name, akis_value *schema, aw_str rest)
{
    size_t size = t->path.size;
    aw_buf_add_char(&t->path, t->separator);
    aw_buf_add(&t->path, name);
    enter(t, schema, rest);
    aw_buf_truncate(&t->path, size);
}

static void enter_members(tour *t, akis_value *members, aw_str rest)
{
    aw_str sought;
    if (aw_str_next(&rest, t->separator, &sought))
        enter_member(t, sought, yyjson_obj_getn(members, sought.data, sought.size), rest);
    AKIS_JSON_EACH_MEMBER(name, schema, t->seeks_one ? nullptr : members) {
        enter_member(t, akis_value_str(name), schema, rest);
    }
}

/* The other schemas that describe the same value. */
static void enter_beside(tour *t, akis_value *schema, aw_str rest)
{
    static const char *const keywords[] = {"allOf", "anyOf", "oneOf", "then", "else"};
    for (size_t i = 0; i < AW_COUNT(keywords); i++) {
        akis_value *beside = akis_get(schema, keywords[i]);
        enter(t, beside, rest);
        AKIS_JSON_EACH_ITEM(item, beside) {
            enter(t, item, rest);
        }
    }
    aw_str pointer = akis_value_str(akis_get(schema, "$ref")), base;
    if (aw_str_next(&pointer, '#', &base) && pointer.data &&
        (!base.size || aw_str_equal(base, akis_value_str(akis_get(t->root, "$id")))))
        enter(t, yyjson_ptr_getn(t->root, pointer.data, pointer.size), rest);
}

/* `rest` is what is left of the path that is sought. */
static void enter(tour *t, akis_value *schema, aw_str rest)
{
    if (!yyjson_is_obj(schema) || t->depth == MAX_DEPTH || ++t->visits > MAX_VISITS)
        return;
    for (size_t i = 0; !t->seeks_one && i < t->depth; i++) {
        if (t->open[i] == schema)
            return;
    }
    t->open[t->depth++] = schema;
    if (t->path.size && !rest.data)
        t->visit(t->arg, (aw_str){t->path.data + 1, t->path.size - 1}, schema);
    enter_members(t, akis_get(schema, "properties"), rest);
    enter_beside(t, schema, rest);
    t->depth--;
}

void akis_visit_marks(akis_value *root, char separator, aw_str only, akis_mark_fn *visit, void *arg)
{
    tour t = {root, separator, only.data != nullptr, visit, .arg = arg};
    enter(&t, root, only);
    aw_buf_free(&t.path);
}

bool akis_mark_has(akis_value *schema, const char *keyword, const char *word)
{
    akis_value *mark = akis_get(schema, keyword);
    AKIS_JSON_EACH_ITEM(item, mark) {
        if (aw_str_is(akis_value_str(item), word))
            return true;
    }
    return aw_str_is(akis_value_str(mark), word);
}
