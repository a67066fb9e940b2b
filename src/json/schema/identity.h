/* Equality as JSON Schema means it: 1.0 is 1, and the order of members does not count. */
#pragma once

#include "json/doc.h"
#include "json/schema/budget.h"

/* Adds bytes that equal values share and no others, so that a map can find them. They are
 * incomplete if the budget, which may be null, is exhausted. */
void akis_put_identity(aw_buf *out, akis_value *value, akis_budget *budget);

/* Whether an item equals an earlier one, and then the indexes of the first such pair. */
bool akis_find_twins(akis_value *array, akis_budget *budget, size_t twins[2]);
