/* Schedules on a virtual clock, which is also stepped, and on a store that is made to fail. */
#include "harness.h"

#include "base/time.h"
#include "engine/schedule_ledger.h"
#include "script/javascript.h"
#include "store/sqlite.h"

#include <time.h>

#define MINUTE_MS INT64_C(60000)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

static const akis_limits limits = {.data_bytes = 1000, .nesting = 32, .chain = 50, .runs = 4};
static const akis_settings settings;
static char folder[32];
static akis_scripts *scripts;
static akis_engine_env env;
static akis_engine *engine;
static int versions;

/* What passes through the store. */
static akis_store real;
static struct {
    int64_t tick_ms, created_ms;
} starts[1000];
static size_t start_count, ledger_reads;
static bool commits_fail, ledger_fails_after_start, ledger_fails;

static int commit(akis_store *store, const akis_change *change, aw_error *err)
{
    int rc =
        commits_fail ? aw_fail(err, AKIS_STORE_FAILED, "no room") : real.commit(store, change, err);
    if (rc != AW_OK || change->record.revision != 1)
        return rc;
    struct tm parts = {};
    assert_non_null(strptime(change->record.key, "w-%Y%m%dT%H%M%SZ", &parts));
    assert_true(start_count < AW_COUNT(starts));
    starts[start_count].tick_ms = timegm(&parts) * 1000;
    starts[start_count++].created_ms = change->record.created_ms;
    ledger_fails = ledger_fails_after_start;
    return AW_OK;
}

static int put_value(akis_store *store, int64_t now_ms, const akis_kept *kept,
                     const akis_id *expected, aw_error *err)
{
    return ledger_fails ? aw_fail(err, AKIS_STORE_FAILED, "no room")
                        : real.put_value(store, now_ms, kept, expected, err);
}

static int get_value(akis_store *store, int64_t now_ms, aw_arena *arena, akis_kept *kept,
                     aw_error *err)
{
    ledger_reads++;
    return real.get_value(store, now_ms, arena, kept, err);
}

/* Asking the database each minute would be most of a year's work. */
static int expire_nothing(akis_store *, int64_t, aw_error *)
{
    return AW_NOT_FOUND;
}

static void start_engine()
{
    env.catalog = akis_catalog_new(scripts, &settings, &limits);
    assert_ok(akis_engine_open(&env, &engine, nullptr));
    aw_sleep(1);
}

static void stop_engine()
{
    akis_engine_close(engine);
    akis_catalog_free(env.catalog);
}

static int64_t instant(const char *text)
{
    int64_t instant_ms = 0;
    assert_true(akis_instant_parse(text, &instant_ms));
    return instant_ms;
}

static void restart_after(int64_t downtime_ms)
{
    stop_engine();
    aw_sleep(downtime_ms);
    start_engine();
}

/* The members of a schedule, or null for none, with ' for ". A run takes `lasting`. */
static void publish(const char *schedule, const char *lasting)
{
    aw_buf text = {};
    aw_buf_printf(&text,
                  "{'key':'w','domain':'d','flow':'sys-flows','version':'1.0.%d','attributes':{"
                  "'%sschedule':{%s},'startTransition':{'target':'%s'},'states':["
                  "{'key':'work','transitions':["
                  "{'key':'t','target':'end','triggerType':2,'timer':'%s'}]},"
                  "{'key':'end','stateType':3}]}}",
                  versions++, schedule ? "" : "_", schedule ?: "", lasting ? "work" : "end",
                  lasting ?: "PT1S");
    for (char *quote = text.data; (quote = strchr(quote, '\''));)
        *quote = '"';
    akis_doc *definition = akis_doc_take(&text);
    akis_report report = {};
    assert_ok(akis_engine_publish(engine, definition, &report, nullptr));
    akis_doc_unref(definition);
    akis_report_free(&report);
    aw_sleep(1);
}

#define BEGINNING instant("2027-01-01T00:00:00")

/* Half a minute into the year. */
static void begin(const char *schedule, const char *lasting)
{
    aw_step_wall_clock(BEGINNING + 30000 - aw_wall_ms());
    snprintf(folder, sizeof folder, "/tmp/akis-test-XXXXXX");
    assert_non_null(mkdtemp(folder));
    scripts = akis_javascript_new(&limits);
    env = (akis_engine_env){.settings = &settings, .limits = &limits, .randomize = aw_randomize};
    assert_ok(akis_sqlite_store_open(folder, &env.store, nullptr));
    real = *env.store;
    env.store->commit = commit;
    env.store->put_value = put_value;
    env.store->get_value = get_value;
    env.store->expire = expire_nothing;
    start_count = 0;
    start_engine();
    publish(schedule, lasting);
}

static void end()
{
    stop_engine();
    env.store->close(env.store);
    scripts->free(scripts);
    remove_folder(folder);
}

static int64_t lost(akis_loss loss)
{
    akis_ledger ledger;
    assert_ok(akis_ledger_read(engine, "d", "w", &ledger, nullptr));
    return ledger.lost[loss].count;
}

/* The ticks that have started since the last call, in hours from the beginning. */
static void expect_hours(const char *wanted)
{
    aw_buf found = {};
    for (size_t i = 0; i < start_count; i++)
        aw_buf_printf(&found, "%s%g", i ? " " : "",
                      (double)(starts[i].tick_ms - BEGINNING) / (double)HOUR_MS);
    assert_string_equal(aw_buf_str(&found).data, wanted);
    aw_buf_free(&found);
    start_count = 0;
}

static void a_year_of_nights_with_restarts_starts_each_once()
{
    begin("'cron':'30 2 * * *','timeZone':'Europe/Berlin'", nullptr);
    uint64_t seed = 1;
    while (aw_wall_ms() < BEGINNING + 365 * DAY_MS) {
        aw_sleep(next_random(&seed, 2 * DAY_MS));
        restart_after(next_random(&seed, 23 * HOUR_MS));
    }
    int64_t spring = (instant("2027-03-28T00:00:00") - BEGINNING) / DAY_MS;
    int64_t autumn = (instant("2027-10-31T00:00:00") - BEGINNING) / DAY_MS;
    assert_true(start_count >= 365);
    for (int64_t day = 0; day < (int64_t)start_count; day++) {
        int64_t minutes = day == spring ? 60 : day > spring && day <= autumn ? 30 : 90;
        assert_int_equal(starts[day].tick_ms, BEGINNING + day * DAY_MS + minutes * MINUTE_MS);
        assert_in_range(starts[day].created_ms - starts[day].tick_ms, 0, 23 * HOUR_MS);
    }
    assert_int_equal(lost(AKIS_TICK_MISSED) + lost(AKIS_TICK_SKIPPED), 0);
    end();
}

static void nothing_is_read_between_ticks_and_each_is_on_time()
{
    begin("'cron':'@daily'", nullptr);
    ledger_reads = 0;
    aw_sleep(2 * DAY_MS);
    assert_int_equal(ledger_reads, 2);
    assert_int_equal(starts[1].created_ms, starts[1].tick_ms);
    expect_hours("24 48");
    end();
}

static void downtime_and_a_step_forward_are_caught_up_alike()
{
    static const struct {
        const char *schedule, *hours;
        int64_t missed;
    } cases[] = {
        {"'cron':'@hourly','catchUp':'none'", "1 5", 3},
        {"'cron':'@hourly'", "1 4 5", 2},
        {"'cron':'@hourly','catchUp':'all'", "1 2 3 4 5", 0},
    };
    for (size_t i = 0; i < 2 * AW_COUNT(cases); i++) {
        begin(cases[i / 2].schedule, "PT5M"); /* The first run is caught unfinished. */
        aw_sleep(HOUR_MS);
        if (i % 2)
            aw_step_wall_clock(3 * HOUR_MS + 10 * MINUTE_MS);
        else
            restart_after(3 * HOUR_MS + 10 * MINUTE_MS);
        aw_sleep(HOUR_MS);
        for (size_t n = 1; n < start_count; n++)
            assert_true(starts[n].created_ms >= starts[n - 1].created_ms + 5 * MINUTE_MS);
        expect_hours(cases[i / 2].hours);
        assert_int_equal(lost(AKIS_TICK_MISSED), cases[i / 2].missed);
        end();
    }
}

static void catching_up_is_bounded_and_the_rest_is_counted()
{
    begin("'cron':'* * * * * *','catchUp':'all'", nullptr);
    restart_after(3650 * DAY_MS);
    assert_int_equal(start_count, AKIS_MAX_WAITING_TICKS);
    for (size_t i = 0; i < start_count; i++)
        assert_int_equal(starts[i].tick_ms / 1000, aw_wall_ms() / 1000 - 99 + (int64_t)i);
    assert_int_equal(lost(AKIS_TICK_MISSED), 3650 * DAY_MS / 1000 - AKIS_MAX_WAITING_TICKS);
    end();
}

static void a_clock_that_is_put_back_repeats_nothing_and_stalls_nothing()
{
    begin("'cron':'@hourly'", nullptr);
    aw_sleep(2 * HOUR_MS);
    aw_step_wall_clock(-30 * MINUTE_MS);
    aw_sleep(89 * MINUTE_MS);
    expect_hours("1 2");
    aw_sleep(MINUTE_MS);
    expect_hours("3");

    aw_step_wall_clock(-10 * HOUR_MS); /* To before it was first seen. */
    aw_sleep(11 * HOUR_MS);
    expect_hours("4");

    aw_step_wall_clock(1000 * HOUR_MS);
    aw_sleep(2 * MINUTE_MS);
    expect_hours("1004");
    aw_step_wall_clock(-1000 * HOUR_MS);
    aw_sleep(2 * HOUR_MS);
    expect_hours("5 6");
    end();
}

static void a_long_run_meets_the_next_tick_as_overlap_says()
{
    static const struct {
        const char *schedule, *hours;
        int64_t skipped, second_minutes;
    } cases[] = {
        {"'cron':'@hourly'", "1 4", 3, 240},
        {"'cron':'@hourly','overlap':'allow'", "1 2 3 4 5", 0, 120},
        {"'cron':'@hourly','overlap':'queue'", "1 2", 0, 210},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        begin(cases[i].schedule, "PT150M");
        aw_sleep(3 * HOUR_MS);
        restart_after(MINUTE_MS);
        aw_sleep(2 * HOUR_MS);
        assert_int_equal(starts[1].created_ms, BEGINNING + cases[i].second_minutes * MINUTE_MS);
        expect_hours(cases[i].hours);
        assert_int_equal(lost(AKIS_TICK_SKIPPED), cases[i].skipped);
        end();
    }
}

static void a_full_queue_drops_its_oldest()
{
    begin("'cron':'@hourly','overlap':'queue'", "PT102H30M");
    aw_sleep(104 * HOUR_MS - MINUTE_MS);
    expect_hours("1 4");
    assert_int_equal(lost(AKIS_TICK_MISSED), 2);
    end();
}

static void only_a_new_timing_forgets_the_ticks_of_downtime()
{
    begin("'cron':'@hourly','catchUp':'all'", nullptr);
    aw_sleep(HOUR_MS);
    publish(nullptr, nullptr);
    restart_after(HOUR_MS);
    aw_sleep(HOUR_MS);
    publish("'cron':'@hourly','catchUp':'all'", nullptr);
    aw_sleep(HOUR_MS);
    expect_hours("1 4");

    aw_step_wall_clock(2 * HOUR_MS);
    publish("'cron':'0 0-23 * * *','catchUp':'all'", nullptr);
    expect_hours("5 6");
    aw_sleep(45 * MINUTE_MS);
    publish("'cron':'30 * * * *','catchUp':'all'", nullptr);
    aw_sleep(HOUR_MS);
    expect_hours("7.5");
    assert_int_equal(lost(AKIS_TICK_MISSED), 0);
    end();
}

static void a_start_that_the_ledger_never_heard_of_is_not_repeated()
{
    begin("'cron':'@hourly','catchUp':'none'", nullptr);
    ledger_fails_after_start = true;
    aw_sleep(HOUR_MS - 28000);
    stop_engine();
    ledger_fails = ledger_fails_after_start = false;
    aw_sleep(48 * HOUR_MS + 10 * MINUTE_MS);
    start_engine();
    aw_sleep(HOUR_MS);
    expect_hours("1 50");
    assert_int_equal(lost(AKIS_TICK_MISSED), 48);
    end();
}

static void a_start_is_tried_again_unless_it_keeps_meeting_crashes()
{
    for (int crashes = 4; crashes <= 5; crashes++) {
        begin("'cron':'@hourly'", nullptr);
        commits_fail = env.store->crashed = true;
        aw_sleep(HOUR_MS - 29500);
        for (int i = 0; i < crashes; i++)
            restart_after(0);
        commits_fail = false;
        restart_after(0);
        aw_sleep(HOUR_MS);
        expect_hours(crashes == 4 ? "1 2" : "2");
        assert_int_equal(lost(AKIS_TICK_REFUSED), crashes - 4);
        end();
    }
}

RUN_TESTS(VIRTUAL_TEST(a_year_of_nights_with_restarts_starts_each_once),
          VIRTUAL_TEST(nothing_is_read_between_ticks_and_each_is_on_time),
          VIRTUAL_TEST(downtime_and_a_step_forward_are_caught_up_alike),
          VIRTUAL_TEST(catching_up_is_bounded_and_the_rest_is_counted),
          VIRTUAL_TEST(a_clock_that_is_put_back_repeats_nothing_and_stalls_nothing),
          VIRTUAL_TEST(a_long_run_meets_the_next_tick_as_overlap_says),
          VIRTUAL_TEST(a_full_queue_drops_its_oldest),
          VIRTUAL_TEST(only_a_new_timing_forgets_the_ticks_of_downtime),
          VIRTUAL_TEST(a_start_that_the_ledger_never_heard_of_is_not_repeated),
          VIRTUAL_TEST(a_start_is_tried_again_unless_it_keeps_meeting_crashes))
