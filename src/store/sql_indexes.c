/* An index of a data field is rows in `field_values`, one for each instance of its workflow. A real
 * index on an expression would hold up every commit while it was built, and be looked at by the
 * commits of every workflow. These are filled and emptied by the *keeper*, a little in each commit.
 *
 * In `fields`, `filled_to` is the time of creation that filling has come to, and null once it is
 * done. `path` is null while the index is being removed. */
#include "store/sql_indexes.h"

#include "base/error.h"

#include <aw/map.h>

/* Others share each commit, and every entry may cost it a page. */
enum { BATCH_INSTANCES = 32, BATCH_BYTES = 256 * 1024, RETRY_MS = 1000 };

typedef struct akis_index {
    int64_t number;
    const char *domain, *flow;
    aw_str path;
    enum { PLANNED, FILLING, COMPLETE, REMOVING, GONE } stage;
    int64_t filled_ms;
    bool wanted;
    size_t claims;
} field_index;

struct akis_indexes {
    akis_store *store;
    field_index **items; /* By number. */
    size_t count;
    aw_map flows; /* The names of the workflows that have had one. */
    aw_arena arena;
    aw_scope *scope;
    aw_cond changed;
};

static field_index *add_index(akis_indexes *all, int64_t number, const char *domain,
                              const char *flow, aw_str path)
{
    field_index *index = aw_arena_alloc(&all->arena, sizeof *index);
    *index = (field_index){number, aw_arena_dup(&all->arena, aw_str_of(domain)),
                           aw_arena_dup(&all->arena, aw_str_of(flow)),
                           .path = {aw_arena_dup(&all->arena, path), path.size}};
    aw_map_put(&all->flows, aw_str_of(index->flow), index);
    *AW_PUSH(all->items, all->count) = index;
    return index;
}

static bool belongs_to(const field_index *index, const char *domain, const char *flow)
{
    return index->stage < REMOVING && strcmp(index->flow, flow) == 0 &&
           strcmp(index->domain, domain) == 0;
}

static field_index *find(akis_indexes *all, const char *domain, const char *flow, aw_str path)
{
    for (size_t i = 0; i < all->count; i++) {
        if (aw_str_equal(all->items[i]->path, path) && belongs_to(all->items[i], domain, flow))
            return all->items[i];
    }
    return nullptr;
}

void akis_indexes_want(akis_indexes *all, const char *domain, const char *flow, const aw_str *paths,
                       size_t count)
{
    for (size_t i = 0; i < all->count; i++)
        all->items[i]->wanted &= !belongs_to(all->items[i], domain, flow);
    for (size_t i = 0; i < count; i++) {
        int64_t next = all->count ? all->items[all->count - 1]->number + 1 : 1;
        (find(all, domain, flow, paths[i]) ?: add_index(all, next, domain, flow, paths[i]))
            ->wanted = true;
    }
    aw_cond_signal(&all->changed);
}

void akis_indexes_update(akis_indexes *all, aw_batch *batch, const char *flow, const akis_id *id)
{
    if (aw_map_get(&all->flows, aw_str_of(flow)))
        aw_batch_add(batch,
                     "INSERT INTO field_values (instance, field, value, created_at)"
                     " SELECT i.id, f.number, akis_key(" AKIS_SQL_DATA ", f.path), i.created_at"
                     " FROM instances i CROSS JOIN fields f WHERE i.id = $1"
                     " AND f.domain = i.domain AND f.flow = i.flow AND f.path IS NOT NULL"
                     " ON CONFLICT (instance, field) DO UPDATE SET value = excluded.value"
                     " WHERE field_values.value <> excluded.value",
                     AW_PARAMS(akis_sql_id(id)));
}

int64_t akis_index_claim(akis_indexes *all, const akis_search *search, aw_str path,
                         akis_index_claims *claims)
{
    field_index *index = find(all, search->domain, search->flow, path);
    if (!index || index->stage != COMPLETE || !index->wanted)
        return 0;
    index->claims++;
    *AW_PUSH(claims->items, claims->count) = index;
    return index->number;
}

void akis_index_release(akis_indexes *all, akis_index_claims *claims)
{
    for (size_t i = 0; i < claims->count; i++) {
        if (--claims->items[i]->claims == 0 && !claims->items[i]->wanted)
            aw_cond_signal(&all->changed);
    }
    free(claims->items);
}

/* From this commit on, every commit keeps the index up to date. */
static int declare(akis_indexes *all, field_index *index)
{
    int rc = akis_sql_write(all->store,
                            "INSERT INTO fields (number, domain, flow, path, filled_to)"
                            " VALUES ($1, $2, $3, $4, 0)",
                            AW_PARAMS(aw_int(index->number), akis_sql_string(index->domain),
                                      akis_sql_string(index->flow),
                                      aw_blob(index->path.data, index->path.size)),
                            nullptr);
    if (rc == AW_OK)
        index->stage = FILLING;
    return rc;
}

/* All of one workflow's unfinished indexes are filled together. */
typedef struct {
    akis_indexes *all;
    const char *domain, *flow;
    akis_id ids[BATCH_INSTANCES];
    size_t count;
    int64_t bytes;
} filling;

static bool is_part_of(const filling *f, const field_index *index)
{
    return index->stage == FILLING && belongs_to(index, f->domain, f->flow);
}

static int write_gathered(filling *f, aw_value filled_to)
{
    aw_batch *batch = akis_sql_begin(f->all->store);
    aw_batch_add(batch,
                 "UPDATE fields SET filled_to = $3"
                 " WHERE domain = $1 AND flow = $2 AND filled_to IS NOT NULL",
                 AW_PARAMS(akis_sql_string(f->domain), akis_sql_string(f->flow), filled_to));
    for (size_t i = 0; i < f->count; i++)
        akis_indexes_update(f->all, batch, f->flow, &f->ids[i]);
    int rc = akis_sql_end(f->all->store, nullptr);
    f->count = 0;
    f->bytes = 0;
    for (size_t i = 0; rc == AW_OK && i < f->all->count; i++) {
        field_index *index = f->all->items[i];
        if (is_part_of(f, index)) {
            index->filled_ms = filled_to.integer;
            index->stage = filled_to.type == AW_VALUE_NULL ? COMPLETE : FILLING;
        }
    }
    return rc;
}

static int gather(void *arg, const akis_row *row, bool *, aw_error *)
{
    filling *f = arg;
    f->ids[f->count++] = row->hit.id;
    f->bytes += row->values->integer;
    if (f->count < BATCH_INSTANCES && f->bytes < BATCH_BYTES)
        return AW_OK;
    return write_gathered(f, aw_int(row->hit.created_ms)) ?: aw_canceled();
}

static int fill(akis_indexes *all, const field_index *index)
{
    filling f = {all, index->domain, index->flow, .count = 0};
    int64_t from_ms = index->filled_ms;
    for (size_t i = 0; i < all->count; i++) {
        if (is_part_of(&f, all->items[i]) && all->items[i]->filled_ms < from_ms)
            from_ms = all->items[i]->filled_ms;
    }
    aw_arena arena = {};
    akis_condition rest = {.test = AKIS_ALL};
    akis_condition_add_test(&rest, AKIS_WITHIN, (akis_list_field){.column = AKIS_COLUMN_CREATED},
                            AW_PARAMS(aw_int(from_ms), aw_int(INT64_MAX)), &arena);
    akis_search search = {f.domain,
                          f.flow,
                          &rest,
                          .fields = &(akis_sort){.field.column = AKIS_COLUMN_DATA_SIZE},
                          .field_count = 1,
                          .oldest_first = true,
                          .admit = gather,
                          .arg = &f};
    akis_store *store = all->store;
    int rc = store->list(store, &search, &arena, &(akis_hits){}, nullptr)
                 ?: write_gathered(&f, aw_null());
    aw_arena_free(&arena);
    return rc;
}

/* The row in `fields` goes last, so that its number is not used again while entries have it. */
static int remove_index(akis_indexes *all, field_index *index)
{
    aw_params number = AW_PARAMS(aw_int(index->number));
    index->stage = REMOVING;
    int rc = akis_sql_write(all->store, "UPDATE fields SET path = NULL WHERE number = $1", number,
                            nullptr);
    while (rc == AW_OK)
        rc =
            aw_canceled()
                ?: akis_sql_write(all->store,
                                  "DELETE FROM field_values WHERE field = $1 AND instance IN"
                                  " (SELECT instance FROM field_values WHERE field = $1 LIMIT 100)",
                                  number, nullptr);
    if (rc == AKIS_STALE) /* It changed no row. */
        rc = akis_sql_write(all->store, "DELETE FROM fields WHERE number = $1", number, nullptr);
    if (rc != AW_OK && rc != AKIS_STALE)
        return rc;
    index->stage = GONE;
    return AW_OK;
}

/* AW_NOT_FOUND if there is nothing to do. */
static int do_next_job(akis_indexes *all)
{
    field_index *unfilled = nullptr;
    for (size_t i = 0; i < all->count; i++) {
        field_index *index = all->items[i];
        if (!index->wanted && !index->claims && index->stage != GONE)
            return remove_index(all, index);
        if (index->stage == PLANNED)
            return declare(all, index);
        if (index->stage == FILLING)
            unfilled = index;
    }
    return unfilled ? fill(all, unfilled) : AW_NOT_FOUND;
}

static int keep(void *arg)
{
    akis_indexes *all = arg;
    while (aw_canceled() == AW_OK) {
        int rc = do_next_job(all);
        if (rc != AW_OK)
            aw_cond_wait(&all->changed, rc == AW_NOT_FOUND ? AW_FOREVER : RETRY_MS);
    }
    return AW_OK;
}

int akis_indexes_open(akis_store *store, akis_indexes **opened, aw_error *err)
{
    aw_rows rows;
    int rc =
        akis_sql_query(store, "SELECT number, domain, flow, path, filled_to FROM fields ORDER BY 1",
                       AW_NO_PARAMS, &rows, err);
    if (rc != AW_OK)
        return rc;
    akis_indexes *all = *opened = aw_alloc(sizeof *all);
    *all = (akis_indexes){store, .scope = aw_scope_new(), .changed.what = "an index to keep"};
    for (size_t i = 0; i < rows.count; i++) {
        const aw_value *row = aw_row(&rows, i);
        field_index *index =
            add_index(all, row[0].integer, row[1].bytes.data, row[2].bytes.data, row[3].bytes);
        index->wanted = row[3].type != AW_VALUE_NULL;
        index->stage = !index->wanted                 ? REMOVING
                       : row[4].type == AW_VALUE_NULL ? COMPLETE
                                                      : FILLING;
        index->filled_ms = row[4].integer;
    }
    aw_rows_free(&rows);
    if (aw_spawn(all->scope, "index keeper", keep, all) != AW_OK)
        aw_panic("there is no stack for the index keeper");
    return AW_OK;
}

void akis_indexes_close(akis_indexes *all)
{
    if (!all)
        return;
    aw_scope_cancel(all->scope);
    aw_scope_close(all->scope);
    free(all->items);
    aw_map_free(&all->flows);
    aw_arena_free(&all->arena);
    free(all);
}
