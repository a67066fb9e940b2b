/* The watchdog, the counters and the dump. */
#include "harness.h"

#include <stdatomic.h>

static atomic_bool reported;
static char blamed[64];
static bool has_backtrace;

static void note_blockage(const aw_blockage *blockage, void *arg)
{
    /* A busy machine may hold the loop up before the test does. */
    if (!atomic_load((atomic_bool *)arg) || reported)
        return;
    snprintf(blamed, sizeof blamed, "%s", blockage->task ?: "no task");
    has_backtrace = strstr(blockage->backtrace, "test_diagnosis") != nullptr;
    reported = true;
}

static atomic_bool blocking;

static int block_until_reported(void *)
{
    for (blocking = true; !reported;)
        usleep(1000);
    return AW_OK;
}

static void queue_again(aw_job *job)
{
    blocking = true;
    if (!reported)
        aw_microtask(job);
    usleep(100);
}

static int block_in_two_ways(void *)
{
    aw_sleep(300); /* The watchdog goes to rest, and must be roused. */
    assert_ok(aw_spawn(nullptr, "sleepwalker", block_until_reported, nullptr));
    assert_string_equal(blamed, "sleepwalker");
    assert_true(has_backtrace);

    aw_yield();
    reported = blocking = false;
    aw_job endless = {.run = queue_again};
    aw_microtask(&endless);
    aw_sleep(1);
    assert_string_equal(blamed, "no task");
    assert_true(aw_loop_stats().slow_callbacks >= 2);
    assert_true(aw_loop_stats().max_lag_ns >= 50000000);
    return AW_OK;
}

static void the_watchdog_reports_while_the_loop_is_still_blocked(void **)
{
    aw_loop *loop = aw_loop_new(
        &(aw_loop_options){.slow_ms = 60, .on_blocked = note_blockage, .arg = &blocking});
    assert_ok(aw_loop_run(loop, block_in_two_ways, nullptr));
    aw_loop_free(loop);
}

static int sleep_long(void *)
{
    return aw_sleep(3600000);
}

static int await_argument(void *promise)
{
    return aw_await(promise, nullptr, nullptr);
}

static void the_dump_says_what_each_task_waits_for()
{
    aw_scope *scope = aw_scope_new();
    aw_promise *promise = aw_promise_new_at("there");
    assert_ok(aw_spawn(scope, "dozer", sleep_long, nullptr));
    assert_ok(aw_spawn(scope, "hoper", await_argument, promise));
    aw_buf dump = {};
    aw_dump(&dump);
    assert_string_equal(dump.data, "task main is running\n"
                                   "task dozer waits for a timer\n"
                                   "task hoper waits for a promise (there)\n");
    assert_int_equal(aw_loop_stats().tasks, 3);
    aw_scope_cancel(scope);
    aw_scope_close(scope);
    aw_promise_unref(promise);
    aw_buf_free(&dump);
}

RUN_TESTS(cmocka_unit_test(the_watchdog_reports_while_the_loop_is_still_blocked),
          TEST(the_dump_says_what_each_task_waits_for))
