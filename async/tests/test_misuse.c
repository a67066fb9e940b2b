/* The message that each kind of misuse dies with. */
#include "aborts.h"

#include <pthread.h>

static void sleep_in_callback(aw_job *)
{
    aw_sleep(1);
}

static int await_outside_a_task(void *)
{
    aw_microtask(&(aw_job){.run = sleep_in_callback});
    return aw_sleep(1);
}

static int settle_twice(void *arg)
{
    aw_promise *promise = aw_promise_new();
    aw_promise_resolve(promise, arg, nullptr);
    aw_promise_fail(promise, AW_IO, "again");
    return AW_OK;
}

static int call_back_twice(void *arg)
{
    aw_callback *callback;
    aw_promise *promise = aw_promisify(nullptr, &callback);
    aw_call_back(nullptr, arg, callback);
    aw_call_back(nullptr, arg, callback);
    return aw_join(promise, nullptr);
}

static int recurse(void *arg)
{
    volatile char frame[1000] = {};
    return arg == frame ? 0 : recurse((void *)frame) + frame[1];
}

static int overflow_on_a_thread(void *arg)
{
    return aw_leave_loop(aw_compute_pool()) ?: recurse(arg);
}

static int exhaust_memory(void *)
{
    free(aw_alloc(SIZE_MAX / 4));
    return AW_OK;
}

static int await_what_nobody_settles(void *)
{
    return aw_join(aw_promise_new(), nullptr);
}

static int leave_a_scope_open(void *)
{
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

static int sleep_off_the_loop(void *)
{
    return aw_leave_loop(aw_compute_pool()) ?: aw_sleep(1);
}

static int end_off_the_loop(void *)
{
    return aw_leave_loop(aw_compute_pool());
}

static int close_through_a_child(void *scope)
{
    return aw_spawn(aw_scope_enter(AW_FOREVER), "grandchild", close_scope, scope);
}

static int close_an_ancestors_scope(void *arg)
{
    aw_scope *scope = arg = aw_scope_new();
    return aw_spawn(scope, "child", close_through_a_child, arg);
}

static int close_a_scope_twice(void *arg)
{
    aw_scope *scope = aw_scope_new();
    aw_spawn(scope, "child", await_what_nobody_settles, arg);
    aw_spawn(nullptr, "rival", close_scope, scope);
    return close_scope(scope);
}

static int leave_for(void *pool)
{
    return aw_leave_loop(pool);
}

static int free_a_pool_in_use(void *arg)
{
    aw_pool *pool = arg = aw_pool_new(1, 0);
    aw_spawn(nullptr, "traveller", leave_for, arg);
    aw_pool_free(pool);
    return AW_OK;
}

static int free_a_running_loop(void *)
{
    aw_loop_free(aw_loop_current());
    return AW_OK;
}

static int read_a_line(void *lines)
{
    return aw_lines_next(lines, &(aw_str){}, nullptr);
}

static int close_lines_in_use(void *)
{
    aw_lines *lines = nullptr;
    aw_lines_open("/proc/self/status", 999, &lines, nullptr);
    aw_spawn(nullptr, "reader", read_a_line, lines);
    aw_lines_close(lines);
    return AW_OK;
}

static void linger(void *)
{
    sleep(60);
}

static int wait_for_errand(void *errand)
{
    return aw_errand_wait(errand);
}

static int free_an_errand_in_use(void *arg)
{
    aw_errand *errand = aw_errand_start(linger, nullptr, arg);
    aw_spawn(nullptr, "waiter", wait_for_errand, errand);
    aw_errand_free(errand);
    return AW_OK;
}

static int on_another_thread(void *(*fn)(void *arg), void *arg)
{
    pthread_t thread;
    return pthread_create(&thread, nullptr, fn, arg) ?: pthread_join(thread, nullptr);
}

static void *run_loop(void *loop)
{
    aw_loop_run(loop, settle_twice, nullptr);
    return nullptr;
}

static int run_a_loop_on_two_threads(void *)
{
    return on_another_thread(run_loop, aw_loop_current());
}

static int send_item(void *channel)
{
    return aw_channel_send(channel, "x");
}

static int receive_item(void *channel)
{
    return aw_channel_receive(channel, &(char){});
}

static void *send_from_a_new_loop(void *channel)
{
    aw_run(send_item, channel);
    return nullptr;
}

static int share_a_channel_between_loops(void *arg)
{
    arg = aw_channel_new(1, 1);
    aw_spawn(nullptr, "receiver", receive_item, arg);
    return on_another_thread(send_from_a_new_loop, arg);
}

static int spawn_nothing(void *arg)
{
    return aw_spawn(nullptr, "nothing", nullptr, arg);
}

static int reject_with_nothing(void *arg)
{
    aw_promise_reject(aw_promise_new(), arg);
    return AW_OK;
}

static int start_a_timer_that_is_not_zeroed(void *)
{
    aw_timer timer;
    aw_timer_start(memset(&timer, 0x11, sizeof timer), 1, nullptr);
    return AW_OK;
}

static int watch_for_a_negative_time(void *arg)
{
    aw_loop_free(aw_loop_new(&(aw_loop_options){.slow_ms = -1, .arg = arg}));
    return AW_OK;
}

static int reserve_all_memory(void *)
{
    aw_buf_reserve(&(aw_buf){}, SIZE_MAX);
    return AW_OK;
}

static int take_all_memory_from_an_arena(void *arg)
{
    return aw_arena_alloc(&(aw_arena){}, SIZE_MAX) == arg;
}

/* The sanitizers would otherwise report a failed allocation themselves. */
const char *__asan_default_options() // NOLINT
{
    return "allocator_may_return_null=1";
}

const char *__tsan_default_options() // NOLINT
{
    return "allocator_may_return_null=1";
}

static void misuse_aborts_with_a_clear_message(void **)
{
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
        {close_an_ancestors_scope, "task grandchild closed the scope that it belongs to"},
        {close_a_scope_twice, "task main closed a scope that another task is closing"},
        {free_a_pool_in_use, "a pool was freed while work was under way"},
        {free_a_running_loop, "a loop was freed while it was running"},
        {close_lines_in_use, "were used while another task was reading them"},
        {free_an_errand_in_use, "an errand was freed while a task was waiting"},
        {run_a_loop_on_two_threads, "a loop was run on two threads at once"},
        {share_a_channel_between_loops, "task receiver was woken from another loop"},
        {spawn_nothing, "a task was started without a function"},
        {reject_with_nothing, "was rejected with no failure"},
        {start_a_timer_that_is_not_zeroed, "a timer was not zeroed"},
        {watch_for_a_negative_time, "slow_ms is negative"},
        {reserve_all_memory, "out of memory"},
        {take_all_memory_from_an_arena, "out of memory"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++)
        expect_abort(cases[i].misuse, nullptr, cases[i].message);
}

RUN_TESTS(cmocka_unit_test(misuse_aborts_with_a_clear_message))
