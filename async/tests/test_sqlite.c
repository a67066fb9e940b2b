/* What only SQLite does. test_db.c has the rest. */
#include "db_harness.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdatomic.h>

static atomic_bool hold_sync, in_sync, fail_sync;

/* SQLite calls one of these two, in place of the C library's. */
int fsync(int)
{
    for (in_sync = true; hold_sync;)
        usleep(20);
    errno = EIO;
    return fail_sync ? -1 : 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

static char folder[32], path[64];
static aw_db *db;

static void open_file()
{
    snprintf(folder, sizeof folder, "/tmp/aw-test-XXXXXX");
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/test.db", folder);
    assert_ok(aw_sqlite_open(path, nullptr, &db, nullptr));
    execute(db, "CREATE TABLE t (n INTEGER PRIMARY KEY)");
}

static void close_file()
{
    aw_db_close(db);
    remove_folder(folder);
}

/* SQLite looks for a cancel every so many steps, which in time falls just after a commit. */
static void a_cancel_during_the_sync_is_too_late()
{
    open_file();
    for (int i = 0; i < 1000; i++) {
        side_call write = {db, "INSERT INTO t VALUES (NULL)", aw_db_execute};
        in_sync = false;
        hold_sync = true;
        start_call(&write);
        while (!in_sync)
            aw_yield();
        aw_scope_cancel(write.scope);
        aw_yield();
        hold_sync = false;
        assert_ok(await_call(&write));
    }
    assert_int_equal(query_int(db, "SELECT count(*) FROM t"), 1000);
    close_file();
}

static void a_failed_sync_leaves_the_outcome_unknown()
{
    open_file();
    aw_txn *txn = begin_with_key(db, 1);
    fail_sync = true;
    assert_int_equal(aw_txn_commit(txn, nullptr), AW_UNKNOWN);
    aw_txn_close(txn);
    assert_int_equal(add_key(db, 2), AW_UNKNOWN);
    fail_sync = false;
    assert_ok(aw_db_reopen(db, nullptr));
    assert_ok(add_key(db, 3));
    close_file();
}

static void a_wait_for_another_writer_can_be_cancelled()
{
    open_file();
    sqlite3 *other;
    assert_int_equal(sqlite3_open(path, &other), SQLITE_OK);
    assert_int_equal(sqlite3_exec(other, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr), SQLITE_OK);
    aw_scope *scope = aw_scope_enter(20);
    assert_int_equal(add_key(db, 1), AW_TIMEOUT);
    aw_scope_close(scope);
    sqlite3_close(other);
    assert_ok(add_key(db, 2));
    expect_keys(db, "2");
    close_file();
}

/* The checkpoint answers 1 if a reader is in its way. */
static void no_snapshot_outlives_the_reads_that_shared_it()
{
    open_file();
    for (int round = 0; round < 10; round++) {
        side_call reads[64];
        assert_ok(add_key(db, round));
        for (size_t i = 0; i < AW_COUNT(reads); i++) {
            reads[i] = (side_call){db, "SELECT n FROM t", aw_db_query};
            start_call(&reads[i]);
        }
        for (size_t i = AW_COUNT(reads); i-- > 0;)
            (round % 2 ? cancel_call : await_call)(&reads[i]);

        aw_rows rows;
        assert_ok(
            aw_db_execute(db, "PRAGMA wal_checkpoint(TRUNCATE)", AW_NO_PARAMS, &rows, nullptr));
        assert_int_equal(aw_row(&rows, 0)->integer, 0);
        aw_rows_free(&rows);
    }
    close_file();
}

static int read_until_cancelled(void *)
{
    while (aw_db_query(db, "SELECT max(n) FROM t", AW_NO_PARAMS, nullptr, nullptr) == AW_OK)
        continue;
    return AW_OK;
}

static void a_shared_snapshot_hides_no_commit_and_no_new_table()
{
    open_file();
    aw_scope *crowd = aw_scope_new();
    for (int i = 0; i < 64; i++)
        assert_ok(aw_spawn(crowd, "reader", read_until_cancelled, nullptr));
    for (int i = 0; i < 100; i++) {
        char sql[64];
        assert_ok(add_key(db, i));
        assert_int_equal(query_int(db, "SELECT max(n) FROM t"), i);
        snprintf(sql, sizeof sql, "CREATE TABLE t%d AS SELECT %d", i, i);
        execute(db, sql);
        snprintf(sql, sizeof sql, "SELECT * FROM t%d", i);
        assert_int_equal(query_int(db, sql), i);
    }
    aw_scope_cancel(crowd);
    aw_scope_close(crowd);
    close_file();
}

static void each_database_in_memory_is_private()
{
    aw_db *other;
    assert_ok(aw_sqlite_open(":memory:", nullptr, &db, nullptr));
    assert_ok(aw_sqlite_open(":memory:", nullptr, &other, nullptr));
    execute(db, "CREATE TABLE t (n)");
    assert_int_equal(add_key(other, 1), AW_INVALID);
    aw_db_close(other);
    aw_db_close(db);
}

static void a_bad_path_is_named_as_such()
{
    aw_error err;
    assert_int_equal(aw_sqlite_open("/no/such/folder/x.db", nullptr, &db, &err), AW_IO);
    assert_contains(err.message, "unable to open");
    assert_int_equal(aw_sqlite_open("", nullptr, &db, &err), AW_INVALID);
    assert_contains(err.message, "names no file");
}

static aw_value doubled(const aw_value *args, aw_buf *scratch)
{
    aw_buf_add(scratch, args->bytes);
    aw_buf_add(scratch, args->bytes);
    aw_value result = {args->type, 2 * args->integer, 2 * args->real, aw_buf_str(scratch)};
    return result;
}

static atomic_int naps;

static aw_value nap(const aw_value *args, aw_buf *)
{
    naps++;
    usleep(20000);
    return *args;
}

static void open_with_functions()
{
    static const aw_db_function functions[] = {{"doubled", 1, doubled}, {"nap", 1, nap}, {}};
    open_file();
    aw_db_close(db);
    assert_ok(aw_sqlite_open(path, &(aw_db_options){.functions = functions}, &db, nullptr));
}

static void readers_and_the_writer_can_call_the_programs_functions()
{
    open_with_functions();
    execute(db, "INSERT INTO t VALUES (doubled(21))");
    assert_ok(aw_db_reopen(db, nullptr));
    aw_rows rows;
    assert_ok(aw_db_query(db,
                          "SELECT n = 42 AND doubled(0.25) = 0.5 AND doubled('ab') = 'abab'"
                          " AND doubled(x'00') = x'0000' AND doubled(x'') = x''"
                          " AND doubled(NULL) IS NULL FROM t",
                          AW_NO_PARAMS, &rows, nullptr));
    assert_int_equal(aw_row(&rows, 0)->integer, 1);
    aw_rows_free(&rows);
    close_file();
}

static void a_cancel_is_heard_between_two_calls_of_a_function()
{
    open_with_functions();
    aw_scope *limit = aw_scope_enter(50);
    int rc = aw_db_query(db,
                         "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s)"
                         " SELECT sum(nap(n)) FROM s",
                         AW_NO_PARAMS, nullptr, nullptr);
    aw_scope_close(limit);
    assert_int_equal(rc, AW_TIMEOUT);
    assert_true(naps < 60); /* SQLite itself would look after about 100. */
    close_file();
}

RUN_TESTS(TEST(a_cancel_during_the_sync_is_too_late),
          TEST(a_failed_sync_leaves_the_outcome_unknown),
          TEST(a_wait_for_another_writer_can_be_cancelled),
          TEST(no_snapshot_outlives_the_reads_that_shared_it),
          TEST(a_shared_snapshot_hides_no_commit_and_no_new_table),
          TEST(readers_and_the_writer_can_call_the_programs_functions),
          TEST(a_cancel_is_heard_between_two_calls_of_a_function),
          TEST(each_database_in_memory_is_private), TEST(a_bad_path_is_named_as_such))
