/* Mistakes in using a database abort, and say what they were. */
#include "aborts.h"
#include "db_harness.h"

static aw_db *db;

static void close_before_the_transaction()
{
    begin_with_key(db, 1);
    aw_db_close(db);
}

static int query_for_ever(void *txn)
{
    return aw_txn_query(txn, ENDLESS, AW_NO_PARAMS, nullptr, nullptr);
}

static void share_a_transaction()
{
    aw_txn *txn = begin_with_key(db, 1);
    aw_spawn(nullptr, "first", query_for_ever, txn);
    aw_txn_commit(txn, nullptr);
}

static int close_db(void *arg)
{
    aw_db_close(arg);
    return AW_OK;
}

static void use_while_closing()
{
    aw_spawn(nullptr, "close", close_db, db);
    add_key(db, 1);
}

static void read_a_missing_row()
{
    query_int(db, "SELECT n FROM t");
}

static void ask_about_no_guard()
{
    aw_batch *batch = aw_batch_new();
    aw_batch_passed(batch, aw_batch_guard(batch));
}

static void give_a_negative_timeout()
{
    aw_sqlite_open(":memory:", &(aw_db_options){.timeout_ms = -1}, &db, nullptr);
}

typedef struct {
    void (*commit)();
    const char *message;
} misuse;

static int open_and_commit(void *arg)
{
    assert_ok(aw_sqlite_open(":memory:", nullptr, &db, nullptr));
    execute(db, "CREATE TABLE t (n)");
    ((misuse *)arg)->commit();
    _exit(0);
}

static void misuse_aborts_with_a_clear_message(void **)
{
    misuse cases[] = {
        {close_before_the_transaction, "closed before one of its transactions"},
        {share_a_transaction, "two tasks used one transaction at once"},
        {use_while_closing, "used while it was being closed"},
        {read_a_missing_row, "row 0 was asked for, of a result with 0 rows"},
        {ask_about_no_guard, "statement 0 of the batch is not a guard"},
        {give_a_negative_timeout, "negative time limit"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++)
        expect_abort(open_and_commit, &cases[i], cases[i].message);
}

RUN_TESTS(cmocka_unit_test(misuse_aborts_with_a_clear_message))
