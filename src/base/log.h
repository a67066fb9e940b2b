/* The log, and the secrets that must stay out of it. Both belong to the process as a whole. */
#pragma once

#include <aw/memory.h>

/* Any thread. Writes one line to stderr. Secrets are hidden, and control characters are escaped so
 * that no user's text can forge a line. */
void akis_log(const char *level, const char *format, ...) AW_PRINTF(2, 3);

/* From now on `secret` is hidden. */
void akis_hide_secret(aw_str secret);
void akis_forget_secrets(void);
bool akis_has_secrets(void);

/* Adds `text` to `out`, with "***" in the place of each secret, percent-encoded or not. */
void akis_redact(aw_buf *out, aw_str text);
