#include "json/write.h"

#include "base/aside.h"
#include "base/log.h"
#include "base/text.h"
#include "base/time.h"
#include "json/block.h"
#include "json/members.h"

#include <stdio.h>

/* So that the few members after a large one do not make the buffer double. */
enum { ROOM_FOR_THE_REST = 256 };

/* The bytes that need an escape, and unless `is_utf8` those that are not ASCII. */
static inline unsigned special_bits(akis_block block, bool is_utf8)
{
    akis_block low = is_utf8 ? (block < ' ') & (block >= 0) : block < ' ';
    return akis_block_bits(low | (block == '"') | (block == '\\'));
}

/* How many bytes at the front of `text` are none of those. */
static inline size_t count_plain(aw_str text, bool is_utf8)
{
    size_t at = 0;
    for (; text.size - at >= AKIS_BLOCK_BYTES; at += AKIS_BLOCK_BYTES) {
        unsigned stops =
            special_bits(akis_block_at(text.data + at, text.data + text.size), is_utf8);
        if (stops)
            return at + (size_t)__builtin_ctz(stops);
    }
    for (; at < text.size; at++) {
        unsigned char c = (unsigned char)text.data[at];
        if (c < ' ' || c == '"' || c == '\\' || (c >= 0x80 && !is_utf8))
            break;
    }
    return at;
}

bool akis_needs_escapes(aw_str text)
{
    return count_plain(text, true) < text.size;
}

/* These two write what `*from` begins with and move past it. They give the new end of `to`. */

static char *write_escape(char *to, const char **from)
{
    static const char letters[] = {
        ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    unsigned char c = (unsigned char)*(*from)++;
    if (!letters[c])
        return to + snprintf(to, sizeof "\\u0000", "\\u%04x", c);
    *to++ = '\\';
    *to++ = letters[c];
    return to;
}

static char *write_unicode(char *to, const char **from, const char *end)
{
    const char *at = *from;
    for (size_t size; at < end && (signed char)*at < 0 &&
                      akis_utf8_sequence((aw_str){at, (size_t)(end - at)}, &size);) {
        while (size--)
            *to++ = *at++;
    }
    if (at == *from) {
        /* One mark stands for a broken sequence, such as half a surrogate pair. */
        to = mempcpy(to, "\xef\xbf\xbd", 3);
        for (at++; at < end && (*at & 0xc0) == 0x80;)
            at++;
    }
    *from = at;
    return to;
}

/* Copies a block at a time, and then writes over all from its first special byte on. */
static void add_escaped(aw_buf *out, const char *at, const char *end, bool is_utf8)
{
    while (at < end) {
        size_t left = (size_t)(end - at), most = left + 2 * (size_t)AKIS_BLOCK_BYTES;
        if (out->capacity - out->size <= most)
            aw_buf_reserve(out, most);
        akis_block block = akis_block_at(at, end);
        char *to = memcpy(out->data + out->size, &block, sizeof block);
        unsigned stops = special_bits(block, is_utf8);
        size_t plain = stops                 ? (size_t)__builtin_ctz(stops)
                       : left < sizeof block ? left
                                             : sizeof block;
        at += plain;
        to += plain;
        if (stops)
            to = (signed char)*at < 0 ? write_unicode(to, &at, end) : write_escape(to, &at);
        out->size = (size_t)(to - out->data);
    }
}

/* Writes the comma and the name, and gives the place for a value of `size` bytes. */
static inline char *make_room(aw_buf *out, aw_str name, size_t size)
{
    size_t most = sizeof ",\"\":" + name.size + size;
    if (out->capacity - out->size <= most)
        aw_buf_reserve(out, most);
    char *at = out->data + out->size;
    if (out->size && at[-1] != '[' && at[-1] != '{' && at[-1] != ':' && at[-1] != ',')
        *at++ = ',';
    if (name.data) {
        *at++ = '"';
        at = mempcpy(at, name.data, name.size);
        *at++ = '"';
        *at++ = ':';
    }
    aw_buf_truncate(out, (size_t)(at - out->data) + size);
    return at;
}

static void put_verbatim(aw_buf *out, aw_str name, aw_str text)
{
    char *at = make_room(out, name, text.size + 2);
    at[0] = at[text.size + 1] = '"';
    memcpy(at + 1, text.data, text.size);
}

static void put_quoted(aw_buf *out, aw_str name, aw_str text, bool is_utf8)
{
    size_t at = count_plain(text, is_utf8);
    put_verbatim(out, name, (aw_str){text.data, at});
    if (at == text.size)
        return;
    out->size--; /* The closing quote. */
    add_escaped(out, text.data + at, text.data + text.size, is_utf8);
    aw_buf_add_char(out, '"');
}

void akis_put_named_json(aw_buf *out, aw_str name, aw_str json)
{
    if (json.data)
        memcpy(make_room(out, name, json.size), json.data, json.size);
}

void akis_put_named_str(aw_buf *out, aw_str name, aw_str text)
{
    if (text.data)
        put_quoted(out, name, text, false);
}

void akis_put_named_int(aw_buf *out, aw_str name, int64_t integer)
{
    make_room(out, name, 0);
    aw_buf_add_int(out, integer);
}

void akis_put_name(aw_buf *out, aw_str name)
{
    akis_put_str(out, nullptr, name);
    aw_buf_add_char(out, ':');
}

void akis_put_id(aw_buf *out, const char *name, const akis_id *id)
{
    if (id)
        put_verbatim(out, aw_str_of(name),
                     (aw_str){akis_id_text(id).chars, sizeof(akis_id_chars) - 1});
}

void akis_put_time(aw_buf *out, const char *name, int64_t instant_ms)
{
    if (instant_ms)
        akis_put_string(out, name, akis_time_text(instant_ms).chars);
}

akis_number_chars akis_number_text(double number)
{
    akis_number_chars text = {};
    yyjson_val value = {};
    yyjson_set_real(&value, number);
    alignas(max_align_t) char memory[256];
    yyjson_alc pool;
    yyjson_alc_pool_init(&pool, memory, sizeof memory);
    size_t size = 0;
    const char *written = yyjson_val_write_opts(&value, 0, &pool, &size, nullptr);
    if (written && size < sizeof text.chars)
        memcpy(text.chars, written, size);
    return text;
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

/* What happens to a value on its way out. */
typedef struct {
    akis_string_fn *change;
    void *arg;
    aw_buf scratch;
    bool drops_twins, has_renamed;
} filter;

static void put_string_value(aw_buf *out, aw_str name, akis_value *string, filter *through)
{
    aw_str text = akis_value_str(string);
    if (through->change) {
        aw_buf_truncate(&through->scratch, 0);
        through->change(&through->scratch, text, through->arg);
        put_quoted(out, name, aw_buf_str(&through->scratch), false);
    } else if (yyjson_get_subtype(string) == YYJSON_SUBTYPE_NOESC) {
        put_verbatim(out, name, text);
    } else {
        put_quoted(out, name, text, true);
    }
}

static void put_tree(aw_buf *out, const char *name, akis_value *value, filter *through);

static void put_members(aw_buf *out, akis_value *object, filter *through)
{
    akis_members last = {};
    if (through->drops_twins)
        last = akis_members_of(object, SIZE_MAX);
    AKIS_JSON_EACH_MEMBER(name, member, object) {
        if (through->drops_twins && akis_members_get(&last, name) != member)
            continue;
        put_string_value(out, (aw_str){}, name, through);
        if (through->change && !aw_str_equal(aw_buf_str(&through->scratch), akis_value_str(name)))
            through->has_renamed = true;
        aw_buf_add_char(out, ':');
        put_tree(out, nullptr, member, through);
    }
    if (through->drops_twins)
        akis_members_free(&last);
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
        put_string_value(out, aw_str_of(name), value, through);
        break;
    case YYJSON_TYPE_ARR:
        akis_begin_array(out, name);
        AKIS_JSON_EACH_ITEM(item, value) {
            put_tree(out, nullptr, item, through);
        }
        akis_end_array(out);
        break;
    case YYJSON_TYPE_OBJ:
        akis_begin_object(out, name);
        put_members(out, value, through);
        akis_end_object(out);
        break;
    default:
        break;
    }
}

void akis_put_value(aw_buf *out, const char *name, akis_value *value)
{
    put_tree(out, name, value, &(filter){});
}

void akis_put_distinct(aw_buf *out, const char *name, akis_value *value)
{
    put_tree(out, name, value, &(filter){.drops_twins = true});
}

void akis_drop_twins(aw_buf *out, size_t start)
{
    akis_doc *doc = akis_doc_of((aw_str){out->data + start, out->size - start});
    if (akis_doc_root(doc)) {
        aw_buf_truncate(out, start);
        akis_put_distinct(out, nullptr, akis_doc_root(doc));
    }
    akis_doc_unref(doc);
}

void akis_put_changed(aw_buf *out, const char *name, akis_value *value, akis_string_fn *change,
                      void *arg)
{
    if (!value)
        return;
    make_room(out, aw_str_of(name), 0);
    size_t start = out->size;
    filter through = {.change = change, .arg = arg};
    put_tree(out, nullptr, value, &through);
    aw_buf_free(&through.scratch);
    if (through.has_renamed)
        akis_drop_twins(out, start);
}

static void redact(aw_buf *changed, aw_str text, void *)
{
    akis_redact(changed, text);
}

void akis_put_redacted(aw_buf *out, const char *name, akis_value *value)
{
    akis_put_changed(out, name, value, akis_has_secrets() ? redact : nullptr, nullptr);
}

void akis_put_redacted_string(aw_buf *out, const char *name, const char *text)
{
    if (!text)
        return;
    aw_buf safe = {};
    akis_redact(&safe, aw_str_of(text));
    akis_put_str(out, name, aw_buf_str(&safe));
    aw_buf_free(&safe);
}
