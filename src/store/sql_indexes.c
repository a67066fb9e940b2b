#include "store/sql_indexes.h"

#include "base/aside.h"
#include "store/examine.h"
#include "store/sql_fields.h"

typedef struct akis_index_entry {
    int64_t number;
    akis_list_field field;
    aw_value key;
} entry;

aw_value akis_as_indexed(aw_value key)
{
    if (key.bytes.size > AKIS_INDEXED_KEY_BYTES)
        key.bytes.size = AKIS_INDEXED_KEY_BYTES;
    return key;
}

static void work_out_keys(akis_index_entries *entries)
{
    aw_scope *aside = akis_step_aside(entries->record->data.size);
    akis_specimen specimen = {.data = akis_doc_of(entries->record->data)};
    for (entry *e = entries->items; e < entries->items + entries->count; e++) {
        e->key = akis_as_indexed(akis_field_of(&specimen, &e->field));
        e->key.bytes = akis_sql_keep(&entries->arena, &e->key);
    }
    akis_doc_unref(specimen.data);
    aw_buf_free(&specimen.scratch);
    akis_step_back(aside);
}

akis_index_entries akis_index_entries_of(akis_indexes *all, const akis_record *record)
{
    if (!record->data.data && record->revision > 1)
        return (akis_index_entries){};
    const akis_indexed_flow *flow = akis_find_indexed_flow(all, record->domain, record->flow);
    akis_index_entries entries = {record, .last_known = all->last_known};
    if (!flow || (!flow->index_count && !flow->wish_count))
        return akis_indexes_are_shared(all) ? entries : (akis_index_entries){};

    entries.items = aw_arena_alloc(&entries.arena, flow->index_count * sizeof(entry));
    for (size_t i = 0; i < flow->index_count; i++) {
        const akis_index *index = &flow->indexes[i];
        if (index->path.data)
            entries.items[entries.count++] =
                (entry){index->number, .field = {AKIS_COLUMN_DATA, index->path}};
    }
    if (entries.count)
        work_out_keys(&entries);
    return entries;
}

void akis_spoil_unknown_indexes(aw_batch *batch, int64_t last_known)
{
    aw_batch_add(batch,
                 "UPDATE fields SET filled_to = $2, turn = turn + 1"
                 " WHERE number > $1 AND path IS NOT NULL AND coalesce(filled_to, 0) <> $2",
                 AW_PARAMS(aw_int(last_known), aw_int(AKIS_INDEX_SPOILT)));
}

void akis_add_index_entries(aw_batch *batch, const akis_index_entries *entries)
{
    const akis_record *record = entries->record;
    if (!record)
        return;
    akis_spoil_unknown_indexes(batch, entries->last_known);
    for (size_t i = 0; i < entries->count; i++)
        aw_batch_add(batch,
                     "INSERT INTO field_values (instance, field, created_at, value)"
                     " SELECT $1, number, $3, $4 FROM fields WHERE number = $2 AND path IS NOT NULL"
                     " ON CONFLICT (instance, field) DO UPDATE SET value = excluded.value"
                     " WHERE field_values.value <> excluded.value",
                     AW_PARAMS(akis_sql_id(&record->id), aw_int(entries->items[i].number),
                               aw_int(record->created_ms), entries->items[i].key));
}

akis_index_ref akis_index_of(const akis_indexes *all, const akis_search *search,
                             const akis_list_field *field)
{
    if (field->column != AKIS_COLUMN_DATA)
        return (akis_index_ref){};
    const akis_index *index =
        akis_find_index(akis_find_indexed_flow(all, search->domain, search->flow), field->path);
    if (!index || index->filled_ms != AKIS_INDEX_DONE)
        return (akis_index_ref){};
    return (akis_index_ref){index->number, index->turn};
}

int akis_index_check(akis_indexes *all, akis_index_ref index, bool *is_void, aw_error *err)
{
    if (!index.number)
        return AW_OK;
    aw_rows rows;
    int rc =
        akis_sql_query(&all->sql->store, "SELECT 1 FROM fields WHERE number = $1 AND turn = $2",
                       AW_PARAMS(aw_int(index.number), aw_int(index.turn)), &rows, err);
    if (rc != AW_OK)
        return rc;
    *is_void = !rows.count;
    aw_rows_free(&rows);
    if (*is_void)
        akis_stir_indexes(all);
    return AW_OK;
}
