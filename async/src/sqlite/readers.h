/* The read-only connections to one file, shared by as many threads as there are connections. */
#pragma once

#include "connection.h"

typedef struct aw__sqlite_readers aw__sqlite_readers;

aw__sqlite_readers *aw__sqlite_readers_new(size_t count);

/* Blocks. No read may be under way; a later one opens its connection again. */
void aw__sqlite_readers_close(aw__sqlite_readers *readers);

/* They must be closed. */
void aw__sqlite_readers_free(aw__sqlite_readers *readers);

/* On the loop, before a read is queued. Each ticket must be used for one of the next two. */
uint64_t aw__sqlite_readers_ticket(aw__sqlite_readers *readers);

/* Blocks. */
int aw__sqlite_readers_run(aw__sqlite_readers *readers, uint64_t ticket,
                           const aw__sqlite_source *source, const aw_db_request *request,
                           const aw_cancel *cancel, aw_error *err);

/* For a read that was dropped from the queue. */
void aw__sqlite_readers_forfeit(aw__sqlite_readers *readers);
