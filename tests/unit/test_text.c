/* The small languages: versions, durations, instants, ids and paths. */
#include "harness.h"

#include "base/id.h"
#include "base/text.h"
#include "base/time.h"
#include "model/version.h"

static void versions_are_ordered()
{
    static const char *const ascending[] = {
        "0.9.0",
        "1.0.0-alpha",
        "1.0.0-alpha.2",
        "1.0.0-alpha.10",
        "1.0.0-alpha.x",
        "1.0.0-beta.1",
        "1.0.0",
        "1.0.0-pkg.1.0.9+core",
        "1.0.0-pkg.1.0.123",
        "1.0.1",
        "1.0.2-beta.1",
        "1.0.2-beta.1-pkg.0.0.1",
        "1.10.0",
        "10.0.0",
    };
    for (size_t i = 0; i < AW_COUNT(ascending); i++) {
        assert_true(akis_version_is_valid(ascending[i]));
        for (size_t j = 0; j < AW_COUNT(ascending); j++) {
            int order = akis_version_compare(ascending[i], ascending[j]);
            assert_int_equal((order > 0) - (order < 0), (i > j) - (i < j));
        }
    }
    static const char *const invalid[] = {"",       "1",      "1.0",         "1.0.0.0",
                                          "v1.0.0", "1.0.0-", "1.0.0-pkg.1", "1.0.0+a b"};
    for (size_t i = 0; i < AW_COUNT(invalid); i++)
        assert_false(akis_version_is_valid(invalid[i]));
    assert_true(akis_version_matches("1.0.2-beta.1", "1.0"));
    assert_false(akis_version_matches("1.0.2-beta.1", "1.0.2"));
    assert_false(akis_version_matches("10.0.0", "1"));
}

static void durations_are_read()
{
    static const struct {
        const char *text;
        int64_t ms; /* -1: refused. */
    } cases[] = {
        {"PT5M", 300000},
        {"P1M", 2592000000},
        {"P2DT12H", 216000000},
        {"pt0,5s", 500},
        {"PT1.5H", 5400000},
        {"P1W", 604800000},
        {"", -1},
        {"P", -1},
        {"PT", -1},
        {"P1DT", -1},
        {"P1S", -1},
        {"PT1S1M", -1},
        {"PT-1S", -1},
        {"PT1", -1},
        {"PT1.1.1S", -1},
        {"5m", -1},
        {"P99999999999999999999Y", -1},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        int64_t ms = -1;
        assert_int_equal(akis_duration_parse(cases[i].text, &ms), cases[i].ms >= 0);
        assert_int_equal(ms, cases[i].ms);
    }
}

static void instants_are_read_as_utc()
{
    static const char *const same[] = {"2027-01-05T09:00:00.25Z", "2027-01-05T09:00:00.2500000",
                                       "2027-01-05T12:00:00.250+03:00"};
    int64_t ms;
    for (size_t i = 0; i < AW_COUNT(same); i++) {
        assert_true(akis_instant_parse(same[i], &ms));
        assert_string_equal(akis_time_text(ms).chars, "2027-01-05T09:00:00.250Z");
    }
    assert_false(akis_instant_parse("2027-01-05", &ms));
    assert_false(akis_instant_parse("2027-02-31T09:00:00Z", &ms));
    assert_false(akis_instant_parse("2027-01-05T09:00:00 tomorrow", &ms));
}

static void ids_grow_even_when_the_clock_steps_back()
{
    akis_id_source source = {aw_randomize};
    akis_id last = {}, parsed;
    for (int i = 0; i < 10000; i++) {
        akis_id id = akis_id_next(&source, 1800000000000 - i / 5000);
        assert_true(akis_id_compare(&last, &id) < 0);
        assert_int_equal(akis_id_text(&id).chars[14], '7');
        assert_true(akis_id_parse(aw_str_of(akis_id_text(&id).chars), &parsed));
        assert_memory_equal(&parsed, &id, sizeof id);
        last = id;
    }
}

static void a_path_cannot_leave_its_root()
{
    static const struct {
        const char *from, *relative, *path;
    } cases[] = {
        {"a/w.json", "./s.js", "a/s.js"},      {"a/w.json", ".\\src\\s.js", "a/src/s.js"},
        {"a/w.json", "../b//s.js", "b/s.js"},  {"w.json", "s.js", "s.js"},
        {"a/w.json", "../../a/s.js", nullptr}, {"w.json", "/s.js", nullptr},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        char *path = akis_path_beside(cases[i].from, cases[i].relative);
        assert_string_equal(path ?: "none", cases[i].path ?: "none");
        free(path);
    }
}

RUN_TESTS(TEST(versions_are_ordered), TEST(durations_are_read), TEST(instants_are_read_as_utc),
          TEST(ids_grow_even_when_the_clock_steps_back), TEST(a_path_cannot_leave_its_root))
