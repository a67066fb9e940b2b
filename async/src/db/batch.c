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
