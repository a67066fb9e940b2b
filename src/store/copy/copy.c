#include "store/copy/copy.h"

#include "store/copy/source.h"
#include "store/copy/target.h"

#include <inttypes.h>

typedef struct {
    akis_copy_source source;
    akis_copy_target target;
    akis_tables tables;
    akis_copy_observer *observer;

    /* Of the pass over one table that is under way. */
    akis_copy_progress progress;
    akis_row_tally tally;
} copying;

static void begin_pass(copying *c, const akis_table *table, akis_copy_phase phase)
{
    c->progress = (akis_copy_progress){phase, table->plain_name, .rows = table->rows};
    c->tally = (akis_row_tally){};
}

static int count_tuple(void *arg, aw_str tuple, aw_error *)
{
    copying *c = arg;
    akis_row_tally_add(&c->tally, tuple);
    c->progress.rows_done = c->tally.rows;
    c->observer->advance(c->observer, &c->progress);
    return AW_OK;
}

static int send_tuple(void *arg, aw_str tuple, aw_error *err)
{
    copying *c = arg;
    return akis_copy_target_send(&c->target, tuple, err) ?: count_tuple(c, tuple, err);
}

static int send_rows(copying *c, const akis_table *table, aw_error *err)
{
    begin_pass(c, table, AKIS_COPYING);
    int rc = akis_copy_target_begin_rows(&c->target, table, err)
                 ?: akis_copy_source_read(&c->source, table, send_tuple, c, err);
    return rc ?: akis_copy_target_end_rows(&c->target, err);
}

static int verify_rows(copying *c, const akis_table *table, akis_row_tally sent, aw_error *err)
{
    begin_pass(c, table, AKIS_VERIFYING);
    int rc = akis_copy_target_read(&c->target, table, count_tuple, c, err);
    if (rc != AW_OK)
        return rc;
    if (c->tally.rows != table->rows)
        return aw_fail(err, AW_IO, "the source has %" PRId64 " rows, and the target %" PRId64,
                       table->rows, c->tally.rows);
    return memcmp(&c->tally, &sent, sizeof sent) == 0
               ? AW_OK
               : aw_fail(err, AW_IO, "the rows that were read back differ from the source's");
}

static int resume_sequences(copying *c, const akis_table *table, aw_error *err)
{
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < table->column_count; i++) {
        const akis_table_column *column = &table->columns[i];
        int64_t last = 0;
        if (column->sequence)
            rc = akis_copy_source_last_number(&c->source, table, column, &last, err)
                     ?: akis_copy_target_resume(&c->target, column, last, err);
    }
    return rc;
}

static int copy_table(copying *c, const akis_table *table, aw_error *err)
{
    int rc = send_rows(c, table, err) ?: verify_rows(c, table, c->tally, err);
    rc = rc ?: resume_sequences(c, table, err);
    if (rc != AW_OK)
        aw_error_wrap(err, "cannot copy the table %s", table->name);
    return rc;
}

static int open_both(copying *c, const char *folder, const char *url, aw_error *err)
{
    int rc = akis_copy_source_open(&c->source, folder, &c->tables, err);
    if (rc != AW_OK)
        aw_error_wrap(err, "cannot copy from the data folder %s", folder);
    else if ((rc = akis_copy_target_open(&c->target, url, &c->tables, err)) != AW_OK)
        aw_error_wrap(err, "cannot copy into the PostgreSQL store");
    return rc;
}

int akis_store_copy(const char *folder, const char *url, akis_copy_observer *observer,
                    aw_error *err)
{
    copying c = {.observer = observer};
    int rc = open_both(&c, folder, url, err);
    for (size_t i = 0; rc == AW_OK && i < c.tables.count; i++)
        rc = copy_table(&c, &c.tables.items[i], err);
    if (rc == AW_OK &&
        (rc = akis_copy_target_commit(&c.target, &c.tables, c.source.crashed, err)) != AW_OK)
        aw_error_wrap(err, "cannot complete the copy");
    akis_copy_target_close(&c.target);
    akis_copy_source_close(&c.source);
    akis_tables_free(&c.tables);
    return rc;
}
