/* Cron lines and time zones. The oracle is the C library's own reader of zones, with a clock that
 * is watched minute by minute. */
#include "harness.h"

#include "base/time.h"
#include "model/cron.h"
#include "model/zone_rule.h"

#include <time.h>

#define ZONES "/usr/share/zoneinfo/"

static int64_t instant(const char *text)
{
    int64_t instant_ms = 0;
    assert_true(akis_instant_parse(text, &instant_ms));
    return instant_ms;
}

static akis_cron cron_in(const char *line, const char *zone, aw_arena *arena)
{
    akis_cron cron;
    aw_error err;
    if (akis_cron_parse(line, &cron, &err) ?: akis_zone_load(zone, arena, &cron.zone, &err))
        fail_msg("%s: %s", line, err.message);
    return cron;
}

static void lines_fire_when_they_say()
{
    static const struct {
        const char *line, *zone, *times; /* The first is where to start. All are in UTC. */
    } cases[] = {
        {"5,20-40/10 3 * * *", "UTC", "2027-01-01T03:05 2027-01-01T03:20 2027-01-01T03:30"},
        {"50/7 * * * *", "UTC", "2027-01-01T00:51 2027-01-01T00:57 2027-01-01T01:50"},
        {" 0\t0 ? feb-Mar sat-SUN ", "UTC", "2027-01-01T00:00 2027-02-06T00:00 2027-02-07T00:00"},
        {"0 0 * * 7", "UTC", "2027-01-01T00:00 2027-01-03T00:00 2027-01-10T00:00"},
        {"0 0 13 * 5", "UTC", "2027-01-02T00:00 2027-01-08T00:00 2027-01-13T00:00"},
        {"0 0 */2 * 5", "UTC", "2027-01-02T00:00 2027-01-15T00:00 2027-01-29T00:00"},
        {"0 0 30 2 1", "UTC", "2027-01-02T00:00 2027-02-01T00:00"},
        {"0 0 29 2 *", "UTC", "2095-01-01T00:00 2096-02-29T00:00 2104-02-29T00:00"},
        {"@yearly", "UTC", "2027-01-01T00:00 2028-01-01T00:00"},
        {"@Monthly", "UTC", "2027-01-01T00:00 2027-02-01T00:00"},
        {"@weekly", "UTC", "2027-01-01T00:00 2027-01-03T00:00"},
        {"@daily", "Asia/Kathmandu", "2027-01-01T00:00 2027-01-01T18:15"},
        {"@hourly", "Europe/Berlin", "2027-10-30T23:30 2027-10-31T00:00 2027-10-31T01:00"},
        {"0,30 2 * * *", "Europe/Berlin", "2027-03-27T12:00 2027-03-28T01:00 2027-03-29T00:00"},
        {"30 2 * * *", "Europe/Berlin", "2027-10-30T12:00 2027-10-31T00:30 2027-11-01T01:30"},
        {"15 2 * * *", "Australia/Lord_Howe", "2040-10-06T00:00 2040-10-06T15:30 2040-10-07T15:15"},
        {"0 12 * * *", "Pacific/Apia", "2011-12-29T23:00 2011-12-30T10:00 2011-12-30T22:00"},
        {"0 */24 8-14 3 */7", "America/Havana", "2027-01-01T00:00 2027-03-14T05:00"},
    };
    aw_arena arena = {};
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        akis_cron cron = cron_in(cases[i].line, cases[i].zone, &arena);
        int64_t at_ms = 0;
        for (aw_str rest = aw_str_of(cases[i].times), time; aw_str_next(&rest, ' ', &time);) {
            int64_t wanted_ms = instant(aw_arena_printf(&arena, "%.*s:00", AW_STR_ARG(time)));
            if (at_ms && akis_cron_next(&cron, at_ms) != wanted_ms)
                fail_msg("%s: %s", cases[i].line,
                         akis_time_text(akis_cron_next(&cron, at_ms)).chars);
            at_ms = wanted_ms;
        }
    }
    aw_arena_free(&arena);
}

static void wrong_lines_are_refused_by_field()
{
    static const struct {
        const char *line, *message;
    } cases[] = {
        {"", "not 0"},
        {"* * * *", "not 4"},
        {"* * * * * * 2027", "not 7"},
        {"60 * * * * *", "in the second, \"60\" is not a number from 0 to 59"},
        {"1,,2 24 * * *", "in the minute, \"\" is not a number from 0 to 59; in the hour, \"24\""},
        {"-1 * * * *", "in the minute"},
        {"99999999999999999999 * * * *", "in the minute"},
        {"*/0 * * * *", "in the minute, the step \"0\""},
        {"*/90 * * * *", "the step \"90\" is not a number from 1 to 60"},
        {"* 22-2 * * *", "in the hour, the range \"22-2\" runs backwards"},
        {"* * 0 * *", "in the day of the month, \"0\""},
        {"* * L * *", "\"L\" uses L, W or #, which are not supported"},
        {"* * * MON *", "in the month, \"MON\" is not a number from 1 to 12 or a name like JAN"},
        {"* * * * 8", "in the day of the week, \"8\""},
        {"* * * * FRI#2", "in the day of the week, \"FRI#2\" uses"},
        {"0 0 30 2 *", "never fires: the month \"2\" has no day of the month \"30\""},
        {"0 0 31 4,6 */2", "never fires"},
        {"@reboot", "\"@reboot\" is not one of: @yearly"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_error err;
        assert_int_equal(akis_cron_parse(cases[i].line, &(akis_cron){}, &err), AW_INVALID);
        assert_contains(err.message, cases[i].message);
    }
}

static void a_century_of_seconds_is_counted()
{
    aw_arena arena = {};
    akis_cron cron = cron_in("*/10 * * * * *", "America/New_York", &arena);
    int64_t from_ms = instant("2000-01-01T00:00:00"), to_ms = instant("2100-01-01T00:00:00");
    assert_int_equal(akis_cron_count(&cron, from_ms, to_ms), (to_ms - from_ms) / 10000);
    assert_int_equal(akis_cron_nth(&cron, from_ms, to_ms, 300000001), from_ms + 3000000010000);
    assert_int_equal(akis_cron_next(&cron, AKIS_LAST_INSTANT_MS), INT64_MAX);
    aw_arena_free(&arena);
}

static void set_oracle(const char *zone)
{
    setenv("TZ", zone, 1);
    tzset();
}

static int64_t oracle_offset_s(int64_t instant_s)
{
    struct tm parts;
    return localtime_r(&(time_t){instant_s}, &parts)->tm_gmtoff;
}

/* A day in the year after `day_s` on which the clocks change, or the last of that year. */
static int64_t day_of_change(int64_t day_s)
{
    int64_t offset_s = oracle_offset_s(day_s);
    for (int i = 0; i < 366 && oracle_offset_s(day_s + AKIS_DAY_S) == offset_s; i++)
        day_s += AKIS_DAY_S;
    return day_s;
}

/* Each `minute_step` from `minute`, in each `hour_step` from `hour`, on all but one weekday. */
typedef struct {
    uint32_t minute, minute_step, hour, hour_step, idle_weekday;
    bool wildcard;
} pattern;

static pattern random_pattern(uint64_t *seed, char *line, size_t size)
{
    pattern p = {.wildcard = next_random(seed, 3) == 0};
    p.minute = 15 * next_random(seed, 4);
    p.minute_step = 1 + next_random(seed, 60);
    p.hour = p.wildcard ? 0 : 1 + next_random(seed, 3);
    p.hour_step = 1 + next_random(seed, 3);
    p.idle_weekday = 1 + next_random(seed, 6);
    char hour = "*123"[p.hour];
    snprintf(line, size, "%u/%u %c/%u * * 0-%u,%u-7", p.minute, p.minute_step, hour, p.hour_step,
             p.idle_weekday - 1, p.idle_weekday + 1);
    return p;
}

static bool fits(const pattern *p, int64_t local_s)
{
    int64_t minute = local_s / 60 % 60 - p->minute, hour = local_s / 3600 % 24 - p->hour;
    return minute >= 0 && minute % p->minute_step == 0 && hour >= 0 && hour % p->hour_step == 0 &&
           (local_s / AKIS_DAY_S + 4) % 7 != p->idle_weekday;
}

static void compare_around(const char *zone, int64_t day_s, uint64_t *seed)
{
    char line[64];
    aw_arena arena = {};
    pattern p = random_pattern(seed, line, sizeof line);
    akis_cron cron = cron_in(line, zone, &arena);
    int64_t from_s = day_s - 3 * 3600, to_s = day_s + 27 * 3600, count = 0, last_s = from_s;
    int64_t reached_s = from_s + oracle_offset_s(from_s);
    for (int64_t at_s = from_s + 60; at_s <= to_s; at_s += 60) {
        int64_t local_s = at_s + oracle_offset_s(at_s);
        bool fires = p.wildcard && fits(&p, local_s);
        while (!p.wildcard && reached_s < local_s)
            fires |= fits(&p, reached_s += 60);
        if (!fires)
            continue;
        int64_t before_ms = last_s * 1000 + next_random(seed, (uint32_t)(at_s - last_s) * 1000);
        count++;
        if (akis_cron_next(&cron, last_s * 1000) != at_s * 1000 ||
            akis_cron_next(&cron, before_ms) != at_s * 1000 ||
            (next_random(seed, 32) == 0 &&
             akis_cron_nth(&cron, from_s * 1000, to_s * 1000, count) != at_s * 1000))
            fail_msg("\"%s\" in %s at %s", line, zone, akis_time_text(at_s * 1000).chars);
        last_s = at_s;
    }
    assert_int_equal(akis_cron_count(&cron, from_s * 1000, to_s * 1000), count);
    aw_arena_free(&arena);
}

static void every_zone_agrees_with_the_c_library_around_its_changes()
{
    static const char *const eras[] = {"1980-01-01T00:00:00", "2005-01-01T00:00:00",
                                       "2038-01-01T00:00:00", "2090-01-01T00:00:00"};
    uint64_t seed = 5;
    size_t zones = 0;
    FILE *table = fopen(ZONES "zone1970.tab", "r");
    assert_non_null(table);
    for (char row[512], zone[64]; fgets(row, sizeof row, table);) {
        if (*row == '#' || sscanf(row, "%*s %*s %63s", zone) != 1)
            continue;
        set_oracle(zone);
        for (size_t i = 0; i < AW_COUNT(eras); i++) {
            int64_t day_s =
                instant(eras[i]) / 1000 + (int64_t)next_random(&seed, 9000) * AKIS_DAY_S;
            compare_around(zone, day_of_change(day_s), &seed);
        }
        zones++;
        aw_yield();
    }
    fclose(table);
    assert_true(zones > 300);
}

static void rules_of_each_form_agree_with_the_c_library()
{
    static const char *const rules[] = {
        "<+0330>-3:30<+0430>,J79/24,J263/24", "AAA3BBB1:30:15,59/0,300/-2:30",
        "IST-1GMT0,M10.5.0,M3.5.0/1", "EET-2EEST,M2.5.4/50,M11.5.1/167", "AAA+11"};
    akis_zone_rule rule;
    for (size_t i = 0; i < AW_COUNT(rules); i++) {
        assert_true(akis_zone_rule_parse(rules[i], &rule));
        set_oracle(rules[i]);
        for (int64_t at_s = 1800000000, n = 0; n < 4 && at_s != INT64_MAX; n++) {
            akis_zone_span span = akis_zone_rule_at(&rule, at_s);
            assert_int_equal(span.offset_s, oracle_offset_s(at_s));
            if ((at_s = span.until_s) != INT64_MAX)
                assert_int_equal(span.offset_s, oracle_offset_s(at_s - 1));
        }
    }
    assert_true(akis_zone_rule_parse("EST5EDT,0/0,J365/25", &rule)); /* Summer all year. */
    int64_t new_year_s = instant("2028-01-01T05:00:00") / 1000;
    for (int64_t at_s = new_year_s - 1; at_s <= new_year_s; at_s++)
        assert_int_equal(akis_zone_rule_at(&rule, at_s).offset_s, -4 * 3600);
}

static void a_damaged_zone_file_is_refused_or_harmless()
{
    aw_buf file = {};
    aw_arena arena = {};
    uint64_t seed = 7;
    assert_ok(aw_file_read(ZONES "Australia/Lord_Howe", 100000, &file, nullptr));
    akis_cron cron = cron_in("30 2 * * *", "UTC", &arena);
    for (size_t size = 0; size <= file.size; size++)
        assert_int_equal(akis_zone_parse((aw_str){file.data, size}, &arena, &cron.zone),
                         size == file.size);
    for (char *byte = file.data; byte < file.data + file.size; byte++) {
        char was = *byte;
        *byte = (char)next_random(&seed, 256);
        int64_t after_ms = (int64_t)next_random(&seed, 40000) * AKIS_DAY_S * 1000;
        if (akis_zone_parse(aw_buf_str(&file), &arena, &cron.zone))
            assert_true(akis_cron_next(&cron, after_ms) > after_ms);
        *byte = was;
    }
    aw_arena_free(&arena);
    aw_buf_free(&file);
}

RUN_TESTS(TEST(lines_fire_when_they_say), TEST(wrong_lines_are_refused_by_field),
          TEST(a_century_of_seconds_is_counted),
          TEST(every_zone_agrees_with_the_c_library_around_its_changes),
          TEST(rules_of_each_form_agree_with_the_c_library),
          TEST(a_damaged_zone_file_is_refused_or_harmless))
