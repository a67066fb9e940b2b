#include "harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/resource.h>

static aw_pool *pool;

static int meet(void *arg, const aw_cancel *)
{
    pthread_barrier_wait(arg);
    return 42;
}

static int offload_meeting(void *arg)
{
    int result = 0;
    assert_ok(aw_offload(pool, meet, arg, &result));
    assert_int_equal(result, 42);
    return AW_OK;
}

/* The barrier opens only if all the calls block at the same time. */
static void the_pool_grows_while_its_threads_block()
{
    enum { CALLS = 16 };
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, CALLS);
    pool = aw_pool_new(CALLS, 0);
    aw_scope *scope = aw_scope_new();
    for (int i = 0; i < CALLS; i++)
        assert_ok(aw_spawn(scope, "meeting", offload_meeting, &barrier));
    aw_scope_close(scope);
    aw_pool_free(pool);
    pthread_barrier_destroy(&barrier);
}

static int meet_and_give_niceness(void *barrier, const aw_cancel *cancel)
{
    meet(barrier, cancel);
    return getpriority(PRIO_PROCESS, 0);
}

static int check_niceness(size_t, void *barrier, aw_error *)
{
    int niceness = 0, expected = getpriority(PRIO_PROCESS, 0) + 10;
    assert_ok(aw_offload(pool, meet_and_give_niceness, barrier, &niceness));
    assert_int_equal(niceness, expected < 19 ? expected : 19);
    return AW_OK;
}

static void background_threads_are_all_held_back_alike()
{
    enum { CALLS = 8 };
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, CALLS);
    pool = aw_pool_new_background(CALLS, 0);
    assert_ok(aw_concurrent_map(CALLS, CALLS, check_niceness, &barrier, nullptr));
    aw_pool_free(pool);
    pthread_barrier_destroy(&barrier);
}

struct attempt {
    int rc, result;
    _Atomic bool started;
};

static int spin(void *arg, const aw_cancel *cancel)
{
    ((struct attempt *)arg)->started = true;
    while (aw_cancel_status(cancel) == AW_OK)
        usleep(100);
    return 7;
}

static int offload_spin(void *arg)
{
    struct attempt *attempt = arg;
    attempt->rc = aw_offload(pool, spin, attempt, &attempt->result);
    return AW_OK;
}

static void cancelling_drops_queued_work_and_keeps_the_result_of_running_work()
{
    struct attempt running = {}, queued = {}, refused = {};
    pool = aw_pool_new(1, 1);
    aw_scope *first = aw_scope_new(), *rest = aw_scope_new();
    assert_ok(aw_spawn(first, "running", offload_spin, &running));
    assert_ok(aw_spawn(rest, "queued", offload_spin, &queued));
    assert_ok(aw_spawn(rest, "refused", offload_spin, &refused));
    while (!running.started)
        aw_sleep(1);
    aw_scope_cancel(rest);
    aw_scope_close(rest);
    aw_scope_cancel(first);
    aw_scope_close(first);
    aw_pool_free(pool);

    assert_ok(running.rc);
    assert_int_equal(running.result, 7);
    assert_int_equal(queued.rc, AW_CANCELED);
    assert_false(queued.started);
    assert_int_equal(refused.rc, AW_FULL);
}

static int doze(void *, const aw_cancel *)
{
    return usleep(120000);
}

static int offload_doze(size_t, void *arg, aw_error *)
{
    return aw_offload(pool, doze, arg, nullptr);
}

static void work_that_waits_long_for_a_thread_is_counted()
{
    pool = aw_pool_new(1, 2);
    assert_ok(aw_concurrent_map(3, 3, offload_doze, nullptr, nullptr));
    assert_int_equal(aw_loop_stats().starved_work, 2);
    assert_int_equal(aw_pool_threads(pool), 1);
    aw_pool_free(pool);
}

static int add_one(void *number, const aw_cancel *)
{
    return ++*(int *)number;
}

/* Some give up at once, so that withdrawing races with the threads' taking and going to sleep. */
static int offload_often(size_t lane, void *, aw_error *)
{
    uint64_t seed = lane;
    for (int i = 0, number = 0, expected = 0; i < 500; i++) {
        aw_scope *scope = aw_scope_enter(next_random(&seed, 4) ? AW_FOREVER : 0);
        if (i % 2) {
            expected += aw_offload(pool, add_one, &number, nullptr) == AW_OK;
        } else if (aw_leave_loop(pool) == AW_OK) {
            expected = add_one(&number, nullptr);
            aw_return_to_loop();
        }
        aw_scope_close(scope);
        assert_int_equal(number, expected);
        if (next_random(&seed, 50) == 0)
            aw_sleep(1);
    }
    return AW_OK;
}

static void no_work_is_lost_or_repeated_under_load()
{
    pool = aw_pool_new(3, 8);
    assert_ok(aw_concurrent_map(8, 8, offload_often, nullptr, nullptr));
    aw_pool_free(pool);
}

static int compute_until_cancelled(void *arg)
{
    struct attempt *attempt = arg;
    attempt->rc = aw_leave_loop(pool);
    attempt->started = !aw_on_loop();
    while ((attempt->result = aw_canceled()) == AW_OK)
        usleep(100);
    aw_return_to_loop();
    assert_true(aw_on_loop());
    return AW_OK;
}

static void a_task_that_left_the_loop_hears_of_a_cancel_and_comes_back()
{
    struct attempt running = {}, queued = {};
    pool = aw_pool_new(1, 1);
    aw_scope *first = aw_scope_new(), *second = aw_scope_new();
    assert_ok(aw_spawn(first, "running", compute_until_cancelled, &running));
    assert_ok(aw_spawn(second, "queued", compute_until_cancelled, &queued));
    while (!running.started)
        aw_sleep(1);
    assert_int_equal(aw_leave_loop(pool), AW_FULL);
    aw_scope_cancel(second);
    aw_scope_close(second);
    aw_scope_set_timeout(first, 1);
    aw_scope_close(first);
    aw_pool_free(pool);

    assert_ok(running.rc);
    assert_int_equal(running.result, AW_TIMEOUT);
    assert_int_equal(queued.rc, AW_CANCELED);
    assert_false(queued.started);
}

static int meet_others(size_t, void *barrier)
{
    meet(barrier, nullptr);
    return AW_OK;
}

static int mark(size_t index, void *marks)
{
    return ++((char *)marks)[index] == 1 ? AW_OK : AW_IO;
}

static void a_parallel_for_uses_every_core_and_visits_each_index_once()
{
    cpu_set_t usable;
    sched_getaffinity(0, sizeof usable, &usable);
    unsigned cores = (unsigned)CPU_COUNT(&usable);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, cores);
    assert_ok(aw_parallel_for(cores, meet_others, &barrier));
    pthread_barrier_destroy(&barrier);

    static char marks[100001];
    assert_ok(aw_parallel_for(0, mark, marks));
    assert_ok(aw_parallel_for(sizeof marks - 1, mark, marks));
    assert_int_equal(strspn(marks, "\1"), sizeof marks - 1);
    assert_int_equal(aw_parallel_for(sizeof marks, mark, marks), AW_IO);
}

static void *call_back_with_value(void *callback)
{
    aw_call_back(nullptr, aw_strdup("value"), callback);
    return nullptr;
}

static void an_error_first_callback_settles_a_promise_from_any_thread()
{
    aw_callback *callback;
    aw_promise *promise = aw_promisify(free, &callback);
    pthread_t thread;
    pthread_create(&thread, nullptr, call_back_with_value, callback);
    void *value = nullptr;
    assert_ok(aw_await(promise, &value, nullptr));
    assert_string_equal(value, "value");
    aw_promise_unref(promise);
    pthread_join(thread, nullptr);

    aw_error err;
    promise = aw_promisify(free, &callback);
    aw_call_back(&(aw_error){AW_NOT_FOUND, "no such name"}, nullptr, callback);
    assert_int_equal(aw_join(promise, &err), AW_NOT_FOUND);
    assert_string_equal(err.message, "no such name");
}

static aw_remote *remote;
static aw_channel *results;

static int sleep_and_give(void *result)
{
    return aw_sleep(1) ?: *(int *)result;
}

static int call_from_thread(void *arg, const aw_cancel *)
{
    return aw_remote_call(remote, sleep_and_give, arg);
}

static int send_result(void *result)
{
    return aw_channel_send(results, result);
}

static int report_to_first_loop(void *arg, const aw_cancel *cancel)
{
    int result = call_from_thread(arg, cancel);
    return aw_remote_call(remote, send_result, &result);
}

static int second_main(void *arg)
{
    assert_int_equal(aw_remote_call(remote, sleep_and_give, arg), AW_DEADLOCK);
    return aw_offload(aw_compute_pool(), report_to_first_loop, arg, nullptr);
}

static void *run_second_loop(void *arg)
{
    assert_ok(aw_run(second_main, arg));
    aw_remote_close(remote);
    return nullptr;
}

static void loops_on_two_threads_talk_and_neither_may_block()
{
    int result = 7;
    remote = aw_remote_open();
    results = aw_channel_new(1, sizeof result);
    assert_int_equal(aw_remote_call(remote, sleep_and_give, &result), AW_DEADLOCK);
    assert_int_equal(aw_run(sleep_and_give, &result), AW_DEADLOCK);

    pthread_t thread;
    static int given = 42;
    pthread_create(&thread, nullptr, run_second_loop, &given);
    assert_ok(aw_channel_receive(results, &result));
    assert_int_equal(result, 42);
    pthread_join(thread, nullptr);
    aw_channel_free(results);
}

static void *call_and_close(void *number)
{
    assert_int_equal(aw_remote_call(remote, sleep_and_give, number), 42);
    aw_remote_close(remote);
    return nullptr;
}

static void an_open_remote_does_not_stop_a_virtual_clock()
{
    static int given = 42;
    remote = aw_remote_open();
    assert_ok(aw_sleep(3600000));
    pthread_t thread;
    pthread_create(&thread, nullptr, call_and_close, &given);
    pthread_detach(thread);
}

static atomic_int idle_threads;

static void count_idle_thread()
{
    idle_threads += !aw_on_loop();
}

static int work_twice_with_a_rest(void *arg)
{
    pool = aw_pool_new(1, 0);
    offload_meeting(arg);
    while (!idle_threads)
        aw_sleep(10);
    offload_meeting(arg);
    aw_pool_free(pool);
    return AW_OK;
}

static void a_thread_tells_that_it_is_idle_and_then_serves_again(void **)
{
    pthread_barrier_t open;
    pthread_barrier_init(&open, nullptr, 1);
    aw_loop *loop = aw_loop_new(&(aw_loop_options){.on_idle_thread = count_idle_thread});
    assert_ok(aw_loop_run(loop, work_twice_with_a_rest, &open));
    aw_loop_free(loop);
    pthread_barrier_destroy(&open);
    assert_int_equal(idle_threads, 1);
}

RUN_TESTS(TEST(the_pool_grows_while_its_threads_block),
          cmocka_unit_test(a_thread_tells_that_it_is_idle_and_then_serves_again),
          TEST(background_threads_are_all_held_back_alike),
          TEST(cancelling_drops_queued_work_and_keeps_the_result_of_running_work),
          TEST(work_that_waits_long_for_a_thread_is_counted),
          TEST(no_work_is_lost_or_repeated_under_load),
          TEST(a_task_that_left_the_loop_hears_of_a_cancel_and_comes_back),
          TEST(a_parallel_for_uses_every_core_and_visits_each_index_once),
          VIRTUAL_TEST(an_error_first_callback_settles_a_promise_from_any_thread),
          TEST(loops_on_two_threads_talk_and_neither_may_block),
          VIRTUAL_TEST(an_open_remote_does_not_stop_a_virtual_clock))
