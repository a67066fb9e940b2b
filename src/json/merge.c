/* Works on the two texts: the base is copied in runs, from one change to the next. Names are
 * compared as they are written, since Akis has one way to write each. */
#include "json/merge.h"

#include "json/span.h"
#include "json/write.h"

#include <aw/map.h>

enum { FEW = 8 };

/* A member of the delta. If it is an object, its own members follow it in the list. */
typedef struct {
    aw_str name, value;
    size_t extent; /* How many entries are its own or its descendants'. */
    bool met;      /* In the base, or overruled by a later one of its name. */
} change;

typedef struct {
    change *changes;
    size_t change_count;
    akis_null_rule nulls;
    aw_buf out;
    const char *copied; /* The base before this has been dealt with. */
} merger;

/* Lists the value at the front of `*rest`, and takes it. */
static void list_change(merger *m, aw_str name, aw_str *rest)
{
    size_t index = m->change_count;
    const char *start = rest->data;
    (void)AW_PUSH(m->changes, m->change_count);
    if (akis_span_is_object(*rest)) {
        *rest = akis_span_enter(*rest);
        for (aw_str inner; akis_span_next_name(rest, &inner);)
            list_change(m, inner, rest);
        *rest = akis_span_enter(*rest);
    } else {
        akis_span_take(rest);
    }
    m->changes[index] =
        (change){name, {start, (size_t)(rest->data - start)}, .extent = m->change_count - index};
}

/* An object's members lie between itself and this. */
static change *after(change *entry)
{
    return entry + entry->extent;
}

/* Of two with one name, the last. `index` is empty when a scan is as quick. */
static change *find_member(change *object, const aw_map *index, aw_str name)
{
    if (index->count)
        return aw_map_get(index, name);
    change *found = nullptr;
    for (change *member = object + 1; member < after(object); member = after(member)) {
        if (aw_str_equal(member->name, name))
            found = member;
    }
    return found;
}

/* Gives the number of names. */
static size_t index_members(change *object, aw_map *index)
{
    size_t count = 0;
    for (change *member = object + 1; member < after(object); member = after(member))
        count++;
    for (change *member = object + 1; count > FEW && member < after(object); member = after(member))
        aw_map_put(index, member->name, member);
    if (count == index->count)
        return count;
    for (change *member = object + 1; member < after(object); member = after(member)) {
        member->met = find_member(object, index, member->name) != member;
        count -= member->met;
    }
    return count;
}

static void copy_up_to(merger *m, const char *place)
{
    aw_buf_add(&m->out, (aw_str){m->copied, (size_t)(place - m->copied)});
    m->copied = place;
}

static void merge_object(merger *m, aw_str *rest, change *object);

/* Takes the base's value from the front of `*rest`. */
static void apply(merger *m, aw_str *rest, change *member)
{
    member->met = true;
    if (akis_span_is_object(*rest) && akis_span_is_object(member->value)) {
        merge_object(m, rest, member);
        return;
    }
    aw_str old = akis_span_take(rest);
    if (m->nulls == AKIS_NULL_KEEPS_OLD && akis_span_is_null(member->value))
        return;
    copy_up_to(m, old.data);
    aw_buf_add(&m->out, member->value);
    m->copied = rest->data;
}

static void add_new_members(merger *m, const char *closing, bool is_empty, change *object)
{
    copy_up_to(m, closing);
    for (change *member = object + 1; member < after(object); member = after(member)) {
        if (member->met)
            continue;
        if (!is_empty)
            aw_buf_add_char(&m->out, ',');
        const char *end = member->value.data + member->value.size;
        aw_buf_add(&m->out, (aw_str){member->name.data, (size_t)(end - member->name.data)});
        is_empty = false;
    }
}

/* Takes the base's object from the front of `*rest`; the outermost only as far as it changes. */
static void merge_object(merger *m, aw_str *rest, change *object)
{
    aw_map index = {};
    size_t unmet = index_members(object, &index);
    aw_str name = {};
    *rest = akis_span_enter(*rest);
    while ((unmet || object != m->changes) && akis_span_next_name(rest, &name)) {
        change *member = unmet ? find_member(object, &index, name) : nullptr;
        unmet -= member && !member->met;
        if (member)
            apply(m, rest, member);
        else
            akis_span_take(rest);
    }
    aw_map_free(&index);
    if (unmet)
        add_new_members(m, rest->data, !name.data, object);
    *rest = akis_span_enter(*rest);
}

akis_doc *akis_merge_docs(akis_doc *base, akis_doc *delta, akis_null_rule nulls)
{
    aw_str old = akis_doc_text(base), new = akis_doc_text(delta);
    if (!akis_span_is_object(new))
        return akis_span_is_object(old) ? akis_doc_ref(base) : akis_doc_of(AW_STR("{}"));
    if (!akis_span_is_object(old))
        return akis_doc_ref(delta);

    merger m = {.nulls = nulls, .copied = old.data};
    aw_buf_reserve(&m.out, old.size + new.size);
    list_change(&m, (aw_str){}, &new);
    merge_object(&m, &(aw_str){old.data, old.size}, m.changes);
    copy_up_to(&m, old.data + old.size);
    free(m.changes);
    return akis_doc_take(&m.out);
}

akis_doc *akis_merge(akis_doc *base, akis_value *delta, akis_null_rule nulls)
{
    akis_doc *text = akis_doc_of_value(delta);
    akis_doc *merged = akis_merge_docs(base, text, nulls);
    akis_doc_unref(text);
    return merged;
}
