#include "harness.h"

#include <malloc.h>

/* An input that is settled after a while: rejected if `text` begins with "!". */
typedef struct {
    int64_t after_ms;
    const char *text;
    int ended; /* 1 when it ran to its end, -1 when it was cancelled. */
} runner;

static int run_for_a_while(void *arg, aw_error *err)
{
    runner *r = arg;
    int rc = aw_sleep(r->after_ms);
    r->ended = rc == AW_OK ? 1 : -1;
    return rc ?: *r->text == '!' ? aw_fail(err, AW_IO, "%s", r->text + 1) : AW_OK;
}

static aw_promise *all_settled(aw_promise *const *promises, size_t count, aw_losers)
{
    return aw_all_settled(promises, count);
}

static void combinators_decide_as_in_javascript_and_may_cancel_the_losers()
{
    static const struct {
        aw_promise *(*combine)(aw_promise *const *promises, size_t count, aw_losers losers);
        const char *texts[3]; /* Of inputs that take 30, 10 and 20 ms. */
        int rc;
        const char *outcome;
        int64_t after_ms;
    } cases[] = {
        {aw_all, {"a", "b", "c"}, AW_OK, "abc", 30},
        {aw_all, {"!a", "b", "!c"}, AW_IO, "c", 20},
        {all_settled, {"a", "!b", "c"}, AW_OK, "a-c", 30},
        {aw_race, {"a", "b", "!c"}, AW_OK, "b", 10},
        {aw_race, {"a", "!b", "c"}, AW_IO, "b", 10},
        {aw_any, {"a", "!b", "c"}, AW_OK, "c", 20},
        {aw_any, {"!a", "!b", "!c"}, AW_ALL_FAILED, "all 3 failed: a; b; c", 30},
    };
    for (size_t i = 0; i < 2 * AW_COUNT(cases); i++) {
        typeof(&cases[0]) c = &cases[i / 2];
        aw_losers losers = i % 2 ? AW_KEEP_LOSERS : AW_CANCEL_LOSERS;
        runner runners[] = {{30, c->texts[0]}, {10, c->texts[1]}, {20, c->texts[2]}};
        aw_promise *inputs[3];
        aw_scope *scope = aw_scope_enter(AW_FOREVER);
        int64_t began_ns = aw_now_ns();
        for (size_t n = 0; n < 3; n++)
            inputs[n] = aw_async(scope, "runner", run_for_a_while, &runners[n]);
        aw_promise *whole = c->combine(inputs, 3, losers);
        aw_promise_unref_all(inputs, 3);

        void *value = nullptr;
        aw_error got = {};
        assert_int_equal(aw_await(whole, &value, &got), c->rc);
        assert_int_equal(aw_ms_since(began_ns), c->after_ms);
        bool is_list = c->combine == aw_all || c->combine == all_settled;
        for (size_t n = 0; value && n < (is_list ? 3 : 1); n++) {
            const runner *r = is_list ? ((void **)value)[n] : value;
            got.message[n] = *(r ? r->text : "-");
        }
        assert_string_equal(got.message, c->outcome);

        aw_scope_close(scope);
        assert_int_equal(runners[0].ended, c->after_ms == 30 || losers == AW_KEEP_LOSERS ? 1 : -1);
        aw_promise_unref(whole);
    }
}

static void combining_nothing_never_hangs()
{
    assert_ok(aw_join(aw_all(nullptr, 0, AW_KEEP_LOSERS), nullptr));
    assert_ok(aw_join(aw_all_settled(nullptr, 0), nullptr));
    assert_int_equal(aw_join(aw_race(nullptr, 0, AW_KEEP_LOSERS), nullptr), AW_INVALID);
    assert_int_equal(aw_join(aw_any(nullptr, 0, AW_KEEP_LOSERS), nullptr), AW_ALL_FAILED);
}

static void inputs_may_be_settled_already_or_given_twice()
{
    aw_promise *done = aw_promise_new(), *late = aw_after(5);
    aw_promise_resolve(done, aw_strdup("kept"), free);
    aw_promise *race = aw_race((aw_promise *[]){late, done, done, late}, 4, AW_KEEP_LOSERS);
    aw_promise *all = aw_all((aw_promise *[]){late, race, late}, 3, AW_KEEP_LOSERS);
    aw_promise_unref_all((aw_promise *[]){done, late, race}, 3);
    void *values = nullptr;
    assert_ok(aw_await(all, &values, nullptr));
    assert_string_equal(((void **)values)[1], "kept");
    aw_promise_unref(all);
}

static int sleep_in_a_scope(void *arg, aw_error *err)
{
    aw_scope *scope = aw_scope_enter(AW_FOREVER);
    aw_promise *child = aw_async(scope, "child", run_for_a_while, arg);
    aw_scope_close(scope);
    (void)aw_promise_reason(child);
    return aw_join(child, err);
}

static aw_promise *never_called(void *, void *)
{
    fail();
    return nullptr;
}

static void a_cancel_passes_through_reactions_combinations_and_scopes()
{
    runner grandchild = {.after_ms = 1000, .text = ""};
    aw_promise *inputs[] = {aw_async(nullptr, "parent", sleep_in_a_scope, &grandchild),
                            aw_after(1000)};
    aw_promise *all = aw_all(inputs, 2, AW_KEEP_LOSERS),
               *last = aw_then(all, never_called, nullptr);
    int64_t began_ns = aw_now_ns();
    aw_promise_cancel(last);
    assert_int_equal(aw_join(last, nullptr), AW_CANCELED);
    assert_int_equal(aw_join(inputs[0], nullptr), AW_CANCELED);
    assert_int_equal(grandchild.ended, -1);
    assert_int_equal(aw_ms_since(began_ns), 0);
    assert_ok(aw_canceled());
    aw_promise_unref_all((aw_promise *[]){inputs[1], all}, 2);
}

static aw_promise *chain_onto(aw_promise *first, size_t length)
{
    aw_promise *last = aw_promise_ref(first);
    while (length--) {
        aw_promise *next = aw_then(last, never_called, nullptr);
        aw_promise_unref(last);
        last = next;
    }
    return last;
}

static void a_chain_may_be_longer_than_a_stack_is_deep()
{
    aw_promise *first = aw_promise_new();
    aw_promise_unref(chain_onto(first, 100000));
    aw_promise_unref(first);

    first = aw_after(1000);
    aw_promise *last = chain_onto(first, 100000);
    aw_promise_unref(first);
    aw_promise_cancel(last);
    assert_int_equal(aw_join(last, nullptr), AW_CANCELED);
}

typedef struct {
    aw_promise *promise;
    int wakeups, first, second;
} waiter;

static int await_twice(void *arg)
{
    waiter *w = arg;
    w->first = aw_await(w->promise, nullptr, nullptr);
    w->wakeups++;
    w->second = aw_sleep(1);
    return AW_OK;
}

static void count_release(void *count)
{
    ++*(int *)count;
}

static void settling_and_cancelling_in_one_turn_wake_once_in_either_order()
{
    for (int settles_first = 0; settles_first < 2; settles_first++) {
        int releases = 0;
        waiter w = {aw_promise_new()};
        aw_scope *scope = aw_scope_new();
        assert_ok(aw_spawn(scope, "waiter", await_twice, &w));
        if (!settles_first)
            aw_scope_cancel(scope);
        aw_promise_resolve(w.promise, &releases, count_release);
        aw_scope_cancel(scope);
        aw_promise_unref(w.promise);
        aw_scope_close(scope);

        assert_int_equal(w.wakeups, 1);
        assert_int_equal(w.first, settles_first ? AW_OK : AW_CANCELED);
        assert_int_equal(w.second, AW_CANCELED);
        assert_int_equal(releases, 1);
    }
}

size_t __sanitizer_get_current_allocated_bytes() __attribute__((weak)); // NOLINT

static size_t allocated_bytes()
{
    return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
                                                   : mallinfo2().uordblks;
}

static void many_short_waits_under_one_scope_leave_nothing_behind()
{
    aw_scope *root = aw_scope_enter(AW_FOREVER);
    aw_promise *shutdown = aw_promise_new();
    size_t before = 0;
    for (int i = 0; i < 10000; i++) {
        before = i == 100 ? allocated_bytes() : before;
        runner r = {.after_ms = 1, .text = ""};
        aw_promise *rivals[] = {aw_async(root, "short", run_for_a_while, &r), aw_after(3600000),
                                shutdown};
        assert_ok(aw_join(aw_race(rivals, 3, AW_KEEP_LOSERS), nullptr));
        aw_promise_unref_all(rivals, 2);

        aw_scope *brief = aw_scope_enter(1);
        assert_int_equal(aw_await(shutdown, nullptr, nullptr), AW_TIMEOUT);
        aw_scope_close(brief);
    }
    assert_int_equal(allocated_bytes(), before);
    aw_promise_unref(shutdown);
    aw_scope_close(root);
}

static void a_cancelled_join_gives_up_its_combination()
{
    for (aw_losers losers = AW_CANCEL_LOSERS; losers <= AW_KEEP_LOSERS; losers++) {
        runner r = {.after_ms = 1000, .text = ""};
        aw_promise *inputs[] = {aw_async(nullptr, "runner", run_for_a_while, &r), aw_promise_new()};
        aw_promise *wanted = aw_race(inputs, 1, losers);
        aw_scope *brief = aw_scope_enter(1);
        assert_int_equal(aw_await(wanted, nullptr, nullptr), AW_TIMEOUT);
        assert_true(aw_promise_is_pending(wanted));

        int releases = 0;
        assert_int_equal(aw_join(aw_all(inputs, 2, losers), nullptr), AW_TIMEOUT);
        aw_promise_resolve(inputs[1], &releases, count_release);
        aw_promise_unref(inputs[1]);
        assert_int_equal(releases, 1);
        aw_scope_close(brief);
        assert_int_equal(aw_join(wanted, nullptr), losers == AW_KEEP_LOSERS ? AW_OK : AW_CANCELED);
        aw_promise_unref(inputs[0]);
    }
}

RUN_TESTS(VIRTUAL_TEST(combinators_decide_as_in_javascript_and_may_cancel_the_losers),
          TEST(combining_nothing_never_hangs),
          VIRTUAL_TEST(inputs_may_be_settled_already_or_given_twice),
          VIRTUAL_TEST(a_cancel_passes_through_reactions_combinations_and_scopes),
          VIRTUAL_TEST(a_chain_may_be_longer_than_a_stack_is_deep),
          TEST(settling_and_cancelling_in_one_turn_wake_once_in_either_order),
          VIRTUAL_TEST(a_cancelled_join_gives_up_its_combination),
          VIRTUAL_TEST(many_short_waits_under_one_scope_leave_nothing_behind))
