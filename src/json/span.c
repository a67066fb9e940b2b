#include "json/span.h"

#include "base/aside.h"
#include "json/block.h"

/* These take the first byte of a value, and give the one after its last, or null. */

static inline const char *skip_string(const char *at, const char *end)
{
    for (at++; at < end; at += *at == '\\' ? 2 : 1) {
        for (; end - at > AKIS_BLOCK_BYTES; at += AKIS_BLOCK_BYTES) {
            akis_block block = akis_block_at(at, end);
            unsigned stops = akis_block_bits((block == '"') | (block == '\\'));
            if (stops) {
                at += __builtin_ctz(stops);
                break;
            }
        }
        if (*at == '"')
            return at + 1;
    }
    return nullptr;
}

static const char *skip_word(const char *at, const char *end)
{
    while (at < end && *at != ',' && *at != '}' && *at != ']' && *at > ' ')
        at++;
    return at;
}

/* What one block passes on to the next. */
typedef struct {
    unsigned escaped; /* 1 if it ended with the backslash of an escape. */
    unsigned quoted;  /* All ones if it ended in a string. */
} carry;

static unsigned escaped_bits(unsigned backslashes, carry *over)
{
    unsigned escaped = over->escaped;
    for (backslashes &= ~escaped; backslashes;) {
        unsigned first = backslashes & -backslashes;
        escaped |= first << 1;
        backslashes &= ~(first | first << 1);
    }
    over->escaped = escaped >> AKIS_BLOCK_BYTES;
    return escaped;
}

/* A byte is in a string if the quotes up to it are odd in number. */
static unsigned quoted_bits(akis_block block, carry *over)
{
    unsigned odd =
        akis_block_bits(block == '"') & ~escaped_bits(akis_block_bits(block == '\\'), over);
    odd ^= odd << 1;
    odd ^= odd << 2;
    odd ^= odd << 4;
    odd ^= odd << 8;
    odd ^= over->quoted;
    over->quoted = -(odd >> (AKIS_BLOCK_BYTES - 1) & 1);
    return odd;
}

static const char *skip_container(const char *at, const char *end, int64_t levels)
{
    carry over = {};
    for (int64_t depth = 0; at < end; at += AKIS_BLOCK_BYTES) {
        akis_block block = akis_block_at(at, end);
        akis_block braces = block | ('{' - '['); /* Brackets become braces. */
        unsigned opening = akis_block_bits(braces == '{');
        unsigned found = (opening | akis_block_bits(braces == '}')) & ~quoted_bits(block, &over);
        for (; found; found &= found - 1) {
            int place = __builtin_ctz(found);
            depth += opening >> place & 1 ? 1 : -1;
            if (depth == 0 || depth > levels)
                return depth ? nullptr : at + place + 1;
        }
    }
    return nullptr;
}

static inline aw_str span_within(aw_str text, int64_t levels)
{
    if (!text.size)
        return (aw_str){};
    const char *at = text.data, *end = at + text.size;
    const char *after = *at == '"'                 ? skip_string(at, end)
                        : *at == '{' || *at == '[' ? skip_container(at, end, levels)
                                                   : skip_word(at + 1, end);
    return after ? (aw_str){at, (size_t)(after - at)} : (aw_str){};
}

aw_str akis_span_within(aw_str text, int64_t levels)
{
    return span_within(text, levels);
}

aw_str akis_span_take(aw_str *rest)
{
    aw_str span = span_within(*rest, INT64_MAX);
    if (!span.data)
        span = *rest;
    *rest = (aw_str){rest->data + span.size, rest->size - span.size};
    return span;
}

const char *akis_span_kind(aw_str span)
{
    /* A value of that kind. Only an empty container's text has to be made up. */
    aw_str sample = !span.size          ? span
                    : *span.data == '{' ? AW_STR("{}")
                    : *span.data == '[' ? AW_STR("[]")
                    : *span.data == '"' ? AW_STR("\"\"")
                                        : span;
    akis_doc *doc = akis_doc_of(sample);
    const char *kind = akis_value_kind(akis_doc_root(doc));
    akis_doc_unref(doc);
    return kind;
}

aw_str akis_span_seek(aw_str object, aw_str name)
{
    for (aw_str rest = akis_span_enter(object), other; akis_span_next_name(&rest, &other);) {
        if (aw_str_equal(akis_span_unquoted(other), name))
            return rest;
        akis_span_take(&rest);
    }
    return (aw_str){};
}

aw_str akis_span_seek_item(aw_str array, int64_t index)
{
    for (aw_str rest = akis_span_enter(array); akis_span_has_next(&rest); akis_span_take(&rest)) {
        if (index-- == 0)
            return rest;
    }
    return (aw_str){};
}

size_t akis_span_count_items(aw_str array)
{
    size_t count = 0;
    for (aw_str rest = akis_span_enter(array); akis_span_has_next(&rest); akis_span_take(&rest))
        count++;
    return count;
}

aw_str akis_span_get_loosely(aw_str object, const char *name)
{
    if (!akis_span_is_object(object))
        return (aw_str){};
    for (aw_str rest = akis_span_enter(object), other; akis_span_next_name(&rest, &other);) {
        aw_str value = akis_span_take(&rest);
        if (aw_str_is(akis_span_unquoted(other), name) && !akis_span_is_null(value))
            return value;
    }
    return (aw_str){};
}

akis_doc *akis_doc_member(akis_doc *doc, const char *name)
{
    aw_scope *aside = akis_step_aside(akis_doc_size(doc));
    akis_doc *member = akis_doc_of(akis_span_get_loosely(akis_doc_text(doc), name));
    akis_step_back(aside);
    return member;
}
