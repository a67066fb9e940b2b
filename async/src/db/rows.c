/* A result lives wholly in its arena, so a small one costs a single allocation. */
#include <aw/db_driver.h>

void aw_rows_set_columns(aw_rows *rows, size_t columns)
{
    rows->columns = columns;
    if (columns)
        rows->names = aw_arena_alloc(&rows->arena, columns * sizeof *rows->names);
}

aw_value *aw_rows_add(aw_rows *rows)
{
    size_t count = rows->count++, row_bytes = rows->columns * sizeof(aw_value);
    if ((count & (count - 1)) == 0) {
        aw_value *doubled = aw_arena_alloc(&rows->arena, (count * 2 ?: 1) * row_bytes);
        rows->values = count ? memcpy(doubled, rows->values, count * row_bytes) : doubled;
    }
    return rows->values + count * rows->columns;
}

const aw_value *aw_row(const aw_rows *rows, size_t index)
{
    if (index >= rows->count)
        aw_panic("row %zu was asked for, of a result with %zu rows", index, rows->count);
    return rows->values + index * rows->columns;
}

void aw_rows_free(aw_rows *rows)
{
    if (!rows)
        return;
    aw_arena_free(&rows->arena);
    *rows = (aw_rows){};
}
