#include "store/sql.h"

#include "base/aside.h"
#include "base/error.h"

static aw_value id_value(const akis_id *id)
{
    return aw_blob(id->bytes, sizeof id->bytes);
}

static aw_value string_value(const char *text)
{
    return aw_text(aw_str_of(text));
}

static aw_value time_value(int64_t time_ms)
{
    return time_ms ? aw_int(time_ms) : (aw_value){0};
}

static akis_id id_of(const aw_value *value)
{
    akis_id id = {0};
    if (value->bytes.size == sizeof id.bytes)
        memcpy(id.bytes, value->bytes.data, sizeof id.bytes);
    return id;
}

static aw_str keep(aw_arena *arena, const aw_value *value)
{
    aw_str bytes = value->bytes;
    aw_scope *aside = akis_step_aside(bytes.size);
    bytes.data = bytes.data ? aw_arena_dup(arena, bytes) : NULL;
    akis_step_back(aside);
    return bytes;
}

static int query(akis_store *store, const char *sql, aw_params params, aw_rows *rows, aw_error *err)
{
    aw_error cause;
    int rc = aw_db_query(((akis_sql_store *)store)->db, sql, params, rows, &cause);
    if (rc == AW_OK)
        return rc;
    return aw_fail(err, aw_canceled() ?: AKIS_STORE_FAILED, "cannot read the store: %s",
                   cause.message);
}

static int query_one(akis_store *store, const char *sql, aw_params params, aw_rows *rows,
                     aw_error *err)
{
    int rc = query(store, sql, params, rows, err);
    if (rc != AW_OK || rows->count)
        return rc;
    aw_rows_free(rows);
    return aw_fail(err, AW_NOT_FOUND, "not found");
}

/* For a query of a number and a text. */
static int query_messages(akis_store *store, const char *sql, aw_params params, aw_arena *arena,
                          akis_messages *messages, aw_error *err)
{
    aw_rows rows;
    int rc = query(store, sql, params, &rows, err);
    if (rc != AW_OK)
        return rc;
    *messages =
        (akis_messages){aw_arena_alloc(arena, rows.count * sizeof(akis_message)), rows.count};
    for (size_t i = 0; i < rows.count; i++) {
        const aw_value *row = aw_row(&rows, i);
        messages->items[i] = (akis_message){row[0].integer, keep(arena, &row[1])};
    }
    aw_rows_free(&rows);
    return AW_OK;
}

#define RECORD(data)                                                                               \
    "SELECT definition, domain, flow, key, state, status, revision, created_at, modified_at,"      \
    " queued_at, due_at, details, work, " data " FROM instances WHERE id = $1"

static int load(akis_store *store, const akis_id *id, bool with_data, aw_arena *arena,
                akis_record *record, aw_error *err)
{
    aw_rows rows;
    int rc = query_one(store, with_data ? RECORD("data") : RECORD("NULL"), AW_PARAMS(id_value(id)),
                       &rows, err);
    if (rc != AW_OK)
        return rc;
    const aw_value *row = aw_row(&rows, 0);
    *record = (akis_record){
        .id = *id,
        .definition = id_of(&row[0]),
        .domain = keep(arena, &row[1]).data,
        .flow = keep(arena, &row[2]).data,
        .key = keep(arena, &row[3]).data,
        .state = keep(arena, &row[4]).data,
        .status = row[5].bytes.data[0],
        .revision = row[6].integer,
        .created_ms = row[7].integer,
        .modified_ms = row[8].integer,
        .queued_ms = row[9].integer,
        .due_ms = row[10].integer,
        .details = keep(arena, &row[11]),
        .work = keep(arena, &row[12]),
        .data = keep(arena, &row[13]),
    };
    aw_rows_free(&rows);
    return AW_OK;
}

#define WITH_KEY "SELECT id FROM instances WHERE domain = $1 AND flow = $2 AND key = $3"

static int find(akis_store *store, const char *domain, const char *flow, const char *key,
                bool unfinished_only, akis_id *id, aw_error *err)
{
    const aw_params params = AW_PARAMS(string_value(domain), string_value(flow), string_value(key));
    aw_rows rows;
    int rc = query_one(store, WITH_KEY " AND status <> 'C'", params, &rows, err);
    if (rc == AW_NOT_FOUND && !unfinished_only)
        rc = query_one(store, WITH_KEY " ORDER BY id DESC LIMIT 1", params, &rows, err);
    if (rc != AW_OK)
        return rc;
    *id = id_of(aw_row(&rows, 0));
    aw_rows_free(&rows);
    return AW_OK;
}

static int receipt(akis_store *store, const akis_id *key, int64_t now_ms, aw_arena *arena,
                   akis_receipt *found, aw_error *err)
{
    aw_rows rows;
    int rc = query_one(store,
                       "SELECT request, instance, expires_at, outcome FROM receipts"
                       " WHERE key = $1 AND expires_at > $2",
                       AW_PARAMS(id_value(key), aw_int(now_ms)), &rows, err);
    if (rc != AW_OK)
        return rc;
    const aw_value *row = aw_row(&rows, 0);
    *found =
        (akis_receipt){*key, id_of(&row[0]), id_of(&row[1]), row[2].integer, keep(arena, &row[3])};
    aw_rows_free(&rows);
    return AW_OK;
}

static int definition(akis_store *store, const akis_id *revision, aw_arena *arena, aw_str *bundle,
                      aw_error *err)
{
    aw_rows rows;
    int rc = query_one(store, "SELECT bundle FROM definitions WHERE revision = $1",
                       AW_PARAMS(id_value(revision)), &rows, err);
    if (rc != AW_OK)
        return rc;
    *bundle = keep(arena, aw_row(&rows, 0));
    aw_rows_free(&rows);
    return AW_OK;
}

static int inbox(akis_store *store, const akis_id *id, aw_arena *arena, akis_messages *messages,
                 aw_error *err)
{
    return query_messages(store,
                          "SELECT number, message FROM inbox WHERE instance = $1 ORDER BY number",
                          AW_PARAMS(id_value(id)), arena, messages, err);
}

static int history(akis_store *store, const akis_id *id, int64_t after, aw_arena *arena,
                   akis_messages *page, aw_error *err)
{
    return query_messages(
        store,
        "SELECT revision, events FROM history WHERE instance = $1 AND revision > $2"
        " ORDER BY revision LIMIT 64",
        AW_PARAMS(id_value(id), aw_int(after)), arena, page, err);
}

static int components(akis_store *store, aw_arena *arena, akis_messages *published, aw_error *err)
{
    return query_messages(store, "SELECT number, component FROM components ORDER BY number",
                          AW_NO_PARAMS, arena, published, err);
}

static int incidents(akis_store *store, const akis_id *id, int64_t skip, int64_t limit,
                     aw_arena *arena, akis_messages *page, aw_error *err)
{
    return query_messages(store,
                          "SELECT revision, incident FROM incidents WHERE instance = $1"
                          " ORDER BY revision DESC LIMIT $2 OFFSET $3",
                          AW_PARAMS(id_value(id), aw_int(limit), aw_int(skip)), arena, page, err);
}

static int workflows(akis_store *store,
                     void (*each)(void *arg, const char *domain, const char *flow), void *arg,
                     aw_error *err)
{
    aw_rows rows;
    int rc =
        query(store, "SELECT DISTINCT domain, flow FROM definitions", AW_NO_PARAMS, &rows, err);
    if (rc != AW_OK)
        return rc;
    for (size_t i = 0; i < rows.count; i++)
        each(arg, aw_row(&rows, i)[0].bytes.data, aw_row(&rows, i)[1].bytes.data);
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
    int rc = query(store, line == AKIS_QUEUED ? LINE("queued_at") : LINE("due_at"),
                   AW_PARAMS(aw_int(from->time_ms), id_value(&from->id), aw_int((int64_t)*count)),
                   &rows, err);
    if (rc != AW_OK)
        return rc;
    *count = rows.count;
    for (size_t i = 0; i < rows.count; i++)
        places[i] = (akis_place){aw_row(&rows, i)[0].integer, id_of(&aw_row(&rows, i)[1])};
    aw_rows_free(&rows);
    return AW_OK;
}

static akis_committer *committer_of(akis_store *store)
{
    return ((akis_sql_store *)store)->committer;
}

/* A write of one statement. */
static int write_one(akis_store *store, const char *sql, aw_params params, aw_error *err)
{
    aw_batch_add(akis_committer_join(committer_of(store)), sql, params);
    return akis_committer_wait(committer_of(store), err);
}

static void add_record(aw_batch *batch, const akis_change *change)
{
    static const char insert[] =
        "INSERT INTO instances (id, revision, key, state, status, modified_at, queued_at, due_at,"
        " details, work, data, domain, flow, definition, created_at)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)"
        " ON CONFLICT DO NOTHING";
#define UPDATE(more_columns)                                                                       \
    "UPDATE instances SET revision = $2, state = $4, status = $5, modified_at = $6,"               \
    " queued_at = $7, due_at = $8, details = $9, work = $10, data = coalesce($11, "                \
    "data)" more_columns " WHERE id = $1 AND revision = $2 - 1"
    static const char update[] = UPDATE("");
    /* The unique index would fail the whole batch, so the guard looks first. */
    static const char claim[] =
        UPDATE(", key = $3") " AND NOT EXISTS (SELECT 1 FROM instances"
                             " WHERE domain = $12 AND flow = $13 AND key = $3 AND status <> 'C')";
#undef UPDATE

    const akis_record *r = &change->record;
    aw_batch_add(batch,
                 r->revision == 1     ? insert
                 : change->claims_key ? claim
                                      : update,
                 AW_PARAMS(id_value(&r->id), aw_int(r->revision), string_value(r->key),
                           string_value(r->state), aw_text((aw_str){&r->status, 1}),
                           aw_int(r->modified_ms), time_value(r->queued_ms), time_value(r->due_ms),
                           aw_text(r->details), aw_text(r->work), aw_text(r->data),
                           string_value(r->domain), string_value(r->flow), id_value(&r->definition),
                           aw_int(r->created_ms)));
}

/* An expired receipt may still be there. */
static void add_receipt(aw_batch *batch, const akis_receipt *r)
{
    aw_batch_add(batch,
                 "INSERT INTO receipts (key, request, instance, expires_at, outcome)"
                 " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (key) DO UPDATE"
                 " SET request = $2, instance = $3, expires_at = $4, outcome = $5",
                 AW_PARAMS(id_value(&r->key), id_value(&r->request), id_value(&r->instance),
                           aw_int(r->expires_ms), aw_text(r->outcome)));
}

static int commit(akis_store *store, const akis_change *change, aw_error *err)
{
    aw_value id = id_value(&change->record.id), revision = aw_int(change->record.revision);
    aw_batch *batch = akis_committer_join(committer_of(store));
    add_record(batch, change);
    if (change->history.data)
        aw_batch_add(batch, "INSERT INTO history (instance, revision, events) VALUES ($1, $2, $3)",
                     AW_PARAMS(id, revision, aw_text(change->history)));
    if (change->incident.data)
        aw_batch_add(batch,
                     "INSERT INTO incidents (instance, revision, incident) VALUES ($1, $2, $3)",
                     AW_PARAMS(id, revision, aw_text(change->incident)));
    if (change->inbox_taken)
        aw_batch_add(batch, "DELETE FROM inbox WHERE instance = $1 AND number <= $2",
                     AW_PARAMS(id, aw_int(change->inbox_taken)));
    if (change->receipt)
        add_receipt(batch, change->receipt);
    for (size_t i = 0; i < change->answered_count; i++)
        aw_batch_add(batch, "UPDATE receipts SET outcome = $2 WHERE key = $1",
                     AW_PARAMS(id_value(&change->answered[i]), aw_text(change->outcome)));
    return akis_committer_wait(committer_of(store), err);
}

static int post(akis_store *store, const akis_id *id, const akis_message *message,
                const akis_receipt *kept, aw_error *err)
{
    aw_batch *batch = akis_committer_join(committer_of(store));
    if (message)
        aw_batch_add(batch,
                     "INSERT INTO inbox (instance, number, message) VALUES ($1, $2, $3)"
                     " ON CONFLICT DO NOTHING",
                     AW_PARAMS(id_value(id), aw_int(message->number), aw_text(message->text)));
    if (kept)
        add_receipt(batch, kept);
    return akis_committer_wait(committer_of(store), err);
}

static int put_definition(akis_store *store, const akis_definition *d, aw_error *err)
{
    int rc = write_one(store,
                       "INSERT INTO definitions (revision, domain, flow, bundle)"
                       " VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                       AW_PARAMS(id_value(&d->revision), string_value(d->domain),
                                 string_value(d->flow), aw_text(d->bundle)),
                       err);
    return rc == AKIS_STALE ? AW_OK : rc;
}

static int put_component(akis_store *store, aw_str component, aw_error *err)
{
    return write_one(store, "INSERT INTO components (component) VALUES ($1)",
                     AW_PARAMS(aw_text(component)), err);
}

static int expire(akis_store *store, int64_t now_ms, aw_error *err)
{
    /* Looking first spares an idle server the sync. */
    aw_rows rows;
    int rc = query_one(store, "SELECT 1 FROM receipts WHERE expires_at <= $1 LIMIT 1",
                       AW_PARAMS(aw_int(now_ms)), &rows, err);
    if (rc != AW_OK)
        return rc;
    aw_rows_free(&rows);
    return write_one(store,
                     "DELETE FROM receipts WHERE key IN"
                     " (SELECT key FROM receipts WHERE expires_at <= $1 LIMIT 500)",
                     AW_PARAMS(aw_int(now_ms)), err);
}

int akis_sql_store_start(akis_sql_store *sql, aw_error *err)
{
    akis_store *store = &sql->store;
    *store = (akis_store){
        .load = load,
        .find = find,
        .receipt = receipt,
        .definition = definition,
        .inbox = inbox,
        .history = history,
        .components = components,
        .incidents = incidents,
        .workflows = workflows,
        .waiting = waiting,
        .commit = commit,
        .post = post,
        .put_definition = put_definition,
        .put_component = put_component,
        .expire = expire,
        .close = store->close,
    };
    aw_rows rows;
    int rc = query_one(store, "SELECT running, commits FROM meta", AW_NO_PARAMS, &rows, err);
    if (rc != AW_OK)
        return rc;
    store->crashed = aw_row(&rows, 0)[0].integer != 0;
    sql->committer = akis_committer_new(sql->db, aw_row(&rows, 0)[1].integer, &store->health);
    aw_rows_free(&rows);
    return write_one(store, "UPDATE meta SET running = 1", AW_NO_PARAMS, err);
}

void akis_sql_store_stop(akis_sql_store *sql)
{
    if (sql->committer && sql->store.health.status == AW_OK)
        write_one(&sql->store, "UPDATE meta SET running = 0", AW_NO_PARAMS, NULL);
    akis_committer_free(sql->committer);
}
