/* The earlier versions of an instance's data. They are read from the newest back, so the time grows
 * with their age, and the memory only with what is asked for. */
#pragma once

#include "engine/engine.h"

typedef struct akis_past_write {
    int64_t number, at_ms; /* The first has the number 1. */
    const char *version;
    akis_value *delta;
    bool is_whole; /* `delta` is all of the data. */
} akis_past_write;

typedef struct akis_version_wish {
    /* Whether it is the newest of those that are wanted. Any thread. */
    bool (*begins_at)(const void *arg, const akis_past_write *write);
    const void *arg;
    size_t count;
    bool with_data; /* Then the instance must have been read with its own. */
} akis_version_wish;

/* Ready when zeroed. */
typedef struct akis_versions {
    akis_past_write *writes; /* Newest first: those that were wished for, and what they build on. */
    size_t count, write_count;
    akis_doc **docs;
    size_t doc_count, bytes;
} akis_versions;

/* Free them after a failure too. Both suspend. */
int akis_versions_read(akis_engine *engine, const akis_instance *instance,
                       const akis_version_wish *wish, akis_versions *versions, aw_error *err);
void akis_versions_free(akis_versions *versions);

/* The data after the write with that index, in time that grows with `bytes`. Any thread. */
akis_doc *akis_versions_replay(const akis_versions *versions, size_t index);

/* The data as it was at the last write that `version` (such as "1.2" or "1.2.0") admits. */
int akis_data_at(akis_engine *engine, const akis_instance *instance, const char *version,
                 akis_doc **data, int64_t *writes, aw_error *err);
