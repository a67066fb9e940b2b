/* The read-only connections to one file, shared by as many threads as there are connections. */
#pragma once

#include "connection.h"

typedef struct aw__sqlite_readers aw__sqlite_readers;

aw__sqlite_readers *aw__sqlite_readers_new(size_t count);

/* While no read is under way, and the second only after the first. Closing blocks. */
void aw__sqlite_readers_close(aw__sqlite_readers *readers);
void aw__sqlite_readers_free(aw__sqlite_readers *readers);

/* On the loop, before a read is queued. Each ticket must be used for one of the next two. */
uint64_t aw__sqlite_readers_ticket(aw__sqlite_readers *readers);

/* Blocks. */
int aw__sqlite_readers_run(aw__sqlite_readers *readers, uint64_t ticket, const char *path,
                           const aw_db_request *request, const aw_cancel *cancel, aw_error *err);

/* For a read that was dropped from the queue. */
void aw__sqlite_readers_forfeit(aw__sqlite_readers *readers);
