#include "harness.h"

static char folder[32];

static aw_db *open_with_table(void)
{
    snprintf(folder, sizeof folder, "/tmp/aw-test-XXXXXX");
    assert_non_null(mkdtemp(folder));
    char *path = aw_format("%s/test.db", folder);
    aw_db *db = NULL;
    assert_ok(aw_sqlite_open(path, 2, &db, NULL));
    free(path);

    aw_batch *batch = aw_batch_new();
    aw_batch_add(batch, "CREATE TABLE t (n INTEGER PRIMARY KEY, v)", AW_NO_PARAMS);
    assert_ok(aw_db_transact(db, batch, NULL));
    aw_batch_free(batch);
    return db;
}

static void expect_keys_and_close(aw_db *db, const char *expected)
{
    aw_rows rows;
    assert_ok(
        aw_db_query(db, "SELECT coalesce(group_concat(n), '') FROM t", AW_NO_PARAMS, &rows, NULL));
    assert_string_equal(aw_row(&rows, 0)->bytes.data, expected);
    aw_rows_free(&rows);
    aw_db_close(db);
    remove_folder(folder);
}

static const char insert[] = "INSERT INTO t (v, n) VALUES ($2, $1)";

static void values_come_back_as_they_went(void)
{
    aw_db *db = open_with_table();
    const aw_value values[] = {aw_int(INT64_MIN), aw_text(AW_STR("'; DROP TABLE t")),
                               aw_blob("\0\1", 2), aw_text(AW_STR("")), aw_text((aw_str){0})};
    aw_batch *batch = aw_batch_new();
    for (size_t i = 0; i < AW_COUNT(values); i++)
        aw_batch_add(batch, insert, AW_PARAMS(aw_int((int64_t)i), values[i]));
    assert_ok(aw_db_transact(db, batch, NULL));
    aw_batch_free(batch);
    assert_ok(aw_db_reopen(db, NULL));

    aw_rows rows;
    assert_ok(aw_db_query(db, "SELECT v FROM t ORDER BY n", AW_NO_PARAMS, &rows, NULL));
    assert_int_equal(rows.count, AW_COUNT(values));
    for (size_t i = 0; i < rows.count; i++) {
        assert_int_equal(aw_row(&rows, i)->type, values[i].type);
        assert_int_equal(aw_row(&rows, i)->integer, values[i].integer);
        assert_true(aw_str_equal(aw_row(&rows, i)->bytes, values[i].bytes));
    }
    aw_rows_free(&rows);
    expect_keys_and_close(db, "0,1,2,3,4");
}

static void a_failed_guard_skips_only_its_own_statements(void)
{
    aw_db *db = open_with_table();
    aw_batch *batch = aw_batch_new();
    size_t stale = aw_batch_guard(batch);
    aw_batch_add(batch, "UPDATE t SET v = 1 WHERE n = 9", AW_NO_PARAMS);
    aw_batch_add(batch, insert, AW_PARAMS(aw_int(1), aw_int(0)));
    size_t fresh = aw_batch_guard(batch);
    aw_batch_add(batch, insert, AW_PARAMS(aw_int(2), aw_int(0)));
    aw_batch_add(batch, insert, AW_PARAMS(aw_int(3), aw_int(0)));
    assert_ok(aw_db_transact(db, batch, NULL));
    assert_false(aw_batch_passed(batch, stale));
    assert_true(aw_batch_passed(batch, fresh));
    aw_batch_free(batch);
    expect_keys_and_close(db, "2,3");
}

#define ENDLESS                                                                                    \
    "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT max(x) FROM c"

static void a_deadline_stops_a_statement_and_rolls_back(void)
{
    aw_db *db = open_with_table();
    aw_rows rows;
    aw_scope *scope = aw_scope_enter(20);
    assert_int_equal(aw_db_query(db, ENDLESS, AW_NO_PARAMS, &rows, NULL), AW_TIMEOUT);
    aw_scope_close(scope);

    aw_batch *batch = aw_batch_new();
    aw_batch_add(batch, insert, AW_PARAMS(aw_int(1), aw_int(0)));
    aw_batch_add(batch, ENDLESS, AW_NO_PARAMS);
    scope = aw_scope_enter(20);
    assert_int_equal(aw_db_transact(db, batch, NULL), AW_TIMEOUT);
    aw_scope_close(scope);
    aw_batch_free(batch);

    batch = aw_batch_new();
    aw_batch_add(batch, insert, AW_PARAMS(aw_int(2), aw_int(0)));
    assert_ok(aw_db_transact(db, batch, NULL));
    aw_batch_free(batch);
    expect_keys_and_close(db, "2");
}

static void errors_name_their_cause(void)
{
    aw_db *db = open_with_table(), *none;
    aw_rows rows;
    aw_error err;
    assert_int_equal(aw_db_query(db, "SELECT * FROM u", AW_NO_PARAMS, &rows, &err), AW_INVALID);
    assert_contains(err.message, "no such table: u");
    assert_int_equal(aw_db_query(db, "SELECT $1", AW_NO_PARAMS, &rows, &err), AW_INVALID);
    assert_int_equal(aw_db_query(db, "DELETE FROM t", AW_NO_PARAMS, &rows, &err), AW_IO);
    assert_contains(err.message, "readonly");
    assert_int_equal(aw_sqlite_open("/no/such/folder/x.db", 1, &none, &err), AW_IO);
    assert_contains(err.message, "unable to open");
    expect_keys_and_close(db, "");
}

RUN_TESTS(TEST(values_come_back_as_they_went), TEST(a_failed_guard_skips_only_its_own_statements),
          TEST(a_deadline_stops_a_statement_and_rolls_back), TEST(errors_name_their_cause))
