/* JSON documents: immutable, counted, and kept as compact text that is parsed on first need.
 * Numbers stay the text they came as, so no digit is ever lost. Threads may share them. */
#pragma once

#include <aw/memory.h>

#include <yyjson.h>

typedef struct akis_doc akis_doc;
typedef yyjson_val akis_value; /* Lives as long as its document. null stands for "absent". */

/* The door for text from outside. Accepts a byte order mark, and keeps the last of two members with
 * one name. AW_INVALID names the place and the cause; AW_TOO_LARGE means nested too deep. */
int akis_doc_parse(aw_str text, int64_t max_nesting, akis_doc **doc, aw_error *err);

/* Copies JSON that Akis wrote itself. These three give null for what is absent. */
akis_doc *akis_doc_of(aw_str json);
akis_doc *akis_doc_of_value(akis_value *value);
akis_doc *akis_doc_ref(akis_doc *doc);

/* Takes over a buffer of JSON that Akis wrote, and leaves it empty. */
akis_doc *akis_doc_take(aw_buf *json);

void akis_doc_unref(akis_doc *doc);

/* Releases `*slot` and puts `doc`, with its reference, in its place. */
void akis_doc_replace(akis_doc **slot, akis_doc *doc);

/* All accept null. The root is also null when stored text has been damaged. */
aw_str akis_doc_text(const akis_doc *doc);
size_t akis_doc_size(const akis_doc *doc);
akis_value *akis_doc_root(akis_doc *doc);

/* For stored text, which may have been damaged. */
bool akis_is_json_object(aw_str text);

/* The root of a document that may be large, and is then parsed off the loop. May suspend. */
akis_value *akis_doc_await_root(akis_doc *doc);

/* About how many bytes a value takes, counted no further than `enough`. Accepts null. */
size_t akis_value_weight(akis_value *value, size_t enough);

/* All of these accept null and any type, and then give null, absent or zero. */
#define akis_get(object, name) yyjson_obj_get(object, name)
#define akis_get_string(object, name) yyjson_get_str(akis_get(object, name))
#define akis_get_bool(object, name) yyjson_is_true(akis_get(object, name))
int64_t akis_get_int(akis_value *object, const char *name);
aw_str akis_value_str(akis_value *value);

/* A string's, a number's or a boolean's text, which ends in a NUL. Absent for anything else. */
aw_str akis_value_text(akis_value *value);

/* For JSON that people write: the name matches in any case, and null counts as absent. */
akis_value *akis_get_loosely(akis_value *object, const char *name);

/* False unless it is a number that is whole and fits. */
bool akis_value_to_int(akis_value *value, int64_t *integer);
bool akis_value_to_double(akis_value *value, double *number);

/* "an object", "a string", and so on: for messages. */
const char *akis_value_kind(akis_value *value);

#define AKIS_JSON_EACH_ITEM(item, array)                                                           \
    for (yyjson_arr_iter item##_at = yyjson_arr_iter_with(array), *item##_once = &item##_at;       \
         item##_once; item##_once = nullptr)                                                       \
        for (akis_value * (item); ((item) = yyjson_arr_iter_next(&item##_at));)

/* `name` is the member's name as a string value. */
#define AKIS_JSON_EACH_MEMBER(name, value, object)                                                 \
    for (yyjson_obj_iter name##_at = yyjson_obj_iter_with(object), *name##_once = &name##_at;      \
         name##_once; name##_once = nullptr)                                                       \
        for (akis_value * (name), *(value); ((name) = yyjson_obj_iter_next(&name##_at)) &&         \
                                            ((value) = yyjson_obj_iter_get_val(name));)
