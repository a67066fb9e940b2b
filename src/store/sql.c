/* Starting and stopping the store, and its reads. */
#include "store/sql.h"

#include "store/sql_list.h"

/* For a query of a number and a text. */
static int query_messages(akis_store *store, const char *sql, aw_params params, aw_arena *arena,
                          akis_messages *messages, aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query(store, sql, params, &rows, err);
    if (rc != AW_OK)
        return rc;
    *messages =
        (akis_messages){aw_arena_alloc(arena, rows.count * sizeof(akis_message)), rows.count};
    for (size_t i = 0; i < rows.count; i++) {
        const aw_value *row = aw_row(&rows, i);
        messages->items[i] = (akis_message){row[0].integer, akis_sql_keep(arena, &row[1])};
    }
    aw_rows_free(&rows);
    return AW_OK;
}

#define RECORD(data) "SELECT " AKIS_SQL_RECORD(data) " FROM instances i WHERE id = $1"

static int load(akis_store *store, const akis_id *id, bool with_data, aw_arena *arena,
                akis_record *record, aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query_one(store, with_data ? RECORD(AKIS_SQL_DATA) : RECORD("NULL"),
                                AW_PARAMS(akis_sql_id(id)), &rows, err);
    if (rc != AW_OK)
        return rc;
    *record = akis_sql_record(store, aw_row(&rows, 0), arena);
    aw_rows_free(&rows);
    return AW_OK;
}

/* Here and for letters, a range in place of an equality leaves only one index with the right order.
 * PostgreSQL might otherwise go along the primary key. */
static int children(akis_store *store, const akis_id *parent, const akis_id *after, aw_arena *arena,
                    akis_record **records, size_t *count, aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query(
        store,
        "SELECT " AKIS_SQL_RECORD("NULL") " FROM instances WHERE (parent, id) > ($1, $2)"
                                          " AND parent <= $1 ORDER BY parent, id LIMIT $3",
        AW_PARAMS(akis_sql_id(parent), aw_blob(after, sizeof *after), aw_int(AKIS_CHILDREN_PAGE)),
        &rows, err);
    if (rc != AW_OK)
        return rc;
    *count = rows.count;
    *records = aw_arena_alloc(arena, rows.count * sizeof **records);
    for (size_t i = 0; i < rows.count; i++)
        (*records)[i] = akis_sql_record(store, aw_row(&rows, i), arena);
    aw_rows_free(&rows);
    return AW_OK;
}

#define WITH_KEY "SELECT id FROM instances WHERE domain = $1 AND flow = $2 AND key = $3"
#define HOLDER WITH_KEY " AND " AKIS_SQL_HOLDS_KEY
#define LATEST WITH_KEY " ORDER BY " AKIS_SQL_KEY_RANK " DESC LIMIT 1"

static int find(akis_store *store, const char *domain, const char *flow, const char *key,
                bool holder_only, akis_id *id, aw_error *err)
{
    const aw_params params =
        AW_PARAMS(akis_sql_string(domain), akis_sql_string(flow), akis_sql_string(key));
    aw_rows rows;
    int rc = akis_sql_query_one(
        store, holder_only ? HOLDER : HOLDER " UNION ALL SELECT id FROM (" LATEST ") AS l LIMIT 1",
        params, &rows, err);
    if (rc != AW_OK)
        return rc;
    *id = akis_sql_id_of(aw_row(&rows, 0));
    aw_rows_free(&rows);
    return AW_OK;
}

static int receipt(akis_store *store, const akis_id *key, int64_t now_ms, aw_arena *arena,
                   akis_receipt *found, aw_error *err)
{
    aw_rows rows;
    int rc =
        akis_sql_query_one(store,
                           "SELECT request, instance, expires_at, outcome, execution FROM receipts"
                           " WHERE key = $1 AND expires_at > $2",
                           AW_PARAMS(akis_sql_id(key), aw_int(now_ms)), &rows, err);
    if (rc != AW_OK)
        return rc;
    const aw_value *row = aw_row(&rows, 0);
    *found = (akis_receipt){*key,           akis_sql_id_of(&row[0]),       akis_sql_id_of(&row[1]),
                            row[2].integer, akis_sql_keep(arena, &row[3]), row[4].integer};
    aw_rows_free(&rows);
    return AW_OK;
}

static int lease_owner(akis_store *store, const char *name, int64_t now_ms, akis_id *owner,
                       aw_error *err)
{
    aw_rows rows;
    int rc =
        akis_sql_query_one(store, "SELECT owner FROM leases WHERE name = $1 AND expires_at > $2",
                           AW_PARAMS(akis_sql_string(name), aw_int(now_ms)), &rows, err);
    if (rc != AW_OK)
        return rc;
    *owner = akis_sql_id_of(aw_row(&rows, 0));
    aw_rows_free(&rows);
    return AW_OK;
}

static int definition(akis_store *store, const akis_id *revision, aw_arena *arena, aw_str *bundle,
                      aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query_one(store, "SELECT bundle FROM definitions WHERE revision = $1",
                                AW_PARAMS(akis_sql_id(revision)), &rows, err);
    if (rc != AW_OK)
        return rc;
    *bundle = akis_sql_keep(arena, aw_row(&rows, 0));
    aw_rows_free(&rows);
    return AW_OK;
}

static int inbox(akis_store *store, const akis_id *id, aw_arena *arena, akis_messages *messages,
                 aw_error *err)
{
    return query_messages(store,
                          "SELECT number, message FROM inbox WHERE instance = $1 ORDER BY number",
                          AW_PARAMS(akis_sql_id(id)), arena, messages, err);
}

static int history(akis_store *store, const akis_id *id, int64_t after, aw_arena *arena,
                   akis_messages *page, aw_error *err)
{
    return query_messages(
        store,
        "SELECT revision, events FROM history WHERE instance = $1 AND revision > $2"
        " ORDER BY revision LIMIT 64",
        AW_PARAMS(akis_sql_id(id), aw_int(after)), arena, page, err);
}

static int history_before(akis_store *store, const akis_id *id, int64_t before, aw_arena *arena,
                          akis_messages *page, aw_error *err)
{
    return query_messages(
        store,
        "SELECT revision, events FROM history WHERE instance = $1 AND revision < $2"
        " ORDER BY revision DESC LIMIT 64",
        AW_PARAMS(akis_sql_id(id), aw_int(before)), arena, page, err);
}

static int journal(akis_store *store, const akis_id *id, aw_arena *arena, akis_messages *entries,
                   aw_error *err)
{
    return query_messages(store,
                          "SELECT number, entry FROM journal WHERE instance = $1 ORDER BY number",
                          AW_PARAMS(akis_sql_id(id)), arena, entries, err);
}

static int letters(akis_store *store, const akis_id *target, int64_t limit, aw_arena *arena,
                   akis_messages *page, aw_error *err)
{
    return query_messages(store,
                          "SELECT number, letter FROM outbox WHERE target BETWEEN $1 AND $1"
                          " ORDER BY target, number LIMIT $2",
                          AW_PARAMS(akis_sql_id(target), aw_int(limit)), arena, page, err);
}

static int addressees(akis_store *store, const akis_id *after, akis_id *ids, size_t *count,
                      aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query(
        store, "SELECT DISTINCT target FROM outbox WHERE target > $1 ORDER BY target LIMIT $2",
        AW_PARAMS(aw_blob(after, sizeof *after), aw_int((int64_t)*count)), &rows, err);
    if (rc != AW_OK)
        return rc;
    *count = rows.count;
    for (size_t i = 0; i < rows.count; i++)
        ids[i] = akis_sql_id_of(aw_row(&rows, i));
    aw_rows_free(&rows);
    return AW_OK;
}

static int components(akis_store *store, int64_t after, aw_arena *arena, akis_messages *published,
                      aw_error *err)
{
    return query_messages(
        store, "SELECT number, component FROM components WHERE number > $1 ORDER BY number",
        AW_PARAMS(aw_int(after)), arena, published, err);
}

static int incidents(akis_store *store, const akis_id *id, int64_t skip, int64_t limit,
                     aw_arena *arena, akis_messages *page, aw_error *err)
{
    return query_messages(
        store,
        "SELECT coalesce(resolved_at, 0), incident FROM incidents WHERE instance = $1"
        " ORDER BY number DESC LIMIT $2 OFFSET $3",
        AW_PARAMS(akis_sql_id(id), aw_int(limit), aw_int(skip)), arena, page, err);
}

static int workflows(akis_store *store,
                     void (*each)(void *arg, const char *domain, const char *flow), void *arg,
                     aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query(store, "SELECT DISTINCT domain, flow FROM definitions", AW_NO_PARAMS,
                            &rows, err);
    if (rc != AW_OK)
        return rc;
    for (size_t i = 0; i < rows.count; i++)
        each(arg, aw_row(&rows, i)[0].bytes.data, aw_row(&rows, i)[1].bytes.data);
    aw_rows_free(&rows);
    return AW_OK;
}

static int revisions(akis_store *store, const char *domain, aw_arena *arena,
                     akis_definition **found, size_t *count, aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_look_up(
        store, "SELECT revision, flow FROM definitions WHERE domain = $1 ORDER BY flow",
        AW_PARAMS(akis_sql_string(domain)), &rows, err);
    if (rc != AW_OK)
        return rc;
    *count = rows.count;
    *found = aw_arena_alloc(arena, rows.count * sizeof **found);
    for (size_t i = 0; i < rows.count; i++) {
        const aw_value *row = aw_row(&rows, i);
        (*found)[i] = (akis_definition){akis_sql_id_of(&row[0]), domain,
                                        .flow = akis_sql_keep(arena, &row[1]).data};
    }
    aw_rows_free(&rows);
    return AW_OK;
}

#define LINE(time)                                                                                 \
    "SELECT " time ", id FROM instances WHERE " time " IS NOT NULL AND (" time ", id) >= ($1, $2)" \
    " ORDER BY " time ", id LIMIT $3"

static int waiting(akis_store *store, akis_line line, const akis_place *from, akis_place *places,
                   size_t *count, aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query(store, line == AKIS_QUEUED ? LINE("queued_at") : LINE("due_at"),
                            AW_PARAMS(aw_int(from->time_ms), aw_blob(&from->id, sizeof from->id),
                                      aw_int((int64_t)*count)),
                            &rows, err);
    if (rc != AW_OK)
        return rc;
    *count = rows.count;
    for (size_t i = 0; i < rows.count; i++)
        places[i] = (akis_place){aw_row(&rows, i)[0].integer, akis_sql_id_of(&aw_row(&rows, i)[1])};
    aw_rows_free(&rows);
    return AW_OK;
}

void akis_sql_store_init(akis_sql_store *sql)
{
    akis_store *store = &sql->store;
    *store = (akis_store){
        .load = load,
        .find = find,
        .receipt = receipt,
        .lease_owner = lease_owner,
        .definition = definition,
        .inbox = inbox,
        .history = history,
        .history_before = history_before,
        .components = components,
        .incidents = incidents,
        .workflows = workflows,
        .revisions = revisions,
        .waiting = waiting,
        .journal = journal,
        .letters = letters,
        .addressees = addressees,
        .children = children,
        .close = store->close,
    };
    akis_sql_offer_writes(store);
    akis_sql_offer_values(store);
    akis_sql_offer_events(store);
}
