/* What the operator gives to definitions: `${config.X}`, `${secrets.X}` and `${runtime.url}`. */
#pragma once

#include "json/doc.h"

typedef struct akis_settings {
    akis_doc *config, *secrets;                 /* Objects of strings. */
    const char *url;                            /* This server's own. */
    const struct akis_connections *connections; /* To check the tasks that name one. */
} akis_settings;

/* A copy of `doc` with the placeholders in its strings filled. What is filled in is never looked at
 * again. AW_NOT_FOUND names a placeholder that has no value. */
int akis_settings_fill(const akis_settings *settings, akis_doc *doc, akis_doc **filled,
                       aw_error *err);

/* The same for one string, which is added to `filled`. */
int akis_settings_fill_text(const akis_settings *settings, aw_str text, aw_buf *filled,
                            aw_error *err);
