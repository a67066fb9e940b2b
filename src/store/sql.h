/* The store on any SQL database that libaw drives. Opening it is the driver's.
 *
 * PostgreSQL wants a statement to use every parameter that it is given, in a place that tells its
 * type. */
#pragma once

#include "store/committer.h"
#include "store/store.h"

/* What cannot be said in the same way to every database. */
typedef struct akis_sql_dialect {
    bool is_postgres;
    void (*add_document)(aw_batch *batch, aw_value id, aw_str data);
} akis_sql_dialect;

typedef struct akis_sql_store {
    akis_store store;
    const akis_sql_dialect *dialect;
    aw_db *db;
    akis_committer *committer;
    struct akis_lists *lists;
    struct akis_indexes *indexes;
    struct akis_sets *sets; /* On PostgreSQL. */
    int64_t node;           /* In a cluster, this node's number under its present lease. */
    int64_t last_letter;    /* Without one. */
} akis_sql_store;

/* Fills in the store's functions, but for `close`. */
void akis_sql_store_init(akis_sql_store *sql);

/* Each fills in its part of the store. */
void akis_sql_offer_writes(akis_store *store);
void akis_sql_offer_values(akis_store *store);
void akis_sql_offer_events(akis_store *store);

/* sql_events.c. The part of a commit that concerns events. */
void akis_sql_add_events(aw_batch *batch, const akis_change *change);

/* sql_support.c. An id that is unset, a string that is null and a time of zero are all null. */
aw_value akis_sql_id(const akis_id *id);
aw_value akis_sql_string(const char *text);
aw_value akis_sql_time(int64_t time_ms);
akis_id akis_sql_id_of(const aw_value *value);
aw_str akis_sql_keep(aw_arena *arena, const aw_value *value);

/* The second and third are for a query that looks for its parameters, which may then hold any
 * bytes. The third gives AW_NOT_FOUND in place of no rows. */
int akis_sql_query(akis_store *store, const char *sql, aw_params params, aw_rows *rows,
                   aw_error *err);
int akis_sql_look_up(akis_store *store, const char *sql, aw_params params, aw_rows *rows,
                     aw_error *err);
int akis_sql_query_one(akis_store *store, const char *sql, aw_params params, aw_rows *rows,
                       aw_error *err);

/* As akis_committer_join and akis_committer_wait. The third is both, for one statement. */
aw_batch *akis_sql_begin(akis_store *store);
int akis_sql_end(akis_store *store, aw_error *err);
int akis_sql_write(akis_store *store, const char *sql, aw_params params, aw_error *err);

/* For a write that touches rows which other nodes may be writing too. In a cluster, batches with
 * such writes take turns, as all of SQLite's do. */
aw_batch *akis_sql_begin_in_turn(akis_store *store);

/* sql_writes.c. The values of a row of `instances`, in the order of these columns, but that the
 * state and the status are given once. The first sixteen are those that every commit writes. */
enum { AKIS_SQL_CHANGING_VALUES = 16, AKIS_SQL_RECORD_VALUES = 25 };
void akis_sql_record_values(const akis_sql_store *sql, const akis_change *change,
                            aw_value values[AKIS_SQL_RECORD_VALUES]);
#define AKIS_SQL_RECORD_COLUMNS                                                                    \
    "id, revision, state, effective_state, status, effective_status, modified_at, queued_at,"      \
    " due_at, details, work, data, branch, stage, effective_type, effective_subtype, "             \
    "completed_at,"                                                                                \
    " owner, key, domain, flow, definition, created_at, type, parent, borrows_key, keeps_key"

/* Reads a row of these columns, whose last is AKIS_SQL_DATA or "NULL". */
akis_record akis_sql_record(akis_store *store, const aw_value *row, aw_arena *arena);
#define AKIS_SQL_RECORD(data)                                                                      \
    "id, definition, domain, flow, key, state, status, revision, created_at, modified_at,"         \
    " queued_at, due_at, details, work, owner, orphaned, " data

/* The data of the instance `i`, perhaps with spaces after it. Large data is in `documents`. */
#define AKIS_SQL_DATA                                                                              \
    "CASE i.data WHEN '' THEN (SELECT data FROM documents WHERE instance = i.id) ELSE i.data END"

#define AKIS_SQL_PUT_DOCUMENT(data)                                                                \
    "INSERT INTO documents (instance, data) VALUES ($1, " data ")"                                 \
    " ON CONFLICT (instance) DO UPDATE SET data = excluded.data"

/* Among those that have had a key, an instance ranks by its id, but whoever holds the key has the
 * one empty rank. So a single index both finds them all, and allows one holder. */
#define AKIS_SQL_KEY_RANK                                                                          \
    "(CASE WHEN (status <> 'C' OR keeps_key = 1) AND borrows_key = 0 THEN '' ELSE id END)"
#define AKIS_SQL_HOLDS_KEY AKIS_SQL_KEY_RANK " = ''"
