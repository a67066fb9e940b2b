/* What the tests of the databases share. Each has a table t with a key n. */
#pragma once

#include "harness.h"

#define ENDLESS "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT 1 FROM c) SELECT max(x) FROM c"

static const char insert[] = "INSERT INTO t (n) VALUES ($1)";

static inline void execute(aw_db *db, const char *sql)
{
    aw_error err;
    if (aw_db_execute(db, sql, AW_NO_PARAMS, nullptr, &err) != AW_OK)
        fail_msg("%s: %s", sql, err.message);
}

static inline int add_key(aw_db *db, int64_t key)
{
    return aw_db_execute(db, insert, AW_PARAMS(aw_int(key)), nullptr, nullptr);
}

static inline aw_txn *begin_with_key(aw_db *db, int64_t key)
{
    aw_txn *txn = nullptr;
    assert_ok(aw_db_begin(db, &txn, nullptr));
    assert_ok(aw_txn_query(txn, insert, AW_PARAMS(aw_int(key)), nullptr, nullptr));
    return txn;
}

static inline int64_t query_int(aw_db *db, const char *sql)
{
    aw_rows rows;
    aw_error err;
    if (aw_db_query(db, sql, AW_NO_PARAMS, &rows, &err) != AW_OK)
        fail_msg("%s: %s", sql, err.message);
    int64_t value = aw_row(&rows, 0)->integer;
    aw_rows_free(&rows);
    return value;
}

/* `expected` is like "1 2 3". */
static inline void expect_keys(aw_db *db, const char *expected)
{
    aw_rows rows;
    aw_buf keys = {};
    assert_ok(aw_db_query(db, "SELECT n FROM t ORDER BY n", AW_NO_PARAMS, &rows, nullptr));
    for (size_t i = 0; i < rows.count; i++)
        aw_buf_printf(&keys, i ? " %d" : "%d", (int)aw_row(&rows, i)->integer);
    assert_string_equal(aw_buf_str(&keys).data, expected);
    aw_buf_free(&keys);
    aw_rows_free(&rows);
}

static inline void expect_same(const aw_value *value, aw_value expected)
{
    assert_int_equal(value->type, expected.type);
    assert_int_equal(value->integer, expected.integer);
    assert_true(value->real == expected.real);
    assert_true(aw_str_equal(value->bytes, expected.bytes));
}

/* A call that runs beside the test, in a scope of its own. */
typedef struct {
    aw_db *db;
    const char *sql;
    int (*run)(aw_db *db, const char *sql, aw_params params, aw_rows *rows, aw_error *err);
    aw_scope *scope;
    int rc;
    bool ended;
} side_call;

static inline int run_side_call(void *arg)
{
    side_call *call = arg;
    call->rc = call->run(call->db, call->sql, AW_NO_PARAMS, nullptr, nullptr);
    call->ended = true;
    return AW_OK;
}

static inline void start_call(side_call *call)
{
    call->scope = aw_scope_new();
    assert_ok(aw_spawn(call->scope, "side call", run_side_call, call));
}

static inline int await_call(side_call *call)
{
    aw_scope_close(call->scope);
    return call->rc;
}

static inline int cancel_call(side_call *call)
{
    aw_scope_cancel(call->scope);
    return await_call(call);
}
