/* Regular expressions of ECMA-262, in Unicode mode, run by PCRE2 within a budget. */
#pragma once

#include "json/schema/budget.h"

#include <aw/memory.h>

typedef struct akis_pattern akis_pattern; /* Immutable. */
typedef struct akis_matcher akis_matcher; /* Working memory for one thread at a time. */

/* AW_INVALID gives the cause. */
int akis_pattern_compile(aw_str source, akis_pattern **pattern, aw_error *err);
void akis_pattern_free(akis_pattern *pattern);

akis_matcher *akis_matcher_new(akis_budget *budget);
void akis_matcher_free(akis_matcher *matcher);

/* Whether the pattern occurs in `text`, which is valid UTF-8. False also when this exhausts the
 * budget. May suspend. */
bool akis_matcher_finds(akis_matcher *matcher, const akis_pattern *pattern, aw_str text);
