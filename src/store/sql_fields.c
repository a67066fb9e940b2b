/* Follows the table `fields`, and brings it into line with what this node wants. */
#include "store/sql_fields.h"

#include "base/error.h"

akis_indexed_flow *akis_find_indexed_flow(const akis_indexes *all, const char *domain,
                                          const char *flow)
{
    akis_indexed_flow *found = aw_map_get(&all->by_name, aw_str_of(flow));
    while (found && strcmp(found->domain, domain) != 0)
        found = found->namesake;
    return found;
}

const akis_index *akis_find_index(const akis_indexed_flow *flow, aw_str path)
{
    for (size_t i = 0; flow && i < flow->index_count; i++) {
        if (flow->indexes[i].path.data && aw_str_equal(flow->indexes[i].path, path))
            return &flow->indexes[i];
    }
    return nullptr;
}

static akis_indexed_flow *note_flow(akis_indexes *all, const char *domain, const char *name)
{
    akis_indexed_flow *flow = akis_find_indexed_flow(all, domain, name);
    if (flow)
        return flow;
    flow = *AW_PUSH(all->flows, all->flow_count) = aw_arena_alloc(&all->arena, sizeof *flow);
    flow->domain = aw_arena_dup(&all->arena, aw_str_of(domain));
    flow->flow = aw_arena_dup(&all->arena, aw_str_of(name));
    flow->namesake = aw_map_get(&all->by_name, aw_str_of(name));
    aw_map_put(&all->by_name, aw_str_of(flow->flow), flow);
    return flow;
}

static aw_str keep(akis_indexes *all, aw_str path)
{
    return path.data ? (aw_str){aw_arena_dup(&all->arena, path), path.size} : path;
}

static akis_index *note_index(akis_indexes *all, akis_indexed_flow *flow, int64_t number,
                              aw_str path)
{
    for (size_t i = 0; i < flow->index_count; i++) {
        if (flow->indexes[i].number == number)
            return &flow->indexes[i];
    }
    akis_index *index = AW_PUSH(flow->indexes, flow->index_count);
    *index = (akis_index){number, .turn = -1, .path = keep(all, path), .votes = -1};
    all->last_known = number > all->last_known ? number : all->last_known;
    return index;
}

static void note_row(akis_indexes *all, const aw_value *row)
{
    akis_indexed_flow *flow = note_flow(all, row[1].bytes.data, row[2].bytes.data);
    akis_index *index = note_index(all, flow, row[0].integer, row[3].bytes);
    int64_t filled_ms = row[4].type == AW_VALUE_NULL ? AKIS_INDEX_DONE : row[4].integer;
    if (filled_ms != index->filled_ms || row[5].integer != index->turn)
        index->moved_ns = aw_now_ns();
    if (row[6].integer != index->votes)
        index->voted_ns = aw_now_ns();
    if (row[3].type == AW_VALUE_NULL)
        index->path = (aw_str){};
    index->filled_ms = filled_ms;
    index->turn = row[5].integer;
    index->votes = row[6].integer;
}

int akis_refresh_indexes(akis_indexes *all, aw_error *err)
{
    aw_rows rows;
    int rc = akis_sql_query(
        &all->sql->store,
        "SELECT number, domain, flow, path, filled_to, turn, votes FROM fields ORDER BY number",
        AW_NO_PARAMS, &rows, err);
    if (rc != AW_OK)
        return rc;
    for (size_t i = 0; i < rows.count; i++)
        note_row(all, aw_row(&rows, i));
    aw_rows_free(&rows);
    aw_cond_signal(&all->refreshed);
    return AW_OK;
}

void akis_stir_indexes(akis_indexes *all)
{
    all->is_stirred = true;
    aw_cond_signal(&all->stirred);
}

static akis_wish *find_wish(const akis_indexed_flow *flow, aw_str path)
{
    for (size_t i = 0; i < flow->wish_count; i++) {
        if (aw_str_equal(flow->wishes[i].path, path))
            return &flow->wishes[i];
    }
    return nullptr;
}

void akis_indexes_want(akis_indexes *all, const char *domain, const char *name, const aw_str *paths,
                       size_t count)
{
    akis_indexed_flow *flow = note_flow(all, domain, name);
    flow->is_known = true;
    for (size_t i = 0; i < flow->wish_count; i++)
        flow->wishes[i].stands = false;
    for (size_t i = 0; i < count; i++) {
        akis_wish *wish = find_wish(flow, paths[i]);
        if (wish)
            wish->stands = true;
        else
            *AW_PUSH(flow->wishes, flow->wish_count) = (akis_wish){keep(all, paths[i]), true};
    }
    if (count || flow->index_count)
        akis_stir_indexes(all);
}

/* Whether it wrote or another node came first, the table is worth reading again. */
static int amend(akis_indexes *all, const char *sql, aw_params params)
{
    int rc = aw_canceled() ?: akis_sql_write(&all->sql->store, sql, params, nullptr);
    all->is_stirred = true;
    return rc == AKIS_STALE ? AW_OK : rc;
}

/* Two nodes that do this at once pick the same number, so only one succeeds. */
static int declare(akis_indexes *all, const akis_indexed_flow *flow, aw_str path)
{
    return amend(all,
                 "INSERT INTO fields (number, domain, flow, path, filled_to, turn, votes)"
                 " SELECT (SELECT coalesce(max(number), 0) + 1 FROM fields), $1, $2, $3, $4, 0, 0"
                 " WHERE NOT EXISTS (SELECT 1 FROM fields WHERE domain = $1 AND flow = $2"
                 " AND path = $3) ON CONFLICT DO NOTHING",
                 AW_PARAMS(akis_sql_string(flow->domain), akis_sql_string(flow->flow),
                           aw_blob(path.data, path.size), aw_int(AKIS_INDEX_SPOILT)));
}

/* Nodes may have different definitions. So one that does not want an index only proposes to retire
 * it, and does so if none that wants it has objected in time. */
static int vote(akis_indexes *all, const akis_indexed_flow *flow, const akis_index *index)
{
    const akis_wish *wish = find_wish(flow, index->path);
    bool is_wanted = wish && wish->stands, is_proposed = index->votes % 2;
    bool is_carried = !akis_indexes_are_shared(all) ||
                      (is_proposed && aw_ms_since(index->voted_ns) > AKIS_FIELDS_PATIENCE_MS);
    if (!is_wanted && is_carried)
        return amend(
            all,
            "UPDATE fields SET path = NULL, filled_to = $3, turn = turn + 1"
            " WHERE number = $1 AND votes = $2 AND path IS NOT NULL",
            AW_PARAMS(aw_int(index->number), aw_int(index->votes), aw_int(AKIS_INDEX_SPOILT)));
    if (is_wanted != is_proposed)
        return AW_OK;
    return amend(all, "UPDATE fields SET votes = votes + 1 WHERE number = $1 AND votes = $2",
                 AW_PARAMS(aw_int(index->number), aw_int(index->votes)));
}

static int press_wishes(akis_indexes *all, const akis_indexed_flow *flow)
{
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && flow->is_known && i < flow->index_count; i++) {
        if (flow->indexes[i].path.data)
            rc = vote(all, flow, &flow->indexes[i]);
    }
    for (size_t i = 0; rc == AW_OK && i < flow->wish_count; i++) {
        if (flow->wishes[i].stands && !akis_find_index(flow, flow->wishes[i].path))
            rc = declare(all, flow, flow->wishes[i].path);
    }
    return rc;
}

static int follow(void *arg)
{
    akis_indexes *all = arg;
    while (aw_canceled() == AW_OK) {
        if (!all->is_stirred)
            aw_cond_wait(&all->stirred,
                         akis_indexes_are_shared(all) ? AKIS_FIELDS_TICK_MS : AW_FOREVER);
        all->is_stirred = false;
        int rc = akis_refresh_indexes(all, nullptr);
        for (size_t i = 0; rc == AW_OK && i < all->flow_count; i++)
            rc = press_wishes(all, all->flows[i]);
        if (rc != AW_OK) {
            all->is_stirred = true;
            aw_sleep(AKIS_FIELDS_TICK_MS);
        }
    }
    return AW_OK;
}

int akis_indexes_open(akis_sql_store *sql, aw_error *err)
{
    akis_indexes *all = sql->indexes = aw_alloc(sizeof *all);
    *all = (akis_indexes){sql, .scope = aw_scope_new(), .stirred.what = "a change of indexes",
                          .refreshed.what = "an index to fill"};
    int rc = akis_refresh_indexes(all, err);
    if (rc == AW_OK && (aw_spawn(all->scope, "index watcher", follow, all) != AW_OK ||
                        aw_spawn(all->scope, "index filler", akis_fill_indexes, all) != AW_OK))
        aw_panic("there is no stack for the tasks of the indexes");
    return rc;
}

void akis_indexes_close(akis_sql_store *sql)
{
    akis_indexes *all = sql->indexes;
    if (!all)
        return;
    aw_scope_cancel(all->scope);
    aw_scope_close(all->scope);
    for (size_t i = 0; i < all->flow_count; i++) {
        free(all->flows[i]->indexes);
        free(all->flows[i]->wishes);
    }
    free(all->flows);
    aw_map_free(&all->by_name);
    aw_arena_free(&all->arena);
    free(all);
    sql->indexes = nullptr;
}
