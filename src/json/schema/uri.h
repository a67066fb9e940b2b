/* URI references, as in RFC 3986. */
#pragma once

#include <aw/memory.h>

/* Parts that are not there are absent, but for the path. None holds its delimiter. */
typedef struct akis_uri {
    aw_str scheme, authority, path, query, fragment;
} akis_uri;

/* Any text can be split; nothing is checked. */
akis_uri akis_uri_split(aw_str text);

/* Adds `reference` as seen from `base`, without its fragment. */
void akis_uri_resolve(aw_buf *out, aw_str base, aw_str reference);
