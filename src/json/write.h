/* Writes compact JSON straight into a buffer, so that documents can be spliced in without being
 * parsed. Commas see to themselves.
 *
 * `name` is the member's name, or null in an array, at the top, and after akis_put_name. A value
 * that is null or absent is left out, along with its name. */
#pragma once

#include "base/id.h"
#include "json/doc.h"

/* What the inline functions below come to, so that a literal name is measured when compiling. */
void akis_put_named_json(aw_buf *out, aw_str name, aw_str json);
void akis_put_named_str(aw_buf *out, aw_str name, aw_str text);
void akis_put_named_int(aw_buf *out, aw_str name, int64_t integer);

static inline void akis_put_json(aw_buf *out, const char *name, aw_str json)
{
    akis_put_named_json(out, aw_str_of(name), json);
}

static inline void akis_begin_object(aw_buf *out, const char *name)
{
    akis_put_json(out, name, AW_STR("{"));
}

static inline void akis_end_object(aw_buf *out)
{
    aw_buf_add_char(out, '}');
}

static inline void akis_begin_array(aw_buf *out, const char *name)
{
    akis_put_json(out, name, AW_STR("["));
}

static inline void akis_end_array(aw_buf *out)
{
    aw_buf_add_char(out, ']');
}

/* Bytes that are not UTF-8 become U+FFFD. */
static inline void akis_put_str(aw_buf *out, const char *name, aw_str text)
{
    akis_put_named_str(out, aw_str_of(name), text);
}

static inline void akis_put_string(aw_buf *out, const char *name, const char *text)
{
    akis_put_str(out, name, aw_str_of(text));
}

static inline void akis_put_int(aw_buf *out, const char *name, int64_t integer)
{
    akis_put_named_int(out, aw_str_of(name), integer);
}

static inline void akis_put_bool(aw_buf *out, const char *name, bool truth)
{
    akis_put_json(out, name, truth ? AW_STR("true") : AW_STR("false"));
}

/* For a name that is not ours, and may need escaping. */
void akis_put_name(aw_buf *out, aw_str name);

/* Whether it has a quote, a backslash or a control character. */
bool akis_needs_escapes(aw_str text);

/* The fewest digits that give a finite `number` back. A whole one ends in ".0". */
typedef struct akis_number_chars {
    char chars[32];
} akis_number_chars;

akis_number_chars akis_number_text(double number);

void akis_put_id(aw_buf *out, const char *name, const akis_id *id);
void akis_put_time(aw_buf *out, const char *name, int64_t instant_ms); /* Zero is absent. */
void akis_put_doc(aw_buf *out, const char *name, const akis_doc *doc);
void akis_put_doc_or_empty(aw_buf *out, const char *name, const akis_doc *doc); /* null is {}. */
void akis_put_value(aw_buf *out, const char *name, akis_value *value);

/* A document has no name twice in an object: see span.h. Names that were changed on their way may
 * have come out the same, and these keep the last member of each. The second mends the value that
 * has been written from `start` on. */
void akis_put_distinct(aw_buf *out, const char *name, akis_value *value);
void akis_drop_twins(aw_buf *out, size_t start);

/* akis_put_doc_or_empty for one that may be large, and is then copied off the loop. May suspend, so
 * nobody else may have `out`. */
void akis_put_doc_aside(aw_buf *out, const char *name, akis_doc *doc);

/* Writes `value` with each string and name passed through `change`, which adds to `changed`. */
typedef void akis_string_fn(aw_buf *changed, aw_str text, void *arg);
void akis_put_changed(aw_buf *out, const char *name, akis_value *value, akis_string_fn *change,
                      void *arg);

/* For what is kept for people to read: secrets are hidden. */
void akis_put_redacted(aw_buf *out, const char *name, akis_value *value);
void akis_put_redacted_string(aw_buf *out, const char *name, const char *text);
