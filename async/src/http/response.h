/* Builds a response from the pieces that libcurl hands over. */
#pragma once

#include <aw/fetch.h>

typedef struct aw_stored_response {
    aw_response response;
    aw_buf head; /* The reason, then each name and value, with a NUL after each. */
    aw_buf body;
    aw_arena arena;
    bool has_head; /* All of the final one, which `response` then shows. */
} aw_stored_response;

/* Takes the next line of a head. Interim responses and trailers are passed over. */
void aw__response_add_line(aw_stored_response *stored, aw_str line);

/* The delay that the response asks for, or AW_BACKOFF. */
int64_t aw__retry_after_ms(const aw_response *response);
