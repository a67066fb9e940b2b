/* The log, which belongs to the process as a whole. */
#pragma once

#include "base/secrets.h"

/* Any thread. Writes one line to stderr. Secrets are hidden, and control characters are escaped so
 * that no user's text can forge a line. */
void akis_log(const char *level, const char *format, ...) AW_PRINTF(2, 3);
