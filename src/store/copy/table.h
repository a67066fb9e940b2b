/* A table on its way, and its rows as tuples in the binary format of PostgreSQL's COPY. */
#pragma once

#include <aw/db.h>

typedef struct akis_table_column {
    const char *name;     /* Quoted, as is the table's. */
    bool holds_integers;  /* Or else text or bytes. */
    const char *sequence; /* That numbers it in the target, or null. */
} akis_table_column;

/* Stands for a bag of rows, in whatever order they come. */
typedef struct akis_row_tally {
    int64_t rows;
    uint64_t digest[2];
} akis_row_tally;

typedef struct akis_table {
    const char *name, *plain_name;
    int64_t rows; /* As the source counts them. */
    akis_table_column *columns;
    size_t column_count;
    const char *column_list;
} akis_table;

typedef struct akis_tables {
    akis_table *items;
    size_t count;
    aw_arena arena;
} akis_tables;

void akis_tables_free(akis_tables *tables);

/* Is lent one tuple after another. A failure ends the round. */
typedef int akis_tuple_fn(void *arg, aw_str tuple, aw_error *err);

/* The first empties `tuple`. The second is false if the value is not of the column's type. */
void akis_tuple_begin(aw_buf *tuple, const akis_table *table);
bool akis_tuple_add(aw_buf *tuple, const akis_table_column *column, aw_value value);

void akis_row_tally_add(akis_row_tally *tally, aw_str tuple);
