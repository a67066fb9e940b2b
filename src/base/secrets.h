/* The secrets that must stay out of all that people read. They belong to the process as a whole. */
#pragma once

#include <aw/memory.h>

/* Shorter text turns up by chance, as within an id. */
enum { AKIS_DISTINCT_BYTES = 8 };

/* From now on `secret` is hidden. Only while the server starts and ends: threads read the set. */
void akis_hide_secret(aw_str secret);
void akis_forget_secrets();

bool akis_has_secrets();

/* Adds `text` to `out`, with "***" in the place of each secret, whether that is spelt as it is or
 * with the escapes of URLs, JSON or XML. */
void akis_redact(aw_buf *out, aw_str text);

typedef struct akis_secrecy {
    const aw_str *more; /* Hidden as well: what is secret for a while only. */
    size_t more_count;
    size_t least_bytes; /* A secret that is shorter is left as it is. */
} akis_secrecy;

void akis_redact_with(aw_buf *out, aw_str text, const akis_secrecy *secrecy);

/* Whether a string in `json` may hold a secret, given that text as it is once redacted. Without
 * escapes each string stands in the text as it is, and has been searched with it. */
static inline bool akis_may_hold_secret(aw_str json, aw_str redacted)
{
    return !aw_str_equal(redacted, json) || memchr(json.data, '\\', json.size);
}
