#include "message.h"

enum { TRUST_FACTOR = 256 };

void aw__index_headers(char *text, aw_header *headers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *value = text + strlen(text) + 1;
        aw_str whole = aw_str_of(value), trimmed = aw_str_trim(whole);
        value[(size_t)(trimmed.data - value) + trimmed.size] = '\0';
        headers[i] = (aw_header){text, trimmed.data};
        text = value + whole.size + 1;
    }
}

void aw__add_to_body(aw_buf *body, aw_str bytes, size_t declared)
{
    /* Growing a large body copies it, which holds the loop. So room is made for all that was
     * declared, but only in proportion to what has really come. */
    size_t size = body->size + bytes.size;
    if (size >= body->capacity && size < declared && declared / TRUST_FACTOR <= size)
        aw_buf_reserve(body, declared - body->size);
    aw_buf_add(body, bytes);
}
