/* The SQLite store on a real file, with a disk that can be told to fail its syncs. */
#include "harness.h"

#include "base/error.h"
#include "store/sqlite.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>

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
static akis_store *store;

static void open_store()
{
    snprintf(folder, sizeof folder, "/tmp/akis-test-XXXXXX");
    assert_non_null(mkdtemp(folder));
    assert_ok(akis_sqlite_store_open(folder, &store, nullptr));
}

static void close_store()
{
    store->close(store);
    remove_folder(folder);
}

typedef struct {
    unsigned char number;
    int revision;
    const char *key;
    char status;
    int rc;
} write_case;

static int write_record(void *arg)
{
    write_case *w = arg;
    akis_change change = {
        .record = {.id = {{w->number, 1}},
                   .definition = {{1}},
                   .domain = "d",
                   .flow = "f",
                   .key = w->key,
                   .state = "s",
                   .status = (char)(w->status ?: 'A'),
                   .revision = w->revision,
                   .details = AW_STR("{}")},
        .claims_key = w->key != nullptr,
        .facets.type = 'R',
        .history = AW_STR("[]"),
    };
    w->rc = store->commit(store, &change, nullptr);
    return AW_OK;
}

static void write_at_once(write_case *cases, size_t count)
{
    aw_scope *scope = aw_scope_new();
    for (size_t i = 0; i < count; i++)
        assert_ok(aw_spawn(scope, "write", write_record, &cases[i]));
    aw_scope_close(scope);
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

static void writes_at_once_share_one_sync()
{
    write_case cases[200];
    for (size_t i = 0; i < AW_COUNT(cases); i++)
        cases[i] = (write_case){(unsigned char)i, 1};
    open_store();
    syncs = 0;
    write_at_once(cases, AW_COUNT(cases));
    assert_int_equal(syncs, 1);
    for (size_t i = 0; i < AW_COUNT(cases); i++)
        assert_int_equal(revision_of(cases[i].number), 1);
    close_store();
}

static void a_stale_writer_or_a_taken_key_loses_alone()
{
    write_case cases[] = {
        {1, 1, "k"},          {1, 2},      {1, 2},
        {2, 1, "k"},          {3, 1},      {3, 2, "k"},
        {1, 3, nullptr, 'F'}, {4, 1, "k"}, {1, 4, nullptr, 'C'},
        {5, 1, "k", 'C'},     {3, 2, "k"}, {6, 1, "k", 'C'},
    };
    const bool loses[] = {false, false, true,  true,  false, true,
                          false, true,  false, false, false, true};
    open_store();
    write_at_once(cases, AW_COUNT(cases));
    for (size_t i = 0; i < AW_COUNT(cases); i++)
        assert_int_equal(cases[i].rc, loses[i] ? AKIS_STALE : AW_OK);
    assert_int_equal(revision_of(1), 4);
    assert_int_equal(revision_of(2), 0);
    assert_int_equal(revision_of(3), 2);
    close_store();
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

RUN_TESTS(TEST(writes_at_once_share_one_sync), TEST(a_stale_writer_or_a_taken_key_loses_alone),
          TEST(after_a_failed_sync_the_writer_is_told_the_truth))
