/* Carries the log's lines to stderr, which may be a slow disk or a pipe that nobody reads. */
#pragma once

#include <aw/memory.h>

/* Between these a thread does the writing, and lines that it is too far behind with are dropped and
 * counted. The second waits a second at most for what is left. */
void akis_log_writer_start();
void akis_log_writer_stop();

/* Any thread. */
void akis_log_write(aw_str line);
