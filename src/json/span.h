/* Finds values in the text of a document without parsing it, which is many times quicker and takes
 * no memory. The text is taken to be valid JSON with no name twice in an object. If it is not, the
 * results mean nothing, but no byte outside it is read.
 *
 * A span is the text of one value, a string's quotes included. Absent stands for no value. */
#pragma once

#include "json/doc.h"

/* The value that `text` begins with. Absent unless it ends there, within `levels` of nesting. */
aw_str akis_span_within(aw_str text, int64_t levels);

static inline bool akis_span_is_object(aw_str span)
{
    return span.size && *span.data == '{';
}

static inline bool akis_span_is_null(aw_str span)
{
    return span.size && *span.data == 'n';
}

/* What stands between a string's quotes, with its escapes as they are. */
static inline aw_str akis_span_unquoted(aw_str string)
{
    return string.size >= 2 ? (aw_str){string.data + 1, string.size - 2} : AW_STR("");
}

/* As akis_value_kind. */
const char *akis_span_kind(aw_str span);

/* These three read an array's items, or an object's names and values in turn, from the front of
 * `*rest`. That may go on past the container's end.
 *
 *     for (aw_str rest = akis_span_enter(array); akis_span_has_next(&rest);)
 *         use(akis_span_take(&rest));
 */
static inline aw_str akis_span_enter(aw_str container)
{
    return container.size ? (aw_str){container.data + 1, container.size - 1} : container;
}

/* Moves to where the next value begins, or else to the closing bracket. */
static inline bool akis_span_has_next(aw_str *rest)
{
    for (; rest->size; rest->data++, rest->size--) {
        char c = *rest->data;
        if (c != ',' && c != ':' && c > ' ')
            return c != '}' && c != ']';
    }
    return false;
}

aw_str akis_span_take(aw_str *rest);

/* Takes a member's name, and moves to its value. False at the end of the object. */
static inline bool akis_span_next_name(aw_str *rest, aw_str *name)
{
    if (!akis_span_has_next(rest))
        return false;
    *name = akis_span_take(rest);
    return akis_span_has_next(rest);
}

/* The text from where a member or an item begins, whose end is not looked for; or absent. `name`
 * must need no escaping. */
aw_str akis_span_seek(aw_str object, aw_str name);
aw_str akis_span_seek_item(aw_str array, int64_t index);

size_t akis_span_count_items(aw_str array);

/* As akis_get_loosely. */
aw_str akis_span_get_loosely(aw_str object, const char *name);

/* A copy of such a member of a document, or null. May suspend. */
akis_doc *akis_doc_member(akis_doc *doc, const char *name);
