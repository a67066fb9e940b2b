/* The key-value store. An entry that has expired counts as absent until `expire` removes it. */
#include "base/error.h"
#include "store/sql_text.h"

/* Every statement takes the domain and the key as $1 and $2. */
#define PLACE(kept) akis_sql_string((kept)->domain), akis_sql_string((kept)->key)
#define LIVE(now) " WHERE domain = $1 AND key = $2 AND (expires_at IS NULL OR expires_at > " now ")"

static int get_value(akis_store *store, int64_t now_ms, aw_arena *arena, akis_kept *kept,
                     aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query_one(store, "SELECT etag, expires_at, value FROM kept" LIVE("$3"),
                                AW_PARAMS(PLACE(kept), aw_int(now_ms)), &rows, err);
    if (rc != AW_OK)
        return rc;
    const aw_value *row = aw_row(&rows, 0);
    kept->etag = akis_sql_id_of(&row[0]);
    kept->expires_ms = row[1].integer;
    kept->value = akis_sql_keep(arena, &row[2]);
    aw_rows_free(&rows);
    return AW_OK;
}

/* Each statement is atomic by itself. The turn keeps two nodes' batches from locking the same
 * entries in opposite orders. */
static int write_value(akis_store *store, const akis_kept *kept, const char *sql, aw_params params,
                       aw_error *err)
{
    int rc = akis_sql_check_name(store, kept->key, err);
    if (rc != AW_OK)
        return rc;
    aw_batch_add(akis_sql_begin_in_turn(store), sql, params);
    return akis_sql_end(store, err);
}

/* A write that finds its own etag is being repeated after a crash, and passes as it did before. */
static int put_value(akis_store *store, int64_t now_ms, const akis_kept *kept,
                     const akis_id *expected, aw_error *err)
{
#define COLUMNS "etag = $3, expires_at = $4, value = $5"
#define UPSERT                                                                                     \
    "INSERT INTO kept (domain, key, etag, expires_at, value) VALUES ($1, $2, $3, $4, $5)"          \
    " ON CONFLICT (domain, key) DO UPDATE SET " COLUMNS
    static const char *const statements[] = {
        UPSERT,
        UPSERT " WHERE kept.expires_at <= $6 OR kept.etag = $3",
        "UPDATE kept SET " COLUMNS LIVE("$6") " AND etag IN ($3, $7)",
    };
#undef UPSERT
#undef COLUMNS
    const aw_value values[] = {PLACE(kept),
                               akis_sql_id(&kept->etag),
                               akis_sql_time(kept->expires_ms),
                               aw_text(kept->value),
                               aw_int(now_ms),
                               expected ? akis_sql_id(expected) : aw_null()};
    size_t conditions = !expected ? 0 : akis_id_is_set(expected) ? 2 : 1;
    return akis_sql_check_text(store, kept->value, err)
               ?: write_value(store, kept, statements[conditions],
                              (aw_params){values, 5 + conditions}, err);
}

static int delete_value(akis_store *store, int64_t now_ms, const akis_kept *kept,
                        const akis_id *expected, aw_error *err)
{
    const aw_params params = AW_PARAMS(PLACE(kept), aw_int(now_ms));
    int rc = expected
                 ? write_value(store, kept, "DELETE FROM kept" LIVE("$3") " AND etag = $4",
                               AW_PARAMS(PLACE(kept), aw_int(now_ms), akis_sql_id(expected)), err)
                 : write_value(store, kept, "DELETE FROM kept" LIVE("$3"), params, err);
    if (rc != AKIS_STALE)
        return rc;
    if (!expected)
        return aw_fail(err, AW_NOT_FOUND, "not found");

    /* Nothing was removed: either there is no entry, or it has another etag. */
    aw_rows rows;
    rc = akis_sql_query_one(store, "SELECT 1 FROM kept" LIVE("$3"), params, &rows, err);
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
