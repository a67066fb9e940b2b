/* The key-value store. An entry that has expired counts as absent until `expire` removes it. */
#include "base/error.h"
#include "store/sql.h"

/* Every statement takes the domain, the key and the time as $1, $2 and $3. */
#define PLACE(kept, now_ms)                                                                        \
    akis_sql_string((kept)->domain), akis_sql_string((kept)->key), aw_int(now_ms)
#define LIVE " WHERE domain = $1 AND key = $2 AND (expires_at IS NULL OR expires_at > $3)"

static int get_value(akis_store *store, int64_t now_ms, aw_arena *arena, akis_kept *kept,
                     aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query_one(store, "SELECT etag, expires_at, value FROM kept" LIVE,
                                AW_PARAMS(PLACE(kept, now_ms)), &rows, err);
    if (rc != AW_OK)
        return rc;
    const aw_value *row = aw_row(&rows, 0);
    kept->etag = akis_sql_id_of(&row[0]);
    kept->expires_ms = row[1].integer;
    kept->value = akis_sql_keep(arena, &row[2]);
    aw_rows_free(&rows);
    return AW_OK;
}

/* A write that finds its own etag is being repeated after a crash, and passes as it did before. */
static int put_value(akis_store *store, int64_t now_ms, const akis_kept *kept,
                     const akis_id *expected, aw_error *err)
{
#define COLUMNS "etag = $4, expires_at = $5, value = $6"
#define UPSERT                                                                                     \
    "INSERT INTO kept (domain, key, etag, expires_at, value) VALUES ($1, $2, $4, $5, $6)"          \
    " ON CONFLICT (domain, key) DO UPDATE SET " COLUMNS
    const char *sql = !expected ? UPSERT
                      : akis_id_is_set(expected)
                          ? "UPDATE kept SET " COLUMNS LIVE " AND etag IN ($4, $7)"
                          : UPSERT " WHERE kept.expires_at <= $3 OR kept.etag = $4";
#undef UPSERT
#undef COLUMNS
    return akis_sql_write(store, sql,
                          AW_PARAMS(PLACE(kept, now_ms), akis_sql_id(&kept->etag),
                                    akis_sql_time(kept->expires_ms), aw_text(kept->value),
                                    expected ? akis_sql_id(expected) : aw_null()),
                          err);
}

static int delete_value(akis_store *store, int64_t now_ms, const akis_kept *kept,
                        const akis_id *expected, aw_error *err)
{
    const aw_params params =
        AW_PARAMS(PLACE(kept, now_ms), expected ? akis_sql_id(expected) : aw_null());
    int rc = akis_sql_write(
        store, expected ? "DELETE FROM kept" LIVE " AND etag = $4" : "DELETE FROM kept" LIVE,
        params, err);
    if (rc != AKIS_STALE)
        return rc;
    if (!expected)
        return aw_fail(err, AW_NOT_FOUND, "not found");

    /* Nothing was removed: either there is no entry, or it has another etag. */
    aw_rows rows;
    rc = akis_sql_query_one(store, "SELECT 1 FROM kept" LIVE, params, &rows, err);
    if (rc != AW_OK)
        return rc;
    aw_rows_free(&rows);
    return AKIS_STALE;
}

void akis_sql_offer_values(akis_store *store)
{
    store->get_value = get_value;
    store->put_value = put_value;
    store->delete_value = delete_value;
}
