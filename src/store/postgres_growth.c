#include "store/postgres_growth.h"

#include "store/postgres_schema.h"

enum { LOOK_MS = 1000 };

/* `relpages` and `reltuples` are as the last analysis found them, and from 5,000 rows on the plans
 * are settled. The size is known at once, and the count of rows only after a while; but rows may
 * also come to fill pages that were there already. */
static const char outgrown[] =
    "SELECT 'ANALYZE (SKIP_LOCKED) ' || oid::regclass FROM pg_class"
    " WHERE oid = ANY ($1::regclass[]) AND reltuples < 5000"
    " AND (pg_relation_size(oid) / current_setting('block_size')::int >= 4 * relpages + 8"
    " OR pg_stat_get_live_tuples(oid) >= 4 * reltuples + 500)";

/* A failure only leaves the work for the next look. */
static void analyse_outgrown(aw_db *db, aw_str tables)
{
    aw_rows rows;
    if (aw_db_query(db, outgrown, AW_PARAMS(aw_text(tables)), &rows, nullptr) != AW_OK)
        return;
    for (size_t i = 0; i < rows.count; i++)
        aw_db_execute(db, aw_row(&rows, i)->bytes.data, AW_NO_PARAMS, nullptr, nullptr);
    aw_rows_free(&rows);
}

int akis_postgres_watch_growth(void *db)
{
    char *tables = akis_postgres_tables();
    while (aw_sleep(LOOK_MS) == AW_OK)
        analyse_outgrown(db, aw_str_of(tables));
    free(tables);
    return AW_OK;
}
