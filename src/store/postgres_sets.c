#include "store/postgres_sets.h"

#include "base/aside.h"
#include "store/postgres_array.h"

#include <aw/map.h>

/* The rows `c` of a set. The first columns are the same in all, and then come the parameters of a
 * record: see akis_sql_record_values. $1 is the node. */
enum { TICKET, JOURNAL, HISTORY, CLEARS_JOURNAL, FIRST_OF_RECORD };
enum { MOST_COLUMNS = FIRST_OF_RECORD + AKIS_SQL_RECORD_VALUES };

/* clang-format off */
#define ENTRY_COLUMNS(X)                                                                           \
    X(2, BIGINT, ticket) X(3, TEXT, entry) X(4, TEXT, events) X(5, BIGINT, clears_journal)         \
    X(6, BYTEA, id) X(7, BIGINT, revision)
#define UPDATE_COLUMNS(X)                                                                          \
    ENTRY_COLUMNS(X) X(8, TEXT, state) X(9, TEXT, status) X(10, BIGINT, modified_at)               \
    X(11, BIGINT, queued_at) X(12, BIGINT, due_at) X(13, TEXT, details) X(14, TEXT, work)          \
    X(15, TEXT, data) X(16, BYTEA, branch) X(17, TEXT, stage) X(18, BIGINT, effective_type)        \
    X(19, BIGINT, effective_subtype) X(20, BIGINT, completed_at) X(21, BIGINT, owner)
#define INSERT_COLUMNS(X)                                                                          \
    UPDATE_COLUMNS(X) X(22, TEXT, key) X(23, TEXT, domain) X(24, TEXT, flow)                       \
    X(25, BYTEA, definition) X(26, BIGINT, created_at) X(27, TEXT, type) X(28, BYTEA, parent)      \
    X(29, BIGINT, borrows_key) X(30, BIGINT, keeps_key)

#define TYPE(number, type, name) AKIS_##type,
static const akis_element types[] = {INSERT_COLUMNS(TYPE)};
static_assert(AW_COUNT(types) == MOST_COLUMNS);

#define UNNEST(number, type, name) ", unnest($" #number "::" #type "[]) AS " #name
#define WITH_ROWS(COLUMNS) "WITH c AS (SELECT $1::bigint AS node" COLUMNS(UNNEST) "), "

/* `done` has the ids of those that were not stale. With IS, they are looked up in a hash table,
 * where a join that was planned for ten rows would compare every pair. */
#define IS_DONE "(id IN (SELECT id FROM done)) IS TRUE"
#define ADD_HISTORY                                                                                \
    ", told AS (INSERT INTO history (instance, revision, events)"                                  \
    " SELECT id, revision, events FROM c WHERE events IS NOT NULL AND " IS_DONE ")"
#define ADD_ENTRIES                                                                                \
    ", noted AS (INSERT INTO journal (instance, entry)"                                            \
    " SELECT id, entry FROM c WHERE entry IS NOT NULL AND " IS_DONE ")"
#define DELETE_WHERE(table, condition)                                                             \
    "(DELETE FROM " table " WHERE instance = ANY (ARRAY(SELECT id FROM c WHERE " condition         \
    " AND " IS_DONE ")))"
#define REFUSE_THE_REST " SELECT akis_refuse($1, array_agg(ticket::int)) FROM c WHERE NOT " IS_DONE

static const char entries[] =
    WITH_ROWS(ENTRY_COLUMNS)
    "done AS (SELECT id FROM c WHERE revision = (SELECT revision FROM instances WHERE id = c.id))"
    ADD_ENTRIES REFUSE_THE_REST;

/* With ANY, the only way to join is to look each id up in the primary key. Work that goes on at
 * the same node keeps its place in the queue, so that most commits of a run touch no index. */
static const char updates[] =
    WITH_ROWS(UPDATE_COLUMNS)
    "done AS (UPDATE instances i SET revision = c.revision, state = c.state,"
    " effective_state = c.state, status = c.status, effective_status = c.status,"
    " queued_at = CASE i.owner WHEN c.owner THEN coalesce(i.queued_at, c.queued_at)"
    " ELSE c.queued_at END, modified_at = c.modified_at, due_at = c.due_at, details = c.details,"
    " work = c.work, data = coalesce(c.data, i.data), branch = c.branch, stage = c.stage,"
    " effective_type = c.effective_type, effective_subtype = c.effective_subtype,"
    " completed_at = c.completed_at, owner = c.owner, orphaned = NULL FROM c"
    " WHERE i.id = ANY (ARRAY[c.id]) AND c.revision - i.revision = 1 RETURNING i.id)"
    ", shrunk AS " DELETE_WHERE("documents", "data IS NOT NULL")
    ", cleared AS " DELETE_WHERE("journal", "clears_journal = 1")
    ADD_HISTORY ADD_ENTRIES REFUSE_THE_REST;

/* The unique index keeps out all that want a key which is held, but those that have completed. */
static const char inserts[] =
    WITH_ROWS(INSERT_COLUMNS)
    "done AS (INSERT INTO instances (" AKIS_SQL_RECORD_COLUMNS ")"
    " SELECT id, revision, state, state, status, status, modified_at, queued_at, due_at, details,"
    " work, data, branch, stage, effective_type, effective_subtype, completed_at, owner, key,"
    " domain, flow, definition, created_at, type, parent, borrows_key, keeps_key FROM c"
    " WHERE key IS NULL OR borrows_key = 1 OR status <> 'C' OR (SELECT id FROM instances"
    " WHERE domain = c.domain AND flow = c.flow AND key = c.key AND " AKIS_SQL_HOLDS_KEY ") IS NULL"
    " ON CONFLICT DO NOTHING RETURNING id)"
    ADD_HISTORY ADD_ENTRIES REFUSE_THE_REST;
/* clang-format on */

enum { ENTRIES, UPDATES, INSERTS, SET_COUNT };

static const struct {
    const char *sql;
    size_t record_values;
} kinds[SET_COUNT] = {
    [ENTRIES] = {entries, 2},
    [UPDATES] = {updates, AKIS_SQL_CHANGING_VALUES},
    [INSERTS] = {inserts, AKIS_SQL_RECORD_VALUES},
};

typedef struct {
    aw_buf columns[MOST_COLUMNS];
    aw_map ids; /* Their writers are waiting, so they stay where they are. */
} set;

struct akis_sets {
    akis_gatherer gatherer;
    akis_sql_store *sql;
    set items[SET_COUNT];
    int64_t last_known; /* The least of any commit's, or INT64_MAX: see sql_indexes.h. */
};

static void add_set(akis_sets *sets, size_t kind, aw_batch *batch)
{
    set *s = &sets->items[kind];
    aw_value params[1 + MOST_COLUMNS] = {aw_int(sets->sql->node)};
    size_t columns = FIRST_OF_RECORD + kinds[kind].record_values;
    for (size_t i = 0; i < columns; i++) {
        aw_value *array = &params[1 + i];
        *array = akis_array_finish(&s->columns[i], types[i], s->ids.count);
        array->bytes.data = aw_arena_dup(aw_batch_arena(batch), array->bytes);
    }
    aw_batch_add(batch, kinds[kind].sql, (aw_params){params, 1 + columns});
}

static void seal(akis_gatherer *gatherer, aw_batch *batch)
{
    akis_sets *sets = AW_CONTAINER(gatherer, akis_sets, gatherer);
    for (size_t kind = 0; kind < SET_COUNT; kind++) {
        set *s = &sets->items[kind];
        if (batch && s->ids.count)
            add_set(sets, kind, batch);
        for (size_t i = 0; i < MOST_COLUMNS; i++)
            aw_buf_free(&s->columns[i]);
        aw_map_free(&s->ids);
        *s = (set){};
    }
    if (batch && sets->last_known != INT64_MAX)
        akis_spoil_unknown_indexes(batch, sets->last_known);
    sets->last_known = INT64_MAX;
}

/* A large write would be copied several times on the loop, and gains nothing. An instance is in a
 * set only once, or `done` would not tell which of its writes had passed. */
static bool add_row(akis_sets *sets, size_t kind, const akis_id *id, aw_value row[MOST_COLUMNS])
{
    set *s = &sets->items[kind];
    size_t columns = FIRST_OF_RECORD + kinds[kind].record_values, bytes = 0;
    for (size_t i = 0; i < columns; i++)
        bytes += row[i].bytes.size;
    if (bytes >= AKIS_LARGE_BYTES || aw_map_get(&s->ids, akis_id_bytes(id)))
        return false;

    row[TICKET] = aw_int((int64_t)akis_committer_enlist(sets->sql->committer, &sets->gatherer));
    for (size_t i = 0; i < columns; i++)
        akis_array_add(&s->columns[i], row[i]);
    aw_map_put(&s->ids, akis_id_bytes(id), s);
    return true;
}

bool akis_sets_take_commit(akis_sets *sets, const akis_change *change,
                           const akis_index_entries *indexed)
{
    aw_value row[MOST_COLUMNS] = {[JOURNAL] = aw_text(change->journal),
                                  [HISTORY] = aw_text(change->history),
                                  [CLEARS_JOURNAL] = aw_int(change->clears_journal)};
    akis_sql_record_values(sets->sql, change, &row[FIRST_OF_RECORD]);
    size_t kind = change->record.revision == 1 ? INSERTS : UPDATES;
    if (indexed->count || !add_row(sets, kind, &change->record.id, row))
        return false;
    if (indexed->record && indexed->last_known < sets->last_known)
        sets->last_known = indexed->last_known;
    return true;
}

bool akis_sets_take_entry(akis_sets *sets, const akis_id *id, int64_t revision, aw_str entry)
{
    aw_value row[MOST_COLUMNS] = {
        [JOURNAL] = aw_text(entry), [FIRST_OF_RECORD] = akis_sql_id(id), aw_int(revision)};
    return add_row(sets, ENTRIES, id, row);
}

akis_sets *akis_sets_new(akis_sql_store *sql)
{
    akis_sets *sets = aw_alloc(sizeof *sets);
    *sets = (akis_sets){{seal}, sql, .last_known = INT64_MAX};
    return sets;
}
