/* Collecting a message as it arrives, for the server and the client alike. */
#pragma once

#include <aw/http.h>

/* Points `headers` into `text`, which holds each name and value with a NUL after it, and trims the
 * values in place. */
void aw__index_headers(char *text, aw_header *headers, size_t count);

/* Appends to a body that is said to reach `declared` bytes, or 0 if nothing was said. */
void aw__add_to_body(aw_buf *body, aw_str bytes, size_t declared);
