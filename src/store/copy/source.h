/* The SQLite store that is copied. It is only read, and no server can use it meanwhile. */
#pragma once

#include "store/copy/table.h"

typedef struct akis_copy_source {
    int lock;
    struct sqlite3 *db;
    bool crashed; /* The last server to use it did not close it. */
} akis_copy_source;

/* Lists the tables to be copied. Close it after a failure too. */
int akis_copy_source_open(akis_copy_source *source, const char *folder, akis_tables *tables,
                          aw_error *err);
void akis_copy_source_close(akis_copy_source *source);

int akis_copy_source_read(akis_copy_source *source, const akis_table *table, akis_tuple_fn *take,
                          void *arg, aw_error *err);

/* The highest number that the column has given out, as far as that is known, or zero. */
int akis_copy_source_last_number(akis_copy_source *source, const akis_table *table,
                                 const akis_table_column *column, int64_t *number, aw_error *err);
