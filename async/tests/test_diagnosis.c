/* The watchdog, the counters and the dump; and the message that each kind of misuse dies with. */
#include "harness.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static atomic_bool reported;
static char blamed[64];
static bool has_backtrace;

static void note_blockage(const aw_blockage *blockage, void *arg)
{
    /* A busy machine may hold the loop up before the test does. */
    if (!atomic_load((atomic_bool *)arg) || reported)
        return;
    snprintf(blamed, sizeof blamed, "%s", blockage->task ?: "no task");
    has_backtrace = strstr(blockage->backtrace, "test_diagnosis") != NULL;
    reported = true;
}

static atomic_bool blocking;

static int block_until_reported(void *arg)
{
    (void)arg;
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

static int block_in_two_ways(void *arg)
{
    (void)arg;
    aw_sleep(300); /* The watchdog goes to rest, and must be roused. */
    assert_ok(aw_spawn(NULL, "sleepwalker", block_until_reported, NULL));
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

static void the_watchdog_reports_while_the_loop_is_still_blocked(void **state)
{
    (void)state;
    aw_loop *loop = aw_loop_new(
        &(aw_loop_options){.slow_ms = 60, .on_blocked = note_blockage, .arg = &blocking});
    assert_ok(aw_loop_run(loop, block_in_two_ways, NULL));
    aw_loop_free(loop);
}

static int sleep_long(void *arg)
{
    (void)arg;
    return aw_sleep(3600000);
}

static int await_argument(void *promise)
{
    return aw_await(promise, NULL, NULL);
}

static void the_dump_says_what_each_task_waits_for(void)
{
    aw_scope *scope = aw_scope_new();
    aw_promise *promise = aw_promise_new_at("there");
    assert_ok(aw_spawn(scope, "dozer", sleep_long, NULL));
    assert_ok(aw_spawn(scope, "hoper", await_argument, promise));
    aw_buf dump = {0};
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

static void sleep_in_callback(aw_job *job)
{
    (void)job;
    aw_sleep(1);
}

static int await_outside_a_task(void *arg)
{
    (void)arg;
    aw_microtask(&(aw_job){.run = sleep_in_callback});
    return aw_sleep(1);
}

static int settle_twice(void *arg)
{
    aw_promise *promise = aw_promise_new();
    aw_promise_resolve(promise, arg, NULL);
    aw_promise_fail(promise, AW_IO, "again");
    return AW_OK;
}

static int call_back_twice(void *arg)
{
    aw_callback *callback;
    aw_promise *promise = aw_promisify(NULL, &callback);
    aw_call_back(NULL, arg, callback);
    aw_call_back(NULL, arg, callback);
    return aw_join(promise, NULL);
}

static int recurse(void *arg)
{
    volatile char frame[1000] = {0};
    return arg == frame ? 0 : recurse((void *)frame) + frame[1];
}

static int overflow_on_a_thread(void *arg)
{
    return aw_leave_loop(aw_compute_pool()) ?: recurse(arg);
}

static int exhaust_memory(void *arg)
{
    (void)arg;
    free(aw_alloc(SIZE_MAX / 4));
    return AW_OK;
}

static int await_what_nobody_settles(void *arg)
{
    (void)arg;
    return aw_join(aw_promise_new(), NULL);
}

static int leave_a_scope_open(void *arg)
{
    (void)arg;
    aw_scope_enter(AW_FOREVER);
    return AW_OK;
}

static int close_scope(void *scope)
{
    return aw_scope_close(scope);
}

static int close_own_scope(void *arg)
{
    aw_scope *scope = arg = aw_scope_new();
    return aw_spawn(scope, "child", close_scope, arg);
}

static int sleep_off_the_loop(void *arg)
{
    (void)arg;
    return aw_leave_loop(aw_compute_pool()) ?: aw_sleep(1);
}

static int end_off_the_loop(void *arg)
{
    (void)arg;
    return aw_leave_loop(aw_compute_pool());
}

/* The sanitizers would otherwise report a failed allocation themselves. */
const char *__asan_default_options(void) // NOLINT
{
    return "allocator_may_return_null=1";
}

const char *__tsan_default_options(void) // NOLINT
{
    return "allocator_may_return_null=1";
}

static void misuse_aborts_with_a_clear_message(void **state)
{
    (void)state;
    static const struct {
        aw_task_fn misuse;
        const char *message;
    } cases[] = {
        {await_outside_a_task, "a function that suspends was called outside a task"},
        {settle_twice, "was settled twice"},
        {call_back_twice, "was called twice"},
        {recurse, "task main overflowed its stack of 1048576 bytes"},
        {overflow_on_a_thread, "task main overflowed its stack"},
        {exhaust_memory, "out of memory"},
        {await_what_nobody_settles, "could wake one\ntask main waits for a promise ("},
        {leave_a_scope_open, "task main ended inside a scope that it had not closed"},
        {close_own_scope, "task child closed the scope that it belongs to"},
        {sleep_off_the_loop, "task main used the loop before aw_return_to_loop"},
        {end_off_the_loop, "task main ended before aw_return_to_loop"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        FILE *said = tmpfile();
        pid_t child = fork();
        if (child == 0) {
            dup2(fileno(said), STDERR_FILENO);
            prctl(PR_SET_DUMPABLE, 0);
            _exit(aw_run(cases[i].misuse, NULL));
        }
        int status = 0;
        char text[8192] = "";
        waitpid(child, &status, 0);
        assert_true(pread(fileno(said), text, sizeof text - 1, 0) >= 0);
        fclose(said);
        assert_contains(text, cases[i].message);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    }
}

/* The children are forked before this process has run a loop, or had a thread. */
RUN_TESTS(cmocka_unit_test(misuse_aborts_with_a_clear_message),
          cmocka_unit_test(the_watchdog_reports_while_the_loop_is_still_blocked),
          TEST(the_dump_says_what_each_task_waits_for))
