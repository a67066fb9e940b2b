/* An array in PostgreSQL's binary form, to be given as a parameter. */
#pragma once

#include <aw/db.h>

/* PostgreSQL's own numbers for the types of the elements. */
typedef enum akis_element { AKIS_BYTEA = 17, AKIS_BIGINT = 20, AKIS_TEXT = 25 } akis_element;

/* `array` starts empty. The value is copied, and may be null. */
void akis_array_add(aw_buf *array, aw_value value);

/* Completes an array of `count` elements, at least one. The value borrows its bytes. */
aw_value akis_array_finish(aw_buf *array, akis_element type, size_t count);
