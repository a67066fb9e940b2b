#include "json/merge.h"

#include "json/members.h"
#include "json/write.h"

static void put_merged(aw_buf *out, akis_value *base, akis_value *delta, akis_null_rule nulls)
{
    if (!yyjson_is_obj(base) || !yyjson_is_obj(delta)) {
        bool keeps = !delta || (base && nulls == AKIS_NULL_KEEPS_OLD && yyjson_is_null(delta));
        akis_put_value(out, NULL, keeps ? base : delta);
        return;
    }

    akis_members old = akis_members_of(base, yyjson_obj_size(delta));
    akis_members new = akis_members_of(delta, yyjson_obj_size(base));
    akis_begin_object(out, NULL);
    AKIS_JSON_EACH_MEMBER(name, value, base) {
        akis_put_name(out, akis_value_str(name));
        put_merged(out, value, akis_members_get(&new, name), nulls);
    }
    AKIS_JSON_EACH_MEMBER(name, value, delta) {
        if (!akis_members_get(&old, name)) {
            akis_put_name(out, akis_value_str(name));
            akis_put_value(out, NULL, value);
        }
    }
    akis_end_object(out);
    akis_members_free(&old);
    akis_members_free(&new);
}

akis_doc *akis_merge(akis_doc *base, akis_value *delta, akis_null_rule nulls)
{
    aw_buf out = {0};
    aw_buf_reserve(&out, akis_doc_text(base).size + 128);
    put_merged(&out, akis_doc_root(base), delta, nulls);
    return akis_doc_take(&out);
}
