/* Fills and empties indexes. Commits keep up an index from its start, so the filler adds only the
 * entries that are missing. That is right once those from before it was spoilt are gone. */
#include "store/sql_fields.h"

#include "base/error.h"

/* Others share each commit, and every entry may cost it a page. */
enum { BATCH_ENTRIES = 128, BARRIER_MS = 250 };

/* All of one workflow's unfinished indexes are filled together. */
typedef struct {
    akis_sql_store *sql;
    akis_indexed_flow *flow;
    akis_index *taken; /* As this job has left them. */
    size_t count;

    /* The rows that are yet to be written, with a key for each index. */
    akis_hit hits[BATCH_ENTRIES];
    aw_value *keys[BATCH_ENTRIES];
    size_t gathered;
    aw_arena arena;
} job;

static bool is_free_to_take(const akis_indexes *all, const akis_index *index)
{
    return index->filled_ms != AKIS_INDEX_DONE &&
           (index->filled_ms == AKIS_INDEX_SPOILT || index->turn == index->our_turn ||
            !akis_indexes_are_shared(all) ||
            aw_ms_since(index->moved_ns) > AKIS_FIELDS_PATIENCE_MS);
}

static int take(job *j, size_t which)
{
    akis_index index = j->flow->indexes[which];
    if (index.filled_ms == AKIS_INDEX_SPOILT)
        index.filled_ms = AKIS_INDEX_CLEARING;
    int rc = akis_sql_write(
        &j->sql->store,
        "UPDATE fields SET turn = turn + 1, filled_to = $3 WHERE number = $1 AND turn = $2",
        AW_PARAMS(aw_int(index.number), aw_int(index.turn), aw_int(index.filled_ms)), nullptr);
    if (rc == AW_OK) {
        j->flow->indexes[which].our_turn = ++index.turn;
        *AW_PUSH(j->taken, j->count) = index;
    }
    return rc;
}

/* Waits for the transactions that looked at `fields` before the indexes were taken, and so may
 * have neither kept them up nor spoilt them. New ones queue behind it, so it soon gives up. */
static int outwait_other_nodes(job *j)
{
    aw_batch *batch = aw_batch_new();
    aw_batch_add(batch, "LOCK TABLE fields IN SHARE MODE", AW_NO_PARAMS);
    aw_scope *limit = aw_scope_enter(BARRIER_MS);
    int rc = aw_db_transact(j->sql->db, batch, nullptr);
    aw_scope_close(limit);
    aw_batch_free(batch);
    return rc;
}

/* Begins a write that is AKIS_STALE unless the index is still this job's. */
static aw_batch *begin_progress(job *j, akis_index *index, int64_t filled_ms)
{
    index->filled_ms = filled_ms;
    aw_batch *batch = akis_sql_begin(&j->sql->store);
    aw_batch_add(batch, "UPDATE fields SET filled_to = $3 WHERE number = $1 AND turn = $2",
                 AW_PARAMS(aw_int(index->number), aw_int(index->turn),
                           filled_ms == AKIS_INDEX_DONE ? aw_null() : aw_int(filled_ms)));
    return batch;
}

static int clear_some(job *j, akis_index *index)
{
    aw_rows rows;
    int rc =
        akis_sql_query(&j->sql->store,
                       "SELECT instance FROM field_values WHERE field = $1"
                       " ORDER BY value LIMIT $2",
                       AW_PARAMS(aw_int(index->number), aw_int(BATCH_ENTRIES)), &rows, nullptr);
    if (rc != AW_OK)
        return rc;
    int64_t afterwards = index->path.data ? 0 : AKIS_INDEX_DONE;
    aw_batch *batch =
        begin_progress(j, index, rows.count < BATCH_ENTRIES ? afterwards : AKIS_INDEX_CLEARING);
    for (size_t i = 0; i < rows.count; i++)
        aw_batch_add(batch, "DELETE FROM field_values WHERE instance = $1 AND field = $2",
                     AW_PARAMS(*aw_row(&rows, i), aw_int(index->number)));
    rc = akis_sql_end(&j->sql->store, nullptr);
    aw_rows_free(&rows);
    return rc;
}

static int write_gathered(job *j, int64_t filled_ms)
{
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < j->count; i++) {
        aw_batch *batch = begin_progress(j, &j->taken[i], filled_ms);
        for (size_t row = 0; row < j->gathered; row++)
            aw_batch_add(batch,
                         "INSERT INTO field_values (instance, field, created_at, value)"
                         " VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                         AW_PARAMS(akis_sql_id(&j->hits[row].id), aw_int(j->taken[i].number),
                                   aw_int(j->hits[row].created_ms), j->keys[row][i]));
        rc = akis_sql_end(&j->sql->store, nullptr);
    }
    j->gathered = 0;
    aw_arena_free(&j->arena);
    j->arena = (aw_arena){};
    return rc;
}

static int gather(void *arg, const akis_row *row, bool *, aw_error *)
{
    job *j = arg;
    aw_value *keys = j->keys[j->gathered] = aw_arena_alloc(&j->arena, j->count * sizeof *keys);
    for (size_t i = 0; i < j->count; i++) {
        keys[i] = akis_as_indexed(row->values[i]);
        keys[i].bytes = akis_sql_keep(&j->arena, &keys[i]);
    }
    j->hits[j->gathered++] = row->hit;
    if (j->gathered < BATCH_ENTRIES)
        return AW_OK;
    return write_gathered(j, row->hit.created_ms) ?: aw_canceled();
}

static int fill(job *j)
{
    aw_arena arena = {};
    akis_sort *fields = aw_arena_alloc(&arena, j->count * sizeof *fields);
    int64_t from_ms = INT64_MAX;
    for (size_t i = 0; i < j->count; i++) {
        fields[i].field = (akis_list_field){AKIS_COLUMN_DATA, j->taken[i].path};
        from_ms = j->taken[i].filled_ms < from_ms ? j->taken[i].filled_ms : from_ms;
    }
    akis_condition rest = {.test = AKIS_ALL};
    akis_condition_add_test(&rest, AKIS_WITHIN, (akis_list_field){.column = AKIS_COLUMN_CREATED},
                            AW_PARAMS(aw_int(from_ms), aw_int(INT64_MAX)), &arena);
    akis_search search = {j->flow->domain, j->flow->flow,        &rest,           fields,
                          j->count,        .oldest_first = true, .admit = gather, .arg = j};
    akis_store *store = &j->sql->store;
    int rc = store->list(store, &search, &arena, &(akis_hits){}, nullptr)
                 ?: write_gathered(j, AKIS_INDEX_DONE);
    aw_arena_free(&arena);
    return rc;
}

/* Drops the retired indexes from the job, since there is no more to do for them. */
static int clear(job *j)
{
    int rc = AW_OK;
    size_t kept = 0;
    for (size_t i = 0; i < j->count; i++) {
        while (rc == AW_OK && j->taken[i].filled_ms == AKIS_INDEX_CLEARING)
            rc = clear_some(j, &j->taken[i]);
        if (j->taken[i].path.data)
            j->taken[kept++] = j->taken[i];
    }
    j->count = kept;
    return rc;
}

/* AW_NOT_FOUND if there is nothing to do. */
static int work_on(akis_indexes *all, akis_indexed_flow *flow)
{
    enum { MOST_AT_ONCE = 64 }; /* Each is a column of a statement. */
    job j = {all->sql, flow, .count = 0};
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < flow->index_count && j.count < MOST_AT_ONCE; i++) {
        if (is_free_to_take(all, &flow->indexes[i]))
            rc = take(&j, i);
    }
    if (rc == AW_OK && !j.count)
        return AW_NOT_FOUND;
    if (rc == AW_OK && akis_indexes_are_shared(all))
        rc = outwait_other_nodes(&j);
    rc = rc ?: clear(&j);
    if (rc == AW_OK && j.count)
        rc = fill(&j);
    free(j.taken);
    aw_arena_free(&j.arena);
    return rc;
}

int akis_fill_indexes(void *arg)
{
    akis_indexes *all = arg;
    while (aw_canceled() == AW_OK) {
        int rc = AW_NOT_FOUND;
        for (size_t i = 0; rc == AW_NOT_FOUND && i < all->flow_count; i++)
            rc = work_on(all, all->flows[i]);
        if (rc == AW_NOT_FOUND) {
            aw_cond_wait(&all->refreshed, AW_FOREVER);
            continue;
        }
        if (rc != AW_OK)
            aw_sleep(AKIS_FIELDS_TICK_MS);
        akis_refresh_indexes(all, nullptr);
    }
    return AW_OK;
}
