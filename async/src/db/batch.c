#include "db.h"

struct aw_batch {
    aw_statement *statements;
    size_t count;
    bool guard_next;
    aw_arena arena;
};

aw_batch *aw_batch_new()
{
    return aw_alloc(sizeof(aw_batch));
}

void aw_batch_free(aw_batch *batch)
{
    if (!batch)
        return;
    for (size_t i = 0; i < batch->count; i++)
        aw_rows_free(batch->statements[i].rows);
    aw_arena_free(&batch->arena);
    free(batch->statements);
    free(batch);
}

void aw_batch_add(aw_batch *batch, const char *sql, aw_params params)
{
    aw_value *copy = aw_arena_alloc(&batch->arena, params.count * sizeof *copy);
    for (size_t i = 0; i < params.count; i++)
        copy[i] = params.items[i];
    *AW_PUSH(batch->statements, batch->count) =
        (aw_statement){sql, {copy, params.count}, .guard = batch->guard_next};
    batch->guard_next = false;
}

const aw_rows *aw_batch_add_query(aw_batch *batch, const char *sql, aw_params params)
{
    if (batch->guard_next)
        aw_panic("a guard cannot give rows");
    aw_batch_add(batch, sql, params);
    aw_rows *rows = aw_arena_alloc(&batch->arena, sizeof *rows);
    return batch->statements[batch->count - 1].rows = rows;
}

aw_arena *aw_batch_arena(aw_batch *batch)
{
    return &batch->arena;
}

size_t aw_batch_guard(aw_batch *batch)
{
    batch->guard_next = true;
    return batch->count;
}

bool aw_batch_passed(const aw_batch *batch, size_t guard)
{
    if (guard >= batch->count || !batch->statements[guard].guard)
        aw_panic("statement %zu of the batch is not a guard", guard);
    return batch->statements[guard].passed;
}

int aw_db_transact(aw_db *db, aw_batch *batch, aw_error *err)
{
    aw_db_request request = {AW_DB_BATCH, batch->statements, batch->count, nullptr};
    return aw__db_call(db, &(void *){}, request, err);
}

int aw_db_transact_all(aw_db *db, aw_batch *const *batches, size_t count, aw_error *err)
{
    aw_batch whole = {};
    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; at < batches[i]->count; at++) {
            batches[i]->statements[at].unguarded = i > 0 && at == 0;
            *AW_PUSH(whole.statements, whole.count) = batches[i]->statements[at];
        }
    }
    int rc = aw_db_transact(db, &whole, err);
    for (size_t i = 0, next = 0; next < whole.count; i++) {
        for (size_t at = 0; at < batches[i]->count; at++)
            batches[i]->statements[at].passed = whole.statements[next++].passed;
    }
    free(whole.statements);
    return rc;
}
