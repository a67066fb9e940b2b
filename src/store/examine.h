/* A filter's tests, done by Akis. Neither database's JSON functions will do: they round or refuse
 * some numbers, refuse some strings and names, and fold case in their own ways. Any thread. */
#pragma once

#include "store/filter.h"
#include "json/doc.h"

/* One instance. The data is parsed on first need, and `scratch` is the caller's to free. */
typedef struct akis_specimen {
    akis_doc *data;
    aw_value columns[AKIS_COLUMN_COUNT]; /* Those that will be asked for. */
    aw_buf scratch;
} akis_specimen;

/* Its bytes last until the next call. */
aw_value akis_field_of(akis_specimen *specimen, const akis_list_field *field);

bool akis_passes(akis_specimen *specimen, const akis_condition *filter);

/* Their parts. The second takes the three tests of text, and is false of absent text. */
akis_value *akis_value_at(akis_doc *data, aw_str path);
bool akis_holds(aw_str text, akis_test test, aw_str part, aw_buf *scratch);
bool akis_includes(akis_value *array, aw_str json, aw_buf *scratch);
