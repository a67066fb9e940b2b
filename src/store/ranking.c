#include "store/ranking.h"

#include "base/aside.h"

int akis_compare_rows(const akis_search *search, const akis_row *a, const akis_row *b)
{
    for (size_t i = 0; i < search->order_count; i++) {
        int order = akis_compare_values(&a->values[i], &b->values[i]);
        if (order)
            return (order > 0) == search->fields[i].descending ? -1 : 1;
    }
    return search->oldest_first ? akis_compare_ages(&a->hit, &b->hit)
                                : akis_compare_ages(&b->hit, &a->hit);
}

static bool precedes(const akis_search *search, const akis_row *a, const akis_row *b)
{
    return akis_compare_rows(search, a, b) < 0;
}

const akis_row *akis_ranking_last(const akis_ranking *ranking)
{
    const akis_search *search = ranking->search;
    return search->limit && ranking->count == search->skip + search->limit ? *ranking->heap
                                                                           : nullptr;
}

bool akis_ranking_has_room_for(const akis_ranking *ranking, const akis_row *row)
{
    const akis_row *last = akis_ranking_last(ranking);
    return !last || precedes(ranking->search, row, last);
}

bool akis_ranking_has(const akis_ranking *ranking, const akis_id *id)
{
    return aw_map_get(&ranking->ids, akis_id_bytes(id));
}

/* What the order needs of a row, in one block. */
static akis_row *copy_row(const akis_row *row, size_t value_count)
{
    size_t size = sizeof *row + value_count * sizeof(aw_value);
    for (size_t i = 0; i < value_count; i++)
        size += row->values[i].bytes.size;
    akis_row *copy = aw_alloc(size);
    aw_value *values = (aw_value *)(copy + 1);
    char *bytes = (char *)(values + value_count);
    for (size_t i = 0; i < value_count; bytes += values[i++].bytes.size) {
        values[i] = row->values[i];
        if (values[i].bytes.data)
            values[i].bytes.data = memcpy(bytes, values[i].bytes.data, values[i].bytes.size);
    }
    *copy = (akis_row){.hit = row->hit, .values = values};
    return copy;
}

static void drop_last(akis_ranking *ranking)
{
    akis_row **heap = ranking->heap, *last = heap[0], *moved = heap[--ranking->count];
    size_t at = 0;
    for (size_t child = 1; child < ranking->count; at = child, child = 2 * child + 1) {
        if (child + 1 < ranking->count && precedes(ranking->search, heap[child], heap[child + 1]))
            child++;
        if (!precedes(ranking->search, moved, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    aw_map_remove(&ranking->ids, akis_id_bytes(&last->hit.id));
    free(last);
}

void akis_ranking_add(akis_ranking *ranking, const akis_row *row)
{
    if (akis_ranking_last(ranking))
        drop_last(ranking);
    akis_row *copy = copy_row(row, ranking->search->order_count);
    aw_map_put(&ranking->ids, akis_id_bytes(&copy->hit.id), copy);

    size_t at = ranking->count;
    AW_PUSH(ranking->heap, ranking->count);
    for (; at && precedes(ranking->search, ranking->heap[(at - 1) / 2], copy); at = (at - 1) / 2)
        ranking->heap[at] = ranking->heap[(at - 1) / 2];
    ranking->heap[at] = copy;
}

akis_hits akis_ranking_finish(akis_ranking *ranking, aw_arena *arena)
{
    size_t skip = ranking->search->skip;
    akis_hits hits = {.count = ranking->count > skip ? ranking->count - skip : 0};
    hits.items = aw_arena_alloc(arena, hits.count * sizeof *hits.items);
    aw_scope *aside = akis_step_aside(ranking->count * sizeof(akis_row));
    for (size_t i = hits.count; i-- > 0; drop_last(ranking))
        hits.items[i] = ranking->heap[0]->hit;
    for (size_t i = 0; i < ranking->count; i++)
        free(ranking->heap[i]);
    free(ranking->heap);
    aw_map_free(&ranking->ids);
    akis_step_back(aside);
    return hits;
}
