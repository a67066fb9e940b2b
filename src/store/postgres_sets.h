/* PostgreSQL spends far longer on starting a statement than on a row. So the commonest writes of a
 * batch are gathered in *sets*, each of which is one statement over arrays. They do what those of
 * sql_writes.c do, and one that is stale does not make the batch go again. */
#pragma once

#include "store/sql_indexes.h"

typedef struct akis_sets akis_sets;

/* The caller frees it, once the committer has gone. */
akis_sets *akis_sets_new(akis_sql_store *sql);

/* Each gives false if the write must have statements of its own. Otherwise it has joined the batch:
 * call akis_sql_end next. The first is for a change with no more than a record, history and
 * journal. */
bool akis_sets_take_commit(akis_sets *sets, const akis_change *change,
                           const akis_index_entries *indexed);
bool akis_sets_take_entry(akis_sets *sets, const akis_id *id, int64_t revision, aw_str entry);
