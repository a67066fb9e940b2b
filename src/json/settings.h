/* What the operator gives to definitions: `${config.X}` and `${secrets.X}`. */
#pragma once

#include "json/doc.h"

typedef struct akis_settings {
    akis_doc *config, *secrets; /* Objects of strings. */
} akis_settings;

/* A copy of `doc` with the placeholders in its strings filled. What is filled in is never looked at
 * again. AW_NOT_FOUND names a placeholder that has no value. */
int akis_settings_fill(const akis_settings *settings, akis_doc *doc, akis_doc **filled,
                       aw_error *err);
