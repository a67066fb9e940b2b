/* The PostgreSQL store that is filled. libaw has no COPY, so this speaks to libpq itself. */
#pragma once

#include "store/copy/table.h"

typedef struct akis_copy_target {
    struct pg_conn *connection;

    /* While rows are sent. */
    const akis_table *table;
    size_t part_bytes; /* Of the COPY that is open. */
    aw_buf put_off;    /* SQL to be run when they have ended. */
} akis_copy_target;

/* Makes the store's tables if there are none, and completes the description of `tables`. Fails
 * unless the store is empty and unused. From then on it is closed to servers until a copy has been
 * committed. Close it after a failure too. */
int akis_copy_target_open(akis_copy_target *target, const char *url, akis_tables *tables,
                          aw_error *err);
void akis_copy_target_close(akis_copy_target *target);

/* One table's rows are sent between the first and the last of these. */
int akis_copy_target_begin_rows(akis_copy_target *target, const akis_table *table, aw_error *err);
int akis_copy_target_send(akis_copy_target *target, aw_str tuple, aw_error *err);
int akis_copy_target_end_rows(akis_copy_target *target, aw_error *err);

int akis_copy_target_read(akis_copy_target *target, const akis_table *table, akis_tuple_fn *take,
                          void *arg, aw_error *err);

/* Has the column's sequence go on after that number. */
int akis_copy_target_resume(akis_copy_target *target, const akis_table_column *column,
                            int64_t number, aw_error *err);

/* With `after_crash`, unfinished work is left as a node that died would leave it. */
int akis_copy_target_commit(akis_copy_target *target, const akis_tables *tables, bool after_crash,
                            aw_error *err);
