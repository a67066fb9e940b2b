/* The indexes of data fields. */
#pragma once

#include "store/query.h"
#include "store/sql.h"

typedef struct akis_indexes akis_indexes;

/* Takes up what was left half built or half removed. */
int akis_indexes_open(akis_store *store, akis_indexes **opened, aw_error *err);
void akis_indexes_close(akis_indexes *indexes);

/* From now on the workflow is to have indexes for these paths, and for no others. */
void akis_indexes_want(akis_indexes *indexes, const char *domain, const char *flow,
                       const aw_str *paths, size_t count);

/* Adds what brings the instance's entries up to date, if its workflow has any. Borrows `id`. */
void akis_indexes_update(akis_indexes *indexes, aw_batch *batch, const char *flow,
                         const akis_id *id);

/* The indexes that a search relies on, which stay until it releases them. Ready when zeroed. */
typedef struct akis_index_claims {
    struct akis_index **items;
    size_t count;
} akis_index_claims;

/* The number of the index, or zero unless it is complete. */
int64_t akis_index_claim(akis_indexes *indexes, const akis_search *search, aw_str path,
                         akis_index_claims *claims);
void akis_index_release(akis_indexes *indexes, akis_index_claims *claims);
