#include "json/merge.h"

#include "json/members.h"
#include "json/write.h"

typedef struct {
    aw_buf out;
    akis_doc *base;
    akis_null_rule nulls;
} merger;

/* `text` is that of the object `base`. Members that the delta leaves alone are copied from it as
 * they stand, so a small delta costs little more than a copy. */
static void put_merged(merger *m, akis_value *base, aw_str text, akis_value *delta)
{
    akis_members old = akis_members_of(base, yyjson_obj_size(delta));
    akis_members new = akis_members_of(delta, yyjson_obj_size(base));
    akis_begin_object(&m->out, NULL);

    yyjson_obj_iter members = yyjson_obj_iter_with(base);
    for (akis_value *name = yyjson_obj_iter_next(&members), *next; name; name = next) {
        next = yyjson_obj_iter_next(&members);
        const char *start = akis_doc_locate(m->base, name);
        const char *limit = next ? akis_doc_locate(m->base, next) : text.data + text.size;
        const char *end = memrchr(start, next ? ',' : '}', (size_t)(limit - start));
        aw_str member = {start, (size_t)(end - start)};

        akis_value *value = yyjson_obj_iter_get_val(name), *change = akis_members_get(&new, name);
        if (!change || (m->nulls == AKIS_NULL_KEEPS_OLD && yyjson_is_null(change))) {
            akis_put_json(&m->out, NULL, member);
            continue;
        }
        akis_put_name(&m->out, akis_value_str(name));
        if (yyjson_is_obj(value) && yyjson_is_obj(change))
            put_merged(m, value, member, change);
        else
            akis_put_value(&m->out, NULL, change);
    }
    AKIS_JSON_EACH_MEMBER(name, value, delta) {
        if (!akis_members_get(&old, name)) {
            akis_put_name(&m->out, akis_value_str(name));
            akis_put_value(&m->out, NULL, value);
        }
    }
    akis_end_object(&m->out);
    akis_members_free(&old);
    akis_members_free(&new);
}

akis_doc *akis_merge(akis_doc *base, akis_value *delta, akis_null_rule nulls)
{
    merger m = {.base = base, .nulls = nulls};
    aw_buf_reserve(&m.out, akis_doc_text(base).size + 128);
    put_merged(&m, akis_doc_root(base), akis_doc_text(base), delta);
    return akis_doc_take(&m.out);
}
