/* Runs cmocka tests as tasks.
 *
 * A failed assertion aborts: cmocka would otherwise longjmp out of the task's stack. */
#pragma once

#include <aw/aw.h>

#include <dirent.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

struct test_body {
    void (*run)();
    bool virtual_clock;
};

static inline int run_body(void *arg)
{
    ((struct test_body *)arg)->run();
    return AW_OK;
}

static inline void run_on_loop(void **state)
{
    struct test_body *body = *state;
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    aw_loop *loop = aw_loop_new(&(aw_loop_options){.virtual_clock = body->virtual_clock});
    assert_int_equal(aw_loop_run(loop, run_body, body), AW_OK);
    aw_loop_free(loop);
}

#define LOOP_TEST(fn, virtual_clock)                                                               \
    ((struct CMUnitTest){#fn, run_on_loop, .initial_state = &(struct test_body){fn, virtual_clock}})
#define TEST(fn) LOOP_TEST(fn, false)
#define VIRTUAL_TEST(fn) LOOP_TEST(fn, true)

#define RUN_TESTS(...)                                                                             \
    int main()                                                                                     \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, nullptr, nullptr);                                    \
    }

#define assert_ok(rc) assert_int_equal(rc, AW_OK)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" does not contain \"%s\"", text, part);                                \
    } while (0)

/* A seeded generator, so that a failing property fails again. */
static inline uint32_t next_random(uint64_t *seed, uint32_t below)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % below;
}

/* Removes a folder of plain files. */
static inline void remove_folder(const char *folder)
{
    DIR *dir = opendir(folder);
    for (const struct dirent *entry; dir && (entry = readdir(dir));)
        unlinkat(dirfd(dir), entry->d_name, 0);
    if (dir)
        closedir(dir);
    assert_int_equal(rmdir(folder), 0);
}
