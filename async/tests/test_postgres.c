/* What only PostgreSQL does, and what only a network can. test_db.c has the rest. */
#include "db_harness.h"
#include "relay.h"

#include <locale.h>
#include <netdb.h>
#include <stdatomic.h>

static atomic_bool resolver_stalls;

/* libpq calls this in place of the C library's. It knows loopback alone. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *,
                struct addrinfo **pai)
{
    while (resolver_stalls)
        usleep(1000);
    if (strcmp(name, "127.0.0.1") != 0)
        return EAI_NONAME;
    struct {
        struct addrinfo info;
        struct sockaddr_in address;
    } *found = aw_alloc(sizeof *found);
    found->address = loopback((int)strtol(service, nullptr, 10));
    found->info = (struct addrinfo){.ai_family = AF_INET,
                                    .ai_socktype = SOCK_STREAM,
                                    .ai_addrlen = sizeof found->address,
                                    .ai_addr = (struct sockaddr *)&found->address};
    *pai = &found->info;
    return 0;
}

void freeaddrinfo(struct addrinfo *ai)
{
    free(ai);
}

/* The first has one connection, through the relay. The second goes straight to the server. */
static aw_db *db, *direct;

static void open_both(int64_t grace_ms)
{
    assert_ok(aw_postgres_open(postgres_url(postgres.port), nullptr, &direct, nullptr));
    execute(direct, "DROP TABLE IF EXISTS t");
    execute(direct, "CREATE TABLE t (n bigint PRIMARY KEY)");
    relay_start(postgres.port);
    aw_db_options options = {.connections = 1, .grace_ms = grace_ms};
    assert_ok(aw_postgres_open(postgres_url(relay.port), &options, &db, nullptr));
}

static void close_both()
{
    aw_db_close(db);
    aw_db_close(direct);
    relay_stop();
}

static void await_truth(const char *sql)
{
    aw_retry retry = {.limit = 2000};
    while (!query_int(direct, sql))
        assert_ok(aw_retry_wait(&retry, 5));
}

#define SLEEPERS "FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
#define BACKEND "SELECT pg_backend_pid()"

static void each_type_comes_back_in_its_own_form()
{
    const struct {
        const char *sql;
        aw_value given, expected;
    } cases[] = {
        {"SELECT $1::bool", aw_int(1), aw_int(1)},
        {"SELECT $1::bool", aw_text(AW_STR("no")), aw_int(0)},
        {"SELECT $1::int2", aw_int(-7), aw_int(-7)},
        {"SELECT $1::int4", aw_text(AW_STR("12")), aw_int(12)},
        {"SELECT $1::float4", aw_double(1.5), aw_double(1.5)},
        {"SELECT $1::float8", aw_double(-__builtin_inf()), aw_double(-__builtin_inf())},
        {"SELECT $1::numeric", aw_double(0.1), aw_text(AW_STR("0.1"))},
        {"SELECT $1::numeric", aw_text(AW_STR("1234567890123456.780")),
         aw_text(AW_STR("1234567890123456.780"))},
        {"SELECT $1::date + 1", aw_text((aw_str){"2026-01-31 and more", 10}),
         aw_text(AW_STR("2026-02-01"))},
    };
    open_both(0);
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_rows rows;
        assert_ok(aw_db_query(db, cases[i].sql, AW_PARAMS(cases[i].given), &rows, nullptr));
        expect_same(aw_row(&rows, 0), cases[i].expected);
        aw_rows_free(&rows);
    }
    close_both();
}

static void use_comma_locale()
{
    static const char script[] =
        "localedef -i tr_TR -f ISO-8859-9 \"$0\" && rm -r \"$0\"/LC_MESSAGES";
    char folder[] = "/tmp/aw-locale-XXXXXX";
    assert_non_null(mkdtemp(folder));
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/sh", "sh", "-c", script, folder, nullptr);
        _exit(1);
    }
    waitpid(child, nullptr, 0);
    setenv("LOCPATH", "/tmp", 1);
    assert_non_null(setlocale(LC_NUMERIC, strrchr(folder, '/') + 1));
    unsetenv("LOCPATH");
    remove_folder(folder);
}

static void doubles_ignore_a_decimal_comma()
{
    char shown[8];
    use_comma_locale();
    snprintf(shown, sizeof shown, "%.1f", 1.5);
    assert_string_equal(shown, "1,5");

    open_both(0);
    aw_rows rows;
    assert_ok(aw_db_query(db, "SELECT $1::float8 / 2", AW_PARAMS(aw_double(1.5)), &rows, nullptr));
    expect_same(aw_row(&rows, 0), aw_double(0.75));
    aw_rows_free(&rows);
    close_both();
    setlocale(LC_NUMERIC, "C");
}

static void a_query_that_has_only_read_so_far_still_cannot_write()
{
    open_both(0);
    execute(db, "CREATE OR REPLACE FUNCTION note(k int) RETURNS void LANGUAGE plpgsql"
                " AS 'BEGIN IF k > 0 THEN INSERT INTO t VALUES (k); END IF; END'");
    assert_ok(aw_db_query(db, "SELECT note($1)", AW_PARAMS(aw_int(0)), nullptr, nullptr));
    assert_int_equal(aw_db_query(db, "SELECT note($1)", AW_PARAMS(aw_int(1)), nullptr, nullptr),
                     AW_INVALID);
    expect_keys(db, "");
    close_both();
}

static void a_value_larger_than_the_socket_goes_there_and_back()
{
    enum { SIZE = 8 << 20 };
    open_both(0);
    char *bytes = memset(aw_alloc(SIZE), 0xfe, SIZE);
    aw_rows rows;
    assert_ok(
        aw_db_query(direct, "SELECT $1::bytea", AW_PARAMS(aw_blob(bytes, SIZE)), &rows, nullptr));
    expect_same(aw_row(&rows, 0), aw_blob(bytes, SIZE));
    aw_rows_free(&rows);
    free(bytes);
    close_both();
}

static void what_cannot_be_carried_is_refused()
{
    open_both(0);
    aw_error err;
    assert_int_equal(
        aw_db_query(db, "SELECT $1", AW_PARAMS(aw_text(AW_STR("a\0b"))), nullptr, &err),
        AW_INVALID);
    assert_contains(err.message, "NUL");
    assert_int_equal(aw_db_execute(db, "COPY t FROM STDIN", AW_NO_PARAMS, nullptr, &err),
                     AW_INVALID);
    assert_int_equal(aw_db_query(db, "COPY t TO STDOUT", AW_NO_PARAMS, nullptr, &err), AW_INVALID);
    assert_contains(err.message, "COPY");
    assert_ok(add_key(db, 1));
    execute(db, "DEALLOCATE ALL");
    assert_ok(add_key(db, 2));
    close_both();
}

static int trips_to_claim(int first, int last)
{
    aw_batch *batch = aw_batch_new();
    for (int key = first; key <= last; key++) {
        aw_batch_guard(batch);
        aw_batch_add(batch, "INSERT INTO t VALUES ($1) ON CONFLICT DO NOTHING",
                     AW_PARAMS(aw_int(key)));
        aw_batch_add(batch, insert, AW_PARAMS(aw_int(-key)));
    }
    relay.trips = 0;
    assert_ok(aw_db_transact(db, batch, nullptr));
    aw_batch_free(batch);
    return relay.trips;
}

static void a_batch_takes_one_trip_and_few_however_many_guards_fail()
{
    open_both(0);
    assert_int_equal(trips_to_claim(1, 20), 1);
    assert_int_equal(trips_to_claim(20, 20), 2);
    assert_int_equal(trips_to_claim(1, 30), 3);
    assert_int_equal(query_int(db, "SELECT count(*) FROM t"), 60);
    close_both();
}

/* The first guard goes the other way at each try, as another writer could make it. */
static aw_batch *fickle_batch()
{
    execute(db, "DROP SEQUENCE IF EXISTS tries");
    execute(db, "CREATE SEQUENCE tries");
    aw_batch *batch = aw_batch_new();
    aw_batch_guard(batch);
    aw_batch_add(batch, "INSERT INTO t SELECT 1 WHERE nextval('tries') % 2 = 0", AW_NO_PARAMS);
    aw_batch_add(batch, insert, AW_PARAMS(aw_int(2)));
    return batch;
}

static void a_batch_ends_even_if_every_prediction_is_wrong()
{
    open_both(AW_FOREVER);
    aw_batch *batch = fickle_batch();
    size_t failing = aw_batch_guard(batch);
    aw_batch_add(batch, "DELETE FROM t WHERE n = 9", AW_NO_PARAMS);
    aw_batch_add(batch, insert, AW_PARAMS(aw_int(3)));
    assert_ok(aw_db_transact(db, batch, nullptr));
    assert_true(aw_batch_passed(batch, 0));
    assert_false(aw_batch_passed(batch, failing));
    aw_batch_free(batch);
    expect_keys(db, "1 2");
    close_both();
}

static int transact(void *batch, aw_error *err)
{
    return aw_db_transact(db, batch, err);
}

static void a_batch_that_stalls_between_trips_loses_its_locks()
{
    open_both(100);
    aw_batch *batch = fickle_batch();
    relay.trips = 0;
    relay.mute_after = 3;
    aw_promise *stalled = aw_async(nullptr, "batch", transact, batch);
    await_truth("SELECT last_value = 4 FROM tries");
    assert_ok(add_key(direct, 1));
    aw_promise_cancel(stalled);
    assert_int_not_equal(aw_join(stalled, nullptr), AW_OK);
    aw_batch_free(batch);
    expect_keys(direct, "1");
    close_both();
}

static void a_cancel_stops_the_server_and_keeps_the_connection()
{
    open_both(0);
    int64_t backend = query_int(db, BACKEND);
    side_call sleeper = {db, "SELECT pg_sleep(60)", aw_db_query};
    start_call(&sleeper);
    await_truth("SELECT count(*) " SLEEPERS);
    assert_int_equal(cancel_call(&sleeper), AW_CANCELED);
    assert_int_equal(query_int(direct, "SELECT count(*) " SLEEPERS), 0);
    assert_int_equal(query_int(db, BACKEND), backend);
    close_both();
}

static void a_late_cancel_does_not_hit_the_next_statement()
{
    open_both(60000);
    side_call first = {db, "SELECT pg_sleep(0.01)", aw_db_query};
    side_call next = {db, "SELECT pg_sleep(0.3)", aw_db_query};
    relay_set_accepting(false);
    start_call(&first);
    start_call(&next);
    aw_scope_cancel(first.scope);
    aw_sleep(100);
    relay_set_accepting(true);
    assert_ok(await_call(&first));
    assert_ok(await_call(&next));
    close_both();
}

static int insert_and_commit(aw_db *on, const char *sql, aw_params params, aw_rows *rows,
                             aw_error *err)
{
    aw_txn *txn = nullptr;
    assert_ok(aw_db_begin(on, &txn, err));
    assert_ok(aw_txn_query(txn, sql, params, rows, err));
    int rc = aw_txn_commit(txn, err);
    aw_txn_close(txn);
    return rc;
}

static void a_slow_commit_that_is_cancelled_did_not_happen()
{
    open_both(0);
    execute(db, "CREATE OR REPLACE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql"
                " AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END'");
    execute(db, "CREATE CONSTRAINT TRIGGER nap AFTER INSERT ON t INITIALLY DEFERRED"
                " FOR EACH ROW WHEN (NEW.n = 1) EXECUTE FUNCTION nap()");
    for (int alone = 0; alone < 2; alone++) {
        side_call write = {db, "INSERT INTO t VALUES (1)",
                           alone ? aw_db_execute : insert_and_commit};
        start_call(&write);
        await_truth("SELECT count(*) " SLEEPERS);
        assert_int_equal(cancel_call(&write), AW_CANCELED);
    }
    assert_ok(add_key(db, 2));
    expect_keys(db, "2");
    close_both();
}

static void a_commit_whose_answer_is_lost_is_unknown_and_not_repeated()
{
    open_both(0);
    relay.cut_next = true;
    assert_int_equal(add_key(db, 1), AW_UNKNOWN);

    aw_txn *txn = begin_with_key(db, 2);
    relay.cut_next = true;
    assert_int_equal(aw_txn_commit(txn, nullptr), AW_UNKNOWN);
    aw_txn_close(txn);

    assert_ok(aw_db_reopen(db, nullptr));
    aw_batch *batch = aw_batch_new();
    aw_batch_add(batch, insert, AW_PARAMS(aw_int(3)));
    relay.cut_next = true;
    assert_int_equal(aw_db_transact(db, batch, nullptr), AW_UNKNOWN);
    aw_batch_free(batch);

    aw_error err;
    assert_ok(aw_db_reopen(db, nullptr));
    relay.cut_next = relay.is_pooler = true;
    assert_int_equal(aw_db_execute(db, insert, AW_PARAMS(aw_int(4)), nullptr, &err), AW_UNKNOWN);
    assert_contains(err.message, "server conn crashed");
    await_truth("SELECT count(*) = 4 FROM t");
    close_both();
}

static void a_lost_connection_is_replaced()
{
    open_both(0);
    relay.cut_next = true;
    expect_keys(db, "");

    aw_txn *txn = begin_with_key(db, 1);
    relay_cut_all();
    assert_int_equal(aw_txn_query(txn, "SELECT 1", AW_NO_PARAMS, nullptr, nullptr), AW_NETWORK);
    aw_txn_close(txn);

    aw_params backend = AW_PARAMS(aw_int(query_int(db, BACKEND)));
    assert_ok(
        aw_db_query(direct, "SELECT pg_terminate_backend($1, 9000)", backend, nullptr, nullptr));
    assert_ok(add_key(db, 2));
    expect_keys(db, "2");

    aw_error err;
    const char *quit = "SELECT pg_terminate_backend(pg_backend_pid())";
    assert_int_equal(aw_db_execute(db, quit, AW_NO_PARAMS, nullptr, &err), AW_NETWORK);
    assert_contains(err.message, "57P01");
    close_both();
}

static void a_stalled_server_gives_a_timeout()
{
    open_both(30);
    for (int writes = 0; writes < 2; writes++) {
        expect_keys(db, "");
        relay.mute = true;
        relay_set_accepting(writes);
        aw_scope *scope = aw_scope_enter(200);
        int rc =
            (writes ? aw_db_execute : aw_db_query)(db, "SELECT 1", AW_NO_PARAMS, nullptr, nullptr);
        assert_int_equal(rc, writes ? AW_UNKNOWN : AW_TIMEOUT);
        aw_scope_close(scope);
        relay.mute = false;
        relay_set_accepting(true);
    }
    aw_txn *txn = begin_with_key(db, 1);
    relay.mute = true;
    aw_txn_close(txn);
    relay.mute = false;
    assert_ok(add_key(db, 1));
    close_both();
}

static void a_stalled_resolver_gives_a_timeout_and_is_asked_once()
{
    open_both(0);
    resolver_stalls = true;
    aw_db *none;
    aw_error err;
    aw_db_options hasty = {.timeout_ms = 10};
    assert_int_equal(aw_postgres_open("postgres://db.invalid", &hasty, &none, &err), AW_TIMEOUT);
    assert_contains(err.message, "while connecting");
    for (int i = 0; i < 3; i++) {
        aw_scope *scope = aw_scope_enter(10);
        assert_int_equal(aw_db_reopen(db, nullptr), AW_TIMEOUT);
        aw_scope_close(scope);
    }
    expect_keys(direct, "");
    size_t ends = relay.count;
    resolver_stalls = false;
    expect_keys(db, "");
    assert_int_equal(relay.count, ends + 2);
    close_both();
}

static void a_lock_that_is_not_to_be_had_is_busy()
{
    open_both(0);
    aw_txn *txn = begin_with_key(direct, 1);
    execute(db, "SET lock_timeout = 1");
    assert_int_equal(add_key(db, 1), AW_BUSY);
    aw_txn_close(txn);
    close_both();
}

typedef struct {
    aw_db_observer observer;
    aw_buf heard;
    aw_cond changed;
} listener;

static void note_notification(aw_db_observer *observer, const char *channel, aw_str payload)
{
    listener *l = (listener *)observer;
    aw_buf_printf(&l->heard, "%s:%.*s ", channel, AW_STR_ARG(payload));
    aw_cond_signal(&l->changed);
}

static void note_disconnection(aw_db_observer *observer)
{
    note_notification(observer, "lost", AW_STR(""));
}

static void await_heard(listener *l, const char *text)
{
    while (!strstr(aw_buf_str(&l->heard).data, text))
        assert_ok(aw_cond_wait(&l->changed, 30000));
}

static void an_observer_hears_notifications_and_the_loss_of_its_connection()
{
    open_both(0);
    listener l = {.observer = {note_notification, note_disconnection}};
    aw_db_options options = {.connections = 1, .setup = "LISTEN news", .observer = &l.observer};
    aw_db *listening;
    assert_ok(aw_postgres_open(postgres_url(relay.port), &options, &listening, nullptr));
    execute(direct, "NOTIFY news, 'while idle'");
    await_heard(&l, "news:while idle");
    execute(listening, "NOTIFY news, 'behind a result'");
    assert_string_equal(l.heard.data, "news:while idle news:behind a result ");

    relay_cut_all();
    await_heard(&l, "lost:");
    execute(listening, "NOTIFY news, 'set up again'");
    await_heard(&l, "news:set up again");
    aw_db_close(listening);
    aw_buf_free(&l.heard);
    close_both();
}

static void a_setup_that_fails_gives_no_connection()
{
    aw_error err;
    aw_db_options options = {.setup = "SELECT 1 / 0"};
    assert_int_equal(aw_postgres_open(postgres_url(postgres.port), &options, &db, &err),
                     AW_INVALID);
    assert_contains(err.message, "division by zero");
}

static void severing_ends_a_call_on_a_silent_link()
{
    open_both(0);
    relay.mute = true;
    side_call call = {db, "INSERT INTO t VALUES (1)", aw_db_execute};
    start_call(&call);
    await_truth("SELECT count(*) FROM t");
    aw_db_sever(db);
    assert_int_equal(await_call(&call), AW_UNKNOWN);
    relay.mute = false;
    expect_keys(db, "1");
    close_both();
}

static void no_message_repeats_the_password()
{
    static const struct {
        const char *before_port, *cause;
        int rc;
    } cases[] = {
        {"postgres://aw:hunter2@127.0.0.1:", "authentication failed", AW_NETWORK},
        {"password=hunter2 host=db.invalid port=", "db.invalid", AW_NETWORK},
        {"postgres://aw:hunter2%zz@127.0.0.1:", "URL", AW_INVALID},
        {"postgres://aw:x@hunter2@127.0.0.1:", "%40", AW_INVALID},
        {"postgres://aw:hunter2/x@127.0.0.1:", "%2F", AW_INVALID},
        {"postgress://aw:hunter2@127.0.0.1:", "URL", AW_INVALID},
        {"password=x hunter2 host=127.0.0.1 port=", "URL", AW_INVALID},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_error err;
        char *url = aw_format("%s%d", cases[i].before_port, postgres.port);
        assert_int_equal(aw_postgres_open(url, nullptr, &db, &err), cases[i].rc);
        assert_contains(err.message, cases[i].cause);
        assert_null(strstr(err.message, "hunter2"));
        free(url);
    }
}

RUN_TESTS(TEST(each_type_comes_back_in_its_own_form), TEST(doubles_ignore_a_decimal_comma),
          TEST(a_query_that_has_only_read_so_far_still_cannot_write),
          TEST(a_value_larger_than_the_socket_goes_there_and_back),
          TEST(what_cannot_be_carried_is_refused),
          TEST(a_batch_takes_one_trip_and_few_however_many_guards_fail),
          TEST(a_batch_ends_even_if_every_prediction_is_wrong),
          TEST(a_batch_that_stalls_between_trips_loses_its_locks),
          TEST(a_cancel_stops_the_server_and_keeps_the_connection),
          TEST(a_late_cancel_does_not_hit_the_next_statement),
          TEST(a_slow_commit_that_is_cancelled_did_not_happen),
          TEST(a_commit_whose_answer_is_lost_is_unknown_and_not_repeated),
          TEST(a_lost_connection_is_replaced), TEST(a_stalled_server_gives_a_timeout),
          TEST(a_stalled_resolver_gives_a_timeout_and_is_asked_once),
          TEST(an_observer_hears_notifications_and_the_loss_of_its_connection),
          TEST(a_setup_that_fails_gives_no_connection), TEST(severing_ends_a_call_on_a_silent_link),
          TEST(a_lock_that_is_not_to_be_had_is_busy), TEST(no_message_repeats_the_password))
