/* What nodes offer one another, on a real PostgreSQL. Node `a` reaches it through a relay. */
#include "relay.h"

#include "base/error.h"
#include "store/cluster.h"
#include "store/postgres.h"

enum { LEASE_MS = 60000, PATIENCE_MS = 30000, MOST_HEARD = 1000 };

typedef struct {
    akis_cluster_listener listener;
    akis_store *store;
    akis_cluster *cluster;
    akis_news heard[MOST_HEARD];
    size_t heard_count, misses, lapses;
} node;

static node a, b;
static aw_db *direct;

#define AWAIT(condition)                                                                           \
    for (aw_retry retry = {.limit = PATIENCE_MS / 5}; !(condition);)                               \
    assert_ok(aw_retry_wait(&retry, 5))

static void hear(akis_cluster_listener *listener, const akis_news *news)
{
    node *n = (node *)listener;
    assert_true(n->heard_count < MOST_HEARD);
    n->heard[n->heard_count++] = *news;
}

static void missed(akis_cluster_listener *listener, bool)
{
    ((node *)listener)->misses++;
}

static void lapsed(akis_cluster_listener *listener)
{
    ((node *)listener)->lapses++;
}

/* The first value that the statement gives, if any. */
static int64_t sql(const char *statement)
{
    aw_rows rows;
    aw_error err;
    if (aw_db_execute(direct, statement, AW_NO_PARAMS, &rows, &err) != AW_OK)
        fail_msg("%s: %s", statement, err.message);
    int64_t value = rows.count ? aw_row(&rows, 0)->integer : 0;
    aw_rows_free(&rows);
    return value;
}

static void join(node *n, int port, const char *schema)
{
    aw_error err;
    char *url = aw_format("%s&options=-csearch_path%%3D%s", postgres_url(port), schema);
    *n = (node){.listener = {hear, missed, lapsed}};
    if (akis_postgres_store_open(url, LEASE_MS, &n->store, &err) != AW_OK)
        fail_msg("%s", err.message);
    n->cluster = n->store->cluster;
    n->cluster->listener = &n->listener;
    free(url);
}

static void leave(node *n)
{
    if (n->store)
        n->store->close(n->store);
    n->store = nullptr;
}

static void begin()
{
    assert_ok(aw_postgres_open(postgres_url(postgres.port), nullptr, &direct, nullptr));
    relay_start(postgres.port);
    join(&a, relay.port, "public");
    join(&b, postgres.port, "public");
    sql("DELETE FROM instances");
}

static void end()
{
    leave(&a);
    leave(&b);
    assert_int_equal(sql("SELECT (SELECT count(*) FROM nodes) + (SELECT count(*) FROM locks)"), 0);
    relay_stop();
    aw_db_close(direct);
}

static akis_id id_of(int number)
{
    return (akis_id){.bytes = {[15] = (unsigned char)number}};
}

/* An instance that nobody owns, queued at the time `number`. */
static int store_queued(const node *n, int number, int64_t revision)
{
    akis_change change = {
        .record = {.id = id_of(number),
                   .definition = id_of(1),
                   .domain = "d",
                   .flow = "f",
                   .state = "s",
                   .status = 'B',
                   .revision = revision,
                   .queued_ms = number,
                   .details = AW_STR("{}"),
                   .data = AW_STR("{}")},
        .disowns = true,
        .facets.type = 'R',
    };
    return n->store->commit(n->store, &change, nullptr);
}

static int lock(const node *n, int name, int64_t patience_ms)
{
    return n->cluster->lock(n->cluster, (akis_id[]){id_of(name)}, patience_ms, nullptr);
}

static void unlock(const node *n, int name)
{
    n->cluster->unlock(n->cluster, (akis_id[]){id_of(name)});
}

/* Claims up to `most`, and expects those from `first` to `last`. Gives the time of the next. */
static int64_t expect_claim(const node *n, size_t most, int first, int last)
{
    akis_place places[8];
    int64_t next_ms;
    assert_ok(
        n->cluster->claim(n->cluster, AKIS_QUEUED, AW_FOREVER, places, &most, &next_ms, nullptr));
    assert_int_equal(most, last - first + 1);
    for (int i = first; i <= last; i++)
        assert_memory_equal(&places[i - first], (&(akis_place){i, id_of(i)}), sizeof *places);
    return next_ms;
}

static void a_gate_keeps_others_out_and_shows_what_was_written_under_it()
{
    begin();
    akis_id id = id_of(1);
    akis_standing standing;
    assert_ok(a.cluster->lock_gate(a.cluster, &id, 0, &standing, nullptr));
    assert_int_equal(standing.revision, 0);
    assert_int_equal(lock(&b, 1, 0), AKIS_BUSY);
    assert_int_equal(lock(&b, 1, 20), AKIS_BUSY);
    assert_ok(lock(&b, 2, 0));

    assert_ok(store_queued(&a, 1, 1));
    assert_ok(a.store->post(a.store, &id, &(akis_message){7, AW_STR("{}")}, nullptr, 0, nullptr));
    unlock(&a, 1);
    assert_ok(b.cluster->lock_gate(b.cluster, &id, PATIENCE_MS, &standing, nullptr));
    assert_int_equal(standing.revision, 1);
    assert_int_equal(standing.last_arrival, 7);
    end();
}

static int await_lock(void *n)
{
    assert_ok(lock(n, 1, PATIENCE_MS));
    return AW_OK;
}

static void a_node_that_asks_again_at_once_comes_after_one_that_waits()
{
    begin();
    assert_ok(lock(&a, 1, 0));
    aw_scope *waiting = aw_scope_new();
    assert_ok(aw_spawn(waiting, "waiter", await_lock, &b));
    AWAIT(sql("SELECT cardinality(queue) FROM locks") == 2);
    unlock(&a, 1);
    assert_int_equal(lock(&a, 1, 0), AKIS_BUSY);
    aw_scope_close(waiting);
    end();
}

static void news_reaches_the_other_nodes_of_its_schema_whole_and_in_order()
{
    begin();
    static node stranger;
    sql("CREATE SCHEMA other");
    join(&stranger, postgres.port, "other");
    AWAIT((a.cluster->tell(a.cluster, (akis_news){}), b.heard_count));
    a.cluster->tell(a.cluster, (akis_news){.kind = AKIS_NEWS_DUE});
    AWAIT(b.heard[b.heard_count - 1].kind == AKIS_NEWS_DUE);

    a.heard_count = b.heard_count = 0;
    for (int i = 0; i < MOST_HEARD; i++)
        b.cluster->tell(b.cluster, (akis_news){AKIS_NEWS_PROBE, id_of(i), INT64_MIN + i});
    AWAIT(a.heard_count == MOST_HEARD);
    for (int i = 0; i < MOST_HEARD; i++) {
        assert_int_equal(a.heard[i].kind, AKIS_NEWS_PROBE);
        assert_memory_equal(&a.heard[i].id, (akis_id[]){id_of(i)}, sizeof(akis_id));
        assert_true(a.heard[i].number == INT64_MIN + i);
    }
    leave(&stranger);
    assert_int_equal(stranger.heard_count + b.heard_count, 0);
    end();
}

static void work_has_one_owner_until_that_leaves()
{
    begin();
    for (int i = 1; i <= 5; i++)
        assert_ok(store_queued(&a, i, 1));
    assert_int_equal(expect_claim(&a, 2, 1, 2), 3);
    assert_int_equal(b.cluster->adopt(b.cluster, (akis_id[]){id_of(2)}, nullptr), AKIS_STALE);
    for (int again = 0; again < 2; again++)
        assert_ok(b.cluster->adopt(b.cluster, (akis_id[]){id_of(3)}, nullptr));
    assert_true(expect_claim(&b, 8, 4, 5) == AW_FOREVER);

    assert_ok(lock(&a, 1, 0));
    size_t misses = b.misses;
    leave(&a);
    AWAIT(b.misses > misses);
    assert_ok(lock(&b, 1, 0));
    expect_claim(&b, 8, 1, 2);
    assert_int_equal(sql("SELECT count(orphaned) FROM instances"), 0);
    end();
}

static void a_lost_answer_loses_neither_an_outcome_nor_a_claim()
{
    begin();
    AWAIT(sql("SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%pg_notify%' AND state = "
              "'idle'") == 2);
    assert_ok(store_queued(&a, 1, 1));
    relay.cut_next = true;
    assert_ok(store_queued(&a, 2, 1));
    relay.cut_next = relay.is_pooler = true;
    assert_int_equal(store_queued(&a, 1, 5), AKIS_STALE);
    relay.cut_next = true;
    expect_claim(&a, 8, 1, 2);
    relay.cut_next = true;
    assert_ok(lock(&a, 1, 0));
    assert_int_equal(lock(&b, 1, 0), AKIS_BUSY);
    assert_true(sql("SELECT max(epoch) FROM epochs") > 0);
    assert_int_equal(a.lapses, 0);
    end();
}

static void check_lapse(const char *cause, int64_t orphans)
{
    begin();
    leave(&b);
    assert_ok(store_queued(&a, 1, 1));
    expect_claim(&a, 1, 1, 1);
    assert_ok(lock(&a, 1, 0));
    sql(cause);
    assert_int_equal(store_queued(&a, 1, 2), AKIS_STORE_FAILED);
    assert_false(a.cluster->holds_lease(a.cluster));

    AWAIT(a.store->health.status == AW_OK);
    assert_true(a.lapses == 1 && a.cluster->holds_lease(a.cluster));
    assert_int_equal(sql("SELECT count(*) FROM locks"), 0);
    assert_int_equal(sql("SELECT count(orphaned) FROM instances WHERE revision = 1"), orphans);
    expect_claim(&a, 1, 1, 1);
    AWAIT(sql("SELECT count(*) FROM nodes, akis_holders(id + 1)") == 1);
    assert_int_equal(sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
                         " AND mode = 'ShareLock'"),
                     1);
    end();
}

static void a_node_whose_lease_was_ended_commits_nothing_and_joins_again()
{
    check_lapse("SELECT akis_end(id, 'replaced') FROM nodes", 1);
}

static void a_database_that_has_lost_a_commit_ends_the_lease()
{
    check_lapse("UPDATE epochs SET commits = commits - 1", 0);
}

static void a_lease_that_has_expired_unnoticed_goes_on()
{
    begin();
    leave(&b);
    assert_ok(lock(&a, 1, 0));
    sql("UPDATE nodes SET expires_at = now()");
    assert_ok(store_queued(&a, 1, 1));
    assert_int_equal(sql("SELECT epoch FROM epochs, nodes WHERE id = node AND expires_at > now()"),
                     1);
    assert_int_equal(sql("SELECT count(*) FROM locks"), 1);
    end();
}

static void a_node_that_cannot_listen_neither_works_nor_renews_its_lease()
{
    begin();
    leave(&b);
    sql("CREATE SEQUENCE listens");
    sql("ALTER FUNCTION akis_listen RENAME TO put_aside");
    sql("CREATE FUNCTION akis_listen(bigint) RETURNS text LANGUAGE plpgsql AS $$ BEGIN"
        " PERFORM nextval('listens'); RAISE 'deaf'; END $$");
    sql("SELECT akis_evict(id + 1) FROM nodes");
    AWAIT(sql("SELECT last_value FROM listens") > 6);
    assert_contains(a.store->health.message, "deaf");
    assert_int_equal(sql("SELECT epoch FROM epochs, nodes WHERE id = node"), 0);

    sql("DROP FUNCTION akis_listen");
    sql("ALTER FUNCTION put_aside RENAME TO akis_listen");
    AWAIT(a.store->health.status == AW_OK);
    end();
}

/* No process has the number that these three give. 4 is still connected, and 6 is on a clone. */
static void a_lease_is_cut_short_only_for_a_process_here_that_has_hung_up()
{
    begin();
    leave(&b);
    sql("INSERT INTO nodes SELECT other, expires_at, CASE other WHEN 6 THEN"
        " replace(host, '127.0.0.1', '127.0.0.2') ELSE host END, 2000000000"
        " FROM nodes, generate_series(2, 6, 2) AS other");
    sql("SELECT pg_advisory_lock_shared(5)");
    join(&b, postgres.port, "public");
    assert_int_equal(sql("SELECT sum(id)::bigint FROM nodes WHERE id <= 6"), 4 + 6);
    sql("DELETE FROM nodes WHERE id <= 6");
    end();
}

static void a_deadlock_is_retried_and_does_not_fail_the_store()
{
    begin();
    sql("CREATE SEQUENCE tries");
    sql("CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " CASE nextval('tries') WHEN 1 THEN RAISE deadlock_detected;"
        " WHEN 2 THEN RAISE unique_violation; ELSE RETURN NULL; END CASE; END $$");
    sql("CREATE TRIGGER lose AFTER INSERT ON instances FOR EACH ROW EXECUTE FUNCTION lose()");
    assert_ok(store_queued(&a, 1, 1));
    assert_int_equal(sql("SELECT last_value FROM tries"), 3);
    sql("DROP FUNCTION lose CASCADE");
    end();
}

RUN_TESTS(TEST(a_gate_keeps_others_out_and_shows_what_was_written_under_it),
          TEST(a_node_that_asks_again_at_once_comes_after_one_that_waits),
          TEST(news_reaches_the_other_nodes_of_its_schema_whole_and_in_order),
          TEST(work_has_one_owner_until_that_leaves),
          TEST(a_lost_answer_loses_neither_an_outcome_nor_a_claim),
          TEST(a_node_whose_lease_was_ended_commits_nothing_and_joins_again),
          TEST(a_database_that_has_lost_a_commit_ends_the_lease),
          TEST(a_lease_that_has_expired_unnoticed_goes_on),
          TEST(a_node_that_cannot_listen_neither_works_nor_renews_its_lease),
          TEST(a_lease_is_cut_short_only_for_a_process_here_that_has_hung_up),
          TEST(a_deadlock_is_retried_and_does_not_fail_the_store))
