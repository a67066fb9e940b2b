/* The store's writes. The first statement of each is its guard. */
#include "base/error.h"
#include "store/postgres_sets.h"
#include "store/sql_indexes.h"
#include "store/sql_text.h"

/* To change a row is to write all of it, so larger data has a row to itself. */
enum { MOST_DATA_IN_ROW = 3000 };

static aw_value data_in_row(const akis_record *record)
{
    return aw_text(record->data.size > MOST_DATA_IN_ROW ? AW_STR("") : record->data);
}

static void add_document(akis_sql_store *sql, aw_batch *batch, aw_value id,
                         const akis_record *record)
{
    if (record->data.size > MOST_DATA_IN_ROW)
        sql->dialect->add_document(batch, id, record->data);
    else if (record->data.data && record->revision > 1)
        aw_batch_add(batch, "DELETE FROM documents WHERE instance = $1", AW_PARAMS(id));
}

void akis_sql_record_values(const akis_sql_store *sql, const akis_change *change,
                            aw_value values[AKIS_SQL_RECORD_VALUES])
{
    const akis_record *r = &change->record;
    const akis_facets *f = &change->facets;
    bool owns = sql->node && r->queued_ms && !change->disowns;
    const aw_value all[AKIS_SQL_RECORD_VALUES] = {akis_sql_id(&r->id),
                                                  aw_int(r->revision),
                                                  akis_sql_string(r->state),
                                                  aw_text((aw_str){&r->status, 1}),
                                                  aw_int(r->modified_ms),
                                                  akis_sql_time(r->queued_ms),
                                                  akis_sql_time(r->due_ms),
                                                  aw_text(r->details),
                                                  aw_text(r->work),
                                                  data_in_row(r),
                                                  akis_sql_id(&f->branch),
                                                  akis_sql_string(f->stage),
                                                  aw_int(f->state_type),
                                                  aw_int(f->state_subtype),
                                                  akis_sql_time(f->completed_ms),
                                                  owns ? aw_int(sql->node) : aw_null(),
                                                  akis_sql_string(r->key),
                                                  akis_sql_string(r->domain),
                                                  akis_sql_string(r->flow),
                                                  akis_sql_id(&r->definition),
                                                  aw_int(r->created_ms),
                                                  aw_text((aw_str){&f->type, 1}),
                                                  akis_sql_id(&f->parent),
                                                  aw_int(f->borrows_key),
                                                  aw_int(f->keeps_key)};
    memcpy(values, all, sizeof all);
}

static void add_record(akis_sql_store *sql, aw_batch *batch, const akis_change *change)
{
#define HOLDER                                                                                     \
    "SELECT id FROM instances WHERE domain = $18 AND flow = $19 AND key = $17"                     \
    " AND " AKIS_SQL_HOLDS_KEY
#define INSERT(id)                                                                                 \
    "INSERT INTO instances (" AKIS_SQL_RECORD_COLUMNS ") VALUES (" id ", $2, $3, $3, $4, $4, $5,"  \
    " $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24,"  \
    " $25) ON CONFLICT DO NOTHING"
#define UPDATE(more_columns)                                                                       \
    "UPDATE instances SET revision = $2, state = $3, effective_state = $3, status = $4,"           \
    " effective_status = $4, modified_at = $5, queued_at = $6, due_at = $7, details = $8,"         \
    " work = $9, data = coalesce($10, data), branch = $11, stage = $12, effective_type = $13,"     \
    " effective_subtype = $14, completed_at = $15, owner = $16, orphaned = NULL" more_columns      \
    " WHERE id = $1 AND revision + 1 = $2"
    static const struct statement {
        const char *sql;
        size_t param_count;
    }
    /* One that has completed would pass the unique index, so it collides with the holder's id. */
    inserts[] = {{INSERT("$1"), 25}, {INSERT("coalesce((" HOLDER "), $1)"), 25}},
    /* The unique index would fail the whole batch, so the guard looks first. */
        updates[] = {{UPDATE(""), 16}, {UPDATE(", key = $17") " AND NOT EXISTS (" HOLDER ")", 19}};
#undef HOLDER
#undef INSERT
#undef UPDATE

    const akis_record *r = &change->record;
    aw_value values[AKIS_SQL_RECORD_VALUES];
    akis_sql_record_values(sql, change, values);
    const struct statement *chosen = r->revision == 1
                                         ? &inserts[r->key && !change->facets.borrows_key]
                                         : &updates[change->claims_key];
    aw_batch_add(batch, chosen->sql, (aw_params){values, chosen->param_count});
}

/* Each takes over the effective state of its subflow as the transaction finds it, so the order in
 * which the members of a family commit does not matter. */
static void add_effective_states(aw_batch *batch, const akis_change *change)
{
#define EFFECTIVE(of)                                                                              \
    "(" of "effective_state, " of "effective_status, " of "effective_type, " of "effective_"       \
    "subtype)"
    static const char inherit[] = "UPDATE instances SET " EFFECTIVE("") " = " EFFECTIVE(
        "c.") " FROM instances AS c WHERE instances.id = $1 AND c.id = instances.branch"
              " AND c.status IN ('A', 'B') AND " EFFECTIVE("c.") " <> " EFFECTIVE("instances.");
#undef EFFECTIVE
    const akis_facets *facets = &change->facets;
    if (akis_id_is_set(&facets->branch))
        aw_batch_add(batch, inherit, AW_PARAMS(akis_sql_id(&change->record.id)));
    for (size_t i = 0; i < facets->ancestor_count; i++)
        aw_batch_add(batch, inherit, AW_PARAMS(akis_sql_id(&facets->ancestors[i])));
}

static void add_incidents(aw_batch *batch, aw_value id, const akis_change *change)
{
    int64_t number = change->last_incident - (int64_t)change->incident_count;
    for (size_t i = 0; i < change->incident_count; i++)
        aw_batch_add(batch,
                     "INSERT INTO incidents (instance, number, incident) VALUES ($1, $2, $3)",
                     AW_PARAMS(id, aw_int(++number), aw_text(change->incidents[i])));
    if (change->resolved)
        aw_batch_add(batch,
                     "UPDATE incidents SET resolved_at = $3"
                     " WHERE instance = $1 AND number <= $2 AND resolved_at IS NULL",
                     AW_PARAMS(id, aw_int(change->resolved), aw_int(change->record.modified_ms)));
}

/* An expired receipt may still be there. */
static void add_receipt(aw_batch *batch, const akis_receipt *r)
{
    if (!r)
        return;
    aw_batch_add(batch,
                 "INSERT INTO receipts (key, request, instance, expires_at, outcome, execution)"
                 " VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (key) DO UPDATE"
                 " SET request = $2, instance = $3, expires_at = $4, outcome = $5, execution = $6",
                 AW_PARAMS(akis_sql_id(&r->key), akis_sql_id(&r->request),
                           akis_sql_id(&r->instance), aw_int(r->expires_ms), aw_text(r->outcome),
                           aw_int(r->execution)));
}

static void add_leases(aw_batch *batch, aw_value id, const akis_change *change)
{
    for (size_t i = 0; i < change->lease_count; i++) {
        const akis_lease *lease = &change->leases[i];
        aw_value name = akis_sql_string(lease->name);
        if (lease->expires_ms)
            aw_batch_add(batch,
                         "INSERT INTO leases (name, owner, expires_at) VALUES ($1, $2, $3)"
                         " ON CONFLICT (name) DO UPDATE SET owner = $2, expires_at = $3",
                         AW_PARAMS(name, id, aw_int(lease->expires_ms)));
        else
            aw_batch_add(batch, "DELETE FROM leases WHERE name = $1 AND owner = $2",
                         AW_PARAMS(name, id));
    }
    if (change->frees_leases)
        aw_batch_add(batch, "DELETE FROM leases WHERE owner = $1", AW_PARAMS(id));
}

static void add_delivery(aw_batch *batch, int64_t number)
{
    if (number)
        aw_batch_add(batch, "DELETE FROM outbox WHERE number = $1", AW_PARAMS(aw_int(number)));
}

static void add_letters(akis_sql_store *sql, aw_batch *batch, const akis_change *change)
{
    for (size_t i = 0; i < change->letter_count; i++) {
        akis_letter *letter = &change->letters[i];
        aw_value target = akis_sql_id(&letter->target), text = aw_text(letter->text);
        letter->number = sql->store.cluster ? 0 : ++sql->last_letter;
        if (letter->number)
            aw_batch_add(batch, "INSERT INTO outbox (target, letter, number) VALUES ($1, $2, $3)",
                         AW_PARAMS(target, text, aw_int(letter->number)));
        else
            aw_batch_add(batch, "INSERT INTO outbox (target, letter) VALUES ($1, $2)",
                         AW_PARAMS(target, text));
    }
}

static void add_messages(aw_batch *batch, aw_value id, const akis_change *change)
{
    if (change->inbox_taken)
        aw_batch_add(batch, "DELETE FROM inbox WHERE instance = $1 AND number <= $2",
                     AW_PARAMS(id, aw_int(change->inbox_taken)));
    add_delivery(batch, change->delivered);
    add_receipt(batch, change->receipt);
    for (size_t i = 0; i < change->answered_count; i++)
        aw_batch_add(batch, "UPDATE receipts SET outcome = $2 WHERE key = $1",
                     AW_PARAMS(akis_sql_id(&change->answered[i]), aw_text(change->outcome)));
}

static void add_journal(aw_batch *batch, const akis_id *id, int64_t revision, aw_str entry)
{
    aw_batch_add(batch,
                 "INSERT INTO journal (instance, entry) SELECT id, $3 FROM instances"
                 " WHERE id = $1 AND revision = $2",
                 AW_PARAMS(akis_sql_id(id), aw_int(revision), aw_text(entry)));
}

static int append(akis_store *store, const akis_id *id, int64_t revision, aw_str entry,
                  aw_error *err)
{
    int rc = akis_sql_check_text(store, entry, err);
    if (rc != AW_OK)
        return rc;
    akis_sets *sets = ((akis_sql_store *)store)->sets;
    if (!sets || !akis_sets_take_entry(sets, id, revision, entry))
        add_journal(akis_sql_begin(store), id, revision, entry);
    return akis_sql_end(store, err);
}

/* Whether it has a part in effective states or in the totals of events. */
static bool reaches_others(const akis_change *c)
{
    bool ends_events = false;
    for (size_t i = 0; i < c->events.count; i++)
        ends_events |= c->events.items[i].number != 0;
    return ends_events || akis_id_is_set(&c->facets.branch) || c->facets.ancestor_count;
}

/* Whether there is anything for add_extras to do. Every store asks, so a member that is forgotten
 * here is missed by all alike, and not just by PostgreSQL's sets. */
static bool has_extras(const akis_change *c)
{
    return c->lease_count || c->frees_leases || c->incident_count || c->resolved ||
           c->letter_count || c->inbox_taken || c->delivered || c->receipt || c->answered_count ||
           c->claims_events || c->events.count;
}

static void add_extras(akis_sql_store *sql, aw_batch *batch, aw_value id, const akis_change *change)
{
    add_leases(batch, id, change);
    add_incidents(batch, id, change);
    add_letters(sql, batch, change);
    add_messages(batch, id, change);
    akis_sql_add_events(batch, change);
}

/* Whether it is no more than a record in one row, with its history and its journal. */
static bool is_plain(const akis_change *c)
{
    return c->record.data.size <= MOST_DATA_IN_ROW && (c->record.revision == 1 || !c->claims_key) &&
           !has_extras(c) && !reaches_others(c);
}

static void add_change(akis_sql_store *sql, const akis_change *change,
                       const akis_index_entries *entries)
{
    akis_store *store = &sql->store;
    aw_value id = akis_sql_id(&change->record.id), revision = aw_int(change->record.revision);
    aw_batch *batch =
        reaches_others(change) ? akis_sql_begin_in_turn(store) : akis_sql_begin(store);
    add_record(sql, batch, change);
    add_document(sql, batch, id, &change->record);
    add_effective_states(batch, change);
    akis_add_index_entries(batch, entries);
    if (change->history.data)
        aw_batch_add(batch, "INSERT INTO history (instance, revision, events) VALUES ($1, $2, $3)",
                     AW_PARAMS(id, revision, aw_text(change->history)));
    if (change->clears_journal)
        aw_batch_add(batch, "DELETE FROM journal WHERE instance = $1", AW_PARAMS(id));
    if (change->journal.data)
        add_journal(batch, &change->record.id, change->record.revision, change->journal);
    if (has_extras(change))
        add_extras(sql, batch, id, change);
}

static int commit(akis_store *store, const akis_change *change, aw_error *err)
{
    akis_sql_store *sql = (akis_sql_store *)store;
    int rc = akis_sql_check_change(store, change, err);
    if (rc != AW_OK)
        return rc;
    akis_index_entries entries = akis_index_entries_of(sql->indexes, &change->record);
    if (!sql->sets || !is_plain(change) || !akis_sets_take_commit(sql->sets, change, &entries))
        add_change(sql, change, &entries);
    rc = akis_sql_end(store, err);
    aw_arena_free(&entries.arena);
    return rc;
}

static int post(akis_store *store, const akis_id *id, const akis_message *message,
                const akis_receipt *receipt, int64_t delivered, aw_error *err)
{
    int rc = message ? akis_sql_check_text(store, message->text, err) : AW_OK;
    if (rc == AW_OK && receipt)
        rc = akis_sql_check_text(store, receipt->outcome, err);
    if (rc != AW_OK)
        return rc;
    aw_batch *batch = akis_sql_begin(store);
    if (message)
        aw_batch_add(batch,
                     "INSERT INTO inbox (instance, number, message) VALUES ($1, $2, $3)"
                     " ON CONFLICT DO NOTHING",
                     AW_PARAMS(akis_sql_id(id), aw_int(message->number), aw_text(message->text)));
    add_receipt(batch, receipt);
    add_delivery(batch, delivered);
    return akis_sql_end(store, err);
}

/* For a write that has done its job if it finds nothing to do. Other nodes may be at the same job.
 */
static int write_if_need_be(akis_store *store, const char *sql, aw_params params, aw_error *err)
{
    aw_batch_add(akis_sql_begin_in_turn(store), sql, params);
    int rc = akis_sql_end(store, err);
    return rc == AKIS_STALE ? AW_OK : rc;
}

static int readdress(akis_store *store, const akis_letter *letter, aw_error *err)
{
    return akis_sql_check_text(store, letter->text, err)
               ?: write_if_need_be(store,
                                   "UPDATE outbox SET target = $1, letter = $2 WHERE number = $3",
                                   AW_PARAMS(akis_sql_id(&letter->target), aw_text(letter->text),
                                             aw_int(letter->number)),
                                   err);
}

static int put_definition(akis_store *store, const akis_definition *d, aw_error *err)
{
    return akis_sql_check_text(store, d->bundle, err)
               ?: write_if_need_be(store,
                                   "INSERT INTO definitions (revision, domain, flow, bundle)"
                                   " VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                                   AW_PARAMS(akis_sql_id(&d->revision), akis_sql_string(d->domain),
                                             akis_sql_string(d->flow), aw_text(d->bundle)),
                                   err);
}

/* In turn, so that components become visible in the order of their numbers. */
static int put_component(akis_store *store, aw_str component, aw_error *err)
{
    int rc = akis_sql_check_text(store, component, err);
    if (rc != AW_OK)
        return rc;
    aw_batch_add(akis_sql_begin_in_turn(store), "INSERT INTO components (component) VALUES ($1)",
                 AW_PARAMS(aw_text(component)));
    return akis_sql_end(store, err);
}

static int expire(akis_store *store, int64_t now_ms, aw_error *err)
{
#define EXPIRED(table, key) "SELECT " key " FROM " table " WHERE expires_at <= $1 LIMIT 500"
/* The second test spares a row that another node has renewed meanwhile. */
#define EXPIRY(table, key)                                                                         \
    {EXPIRED(table, "1"),                                                                          \
     "DELETE FROM " table " WHERE (" key ") IN (" EXPIRED(table, key) ")"                          \
                                                                      " AND expires_at + 0 <= $1"}
    static const struct {
        const char *look, *remove;
    } tables[] = {EXPIRY("receipts", "key"), EXPIRY("leases", "name"),
                  EXPIRY("kept", "domain, key"), EXPIRY("events", "number")};
#undef EXPIRY
#undef EXPIRED

    /* Looking first spares an idle server the sync. */
    int rc = AW_NOT_FOUND;
    for (size_t i = 0; rc == AW_NOT_FOUND && i < AW_COUNT(tables); i++) {
        aw_rows rows;
        rc = akis_sql_query_one(store, tables[i].look, AW_PARAMS(aw_int(now_ms)), &rows, err);
        if (rc != AW_OK)
            continue;
        aw_rows_free(&rows);
        rc = write_if_need_be(store, tables[i].remove, AW_PARAMS(aw_int(now_ms)), err);
    }
    return rc;
}

void akis_sql_offer_writes(akis_store *store)
{
    store->commit = commit;
    store->append = append;
    store->post = post;
    store->readdress = readdress;
    store->put_definition = put_definition;
    store->put_component = put_component;
    store->expire = expire;
}
