#include "harness.h"

static void map_agrees_with_an_array()
{
    enum { KEYS = 500 };
    static char keys[KEYS][8];
    bool present[KEYS] = {};
    aw_map map = {};
    uint64_t seed = 1;
    for (int i = 0; i < KEYS; i++)
        snprintf(keys[i], sizeof keys[i], "k%d", i);

    for (int step = 0; step < 50000; step++) {
        uint32_t i = next_random(&seed, KEYS);
        aw_str key = aw_str_of(keys[i]);
        assert_ptr_equal(aw_map_get(&map, key), present[i] ? keys[i] : nullptr);
        present[i] = next_random(&seed, 2);
        if (present[i])
            aw_map_put(&map, key, keys[i]);
        else
            aw_map_remove(&map, key);
    }
    size_t expected = 0, seen = 0, cursor = 0;
    for (int i = 0; i < KEYS; i++)
        expected += present[i];
    while (aw_map_next(&map, &cursor))
        seen++;
    assert_int_equal(seen, expected);
    assert_int_equal(map.count, expected);
    aw_map_free(&map);
}

static void numbers_are_read_and_written()
{
    static const struct {
        const char *text;
        int64_t value; /* -1: refused. */
    } cases[] = {{"0", 0}, {"120", 120}, {"99999999999999999999", INT64_MAX},
                 {"", -1}, {"-1", -1},   {"1x", -1}};
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        int64_t value = -1;
        assert_int_equal(aw_str_to_int(aw_str_of(cases[i].text), &value), cases[i].value >= 0);
        assert_int_equal(value, cases[i].value);
    }

    aw_buf buf = {};
    aw_buf_add_int(&buf, INT64_MIN);
    assert_string_equal(buf.data, "-9223372036854775808");
    aw_buf_printf(&buf, "%1000d", 7);
    assert_int_equal(strlen(buf.data), 1020);
    aw_buf_free(&buf);
}

static void case_folds_as_ascii()
{
    assert_true(aw_str_is(AW_STR("IF-NONE-MATCH"), "if-none-match"));
    assert_false(aw_str_is(AW_STR("ılık"), "ilik"));
    assert_false(aw_str_is(AW_STR("syn"), "sync"));
    assert_false(aw_str_is(AW_STR("sync\0"), "sync"));
    assert_false(aw_str_is((aw_str){}, ""));
}

RUN_TESTS(TEST(map_agrees_with_an_array), TEST(numbers_are_read_and_written),
          TEST(case_folds_as_ascii))
