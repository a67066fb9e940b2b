#include "json/labels.h"

int akis_check_line(akis_value *value, const char *name, size_t most, aw_error *err)
{
    aw_str text = akis_value_str(value);
    size_t characters = 0;
    bool plain = !value || text.data;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.data[i];
        characters += (c & 0xc0) != 0x80;
        plain = plain && c >= ' ';
    }
    if (plain && characters <= most)
        return AW_OK;
    return aw_fail(err, AW_INVALID, "\"%s\" must be one line of text, of at most %zu characters",
                   name, most);
}

int akis_check_tags(akis_value *tags, aw_error *err)
{
    bool all_text = !tags || yyjson_is_arr(tags);
    AKIS_JSON_EACH_ITEM(tag, tags) {
        all_text = all_text && yyjson_is_str(tag);
    }
    return all_text ? AW_OK : aw_fail(err, AW_INVALID, "\"tags\" must be an array of strings");
}
