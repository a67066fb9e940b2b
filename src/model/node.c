#include "model/node.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

akis_node akis_node_top(akis_reader *reader, akis_doc *doc)
{
    return (akis_node){reader, akis_doc_root(doc), ""};
}

static akis_node child(akis_node object, const char *name, akis_value *value)
{
    const char *path = aw_arena_printf(&object.reader->scratch, "%s%s%.100s", object.path,
                                       *object.path ? "." : "", name);
    return (akis_node){object.reader, value, path};
}

akis_node akis_member(akis_node object, const char *name)
{
    akis_value *value = akis_get_loosely(object.value, name);
    return value ? child(object, name, value) : (akis_node){object.reader, nullptr, object.path};
}

akis_node akis_required(akis_node object, const char *name)
{
    akis_node member = akis_member(object, name);
    if (!member.value && yyjson_is_obj(object.value))
        akis_fault(child(object, name, nullptr), "is required");
    return member;
}

void akis_note(akis_node node, akis_severity severity, const char *format, ...)
{
    akis_reader *reader = node.reader;
    reader->faults += severity != AKIS_WARNING;

    char message[640];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    akis_report_add(reader->report, severity, reader->file, node.path, message);
}

static bool expect(akis_node node, bool fits, const char *kind)
{
    if (node.value && !fits)
        akis_fault(node, "must be %s, not %s", kind, akis_value_kind(node.value));
    return fits;
}

akis_node *akis_node_items(akis_node array, size_t *count)
{
    aw_arena *scratch = &array.reader->scratch;
    akis_node *items = aw_arena_alloc(scratch, yyjson_arr_size(array.value) * sizeof *items);
    *count = 0;
    expect(array, yyjson_is_arr(array.value), "an array");
    AKIS_JSON_EACH_ITEM(item, array.value) {
        const char *path = aw_arena_printf(scratch, "%s[%zu]", array.path, *count);
        items[(*count)++] = (akis_node){array.reader, item, path};
    }
    return items;
}

static bool holds_anything(akis_value *value)
{
    if (yyjson_is_obj(value)) {
        AKIS_JSON_EACH_MEMBER(name, member, value) {
            if (holds_anything(member))
                return true;
        }
        return false;
    }
    if (yyjson_is_arr(value) || yyjson_is_str(value))
        return yyjson_get_len(value) > 0;
    return !yyjson_is_null(value);
}

void akis_check_members(akis_node object, const char *known, const char *unsupported)
{
    AKIS_JSON_EACH_MEMBER(name, value, object.value) {
        aw_str text = akis_value_str(name);
        if (akis_word_index(known, text) >= 0 || *text.data == '_' || *text.data == '$')
            continue;
        akis_node member = child(object, text.data, value);
        if (akis_word_index(unsupported, text) >= 0) {
            if (holds_anything(value))
                akis_fault(member, "\"%s\" is not supported", text.data);
            continue;
        }
        aw_str nearest = akis_nearest_word(known, text);
        if (!nearest.data)
            nearest = akis_nearest_word(unsupported, text);
        if (nearest.data)
            akis_note(member, AKIS_WARNING, "unknown member, ignored; did you mean \"%.*s\"?",
                      AW_STR_ARG(nearest));
        else
            akis_note(member, AKIS_WARNING, "unknown member, ignored");
    }
}

bool akis_node_is_object(akis_node node)
{
    return expect(node, yyjson_is_obj(node.value), "an object");
}

const char *akis_node_string(akis_node node)
{
    expect(node, yyjson_is_str(node.value), "a string");
    return yyjson_get_str(node.value);
}

const char *akis_node_key(akis_node node, size_t max_bytes)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";
    const char *key = akis_node_string(node);
    size_t size = yyjson_get_len(node.value);
    if (key && (size == 0 || size > max_bytes || strspn(key, allowed) != size))
        akis_fault(node, "\"%s\" must be 1 to %zu letters, digits or hyphens", key, max_bytes);
    return key;
}

bool akis_node_bool(akis_node node)
{
    expect(node, yyjson_is_bool(node.value), "true or false");
    return yyjson_is_true(node.value);
}

int64_t akis_node_int(akis_node node, int64_t least, int64_t most, int64_t otherwise)
{
    int64_t integer;
    if (akis_value_to_int(node.value, &integer) && integer >= least && integer <= most)
        return integer;
    if (node.value)
        akis_fault(node, "must be a whole number from %" PRId64 " to %" PRId64, least, most);
    return otherwise;
}

int akis_node_word(akis_node node, const char *names, int otherwise)
{
    int index = akis_word_index(names, akis_value_str(node.value));
    if (node.value && index < 0)
        akis_fault(node, "must be one of: %s", names + strspn(names, " "));
    return index < 0 ? otherwise : index;
}

int akis_node_enum(akis_node node, const char *names, int otherwise)
{
    int64_t number;
    if (aw_str_to_int(akis_value_text(node.value), &number) &&
        akis_word_at(names, (size_t)number).size)
        return (int)number;
    return akis_node_word(node, names, otherwise);
}
