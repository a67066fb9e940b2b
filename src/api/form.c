#include "api/form.h"

#include "base/text.h"
#include "json/write.h"

#include <aw/map.h>

#include <inttypes.h>

enum { MAX_NODES = 100000 };

typedef enum { UNUSED, VALUES, OBJECT, ARRAY } node_kind;

/* What a name leads to. The fields may come in any order, so all are read before any is written. */
typedef struct node {
    node_kind kind;
    aw_str text;       /* The last part of its name; or a value, for a child of VALUES. */
    const char *field; /* The first that used it, for messages. */
    bool is_list;      /* VALUES that were given with [], and so make an array even if alone. */
    size_t count;
    struct node *first, *last, *next;
} node;

typedef struct {
    akis_exchange *x;
    aw_arena arena;
    aw_map children; /* By their parent's address and their name. */
    size_t node_count;
    node top;
    aw_buf out;
    aw_error *err;
} form;

static int refuse(const form *f, const char *field, const char *cause)
{
    return aw_fail(f->err, AKIS_BAD_REQUEST, "the form's field \"%.100s\" %s", field, cause);
}

static node *add_child(form *f, node *parent, aw_str text, const char *field)
{
    node *child = aw_arena_alloc(&f->arena, sizeof *child);
    *child = (node){.text = text, .field = field};
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->count++;
    f->node_count++;
    return child;
}

static aw_str child_key(form *f, const node *parent, aw_str name)
{
    return aw_str_of(aw_arena_printf(&f->arena, "%p %.*s", (const void *)parent, AW_STR_ARG(name)));
}

static int use_as(const form *f, node *n, node_kind kind, const char *field)
{
    if (n->kind != UNUSED && n->kind != kind)
        return refuse(f, field,
                      "does not agree with an earlier one on what is a value, an "
                      "object or an array");
    n->kind = kind;
    return AW_OK;
}

static int descend(form *f, node **at, node_kind kind, aw_str name, const char *field)
{
    int rc = use_as(f, *at, kind, field);
    if (rc != AW_OK)
        return rc;
    aw_str key = child_key(f, *at, name);
    *at = aw_map_get(&f->children, key) ?: add_child(f, *at, name, field);
    aw_map_put(&f->children, key, *at);
    return AW_OK;
}

/* Follows the "[name]" or "[index]" at `*rest`. */
static int follow_brackets(form *f, node **at, const char **rest, const char *field)
{
    aw_str name = {*rest + 1, strcspn(*rest + 1, "[]")};
    if (**rest != '[' || name.data[name.size] != ']')
        return refuse(f, field, "has unbalanced brackets");
    *rest += name.size + 2;
    if (!name.size)
        return refuse(f, field, "may have [] only at its end; write an index, as in a[0][b]");
    int64_t index;
    if (*name.data == '-' && aw_str_to_int((aw_str){name.data + 1, name.size - 1}, &index))
        return refuse(f, field, "has a negative index");
    return descend(f, at, aw_str_to_int(name, &index) ? ARRAY : OBJECT, name, field);
}

static int add_field(form *f, const char *field, const char *value)
{
    const char *rest = field + strcspn(field, "[]");
    if (rest == field)
        return refuse(f, field, "must begin with a name");
    node *at = &f->top;
    int rc = descend(f, &at, OBJECT, (aw_str){field, (size_t)(rest - field)}, field);
    int64_t nesting = f->x->api->options.limits->nesting;
    for (int64_t depth = 2; rc == AW_OK && *rest; depth++) {
        if (depth > nesting)
            return aw_fail(f->err, AKIS_BAD_REQUEST,
                           "the form is nested deeper than the limit of %" PRId64 " levels",
                           nesting);
        if (strcmp(rest, "[]") == 0)
            break;
        rc = follow_brackets(f, &at, &rest, field);
    }
    rc = rc ?: use_as(f, at, VALUES, field);
    if (rc == AW_OK) {
        at->is_list |= *rest != '\0';
        add_child(f, at, aw_str_of(value), field);
    }
    return rc;
}

/* null unless it gives UTF-8. */
static const char *decode(const form *f, aw_str escaped)
{
    if (memchr(escaped.data, '\0', escaped.size))
        return nullptr;
    aw_str text = aw_str_of(akis_unescape(f->x, escaped, true));
    for (size_t at = 0, size; at < text.size; at += size) {
        size = 1;
        if ((unsigned char)text.data[at] > 0x7f &&
            !akis_utf8_sequence((aw_str){text.data + at, text.size - at}, &size))
            return nullptr;
    }
    return text.data;
}

static int read_field(form *f, aw_str pair)
{
    aw_str name;
    aw_str_next(&pair, '=', &name);
    const char *field = decode(f, name), *value = pair.data ? decode(f, pair) : "";
    if (!field || !value)
        return refuse(f, field ?: aw_arena_dup(&f->arena, name), "is not percent-encoded UTF-8");
    if (f->node_count >= MAX_NODES)
        return aw_fail(f->err, AKIS_TOO_LARGE,
                       "the form has more than the limit of %d names and values; send JSON",
                       MAX_NODES);
    return add_field(f, field, value);
}

/* A number, true, false, null and a string in quotes are read as JSON. The rest is text. */
static void put_typed(aw_buf *out, aw_str text, bool only_strings)
{
    yyjson_doc *parsed = nullptr;
    if (text.size && aw_str_trim(text).size == text.size && !strchr("[{", *text.data))
        parsed = yyjson_read(text.data, text.size, YYJSON_READ_NUMBER_AS_RAW);
    akis_value *value = yyjson_doc_get_root(parsed);
    if (only_strings ? yyjson_is_str(value) : value != nullptr)
        akis_put_value(out, nullptr, value);
    else
        akis_put_str(out, nullptr, text);
    yyjson_doc_free(parsed);
}

static int put_node(form *f, const node *n, bool only_strings);

static int put_items(form *f, const node *n, bool only_strings)
{
    akis_begin_array(&f->out, nullptr);
    for (size_t i = 0; i < n->count; i++) {
        aw_str index = aw_str_of(aw_arena_printf(&f->arena, "%zu", i));
        const node *item = aw_map_get(&f->children, child_key(f, n, index));
        int rc = item ? put_node(f, item, only_strings)
                      : refuse(f, n->last->field, "skips an index: they must count up from 0");
        if (rc != AW_OK)
            return rc;
    }
    akis_end_array(&f->out);
    return AW_OK;
}

static int put_members(form *f, const node *n, bool is_envelope)
{
    int rc = AW_OK;
    akis_begin_object(&f->out, nullptr);
    for (node *member = n->first; member && rc == AW_OK; member = member->next) {
        member->is_list |= is_envelope && aw_str_is(member->text, "tags");
        akis_put_name(&f->out, member->text);
        rc = put_node(f, member,
                      is_envelope && akis_word_index("key stage tags", member->text) >= 0);
    }
    akis_end_object(&f->out);
    return rc;
}

static int put_node(form *f, const node *n, bool only_strings)
{
    if (n->kind != VALUES)
        return n->kind == ARRAY ? put_items(f, n, only_strings) : put_members(f, n, false);
    bool is_list = n->is_list || n->count > 1;
    if (is_list)
        akis_begin_array(&f->out, nullptr);
    for (const node *value = n->first; value; value = value->next)
        put_typed(&f->out, value->text, only_strings);
    if (is_list)
        akis_end_array(&f->out);
    return AW_OK;
}

int akis_form_parse(akis_exchange *x, aw_str text, bool in_envelope, akis_doc **doc, aw_error *err)
{
    form f = {.x = x, .err = err};
    int rc = AW_OK;
    for (aw_str pair; rc == AW_OK && aw_str_next(&text, '&', &pair);)
        rc = pair.size ? read_field(&f, pair) : AW_OK;
    rc = rc ?: put_members(&f, &f.top, in_envelope);
    if (rc == AW_OK)
        *doc = akis_doc_take(&f.out);
    aw_buf_free(&f.out);
    aw_map_free(&f.children);
    aw_arena_free(&f.arena);
    return rc;
}
