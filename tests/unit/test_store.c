/* Both stores: SQLite on a real file, with a disk that can be told to fail its syncs, and
 * PostgreSQL as two nodes. */
#include "postgres_server.h"

#include "base/error.h"
#include "store/postgres.h"
#include "store/sql.h"
#include "store/sqlite.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>

enum { LEASE_MS = 30000 };

static atomic_int syncs, syncs_to_fail;

/* SQLite calls one of these two, in place of the C library's. */
int fsync(int fd)
{
    syncs++;
    if (syncs_to_fail > 0) {
        syncs_to_fail--;
        errno = EIO;
        return -1;
    }
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

static char folder[32];
static akis_store *store, *other; /* On SQLite they are the same. */

static void open_store()
{
    snprintf(folder, sizeof folder, "/tmp/akis-test-XXXXXX");
    assert_non_null(mkdtemp(folder));
    assert_ok(akis_sqlite_store_open(folder, &store, nullptr));
    other = store;
}

static void close_store()
{
    store->close(store);
    remove_folder(folder);
}

static void on_postgres(void (*test)())
{
    aw_db *db;
    const char *url = postgres_url(postgres.port);
    assert_ok(aw_postgres_open(url, nullptr, &db, nullptr));
    assert_ok(aw_db_execute(db, "DROP SCHEMA public CASCADE", AW_NO_PARAMS, nullptr, nullptr));
    assert_ok(aw_db_execute(db, "CREATE SCHEMA public", AW_NO_PARAMS, nullptr, nullptr));
    aw_db_close(db);
    assert_ok(akis_postgres_store_open(url, LEASE_MS, &store, nullptr));
    assert_ok(akis_postgres_store_open(url, LEASE_MS, &other, nullptr));
    test();
    assert_ok(store->health.status | other->health.status);
    store->close(store);
    other->close(other);
}

static void on_both(void (*test)())
{
    open_store();
    test();
    close_store();
    on_postgres(test);
}

static akis_store *node_for(size_t turn)
{
    return turn % 2 ? other : store;
}

static int64_t number_from(const char *sql)
{
    aw_rows rows;
    assert_ok(akis_sql_query_one(store, sql, AW_NO_PARAMS, &rows, nullptr));
    int64_t number = aw_row(&rows, 0)->integer;
    aw_rows_free(&rows);
    return number;
}

static akis_change change_of(unsigned char number, int revision)
{
    return (akis_change){
        .record = {.id = {{number, 1}},
                   .definition = {{1}},
                   .domain = "d",
                   .flow = "f",
                   .state = "s",
                   .status = 'A',
                   .revision = revision,
                   .details = AW_STR("{}")},
        .facets.type = 'R',
        .history = AW_STR("[]"),
    };
}

typedef struct {
    unsigned char number;
    int revision;
    const char *key;
    char status;
    bool elsewhere, elaborate; /* The second keeps it out of PostgreSQL's sets. */
    int rc;
} write_case;

static int write_record(void *arg)
{
    write_case *w = arg;
    akis_change change = change_of(w->number, w->revision);
    change.record.key = w->key;
    change.record.status = (char)(w->status ?: 'A');
    change.claims_key = w->key != nullptr;
    change.frees_leases = w->elaborate;
    w->rc = store->commit(node_for(w->elsewhere), &change, nullptr);
    return AW_OK;
}

static void write_at_once(write_case *cases, size_t count)
{
    aw_scope *scope = aw_scope_new();
    for (size_t i = 0; i < count; i++)
        assert_ok(aw_spawn(scope, "write", write_record, &cases[i]));
    aw_scope_close(scope);
}

typedef struct {
    int (*attempt)(size_t turn);
    size_t turn;
    int rc;
} racer;

static int run_racer(void *arg)
{
    racer *r = arg;
    r->rc = r->attempt(r->turn);
    return AW_OK;
}

/* Makes that many attempts at once, and gives how many passed. The others must be stale. */
static size_t race(int (*attempt)(size_t turn), size_t count)
{
    racer *racers = aw_alloc(count * sizeof *racers);
    aw_scope *scope = aw_scope_new();
    for (size_t i = 0; i < count; i++) {
        racers[i] = (racer){attempt, i};
        assert_ok(aw_spawn(scope, "racer", run_racer, &racers[i]));
    }
    aw_scope_close(scope);
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        assert_true(racers[i].rc == AW_OK || racers[i].rc == AKIS_STALE);
        passed += racers[i].rc == AW_OK;
    }
    free(racers);
    return passed;
}

/* Zero if there is no such record. Its history must have kept step. */
static int64_t revision_of(unsigned char number)
{
    aw_arena arena = {};
    akis_record record = {};
    akis_messages history;
    akis_id id = {{number, 1}};
    int rc = store->load(store, &id, true, &arena, &record, nullptr);
    assert_true(rc == AW_OK || rc == AW_NOT_FOUND);
    assert_ok(store->history(store, &id, 0, &arena, &history, nullptr));
    assert_int_equal(history.count, record.revision);
    aw_arena_free(&arena);
    return record.revision;
}

static void write_many()
{
    write_case cases[200];
    for (size_t i = 0; i < AW_COUNT(cases); i++)
        cases[i] = (write_case){(unsigned char)i, 1};
    syncs = 0;
    write_at_once(cases, AW_COUNT(cases));
    if (store->cluster)
        assert_int_equal(number_from("SELECT count(DISTINCT xmin::text) FROM instances"), 1);
    else
        assert_int_equal(syncs, 1);
    for (size_t i = 0; i < AW_COUNT(cases); i++)
        assert_int_equal(revision_of(cases[i].number), 1);
}

static void writes_at_once_share_one_commit()
{
    on_both(write_many);
}

/* Each goes with a bystander. Every case is tried both plain and elaborate. */
static void write_stale_and_taken()
{
    static const struct {
        write_case write;
        bool loses;
    } cases[] = {
        {{1, 1, "k"}},
        {{1, 2}},
        {{1, 2}, true},
        {{2, 1, "k"}, true},
        {{3, 1}},
        {{3, 2, "k"}, true},
        {{1, 3, nullptr, 'F'}},
        {{4, 1, "k"}, true},
        {{1, 4, nullptr, 'C'}},
        {{5, 1, "k", 'C'}},
        {{3, 2, "k"}},
        {{6, 1, "k", 'C'}, true},
        {{3, 1}, true},
        {{7, 2}, true},
    };
    int bystanding = 0;
    for (unsigned char base = 0; base <= 10; base += 10) {
        for (size_t i = 0; i < AW_COUNT(cases); i++) {
            write_case pair[] = {cases[i].write, {99, ++bystanding}};
            pair->number += base;
            pair->elaborate = base;
            pair->key = pair->key && base ? "l" : pair->key;
            write_at_once(pair, AW_COUNT(pair));
            assert_int_equal(pair[0].rc, cases[i].loses ? AKIS_STALE : AW_OK);
            assert_ok(pair[1].rc);
        }
        assert_int_equal(revision_of(base + 1), 4);
        assert_int_equal(revision_of(base + 2), 0);
        assert_int_equal(revision_of(base + 3), 2);
    }
}

static void a_stale_writer_or_a_taken_key_loses_alone()
{
    on_both(write_stale_and_taken);
}

static int attempt_write(write_case w, size_t turn)
{
    w.elsewhere = turn % 2;
    w.elaborate = turn % 3 == 2;
    write_record(&w);
    return w.rc;
}

static int create_same(size_t turn)
{
    return attempt_write((write_case){100, 1}, turn);
}

static int change_same(size_t turn)
{
    return attempt_write((write_case){100, 2}, turn);
}

static int create_with_key(size_t turn)
{
    return attempt_write((write_case){(unsigned char)(50 + turn), 1, "k"}, turn);
}

static int create_without_key(size_t turn)
{
    return attempt_write((write_case){(unsigned char)turn, 1}, turn);
}

static int claim_key(size_t turn)
{
    return attempt_write((write_case){(unsigned char)turn, 2, "l"}, turn);
}

static void race_for_instances()
{
    assert_int_equal(race(create_same, 8), 1);
    assert_int_equal(race(change_same, 8), 1);
    assert_int_equal(revision_of(100), 2);
    assert_int_equal(race(create_with_key, 8), 1);
    assert_int_equal(race(create_without_key, 8), 8);
    assert_int_equal(race(claim_key, 8), 1);
}

static void one_rival_gets_a_revision_or_a_key()
{
    on_both(race_for_instances);
}

static void keep_journal_and_data()
{
    static char large[4000];
    memset(large, '1', sizeof large);
    akis_change first = change_of(1, 1), second = change_of(1, 2), third = change_of(1, 3);
    const akis_id *id = &first.record.id;
    first.record.data = (aw_str){large, sizeof large};
    first.journal = AW_STR("a");
    second.journal = AW_STR("c");
    third.record.data = AW_STR("2");
    third.clears_journal = true;
    third.journal = AW_STR("d");

    aw_arena arena = {};
    akis_record record;
    akis_messages entries;
    assert_ok(store->commit(store, &first, nullptr));
    assert_ok(store->append(store, id, 1, AW_STR("b"), nullptr));
    assert_ok(store->commit(store, &second, nullptr));
    assert_int_equal(store->append(store, id, 1, AW_STR("late"), nullptr), AKIS_STALE);
    assert_ok(store->journal(store, id, &arena, &entries, nullptr));
    assert_int_equal(entries.count, 3);
    for (size_t i = 0; i < entries.count; i++)
        assert_int_equal(*entries.items[i].text.data, "abc"[i]);
    assert_ok(store->load(store, id, true, &arena, &record, nullptr));
    assert_true(aw_str_equal(record.data, first.record.data));

    assert_ok(store->commit(store, &third, nullptr));
    assert_ok(store->journal(store, id, &arena, &entries, nullptr));
    assert_int_equal(entries.count, 1);
    assert_string_equal(entries.items->text.data, "d");
    assert_ok(store->load(store, id, true, &arena, &record, nullptr));
    assert_string_equal(record.data.data, "2");
    assert_int_equal(number_from("SELECT count(*) FROM documents"), 0);
    aw_arena_free(&arena);
}

static void the_journal_and_the_data_follow_the_commits()
{
    on_both(keep_journal_and_data);
}

/* No two members have the same value, nor any in two revisions. */
static akis_change full_change_of(unsigned char number, int revision, aw_arena *arena)
{
    akis_change change = change_of(number, revision);
    akis_record *r = &change.record;
    akis_facets *f = &change.facets;
    int64_t next = 100 * (int64_t)revision;
    int64_t *numbers[] = {&r->created_ms, &r->modified_ms, &r->queued_ms, &r->due_ms,
                          &f->completed_ms};
    aw_str *texts[] = {&r->details, &r->work, &r->data, &change.history, &change.journal};
    for (size_t i = 0; i < AW_COUNT(numbers); i++)
        *numbers[i] = next++;
    for (size_t i = 0; i < AW_COUNT(texts); i++)
        *texts[i] = aw_str_of(aw_arena_printf(arena, "%d", (int)next++));
    r->key = "k";
    r->state = aw_arena_printf(arena, "state %d", revision);
    f->stage = aw_arena_printf(arena, "stage %d", revision);
    f->state_type = (int)next++;
    f->state_subtype = (int)next;
    f->parent = (akis_id){{9}};
    f->borrows_key = true;
    change.disowns = revision == 2;
    change.clears_journal = revision != 2;
    return change;
}

static int64_t count_distinct(const char *table, const char *own_columns)
{
    char *sql = aw_format("SELECT count(DISTINCT to_jsonb(t) - '{%s}'::text[]) FROM %s t",
                          own_columns, table);
    int64_t count = number_from(sql);
    free(sql);
    return count;
}

/* The first instance goes in sets, and the second does not. */
static void write_twins()
{
    static const struct {
        int revision, rc;
        int64_t history, journal;
    } steps[] = {{1, AW_OK, 1, 1},      {2, AW_OK, 2, 2},      {1, AKIS_STALE, 2, 2},
                 {2, AKIS_STALE, 2, 2}, {4, AKIS_STALE, 2, 2}, {3, AW_OK, 3, 1}};
    aw_arena arena = {};
    for (size_t i = 0; i < AW_COUNT(steps); i++) {
        for (unsigned char twin = 1; twin <= 2; twin++) {
            akis_change change = full_change_of(twin, steps[i].revision, &arena);
            change.frees_leases = twin == 2;
            assert_int_equal(store->commit(store, &change, nullptr), steps[i].rc);
        }
        assert_int_equal(count_distinct("instances", "id"), 1);
        assert_int_equal(count_distinct("history", "instance"), steps[i].history);
        assert_int_equal(count_distinct("journal", "instance,number"), steps[i].journal);
        assert_int_equal(number_from("SELECT count(*) FROM history"), 2 * steps[i].history);
        assert_int_equal(number_from("SELECT count(*) FROM journal"), 2 * steps[i].journal);
    }
    aw_arena_free(&arena);
}

static void a_set_stores_what_statements_do()
{
    on_postgres(write_twins);
}

/* The value is the first byte of the etag, and counts the writes. */
static int add_one(size_t turn)
{
    akis_store *node = node_for(turn);
    int rc = AKIS_STALE;
    while (rc == AKIS_STALE) {
        aw_arena arena = {};
        akis_kept kept = {"d", turn % 4 == 1 || turn % 4 == 2 ? "a" : "b"};
        rc = node->get_value(node, 1, &arena, &kept, nullptr);
        assert_true(rc == AW_OK || rc == AW_NOT_FOUND);
        akis_id expected = kept.etag;
        kept.etag.bytes[0]++;
        kept.etag.bytes[1] = (unsigned char)turn;
        kept.value = aw_str_of(aw_arena_printf(&arena, "%d", kept.etag.bytes[0]));
        rc = node->put_value(node, 1, &kept, &expected, nullptr);
        aw_arena_free(&arena);
    }
    return rc;
}

static void race_for_values()
{
    assert_int_equal(race(add_one, 16), 16);
    assert_int_equal(number_from("SELECT count(*) FROM kept WHERE value = '8'"), 2);
}

static void no_update_of_a_value_is_lost()
{
    on_both(race_for_values);
}

static int put_waiting(size_t turn)
{
    akis_event_record event = {.status = AKIS_EVENT_WAITING,
                               "d",
                               turn % 4 < 2 ? "f" : "g",
                               .key = "k",
                               .due_ms = 1,
                               .message = AW_STR("{}")};
    return store->put_event(node_for(turn), &event, (akis_event_bounds){5, 1000}, nullptr);
}

static int end_all_due(size_t turn)
{
    aw_arena arena = {};
    akis_event_records due;
    assert_ok(store->due_events(node_for(turn), 100, &arena, &due, nullptr));
    for (size_t i = 0; i < due.count; i++)
        due.items[i].status = AKIS_EVENT_EXPIRED;
    int rc = due.count ? store->end_events(node_for(turn), due, nullptr) : AW_OK;
    aw_arena_free(&arena);
    return rc;
}

static void race_for_events()
{
    for (int round = 0; round < 2; round++) {
        assert_int_equal(race(put_waiting, 24), 10);
        assert_int_equal(race(end_all_due, 2), 2);
        assert_int_equal(number_from("SELECT count(*) FROM event_totals WHERE bytes = 0"), 2);
    }
}

static void the_bounds_on_events_are_exact()
{
    on_both(race_for_events);
}

/* In each pair of turns, a parent begins to wait for a child just as that moves on. */
static int commit_kin(size_t turn)
{
    unsigned char child = (unsigned char)(turn / 2), parent = child + 100;
    akis_change change = turn % 2 ? change_of(child, 2) : change_of(parent, 1);
    akis_id ancestor = {{parent, 1}};
    if (turn % 2) {
        change.record.state = "later";
        change.facets.ancestors = &ancestor;
        change.facets.ancestor_count = 1;
    } else {
        change.facets.branch = (akis_id){{child, 1}};
    }
    return store->commit(node_for(turn), &change, nullptr);
}

static void race_in_families()
{
    assert_int_equal(race(create_without_key, 50), 50);
    assert_int_equal(race(commit_kin, 100), 100);
    assert_int_equal(number_from("SELECT count(*) FROM instances WHERE effective_state = 'later'"),
                     100);
}

static void a_parent_shows_its_subflow_whichever_commits_first()
{
    on_both(race_in_families);
}

static int expire_elsewhere(void *)
{
    return other->expire(other, 10, nullptr);
}

static void renew_during_expiry()
{
    akis_receipt receipt = {{{1}}, {{1}}, {{1}}, .expires_ms = 5};
    assert_ok(store->post(store, &receipt.instance, nullptr, &receipt, 0, nullptr));
    aw_txn *renewal;
    assert_ok(aw_db_begin(((akis_sql_store *)store)->db, &renewal, nullptr));
    assert_ok(aw_txn_query(renewal, "UPDATE receipts SET expires_at = 20", AW_NO_PARAMS, nullptr,
                           nullptr));

    aw_scope *scope = aw_scope_new();
    assert_ok(aw_spawn(scope, "expiry", expire_elsewhere, nullptr));
    while (!number_from(
        "SELECT count(*) FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted"))
        aw_sleep(5);
    assert_ok(aw_txn_commit(renewal, nullptr));
    aw_txn_close(renewal);
    aw_scope_close(scope);
    assert_int_equal(number_from("SELECT count(*) FROM receipts"), 1);
}

static void expiry_spares_what_another_node_renews()
{
    on_postgres(renew_during_expiry);
}

static void write_bad_text()
{
    char endless[4000] = {};
    for (size_t i = 0; i + 1 < sizeof endless; i++)
        endless[i] = (char)('!' + (i * i * i >> 5) % 89);
    write_case cases[] = {{1, 1, "caf\xc3"}, {2, 1, endless}, {3, 1, "caf\xc3\xa9"}};
    write_at_once(cases, AW_COUNT(cases));
    assert_int_equal(cases[0].rc, AW_INVALID);
    assert_int_equal(cases[1].rc, AW_INVALID);
    assert_ok(cases[2].rc);

    akis_id id = {{3, 1}};
    assert_int_equal(store->append(store, &id, 1, AW_STR("12345678\0 1234567"), nullptr),
                     AW_INVALID);
    assert_int_equal(store->find(store, "d", "f", "caf\xc3", false, &id, nullptr), AW_NOT_FOUND);
    akis_kept kept = {"d", endless, AW_STR("1"), id};
    assert_int_equal(store->put_value(store, 1, &kept, nullptr, nullptr), AW_INVALID);

    akis_event_record event = {
        .status = AKIS_EVENT_DROPPED, "d", "f", .key = endless, .id = "a\xff"};
    assert_ok(store->put_event(store, &event, (akis_event_bounds){}, nullptr));
    assert_int_equal(number_from("SELECT length(key) FROM events WHERE id = 'a\uFFFD'"), 2048);
}

static void text_that_postgres_cannot_hold_fails_alone()
{
    on_postgres(write_bad_text);
}

/* One failure leaves the commit out. More also fail the closing checkpoint, so that it is found. */
static void after_a_failed_sync_the_writer_is_told_the_truth()
{
    for (int failures = 1; failures <= 4; failures++) {
        write_case doubtful = {1, 1}, next = {2, 1};
        open_store();
        syncs_to_fail = failures;
        write_record(&doubtful);
        assert_true(doubtful.rc == AW_OK || doubtful.rc == AKIS_STORE_FAILED);
        while (store->health.status != AW_OK)
            aw_sleep(10);
        syncs_to_fail = 0;
        write_record(&next);
        assert_ok(next.rc);

        store->close(store);
        assert_ok(akis_sqlite_store_open(folder, &store, nullptr));
        assert_false(store->crashed);
        assert_int_equal(revision_of(1), doubtful.rc == AW_OK);
        assert_int_equal(revision_of(2), 1);
        close_store();
    }
}

RUN_TESTS(TEST(writes_at_once_share_one_commit), TEST(a_stale_writer_or_a_taken_key_loses_alone),
          TEST(one_rival_gets_a_revision_or_a_key),
          TEST(the_journal_and_the_data_follow_the_commits), TEST(a_set_stores_what_statements_do),
          TEST(no_update_of_a_value_is_lost), TEST(the_bounds_on_events_are_exact),
          TEST(a_parent_shows_its_subflow_whichever_commits_first),
          TEST(expiry_spares_what_another_node_renews),
          TEST(text_that_postgres_cannot_hold_fails_alone),
          TEST(after_a_failed_sync_the_writer_is_told_the_truth))
