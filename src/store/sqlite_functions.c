/* SQLite's own JSON functions will not do: they round numbers to doubles, give true as 1, and in
 * 3.40 cannot name a member that has a quote in its name. Nor does its LIKE fold more than ASCII.
 *
 * No table or index mentions these, so any SQLite can still read, check and repair the file. */
#include "store/sqlite_functions.h"

#include "base/fold.h"
#include "store/filter.h"
#include "json/key.h"

/* The value at the path `args[1]` of the data `args[0]`. The caller releases `*data`. */
static akis_value *look_up(const aw_value *args, akis_doc **data)
{
    *data = akis_doc_of(args[0].bytes);
    akis_value *value = akis_doc_root(*data);
    aw_str rest = args[1].bytes, name;
    while (aw_str_next(&rest, AKIS_PATH_SEPARATOR, &name))
        value = yyjson_obj_getn(value, name.data, name.size);
    return value;
}

/* akis_key(data, path): the key of the value. */
static aw_value key_at(const aw_value *args, aw_buf *scratch)
{
    akis_doc *data;
    akis_key_add(scratch, look_up(args, &data));
    akis_doc_unref(data);
    return aw_blob(scratch->data, scratch->size);
}

/* akis_string(data, path): the value if it is a string, and else null. */
static aw_value string_at(const aw_value *args, aw_buf *scratch)
{
    akis_doc *data;
    aw_str text = akis_value_str(look_up(args, &data));
    aw_buf_add(scratch, text);
    akis_doc_unref(data);
    return text.data ? aw_text(aw_buf_str(scratch)) : aw_null();
}

/* akis_holds(text, part, at_start, at_end): whether the text, once folded, has that part. */
static aw_value holds(const aw_value *args, aw_buf *scratch)
{
    akis_fold(scratch, args[0].bytes);
    aw_str text = aw_buf_str(scratch), part = args[1].bytes;
    if (!args[0].bytes.data || text.size < part.size)
        return aw_int(false);
    if (args[3].integer)
        text.data += text.size - part.size;
    if (args[2].integer || args[3].integer)
        text.size = part.size;
    return aw_int(memmem(text.data, text.size, part.data, part.size) != nullptr);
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

/* akis_includes(data, path, json): whether the value is an array with an item that holds it all. */
static aw_value includes(const aw_value *args, aw_buf *scratch)
{
    akis_doc *data, *part = akis_doc_of(args[2].bytes);
    bool found = some_item_covers(look_up(args, &data), akis_doc_root(part), scratch);
    akis_doc_unref(data);
    akis_doc_unref(part);
    return aw_int(found);
}

const aw_db_function akis_sqlite_functions[] = {
    {"akis_key", 2, key_at},
    {"akis_string", 2, string_at},
    {"akis_holds", 4, holds},
    {"akis_includes", 3, includes},
    {},
};
