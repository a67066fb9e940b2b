#include "store/copy/table.h"

#include <aw/crypto.h>

void akis_tables_free(akis_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++)
        free(tables->items[i].columns);
    free(tables->items);
    aw_arena_free(&tables->arena);
}

static void add_big_endian(aw_buf *tuple, uint64_t number, size_t size)
{
    number = htobe64(number);
    aw_buf_add(tuple, (aw_str){(const char *)&number + sizeof number - size, size});
}

void akis_tuple_begin(aw_buf *tuple, const akis_table *table)
{
    aw_buf_truncate(tuple, 0);
    add_big_endian(tuple, table->column_count, sizeof(int16_t));
}

bool akis_tuple_add(aw_buf *tuple, const akis_table_column *column, aw_value value)
{
    if (value.type == AW_VALUE_NULL) {
        add_big_endian(tuple, UINT32_MAX, sizeof(int32_t));
        return true;
    }
    if (value.type == AW_VALUE_INT) {
        add_big_endian(tuple, sizeof value.integer, sizeof(int32_t));
        add_big_endian(tuple, (uint64_t)value.integer, sizeof value.integer);
        return column->holds_integers;
    }
    add_big_endian(tuple, value.bytes.size, sizeof(int32_t));
    aw_buf_add(tuple, value.bytes);
    return !column->holds_integers && value.type != AW_VALUE_DOUBLE;
}

/* A sum, where an exclusive or would let two equal rows cancel each other. */
void akis_row_tally_add(akis_row_tally *tally, aw_str tuple)
{
    uint64_t sum[AW_SHA256_BYTES / sizeof(uint64_t)];
    aw_sha256(tuple, (unsigned char *)sum);
    for (size_t i = 0; i < AW_COUNT(tally->digest); i++)
        tally->digest[i] += sum[i];
    tally->rows++;
}
