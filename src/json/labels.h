/* What callers and scripts may label an instance with. All may be absent. AW_INVALID names what is
 * wrong. */
#pragma once

#include "json/doc.h"

enum { AKIS_MAX_KEY_CHARACTERS = 100, AKIS_MAX_STAGE_CHARACTERS = 120 };

/* A key or a stage. */
int akis_check_line(akis_value *value, const char *name, size_t most, aw_error *err);
int akis_check_tags(akis_value *tags, aw_error *err);
