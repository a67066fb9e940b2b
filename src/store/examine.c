#include "store/examine.h"

#include "base/fold.h"
#include "json/key.h"

akis_value *akis_value_at(akis_doc *data, aw_str path)
{
    akis_value *value = akis_doc_root(data);
    for (aw_str name; aw_str_next(&path, AKIS_PATH_SEPARATOR, &name);)
        value = yyjson_obj_getn(value, name.data, name.size);
    return value;
}

static bool mentions(aw_str text, aw_str part)
{
    return text.data && memmem(text.data, text.size, part.data, part.size);
}

bool akis_holds(aw_str text, akis_test test, aw_str part, aw_buf *scratch)
{
    aw_buf_truncate(scratch, 0);
    akis_fold(scratch, text);
    aw_str folded = aw_buf_str(scratch);
    if (!text.data || folded.size < part.size)
        return false;
    if (test == AKIS_ENDS_WITH)
        folded.data += folded.size - part.size;
    if (test != AKIS_CONTAINS)
        folded.size = part.size;
    return mentions(folded, part);
}

static bool some_item_covers(akis_value *array, akis_value *part, aw_buf *scratch);

static bool covers(akis_value *whole, akis_value *part, aw_buf *scratch)
{
    if (yyjson_get_type(whole) != yyjson_get_type(part))
        return false;
    AKIS_JSON_EACH_MEMBER(name, member, part) {
        aw_str text = akis_value_str(name);
        if (!covers(yyjson_obj_getn(whole, text.data, text.size), member, scratch))
            return false;
    }
    AKIS_JSON_EACH_ITEM(item, part) {
        if (!some_item_covers(whole, item, scratch))
            return false;
    }
    aw_buf_truncate(scratch, 0);
    akis_key_add(scratch, part);
    size_t size = scratch->size;
    akis_key_add(scratch, whole);
    return scratch->size == 2 * size && memcmp(scratch->data, scratch->data + size, size) == 0;
}

static bool some_item_covers(akis_value *array, akis_value *part, aw_buf *scratch)
{
    AKIS_JSON_EACH_ITEM(item, array) {
        if (covers(item, part, scratch))
            return true;
    }
    return false;
}

bool akis_includes(akis_value *array, aw_str json, aw_buf *scratch)
{
    akis_doc *part = akis_doc_of(json);
    bool found = some_item_covers(array, akis_doc_root(part), scratch);
    akis_doc_unref(part);
    return found;
}

aw_value akis_field_of(akis_specimen *s, const akis_list_field *field)
{
    if (field->column != AKIS_COLUMN_DATA)
        return s->columns[field->column];
    aw_buf_truncate(&s->scratch, 0);
    akis_key_add(&s->scratch, akis_value_at(s->data, field->path));
    return aw_blob(s->scratch.data, s->scratch.size);
}

static aw_str text_of(akis_specimen *s, const akis_list_field *field)
{
    return field->column == AKIS_COLUMN_DATA ? akis_value_str(akis_value_at(s->data, field->path))
                                             : s->columns[field->column].bytes;
}

static bool has_part_that(akis_specimen *s, const akis_condition *whole, bool passes)
{
    for (const akis_condition *part = whole->first; part; part = part->next) {
        if (akis_passes(s, part) == passes)
            return true;
    }
    return false;
}

static bool is_among(aw_value value, const akis_condition *filter)
{
    for (size_t i = 0; i < filter->value_count; i++) {
        if (akis_compare_values(&value, &filter->values[i]) == 0)
            return true;
    }
    return false;
}

static bool is_within(aw_value value, const aw_value bounds[2])
{
    return akis_compare_values(&value, &bounds[0]) >= 0 &&
           akis_compare_values(&value, &bounds[1]) < 0;
}

bool akis_passes(akis_specimen *s, const akis_condition *filter)
{
    const akis_list_field *field = &filter->field;
    switch (filter->test) {
    case AKIS_ALL:
        return !has_part_that(s, filter, false);
    case AKIS_ANY:
        return has_part_that(s, filter, true);
    case AKIS_NONE:
        return !has_part_that(s, filter, true);
    case AKIS_AMONG:
        return is_among(akis_field_of(s, field), filter);
    case AKIS_WITHIN:
        return is_within(akis_field_of(s, field), filter->values);
    case AKIS_MENTIONS:
        return mentions(text_of(s, field), filter->values->bytes);
    case AKIS_INCLUDES:
        return akis_includes(akis_value_at(s->data, field->path), filter->values->bytes,
                             &s->scratch);
    default:
        return akis_holds(text_of(s, field), filter->test, filter->values->bytes, &s->scratch);
    }
}
