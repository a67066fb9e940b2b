/* What the files of SQL share. */
#include "base/aside.h"
#include "base/error.h"
#include "store/sql_text.h"

aw_value akis_sql_id(const akis_id *id)
{
    return akis_id_is_set(id) ? aw_blob(id->bytes, sizeof id->bytes) : (aw_value){};
}

aw_value akis_sql_string(const char *text)
{
    return aw_text(aw_str_of(text));
}

aw_value akis_sql_time(int64_t time_ms)
{
    return time_ms ? aw_int(time_ms) : (aw_value){};
}

akis_id akis_sql_id_of(const aw_value *value)
{
    akis_id id = {};
    if (value->bytes.size == sizeof id.bytes)
        memcpy(id.bytes, value->bytes.data, sizeof id.bytes);
    return id;
}

aw_str akis_sql_keep(aw_arena *arena, const aw_value *value)
{
    aw_str bytes = value->bytes;
    aw_scope *aside = akis_step_aside(bytes.size);
    bytes.data = bytes.data ? aw_arena_dup(arena, bytes) : nullptr;
    akis_step_back(aside);
    return bytes;
}

int akis_sql_query(akis_store *store, const char *sql, aw_params params, aw_rows *rows,
                   aw_error *err)
{
    aw_error cause;
    int rc = aw_db_query(((akis_sql_store *)store)->db, sql, params, rows, &cause);
    if (rc == AW_OK)
        return rc;
    return aw_fail(err, aw_canceled() ?: AKIS_STORE_FAILED, "cannot read the store: %s",
                   cause.message);
}

int akis_sql_look_up(akis_store *store, const char *sql, aw_params params, aw_rows *rows,
                     aw_error *err)
{
    *rows = (aw_rows){};
    return akis_sql_can_hold(store, params) ? akis_sql_query(store, sql, params, rows, err) : AW_OK;
}

int akis_sql_query_one(akis_store *store, const char *sql, aw_params params, aw_rows *rows,
                       aw_error *err)
{
    int rc = akis_sql_look_up(store, sql, params, rows, err);
    if (rc != AW_OK || rows->count)
        return rc;
    aw_rows_free(rows);
    return aw_fail(err, AW_NOT_FOUND, "not found");
}

aw_batch *akis_sql_begin(akis_store *store)
{
    return akis_committer_join(((akis_sql_store *)store)->committer);
}

aw_batch *akis_sql_begin_in_turn(akis_store *store)
{
    aw_batch *batch = akis_sql_begin(store);
    akis_committer_serialize(((akis_sql_store *)store)->committer);
    return batch;
}

int akis_sql_end(akis_store *store, aw_error *err)
{
    return akis_committer_wait(((akis_sql_store *)store)->committer, err);
}

int akis_sql_write(akis_store *store, const char *sql, aw_params params, aw_error *err)
{
    aw_batch_add(akis_sql_begin(store), sql, params);
    return akis_sql_end(store, err);
}

akis_record akis_sql_record(akis_store *store, const aw_value *row, aw_arena *arena)
{
    int64_t owner = row[14].integer, node = ((akis_sql_store *)store)->node;
    aw_value data = row[16];
    while (data.bytes.size && data.bytes.data[data.bytes.size - 1] == ' ')
        data.bytes.size--;
    return (akis_record){
        .id = akis_sql_id_of(&row[0]),
        .definition = akis_sql_id_of(&row[1]),
        .domain = akis_sql_keep(arena, &row[2]).data,
        .flow = akis_sql_keep(arena, &row[3]).data,
        .key = akis_sql_keep(arena, &row[4]).data,
        .state = akis_sql_keep(arena, &row[5]).data,
        .status = row[6].bytes.data[0],
        .revision = row[7].integer,
        .created_ms = row[8].integer,
        .modified_ms = row[9].integer,
        .queued_ms = row[10].integer,
        .due_ms = row[11].integer,
        .details = akis_sql_keep(arena, &row[12]),
        .work = akis_sql_keep(arena, &row[13]),
        .data = akis_sql_keep(arena, &data),
        .owner = owner == node ? AKIS_OURS
                 : owner       ? AKIS_ANOTHERS
                               : AKIS_NOBODYS,
        .is_orphan = row[15].integer != 0,
    };
}
