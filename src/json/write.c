#include "json/write.h"

#include "base/aside.h"
#include "base/log.h"
#include "base/text.h"
#include "base/time.h"

/* So that the few members after a large one do not make the buffer double. */
enum { ROOM_FOR_THE_REST = 256 };

static void add_escape(aw_buf *out, unsigned char c)
{
    static const char plain[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *found = c ? strchr(plain, c) : NULL;
    if (found)
        aw_buf_add(out, (aw_str){(char[]){'\\', letters[found - plain]}, 2});
    else if (c < ' ')
        aw_buf_printf(out, "\\u%04x", c);
    else
        aw_buf_add(out, AW_STR("\xef\xbf\xbd"));
}

static void add_quoted(aw_buf *out, aw_str text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t copied = 0;
    aw_buf_add_char(out, '"');
    for (size_t at = 0; at < text.size;) {
        unsigned char c = bytes[at];
        size_t size = 1;
        if (c < 0x80 ? c >= ' ' && c != '"' && c != '\\'
                     : akis_utf8_sequence((aw_str){text.data + at, text.size - at}, &size)) {
            at += size;
            continue;
        }
        aw_buf_add(out, (aw_str){text.data + copied, at - copied});
        add_escape(out, c);
        /* One mark stands for a broken sequence, such as half a surrogate pair. */
        for (at++; c >= 0x80 && at < text.size && (bytes[at] & 0xc0) == 0x80;)
            at++;
        copied = at;
    }
    aw_buf_add(out, (aw_str){text.data + copied, text.size - copied});
    aw_buf_add_char(out, '"');
}

static void lead_in(aw_buf *out, const char *name)
{
    int last = out->size ? (unsigned char)out->data[out->size - 1] : '[';
    if (last != '[' && last != '{' && last != ':')
        aw_buf_add_char(out, ',');
    if (name) {
        aw_buf_add_char(out, '"');
        aw_buf_add(out, aw_str_of(name));
        aw_buf_add(out, AW_STR("\":"));
    }
}

void akis_put_json(aw_buf *out, const char *name, aw_str json)
{
    if (!json.data)
        return;
    lead_in(out, name);
    aw_buf_add(out, json);
}

void akis_begin_object(aw_buf *out, const char *name)
{
    akis_put_json(out, name, AW_STR("{"));
}

void akis_end_object(aw_buf *out)
{
    aw_buf_add_char(out, '}');
}

void akis_begin_array(aw_buf *out, const char *name)
{
    akis_put_json(out, name, AW_STR("["));
}

void akis_end_array(aw_buf *out)
{
    aw_buf_add_char(out, ']');
}

void akis_put_name(aw_buf *out, aw_str name)
{
    akis_put_str(out, NULL, name);
    aw_buf_add_char(out, ':');
}

void akis_put_str(aw_buf *out, const char *name, aw_str text)
{
    if (!text.data)
        return;
    lead_in(out, name);
    add_quoted(out, text);
}

void akis_put_string(aw_buf *out, const char *name, const char *text)
{
    akis_put_str(out, name, aw_str_of(text));
}

void akis_put_int(aw_buf *out, const char *name, int64_t integer)
{
    lead_in(out, name);
    aw_buf_add_int(out, integer);
}

void akis_put_bool(aw_buf *out, const char *name, bool truth)
{
    akis_put_json(out, name, truth ? AW_STR("true") : AW_STR("false"));
}

void akis_put_id(aw_buf *out, const char *name, const akis_id *id)
{
    if (id)
        akis_put_string(out, name, akis_id_text(id).chars);
}

void akis_put_time(aw_buf *out, const char *name, int64_t instant_ms)
{
    if (instant_ms)
        akis_put_string(out, name, akis_time_text(instant_ms).chars);
}

void akis_put_doc(aw_buf *out, const char *name, const akis_doc *doc)
{
    akis_put_json(out, name, akis_doc_text(doc));
}

void akis_put_doc_or_empty(aw_buf *out, const char *name, const akis_doc *doc)
{
    akis_put_json(out, name, doc ? akis_doc_text(doc) : AW_STR("{}"));
}

void akis_put_doc_aside(aw_buf *out, const char *name, akis_doc *doc)
{
    if (akis_doc_size(doc) < AKIS_LARGE_BYTES) {
        akis_put_doc_or_empty(out, name, doc);
        return;
    }
    akis_doc_ref(doc); /* Its owner may replace it meanwhile. */
    aw_scope *aside = akis_step_aside(akis_doc_size(doc));
    aw_buf_reserve(out, akis_doc_size(doc) + ROOM_FOR_THE_REST);
    akis_put_doc(out, name, doc);
    akis_step_back(aside);
    akis_doc_unref(doc);
}

typedef struct {
    akis_string_fn *change;
    void *arg;
    aw_buf scratch;
} filter;

static aw_str filtered(filter *through, akis_value *string)
{
    if (!through->change)
        return akis_value_str(string);
    aw_buf_truncate(&through->scratch, 0);
    through->change(&through->scratch, akis_value_str(string), through->arg);
    return aw_buf_str(&through->scratch);
}

static void put_tree(aw_buf *out, const char *name, akis_value *value, filter *through)
{
    switch (yyjson_get_type(value)) {
    case YYJSON_TYPE_NULL:
        akis_put_json(out, name, AW_STR("null"));
        break;
    case YYJSON_TYPE_BOOL:
        akis_put_bool(out, name, yyjson_is_true(value));
        break;
    case YYJSON_TYPE_RAW:
        akis_put_json(out, name, akis_value_text(value));
        break;
    case YYJSON_TYPE_STR:
        akis_put_str(out, name, filtered(through, value));
        break;
    case YYJSON_TYPE_ARR:
        akis_begin_array(out, name);
        AKIS_JSON_EACH_ITEM(item, value) {
            put_tree(out, NULL, item, through);
        }
        akis_end_array(out);
        break;
    case YYJSON_TYPE_OBJ:
        akis_begin_object(out, name);
        AKIS_JSON_EACH_MEMBER(member_name, member, value) {
            akis_put_name(out, filtered(through, member_name));
            put_tree(out, NULL, member, through);
        }
        akis_end_object(out);
        break;
    default:
        break;
    }
}

void akis_put_value(aw_buf *out, const char *name, akis_value *value)
{
    put_tree(out, name, value, &(filter){0});
}

void akis_put_changed(aw_buf *out, const char *name, akis_value *value, akis_string_fn *change,
                      void *arg)
{
    filter through = {.change = change, .arg = arg};
    put_tree(out, name, value, &through);
    aw_buf_free(&through.scratch);
}

static void redact(aw_buf *changed, aw_str text, void *arg)
{
    (void)arg;
    akis_redact(changed, text);
}

void akis_put_redacted(aw_buf *out, const char *name, akis_value *value)
{
    akis_put_changed(out, name, value, akis_has_secrets() ? redact : NULL, NULL);
}

void akis_put_redacted_string(aw_buf *out, const char *name, const char *text)
{
    if (!text)
        return;
    aw_buf safe = {0};
    akis_redact(&safe, aw_str_of(text));
    akis_put_str(out, name, aw_buf_str(&safe));
    aw_buf_free(&safe);
}
