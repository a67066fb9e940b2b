/* The indexes of data fields, as commits and searches use them. */
#pragma once

#include "store/query.h"
#include "store/sql.h"

typedef struct akis_indexes akis_indexes;

/* Sets `sql->indexes`, and takes up what was left half built or half removed. */
int akis_indexes_open(akis_sql_store *sql, aw_error *err);
void akis_indexes_close(akis_sql_store *sql);

/* From now on the workflow is to have indexes for these paths. It keeps others only while another
 * node wants them. */
void akis_indexes_want(akis_indexes *indexes, const char *domain, const char *flow,
                       const aw_str *paths, size_t count);

/* An index holds no more of a key than this, since PostgreSQL limits the size of an entry. The
 * bounds of ranges are shorter. */
enum { AKIS_INDEXED_KEY_BYTES = 2048 };
aw_value akis_as_indexed(aw_value key);

/* What a commit writes to the indexes. The caller frees `arena` once it is over. */
typedef struct akis_index_entries {
    const akis_record *record; /* Null if there is nothing to write. */
    int64_t last_known;
    struct akis_index_entry *items;
    size_t count;
    aw_arena arena;
} akis_index_entries;

/* The first may suspend. Call the second next, once the record has been added to the batch. */
akis_index_entries akis_index_entries_of(akis_indexes *indexes, const akis_record *record);
void akis_add_index_entries(aw_batch *batch, const akis_index_entries *entries);

/* That alone does for any number of commits that have no entries, given their least `last_known`.
 */
void akis_spoil_unknown_indexes(aw_batch *batch, int64_t last_known);

/* An index that was complete when this node last looked. The number is zero for none. */
typedef struct akis_index_ref {
    int64_t number, turn;
} akis_index_ref;

akis_index_ref akis_index_of(const akis_indexes *indexes, const akis_search *search,
                             const akis_list_field *field);

/* Call it after reading from the index. It sets `*is_void` if what was read may lack something. */
int akis_index_check(akis_indexes *indexes, akis_index_ref index, bool *is_void, aw_error *err);
