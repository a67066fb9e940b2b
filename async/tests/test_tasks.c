#include "harness.h"

#include <signal.h>

static char trace[64];

static void note(char c)
{
    size_t size = strlen(trace);
    trace[size] = c;
    trace[size + 1] = '\0';
}

static void expect_trace(const char *expected)
{
    assert_string_equal(trace, expected);
    trace[0] = '\0';
}

static void note_timer(aw_timer *)
{
    note('2');
}

static aw_promise *note_value(void *value, void *)
{
    note(*(char *)value);
    return nullptr;
}

static void microtasks_run_before_a_zero_timer()
{
    aw_timer timer = {};
    aw_promise *promise = aw_promise_new();
    note('1');
    aw_timer_start(&timer, 0, note_timer);
    aw_promise_resolve(promise, "3", nullptr);
    aw_promise_unref(aw_then(promise, note_value, nullptr));
    note('4');
    aw_promise_unref(promise);
    assert_ok(aw_sleep(1));
    expect_trace("1432");
}

static aw_timer timers[999];
static int64_t due_ns[AW_COUNT(timers)];
static const aw_timer *last_fired;
static int fired;

static void check_order(aw_timer *timer)
{
    assert_int_equal(aw_now_ns(), due_ns[timer - timers]);
    if (last_fired && due_ns[last_fired - timers] == aw_now_ns())
        assert_true(last_fired < timer);
    last_fired = timer;
    fired++;
}

static void timers_fire_in_order_unless_stopped()
{
    uint64_t seed = 7;
    for (size_t i = 0; i < 2 * AW_COUNT(timers); i++) {
        size_t at = i % AW_COUNT(timers);
        aw_timer_start(&timers[at], next_random(&seed, 240) * 360000, check_order);
        due_ns[at] = aw_timer_due_ns(&timers[at]);
    }
    for (size_t i = 0; i < AW_COUNT(timers); i += 3)
        aw_timer_stop(&timers[i]);
    assert_ok(aw_sleep(86400000));
    assert_int_equal(fired, 666);
}

static aw_promise *give_argument(void *, void *arg)
{
    return aw_promise_ref(arg);
}

static aw_promise *recover(const aw_error *reason, void *)
{
    note(reason->message[0]);
    return nullptr;
}

static void note_finally(void *)
{
    note('f');
}

static void promises_chain_and_pass_rejections_on()
{
    aw_promise *first = aw_promise_new(), *inner = aw_promise_new();
    aw_promise *chained = aw_then(first, give_argument, inner);
    aw_promise *skipped = aw_then(chained, note_value, nullptr);
    aw_promise *finished = aw_finally(skipped, note_finally, nullptr);
    aw_promise *caught = aw_catch(finished, recover, nullptr);
    aw_promise_resolve(first, aw_strdup("owned"), free);
    aw_promise_reject(inner, &(aw_error){AW_IO, "broken"});

    aw_error err;
    assert_ok(aw_await(caught, nullptr, nullptr));
    assert_int_equal(aw_await(finished, nullptr, &err), AW_IO);
    assert_string_equal(err.message, "broken");
    expect_trace("fb");

    void *value = nullptr;
    aw_promise *follower = aw_catch(first, recover, nullptr);
    aw_promise_unref(first);
    assert_ok(aw_await(follower, &value, nullptr));
    assert_string_equal(value, "owned");
    aw_promise *all[] = {inner, chained, skipped, finished, caught, follower};
    for (size_t i = 0; i < AW_COUNT(all); i++)
        aw_promise_unref(all[i]);
}

static void note_rejection(const aw_error *reason, const char *place, void *)
{
    assert_contains(place, "test_tasks.c:");
    note(reason->message[0]);
}

static void an_unhandled_rejection_reaches_the_hook()
{
    aw_on_unhandled_rejection(aw_loop_current(), note_rejection, nullptr);
    aw_promise *promise = aw_promise_new();
    aw_promise_reject(promise, &(aw_error){AW_IO, "lost"});
    aw_promise_unref(promise);
    expect_trace("l");

    promise = aw_promise_new();
    aw_promise_unref(aw_all(&promise, 1, AW_KEEP_LOSERS));
    aw_promise_reject(promise, &(aw_error){AW_IO, "passed on"});
    aw_promise_unref(promise);
    aw_yield();
    expect_trace("p");
}

static int nap(void *arg)
{
    note('<');
    int rc = aw_sleep(*(int64_t *)arg);
    note(rc == AW_OK ? '>' : 'x');
    return rc;
}

static void a_scope_waits_for_its_tasks_and_its_deadline_reaches_them()
{
    int64_t began_ns = aw_now_ns();
    aw_scope *scope = aw_scope_enter(100);
    assert_ok(aw_spawn(scope, "quick", nap, &(int64_t){50}));
    assert_ok(aw_spawn(scope, "slow", nap, &(int64_t){5000}));
    assert_int_equal(aw_scope_close(scope), AW_TIMEOUT);
    expect_trace("<<>x");
    assert_int_equal(aw_now_ns() - began_ns, 100000000);
    assert_ok(aw_canceled());
}

static void cancellation_nests_and_sticks_but_spares_a_shield()
{
    aw_scope *outer = aw_scope_enter(AW_FOREVER);
    aw_scope *inner = aw_scope_enter(1000);
    aw_scope_cancel(outer);
    assert_int_equal(aw_sleep(1), AW_CANCELED);
    assert_int_equal(aw_yield(), AW_CANCELED);
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    assert_ok(aw_sleep(5000));
    assert_ok(aw_scope_close(shield));
    assert_int_equal(aw_scope_close(inner), AW_CANCELED);
    assert_int_equal(aw_scope_close(outer), AW_CANCELED);
}

static aw_semaphore lock;

static int take_lock(void *arg)
{
    int rc = aw_semaphore_acquire(&lock);
    if (rc == AW_OK) {
        note(*(char *)arg);
        aw_semaphore_release(&lock);
    }
    return rc;
}

static void a_cancelled_waiter_does_not_swallow_a_permit()
{
    aw_scope *doomed = aw_scope_new(), *others = aw_scope_new();
    assert_ok(aw_spawn(doomed, "a", take_lock, "a"));
    assert_ok(aw_spawn(others, "b", take_lock, "b"));
    assert_ok(aw_spawn(others, "c", take_lock, "c"));
    aw_scope_cancel(doomed);
    aw_semaphore_release(&lock);
    aw_scope_close(doomed);
    aw_scope_close(others);
    expect_trace("bc");
    assert_int_equal(lock.permits, 1);
}

static void raise_signal(aw_timer *)
{
    raise(SIGUSR1);
}

static void a_signal_between_two_waits_does_not_kill_the_process()
{
    aw_timer timer = {};
    for (int i = 0; i < 3; i++) {
        aw_timer_start(&timer, 0, raise_signal);
        assert_ok(aw_signal_wait((int[]){SIGUSR1}, 1));
        raise(SIGUSR1);
    }
    aw_timer_stop(&timer);
    assert_int_equal(aw_signal_wait((int[]){SIGUSR1, SIGKILL}, 2), AW_INVALID);
}

static int crowd(void *)
{
    static int64_t delay_ms = 1;
    assert_ok(aw_spawn(nullptr, "fits", nap, &delay_ms));
    return aw_spawn(nullptr, "does not", nap, &delay_ms);
}

static void running_out_of_stacks_is_an_error(void **)
{
    aw_loop *loop = aw_loop_new(&(aw_loop_options){.max_tasks = 2});
    assert_int_equal(aw_loop_run(loop, crowd, nullptr), AW_FULL);
    aw_loop_free(loop);
    expect_trace("<>");
}

RUN_TESTS(VIRTUAL_TEST(microtasks_run_before_a_zero_timer),
          TEST(microtasks_run_before_a_zero_timer),
          VIRTUAL_TEST(timers_fire_in_order_unless_stopped),
          TEST(promises_chain_and_pass_rejections_on),
          TEST(an_unhandled_rejection_reaches_the_hook),
          VIRTUAL_TEST(a_scope_waits_for_its_tasks_and_its_deadline_reaches_them),
          VIRTUAL_TEST(cancellation_nests_and_sticks_but_spares_a_shield),
          TEST(a_cancelled_waiter_does_not_swallow_a_permit),
          TEST(a_signal_between_two_waits_does_not_kill_the_process),
          cmocka_unit_test(running_out_of_stacks_is_an_error))
