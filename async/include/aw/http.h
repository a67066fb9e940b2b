/* What the HTTP server and the client share. Any thread. */
#pragma once

#include <aw/memory.h>

typedef struct aw_header {
    const char *name, *value;
} aw_header;

typedef struct aw_headers {
    const aw_header *items;
    size_t count;
} aw_headers;

/* The first value under `name`, in any case, or null. */
const char *aw_headers_get(aw_headers headers, const char *name);

/* Whether `text` may be a method or a header's name. */
bool aw_http_is_token(aw_str text);

/* Whether the pair can be sent as one header, and no more than one. */
bool aw_header_is_valid(aw_str name, aw_str value);

/* Whether the header describes the connection or the framing, which only the library may do. */
bool aw_header_is_transport(const char *name);

/* "Not Found" for 404. Empty for a status that has no phrase. */
const char *aw_http_reason(int status);

/* Reads a Retry-After header, in seconds or as a date, as a delay from `now_ms` (since 1970). A
 * past date gives 0, and a delay past INT64_MAX saturates. AW_INVALID for null or anything else. */
int aw_retry_after_parse(const char *header, int64_t now_ms, int64_t *delay_ms);
