/* What a master schema says about the use of its fields in lists. A field's path is its names with
 * `separator` between them. Marks are found through `properties`, local references, allOf, anyOf,
 * oneOf, then and else. */
#pragma once

#include "json/doc.h"

/* Is given a field's path, and one of the schemas that describe the field. */
typedef void akis_mark_fn(void *arg, aw_str path, akis_value *schema);

/* Visits the field at `only`, or if that is absent every field. */
void akis_visit_marks(akis_value *root, char separator, aw_str only, akis_mark_fn *visit,
                      void *arg);

/* Whether the keyword is that word, or an array that has it. */
bool akis_mark_has(akis_value *schema, const char *keyword, const char *word);
