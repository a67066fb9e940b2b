/* One table of behaviours, which every database must show. */
#include "db_harness.h"
#include "postgres_server.h"

typedef enum { SQLITE, MEMORY, POSTGRES } kind;

static kind current;
static char folder[32];
static aw_db *db;

static int open_with(aw_db_options options, aw_db **opened)
{
    if (current == POSTGRES)
        return aw_postgres_open(postgres_url(postgres.port), &options, opened, nullptr);
    char path[64];
    snprintf(path, sizeof path, "%s/test.db", folder);
    return aw_sqlite_open(current == MEMORY ? ":memory:" : path, &options, opened, nullptr);
}

static void start_over(aw_db_options options)
{
    aw_db_close(db);
    assert_ok(open_with(options, &db));
    execute(db, "DROP TABLE IF EXISTS t");
    execute(db, "CREATE TABLE t (n bigint PRIMARY KEY, d float8, s text, b bytea,"
                " parent bigint REFERENCES t DEFERRABLE INITIALLY DEFERRED)");
}

static void values_come_back_as_they_went()
{
    const aw_value sent[][4] = {
        {aw_int(INT64_MIN), aw_double(0.1 + 0.2), aw_text(AW_STR("'; ılık")), aw_blob("\0\\", 2)},
        {aw_int(0), aw_null(), aw_text((aw_str){}), aw_blob(nullptr, 0)},
        {aw_int(INT64_MAX), aw_double(-1e300), aw_text(AW_STR("")), aw_blob("", 0)},
    };
    for (size_t i = 0; i < AW_COUNT(sent); i++)
        assert_ok(aw_db_execute(db, "INSERT INTO t (b, s, d, n) VALUES ($4, $3, $2, $1)",
                                (aw_params){sent[i], 4}, nullptr, nullptr));
    assert_ok(aw_db_reopen(db, nullptr));

    aw_rows rows;
    assert_ok(aw_db_query(db, "SELECT n, d, s, b FROM t ORDER BY n", AW_NO_PARAMS, &rows, nullptr));
    assert_int_equal(rows.count, AW_COUNT(sent));
    for (size_t i = 0; i < rows.count * 4; i++)
        expect_same(&aw_row(&rows, i / 4)[i % 4], sent[i / 4][i % 4]);
    aw_rows_free(&rows);
}

static void a_result_has_its_names_and_counts()
{
    static const struct {
        const char *sql, *last_name;
        size_t count, changed;
    } cases[] = {
        {"SELECT n, s AS word FROM t", "word", 0, 0},
        {"WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c WHERE x < 5000)"
         " INSERT INTO t (n) SELECT x FROM c",
         nullptr, 0, 5000},
        {"SELECT n FROM t; -- All of them.", "n", 5000, 0},
        {"DELETE FROM t WHERE n > 4998 RETURNING n AS gone", "gone", 2, 2},
        {"CREATE INDEX words ON t (s)", nullptr, 0, 0},
        {"UPDATE t SET s = 'x' WHERE n < 0", nullptr, 0, 0},
        {"VACUUM", nullptr, 0, 0},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_rows rows;
        assert_ok(aw_db_execute(db, cases[i].sql, AW_NO_PARAMS, &rows, nullptr));
        assert_int_equal(rows.count, cases[i].count);
        assert_int_equal(rows.changed, cases[i].changed);
        assert_string_equal(rows.columns ? rows.names[rows.columns - 1] : "",
                            cases[i].last_name ?: "");
        aw_rows_free(&rows);
    }
}

static void errors_tell_their_kind_and_change_nothing()
{
    static const struct {
        const char *sql, *cause;
        int rc;
    } cases[] = {
        {"SELEC 1", "syntax error", AW_INVALID},
        {"SELECT * FROM missing", "missing", AW_INVALID},
        {"DELETE FROM t WHERE n = $1", "parameter", AW_INVALID},
        {"DELETE FROM t; DELETE FROM t", "statement", AW_INVALID},
        {" -- Nothing.", "empty", AW_INVALID},
        {"/* ; */ begin", "aw_db_begin", AW_INVALID},
        {"INSERT INTO t (n) VALUES (2), (1)", "constraint", AW_CONSTRAINT},
        {"INSERT INTO t (n, parent) VALUES (2, 9)", "constraint", AW_CONSTRAINT},
    };
    aw_error err;
    assert_ok(add_key(db, 1));
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        assert_int_equal(aw_db_execute(db, cases[i].sql, AW_NO_PARAMS, nullptr, &err), cases[i].rc);
        assert_contains(err.message, cases[i].cause);

        aw_batch *batch = aw_batch_new();
        aw_batch_add(batch, insert, AW_PARAMS(aw_int(3)));
        aw_batch_add(batch, cases[i].sql, AW_NO_PARAMS);
        assert_int_equal(aw_db_transact(db, batch, nullptr), cases[i].rc);
        aw_batch_free(batch);
    }
    assert_int_equal(aw_db_query(db, insert, AW_PARAMS(aw_int(4)), nullptr, &err), AW_INVALID);
    assert_contains(err.message, "read-only");
    expect_keys(db, "1");
}

static void a_transaction_commits_or_is_rolled_back()
{
    aw_rows rows;
    aw_txn *txn = begin_with_key(db, 1);
    assert_ok(aw_txn_query(txn, "SELECT n FROM t", AW_NO_PARAMS, &rows, nullptr));
    assert_int_equal(rows.count, 1);
    aw_rows_free(&rows);
    if (current != MEMORY)
        expect_keys(db, "");
    aw_txn_close(txn);

    txn = begin_with_key(db, 2);
    assert_ok(aw_txn_commit(txn, nullptr));
    assert_int_equal(aw_txn_query(txn, insert, AW_PARAMS(aw_int(3)), nullptr, nullptr), AW_INVALID);
    aw_txn_close(txn);

    txn = begin_with_key(db, 4);
    assert_int_equal(aw_txn_query(txn, insert, AW_PARAMS(aw_int(2)), nullptr, nullptr),
                     AW_CONSTRAINT);
    assert_int_equal(aw_txn_commit(txn, nullptr), AW_CONSTRAINT);
    aw_txn_close(txn);

    txn = begin_with_key(db, 5);
    assert_ok(aw_txn_query(txn, "UPDATE t SET parent = 9", AW_NO_PARAMS, nullptr, nullptr));
    assert_int_equal(aw_txn_commit(txn, nullptr), AW_CONSTRAINT);
    aw_txn_close(txn);
    expect_keys(db, "2");
}

/* Each guard claims a key, and its statement then takes another, which a later guard may want. */
static void guards_act_as_if_run_one_by_one()
{
    static const char claim[] = "INSERT INTO t (n) VALUES ($1) ON CONFLICT DO NOTHING;";
    uint64_t seed = 1;
    for (int round = 0; round < 30; round++) {
        bool taken[16] = {}, passes[10];
        size_t guards[AW_COUNT(passes)], count = 1 + next_random(&seed, AW_COUNT(passes));
        aw_batch *batch = aw_batch_new();
        aw_batch_add(batch, "DELETE FROM t", AW_NO_PARAMS);
        for (size_t i = 0; i < count; i++) {
            uint32_t key = next_random(&seed, 16), other = next_random(&seed, 16);
            guards[i] = aw_batch_guard(batch);
            aw_batch_add(batch, claim, AW_PARAMS(aw_int(key)));
            aw_batch_add(batch, claim, AW_PARAMS(aw_int(other)));
            passes[i] = !taken[key];
            taken[key] = true;
            taken[other] |= passes[i];
        }
        assert_ok(aw_db_transact(db, batch, nullptr));
        for (size_t i = 0; i < count; i++)
            assert_int_equal(aw_batch_passed(batch, guards[i]), passes[i]);
        aw_batch_free(batch);

        int64_t bits = 0;
        for (size_t key = 0; key < AW_COUNT(taken); key++)
            bits |= (int64_t)taken[key] << key;
        assert_int_equal(query_int(db, "SELECT CAST(sum(1 << CAST(n AS int)) AS int) FROM t"),
                         bits);
    }
}

static void batches_run_as_one_and_give_the_rows_that_are_asked_for()
{
    static const char sum[] = "SELECT count(*) FROM t";
    aw_batch *batches[] = {aw_batch_new(), aw_batch_new(), aw_batch_new()};
    const aw_rows *first = aw_batch_add_query(
        batches[0], "INSERT INTO t (n) VALUES (1), (2) RETURNING n", AW_NO_PARAMS);
    size_t guard = aw_batch_guard(batches[0]);
    aw_batch_add(batches[0], "DELETE FROM t WHERE n = 3", AW_NO_PARAMS);
    const aw_rows *skipped = aw_batch_add_query(batches[0], sum, AW_NO_PARAMS);
    const aw_rows *last = aw_batch_add_query(batches[2], sum, AW_NO_PARAMS);

    assert_ok(aw_db_transact_all(db, batches, AW_COUNT(batches), nullptr));
    assert_false(aw_batch_passed(batches[0], guard));
    assert_int_equal(first->count, 2);
    assert_int_equal(aw_row(first, 0)->integer + aw_row(first, 1)->integer, 3);
    assert_int_equal(skipped->count, 0);
    assert_int_equal(aw_row(last, 0)->integer, 2);

    aw_batch_add(batches[1], insert, AW_PARAMS(aw_int(4)));
    assert_int_equal(aw_db_transact_all(db, (aw_batch *[]){batches[1], batches[0]}, 2, nullptr),
                     AW_CONSTRAINT);
    expect_keys(db, "1 2");
    for (size_t i = 0; i < AW_COUNT(batches); i++)
        aw_batch_free(batches[i]);
}

static void a_guard_that_only_reads_is_refused()
{
    aw_batch *batch = aw_batch_new();
    aw_batch_guard(batch);
    aw_batch_add(batch, "SELECT 1 FROM t", AW_NO_PARAMS);
    assert_int_equal(aw_db_transact(db, batch, nullptr), AW_INVALID);
    aw_batch_free(batch);
}

static void prepared_statements_outlast_eviction_and_a_new_schema()
{
    for (int i = 0; i < 600; i++) {
        char sql[32];
        snprintf(sql, sizeof sql, "SELECT %d", i % 300);
        assert_int_equal(query_int(db, sql), i % 300);
    }
    for (size_t columns = 5; columns <= 6; columns++) {
        aw_rows rows;
        assert_ok(aw_db_query(db, "SELECT * FROM t", AW_NO_PARAMS, &rows, nullptr));
        assert_int_equal(rows.columns, columns);
        aw_rows_free(&rows);
        if (columns == 5)
            execute(db, "ALTER TABLE t ADD COLUMN extra int");
    }
}

static int write_and_read_back(void *next_key)
{
    for (int i = 0; i < 10; i++) {
        aw_rows rows;
        int64_t key = ++*(int64_t *)next_key;
        assert_ok(add_key(db, key));
        assert_ok(aw_db_query(db, "SELECT 1 FROM t WHERE n = $1", AW_PARAMS(aw_int(key)), &rows,
                              nullptr));
        assert_int_equal(rows.count, 1);
        aw_rows_free(&rows);
    }
    return AW_OK;
}

static int keep_reading(void *)
{
    while (aw_db_query(db, "SELECT max(n) FROM t", AW_NO_PARAMS, nullptr, nullptr) == AW_OK)
        continue;
    assert_int_equal(aw_canceled(), AW_CANCELED);
    return AW_OK;
}

static void in_a_crowd_each_task_reads_its_own_writes()
{
    int64_t next_key = 0;
    aw_scope *readers = aw_scope_new(), *writers = aw_scope_new();
    for (int i = 0; i < 8; i++) {
        assert_ok(aw_spawn(readers, "reader", keep_reading, nullptr));
        assert_ok(aw_spawn(writers, "writer", write_and_read_back, &next_key));
    }
    assert_ok(aw_db_reopen(db, nullptr));
    aw_scope_close(writers);
    aw_scope_cancel(readers);
    aw_scope_close(readers);
    assert_int_equal(query_int(db, "SELECT count(*) FROM t"), 80);
}

static void a_slow_query_holds_up_others_only_at_the_limit()
{
    start_over((aw_db_options){.connections = 2});
    side_call first = {db, ENDLESS, aw_db_query}, second = first;
    side_call quick = {db, "SELECT 1", aw_db_query}, dropped = quick;
    start_call(&first);
    for (int i = 0; current != MEMORY && i < 20; i++)
        expect_keys(db, "");
    start_call(&second);
    start_call(&dropped);
    start_call(&quick);
    aw_sleep(20);
    assert_false(quick.ended);
    assert_int_equal(cancel_call(&dropped), AW_CANCELED);
    assert_int_equal(cancel_call(&second), AW_CANCELED);
    assert_int_equal(cancel_call(&first), AW_CANCELED);
    assert_ok(await_call(&quick));
}

static void the_timeout_stops_a_query_which_counts_as_slow()
{
    aw_db *hasty = nullptr;
    aw_error err;
    while (open_with((aw_db_options){.timeout_ms = 510}, &hasty) == AW_TIMEOUT)
        continue; /* On a busy machine. */
    uint64_t slow = aw_loop_stats().slow_queries;
    assert_int_equal(aw_db_query(hasty, ENDLESS, AW_NO_PARAMS, nullptr, &err), AW_TIMEOUT);
    assert_contains(err.message, "timeout of 510 ms");
    assert_int_equal(aw_loop_stats().slow_queries, slow + 1);
    aw_db_close(hasty);
}

static int reopen(void *arg)
{
    return aw_db_reopen(arg, nullptr);
}

static int close_db(void *arg)
{
    aw_db_close(arg);
    return AW_OK;
}

static void closing_waits_even_for_a_call_behind_a_reopening()
{
    side_call behind = {db, "SELECT 1", aw_db_query};
    aw_scope *scope = aw_scope_new();
    assert_ok(aw_spawn(scope, "reopen", reopen, db));
    assert_ok(aw_spawn(scope, "close", close_db, db));
    start_call(&behind);
    assert_ok(await_call(&behind));
    aw_scope_close(scope);
    db = nullptr;
}

static void another_task_can_write()
{
    side_call write = {db, "INSERT INTO t (n) VALUES (1)", aw_db_execute};
    start_call(&write);
    assert_ok(await_call(&write));
}

static void cancelled_during_open()
{
    for (int delay_ms = -1; delay_ms < 4; delay_ms++) {
        aw_db *other = nullptr;
        aw_scope *scope = aw_scope_enter(delay_ms);
        if (delay_ms < 0)
            aw_scope_cancel(scope);
        int rc = open_with((aw_db_options){}, &other);
        assert_true(rc == aw_canceled() || (rc == AW_OK && delay_ms >= 0));
        assert_int_equal(other != nullptr, rc == AW_OK);
        aw_db_close(other);
        aw_scope_close(scope);
    }
    another_task_can_write();
}

static void cancelled_after_begin()
{
    for (int commits = 0; commits < 2; commits++) {
        aw_scope *scope = aw_scope_enter(AW_FOREVER);
        aw_txn *txn = begin_with_key(db, 1);
        aw_scope_cancel(scope);
        if (commits)
            assert_int_equal(aw_txn_commit(txn, nullptr), AW_CANCELED);
        aw_txn_close(txn);
        aw_scope_close(scope);
    }
    another_task_can_write();
}

static void cancelled_in_a_long_query()
{
    aw_txn *txn = begin_with_key(db, 1);
    aw_scope *scope = aw_scope_enter(20);
    assert_int_equal(aw_txn_query(txn, ENDLESS, AW_NO_PARAMS, nullptr, nullptr), AW_TIMEOUT);
    aw_scope_close(scope);
    assert_int_equal(aw_txn_commit(txn, nullptr), AW_TIMEOUT);
    aw_txn_close(txn);

    aw_batch *batch = aw_batch_new();
    aw_batch_add(batch, insert, AW_PARAMS(aw_int(1)));
    aw_batch_add(batch, ENDLESS, AW_NO_PARAMS);
    scope = aw_scope_enter(20);
    assert_int_equal(aw_db_transact(db, batch, nullptr), AW_TIMEOUT);
    aw_scope_close(scope);
    aw_batch_free(batch);
    another_task_can_write();
}

/* The deadline falls before, in or after the commit. The caller always hears the truth. */
static void cancelled_during_commit()
{
    int64_t committed = 0;
    for (int key = 2; key < 62; key++) {
        aw_txn *txn = key % 2 ? begin_with_key(db, key) : nullptr;
        aw_scope *scope = aw_scope_enter(key % 3);
        int rc = txn ? aw_txn_commit(txn, nullptr) : add_key(db, key);
        aw_txn_close(txn);
        aw_scope_close(scope);
        assert_true(rc == AW_OK || rc == AW_TIMEOUT);
        committed += rc == AW_OK;
        assert_int_equal(query_int(db, "SELECT count(*) FROM t"), committed);
    }
    another_task_can_write();
}

#define BEHAVIOURS(X)                                                                              \
    X(values_come_back_as_they_went)                                                               \
    X(a_result_has_its_names_and_counts)                                                           \
    X(errors_tell_their_kind_and_change_nothing)                                                   \
    X(a_transaction_commits_or_is_rolled_back)                                                     \
    X(guards_act_as_if_run_one_by_one)                                                             \
    X(batches_run_as_one_and_give_the_rows_that_are_asked_for)                                     \
    X(a_guard_that_only_reads_is_refused)                                                          \
    X(prepared_statements_outlast_eviction_and_a_new_schema)                                       \
    X(in_a_crowd_each_task_reads_its_own_writes)                                                   \
    X(a_slow_query_holds_up_others_only_at_the_limit)                                              \
    X(the_timeout_stops_a_query_which_counts_as_slow)                                              \
    X(closing_waits_even_for_a_call_behind_a_reopening)                                            \
    X(cancelled_during_open)                                                                       \
    X(cancelled_after_begin)                                                                       \
    X(cancelled_in_a_long_query)                                                                   \
    X(cancelled_during_commit)

static size_t open_descriptors()
{
    size_t count = 0;
    DIR *dir = opendir("/proc/self/fd");
    while (dir && readdir(dir))
        count++;
    assert_true(dir && closedir(dir) == 0);
    return count;
}

static void check_on(kind which, void (*behaviour)())
{
    current = which;
    size_t descriptors = open_descriptors();
    snprintf(folder, sizeof folder, "/tmp/aw-test-XXXXXX");
    assert_non_null(mkdtemp(folder));
    start_over((aw_db_options){});
    behaviour();
    aw_db_close(db);
    db = nullptr;
    remove_folder(folder);

    /* An attempt to connect that was given up ends by itself, a moment later. */
    aw_retry retry = {.limit = 2000};
    while (open_descriptors() > descriptors)
        assert_ok(aw_retry_wait(&retry, 5));
}

#define DEFINE_ON(name, which, behaviour)                                                          \
    static void name##_##behaviour()                                                               \
    {                                                                                              \
        check_on(which, behaviour);                                                                \
    }
#define DEFINE(behaviour)                                                                          \
    DEFINE_ON(sqlite, SQLITE, behaviour)                                                           \
    DEFINE_ON(memory, MEMORY, behaviour) DEFINE_ON(postgres, POSTGRES, behaviour)
#define LIST(behaviour)                                                                            \
    TEST(sqlite_##behaviour), TEST(memory_##behaviour), TEST(postgres_##behaviour),

BEHAVIOURS(DEFINE)
RUN_TESTS(BEHAVIOURS(LIST))
