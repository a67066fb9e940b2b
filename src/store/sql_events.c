/* Events. `event_totals` counts those that wait, so that a bound costs no scan. */
#include "base/error.h"
#include "base/text.h"
#include "store/sql_text.h"

#define SELECT_EVENTS                                                                              \
    "SELECT number, status, domain, flow, transition, instance, key, id, fingerprint, reason,"     \
    " received_at, due_at, ended_at, size FROM events"

static aw_value status_value(akis_event_status status)
{
    return status ? aw_text(akis_word_at(AKIS_EVENT_STATUSES, status)) : aw_null();
}

static akis_event_record read_row(const aw_value *row, aw_arena *arena)
{
    return (akis_event_record){
        .number = row[0].integer,
        .status = (akis_event_status)akis_word_index(AKIS_EVENT_STATUSES, row[1].bytes),
        .domain = akis_sql_keep(arena, &row[2]).data,
        .flow = akis_sql_keep(arena, &row[3]).data,
        .transition = akis_sql_keep(arena, &row[4]).data,
        .instance = akis_sql_id_of(&row[5]),
        .key = akis_sql_keep(arena, &row[6]).data,
        .id = akis_sql_keep(arena, &row[7]).data,
        .fingerprint = akis_sql_id_of(&row[8]),
        .reason = akis_sql_keep(arena, &row[9]).data,
        .received_ms = row[10].integer,
        .due_ms = row[11].integer,
        .ended_ms = row[12].integer,
        .size = row[13].integer,
    };
}

static int query_events(akis_store *store, const char *sql, aw_params params, aw_arena *arena,
                        akis_event_records *found, aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_look_up(store, sql, params, &rows, err);
    if (rc != AW_OK)
        return rc;
    found->count = rows.count;
    found->items = rows.count ? aw_arena_alloc(arena, rows.count * sizeof *found->items) : nullptr;
    for (size_t i = 0; i < rows.count; i++)
        found->items[i] = read_row(aw_row(&rows, i), arena);
    aw_rows_free(&rows);
    return AW_OK;
}

static int same_events(akis_store *store, const akis_id *digest, aw_arena *arena,
                       akis_event_records *found, aw_error *err)
{
    return query_events(store,
                        SELECT_EVENTS " WHERE digest = $1 AND status IN ('waiting', 'applied')",
                        AW_PARAMS(akis_sql_id(digest)), arena, found, err);
}

#define UNCLAIMED                                                                                  \
    "domain = $2 AND flow = $3 AND key = $4 AND status = 'waiting' AND instance IS NULL"

/* Those that meet either condition. The sum keeps PostgreSQL from going along the primary key. */
#define IN_ORDER(one, other)                                                                       \
    "SELECT * FROM (" SELECT_EVENTS " WHERE " one " UNION ALL " SELECT_EVENTS " WHERE " other      \
    ") AS e ORDER BY number + 0"

static aw_params addressee(aw_value values[4], const akis_id *id, const char *domain,
                           const char *flow, const char *key)
{
    values[0] = akis_sql_id(id);
    values[1] = akis_sql_string(domain);
    values[2] = akis_sql_string(flow);
    values[3] = akis_sql_string(key);
    return (aw_params){values, 4};
}

static int waiting_events(akis_store *store, const akis_event_record *like, aw_arena *arena,
                          akis_event_records *found, aw_error *err)
{
    aw_value values[4];
    return query_events(store, IN_ORDER("instance = $1 AND status = 'waiting'", UNCLAIMED),
                        addressee(values, &like->instance, like->domain, like->flow, like->key),
                        arena, found, err);
}

static int due_events(akis_store *store, int64_t limit, aw_arena *arena, akis_event_records *found,
                      aw_error *err)
{
    return query_events(store, SELECT_EVENTS " WHERE due_at IS NOT NULL ORDER BY due_at LIMIT $1",
                        AW_PARAMS(aw_int(limit)), arena, found, err);
}

static int list_events(akis_store *store, const akis_event_search *search, aw_arena *arena,
                       akis_event_records *found, aw_error *err)
{
#define PAGE " LIMIT $3 OFFSET $4"
#define OF_STATUS " AND status = coalesce($5, status)"
    /* A range in place of an equality leaves only one index with the right order. */
    static const char all[] =
        SELECT_EVENTS " WHERE domain = $1 AND flow BETWEEN $2 AND $2 ORDER BY flow, number" PAGE;
    static const char by_status[] =
        SELECT_EVENTS " WHERE domain = $1 AND flow = $2"
                      " AND status BETWEEN $5 AND $5 ORDER BY status, number" PAGE;
    static const char by_instance[] = IN_ORDER("domain = $1 AND flow = $2 AND key = $6" OF_STATUS,
                                               "instance = $7 AND domain || '' = $1 AND flow || '' "
                                               "= $2 AND (key = $6) IS NOT TRUE" OF_STATUS) PAGE;
#undef OF_STATUS
#undef PAGE
    akis_id id;
    bool is_id = search->instance && akis_id_parse(aw_str_of(search->instance), &id);
    const aw_value values[] = {akis_sql_string(search->domain),
                               akis_sql_string(search->flow),
                               aw_int(search->limit),
                               aw_int(search->skip),
                               status_value(search->status),
                               akis_sql_string(search->instance),
                               is_id ? akis_sql_id(&id) : aw_null()};
    if (search->instance)
        return query_events(store, by_instance, (aw_params){values, 7}, arena, found, err);
    if (search->status)
        return query_events(store, by_status, (aw_params){values, 5}, arena, found, err);
    return query_events(store, all, (aw_params){values, 4}, arena, found, err);
}

static int event_message(akis_store *store, int64_t number, aw_arena *arena, aw_str *message,
                         aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query_one(
        store, "SELECT message FROM events WHERE number = $1 AND status = 'waiting'",
        AW_PARAMS(aw_int(number)), &rows, err);
    if (rc != AW_OK)
        return rc;
    *message = akis_sql_keep(arena, aw_row(&rows, 0));
    aw_rows_free(&rows);
    return AW_OK;
}

/* One that is dropped is recorded with whatever was wrong with it. */
static void add_new(aw_batch *batch, const akis_event_record *e)
{
    aw_batch_add(batch,
                 "INSERT INTO events (status, domain, flow, transition, instance, key, id, digest,"
                 " fingerprint, reason, received_at, due_at, ended_at, expires_at, size, message)"
                 " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)",
                 AW_PARAMS(status_value(e->status), akis_sql_string(e->domain),
                           akis_sql_string(e->flow), akis_sql_remark(batch, e->transition),
                           akis_sql_id(&e->instance), akis_sql_remark(batch, e->key),
                           akis_sql_remark(batch, e->id), akis_sql_id(&e->digest),
                           akis_sql_id(&e->fingerprint), akis_sql_remark(batch, e->reason),
                           aw_int(e->received_ms), akis_sql_time(e->due_ms),
                           akis_sql_time(e->ended_ms), akis_sql_time(e->expires_ms),
                           aw_int((int64_t)e->message.size), aw_text(e->message)));
}

/* One that expires just as it is being applied has been applied. */
static void add_end(aw_batch *batch, const akis_event_record *e)
{
    aw_batch_add(batch,
                 "UPDATE event_totals SET count = count - 1, bytes = bytes - e.size"
                 " FROM events AS e WHERE e.number = $1 AND e.status = 'waiting'"
                 " AND event_totals.domain = e.domain AND event_totals.flow = e.flow",
                 AW_PARAMS(aw_int(e->number)));
    aw_batch_add(batch,
                 "UPDATE events SET status = $2, reason = $3, ended_at = $4, expires_at = $5,"
                 " due_at = NULL, message = NULL WHERE number = $1 AND status <> 'applied'",
                 AW_PARAMS(aw_int(e->number), status_value(e->status),
                           akis_sql_remark(batch, e->reason), aw_int(e->ended_ms),
                           aw_int(e->expires_ms)));
}

void akis_sql_add_events(aw_batch *batch, const akis_change *change)
{
    const akis_record *r = &change->record;
    aw_value values[4];
    if (change->claims_events)
        aw_batch_add(batch, "UPDATE events SET instance = $1 WHERE " UNCLAIMED,
                     addressee(values, &r->id, r->domain, r->flow, r->key));
    for (size_t i = 0; i < change->events.count; i++)
        (change->events.items[i].number ? add_end : add_new)(batch, &change->events.items[i]);
}

static int put_event(akis_store *store, const akis_event_record *event, akis_event_bounds bounds,
                     aw_error *err)
{
    bool waits = event->status == AKIS_EVENT_WAITING;
    int rc = akis_sql_check_text(store, event->message, err);
    if (rc == AW_OK && waits)
        rc = akis_sql_check_name(store, event->key, err);
    if (rc != AW_OK)
        return rc;
    aw_batch *batch = waits ? akis_sql_begin_in_turn(store) : akis_sql_begin(store);
    if (waits)
        aw_batch_add(batch,
                     "INSERT INTO event_totals (domain, flow, count, bytes) VALUES ($1, $2, 1, $3)"
                     " ON CONFLICT (domain, flow) DO UPDATE"
                     " SET count = event_totals.count + 1, bytes = event_totals.bytes + $3"
                     " WHERE event_totals.count < $4 AND event_totals.bytes + $3 <= $5",
                     AW_PARAMS(akis_sql_string(event->domain), akis_sql_string(event->flow),
                               aw_int((int64_t)event->message.size), aw_int(bounds.count),
                               aw_int(bounds.bytes)));
    add_new(batch, event);
    return akis_sql_end(store, err);
}

static int end_events(akis_store *store, akis_event_records events, aw_error *err)
{
    aw_batch *batch = akis_sql_begin_in_turn(store);
    for (size_t i = 0; i < events.count; i++) {
        if (i)
            aw_batch_guard(batch);
        add_end(batch, &events.items[i]);
    }
    int rc = akis_sql_end(store, err);
    return rc == AKIS_STALE ? AW_OK : rc;
}

void akis_sql_offer_events(akis_store *store)
{
    store->same_events = same_events;
    store->waiting_events = waiting_events;
    store->due_events = due_events;
    store->list_events = list_events;
    store->event_message = event_message;
    store->put_event = put_event;
    store->end_events = end_events;
}
