#include "model/fields.h"

#include "json/write.h"

int akis_compare_named_fields(const void *a, const void *b)
{
    aw_str left = ((const akis_named_field *)a)->name, right = ((const akis_named_field *)b)->name;
    if (left.size != right.size)
        return left.size < right.size ? -1 : 1;
    return memcmp(left.data, right.data, left.size);
}

bool *akis_refusing_guards(const akis_field_rules *rules, const akis_occasion *occasion)
{
    bool *refused = nullptr;
    for (size_t i = 0; i < rules->guard_count; i++) {
        if (akis_grants_admit(rules->guards[i], occasion))
            continue;
        refused = refused ?: aw_alloc(rules->guard_count * sizeof *refused);
        refused[i] = true;
    }
    return refused;
}

static const akis_field *member_of(const akis_field *field, aw_str name)
{
    const akis_named_field *found =
        bsearch(&(akis_named_field){name, nullptr}, field->members, field->member_count,
                sizeof *found, akis_compare_named_fields);
    return found ? found->field : field->others;
}

static bool is_hidden(const akis_field *field, const bool *refused)
{
    for (size_t i = 0; field && i < field->guard_count; i++) {
        if (refused[field->guards[i]])
            return true;
    }
    return false;
}

void akis_put_unhidden(aw_buf *out, akis_value *value, const akis_field *field, const bool *refused)
{
    if (field && yyjson_is_obj(value)) {
        akis_begin_object(out, nullptr);
        AKIS_JSON_EACH_MEMBER(name, member, value) {
            const akis_field *inner = member_of(field, akis_value_str(name));
            if (is_hidden(inner, refused))
                continue;
            akis_put_name(out, akis_value_str(name));
            akis_put_unhidden(out, member, inner, refused);
        }
        akis_end_object(out);
    } else if (field && yyjson_is_arr(value)) {
        akis_begin_array(out, nullptr);
        AKIS_JSON_EACH_ITEM(item, is_hidden(field->items, refused) ? nullptr : value) {
            akis_put_unhidden(out, item, field->items, refused);
        }
        akis_end_array(out);
    } else {
        akis_put_value(out, nullptr, value);
    }
}

typedef struct {
    bool *seen; /* By a field's number. */
    const akis_field **found;
    size_t count;
} search;

static void note(search *s, const akis_field *field)
{
    if (field && !s->seen[field->number]) {
        s->seen[field->number] = true;
        *AW_PUSH(s->found, s->count) = field;
    }
}

static bool holds_hidden(const akis_field_rules *rules, const akis_field *top, const bool *refused)
{
    search s = {.seen = aw_alloc(rules->field_count * sizeof(bool))};
    bool hidden = false;
    note(&s, top);
    for (size_t i = 0; !hidden && i < s.count; i++) {
        const akis_field *field = s.found[i];
        hidden = is_hidden(field, refused);
        note(&s, field->items);
        note(&s, field->others);
        for (size_t m = 0; m < field->member_count; m++)
            note(&s, field->members[m].field);
    }
    free(s.seen);
    free(s.found);
    return hidden;
}

/* A name could be taken for an index, so the elements on the way count with all that they hold. */
bool akis_path_meets_hidden(const akis_field_rules *rules, const char *const *path, size_t length,
                            const bool *refused)
{
    const akis_field *field = rules->root;
    for (size_t i = 0; field && i < length; i++) {
        if (is_hidden(field, refused) || holds_hidden(rules, field->items, refused))
            return true;
        field = member_of(field, aw_str_of(path[i]));
    }
    return holds_hidden(rules, field, refused);
}
