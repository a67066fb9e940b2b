#include "harness.h"

#include <sys/stat.h>

static char folder[32], path[48];

static void make_folder()
{
    snprintf(folder, sizeof folder, "/tmp/aw-files-XXXXXX");
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/a", folder);
}

static void a_file_is_written_read_and_removed()
{
    make_folder();
    aw_buf bytes = {};
    aw_file_info info;
    aw_error err;
    assert_ok(aw_file_write(path, AW_STR("a longer text"), nullptr));
    assert_ok(aw_file_write(path, AW_STR("a\0b"), nullptr));
    assert_ok(aw_file_append(path, AW_STR("c"), nullptr));
    assert_ok(aw_file_read(path, 4, &bytes, nullptr));
    assert_true(aw_str_equal(aw_buf_str(&bytes), AW_STR("a\0bc")));
    aw_buf_free(&bytes);
    assert_int_equal(aw_file_read(path, 3, &bytes, &err), AW_TOO_LARGE);
    assert_contains(err.message, "limit of 3 bytes");

    assert_ok(aw_file_stat(path, &info, nullptr));
    assert_true(info.bytes == 4 && !info.is_folder && info.modified_ms > aw_wall_ms() - 3600000);
    assert_ok(aw_file_stat(folder, &info, nullptr));
    assert_true(info.is_folder);
    assert_int_equal(aw_file_remove(folder, nullptr), AW_IO);

    aw_scope *scope = aw_scope_enter(AW_FOREVER);
    aw_scope_cancel(scope);
    assert_int_equal(aw_file_remove(path, nullptr), AW_CANCELED);
    aw_scope_close(scope);
    assert_ok(aw_file_remove(path, nullptr));
    assert_int_equal(aw_file_read(path, 4, &bytes, &err), AW_NOT_FOUND);
    assert_contains(err.message, path);
    assert_ok(aw_file_remove(folder, nullptr));
}

static void a_pipe_or_a_folder_is_refused_and_not_waited_for()
{
    make_folder();
    aw_error err;
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_int_equal(aw_file_read(path, 10, &(aw_buf){}, &err), AW_INVALID);
    assert_contains(err.message, "not a regular file");
    assert_int_equal(aw_file_read(folder, 10, &(aw_buf){}, nullptr), AW_INVALID);
    assert_int_equal(aw_file_write(path, AW_STR("x"), nullptr), AW_INVALID);
    assert_int_equal(aw_file_write(folder, AW_STR("x"), nullptr), AW_INVALID);
    remove_folder(folder);
}

/* The lines with a bar after each, and the status that ended them. */
static int join_lines(aw_str text, size_t max_bytes, aw_buf *joined)
{
    aw_lines *lines = nullptr;
    assert_ok(aw_file_write(path, text, nullptr));
    assert_ok(aw_lines_open(path, max_bytes, &lines, nullptr));
    aw_buf_truncate(joined, 0);
    int rc;
    for (aw_str line; (rc = aw_lines_next(lines, &line, nullptr)) == AW_OK;) {
        assert_int_equal(strlen(line.data), line.size);
        aw_buf_printf(joined, "%s|", line.data);
    }
    aw_lines_close(lines);
    return rc;
}

static void lines_are_the_same_however_the_file_was_saved()
{
    static const struct {
        const char *text, *joined;
        int rc;
    } cases[] = {
        {"", "", AW_CLOSED},
        {"\n", "|", AW_CLOSED},
        {"a\n\nb\n", "a||b|", AW_CLOSED},
        {"a\r\n\r\nb", "a||b|", AW_CLOSED},
        {"\xef\xbb\xbfxyz\r\n", "xyz|", AW_CLOSED},
        {"\xef\xbb\xbf", "", AW_CLOSED},
        {"abc\nabcd\n", "abc|", AW_TOO_LARGE},
    };
    make_folder();
    aw_buf joined = {}, text = {}, expected = {};
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        assert_int_equal(join_lines(aw_str_of(cases[i].text), 3, &joined), cases[i].rc);
        assert_string_equal(aw_buf_str(&joined).data, cases[i].joined);
    }

    uint64_t seed = 5;
    for (int i = 0; i < 3000; i++) {
        int width = (int)next_random(&seed, i % 500 ? 200 : 400000);
        aw_buf_printf(&text, "%*d%s", width, i, i % 2 ? "\r\n" : "\n");
        aw_buf_printf(&expected, "%*d|", width, i);
    }
    assert_int_equal(join_lines(aw_buf_str(&text), 400000, &joined), AW_CLOSED);
    assert_true(aw_str_equal(aw_buf_str(&joined), aw_buf_str(&expected)));
    aw_buf_free(&joined);
    aw_buf_free(&text);
    aw_buf_free(&expected);
    remove_folder(folder);
}

static void a_cancel_stops_lines_that_are_already_in_memory()
{
    make_folder();
    aw_lines *lines = nullptr;
    aw_str line;
    aw_error err;
    assert_ok(aw_file_write(path, AW_STR("a\nb\n"), nullptr));
    assert_ok(aw_lines_open(path, 9, &lines, nullptr));
    assert_ok(aw_lines_next(lines, &line, nullptr));
    aw_scope *scope = aw_scope_enter(AW_FOREVER);
    aw_scope_cancel(scope);
    assert_int_equal(aw_lines_next(lines, &line, nullptr), AW_CANCELED);
    aw_scope_close(scope);

    assert_ok(aw_lines_next(lines, &line, nullptr));
    assert_string_equal(line.data, "b");
    assert_int_equal(aw_lines_next(lines, &line, &err), AW_CLOSED);
    assert_contains(err.message, "no more lines");
    aw_lines_close(lines);
    remove_folder(folder);
}

RUN_TESTS(TEST(a_file_is_written_read_and_removed),
          TEST(a_pipe_or_a_folder_is_refused_and_not_waited_for),
          TEST(a_cancel_stops_lines_that_are_already_in_memory),
          TEST(lines_are_the_same_however_the_file_was_saved))
