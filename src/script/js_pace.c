/* Where a script runs, and for how long.
 *
 * It begins on the loop, because most are over in microseconds. Its task moves to a thread once it
 * has computed for a slice, or as soon as it holds enough memory for one built-in, which nothing
 * can interrupt, to take that long. There it takes turns with the other slow scripts. */
#include "base/aside.h"
#include "base/error.h"
#include "script/js_natives.h"

#include <inttypes.h>
#include <time.h>

enum { TURN_NS = 20 * NS_PER_MS, LONG_NS = 100 * NS_PER_MS };

/* So many comparisons of characters take about as long as a native's work on one byte. */
enum { COMPARES_A_BYTE = 8 };

/* And so does a search through so many bytes of JSON. */
enum { SCANNED_A_BYTE = 8 };

int akis_js_exceed(js_runtime *runtime, const char *what, int64_t limit, const char *unit)
{
    return aw_fail(&runtime->stop, AKIS_SCRIPT_FAILED,
                   "%s: the script exceeded the limit of %" PRId64 " %s %s", akis_js_path(runtime),
                   limit, unit, what);
}

/* A thread is shared, so there the clock on the wall would charge a script for its neighbours. */
static int64_t thread_time_ns()
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000000 + used.tv_nsec;
}

static void begin_turn(js_runtime *runtime)
{
    runtime->turn_began_ns = aw_now_ns();
    runtime->is_timed = runtime->away = !aw_on_loop();
    if (runtime->away)
        runtime->thread_time_ns = thread_time_ns();
}

void akis_js_end_turn(js_runtime *runtime)
{
    runtime->computed_ns += runtime->away ? thread_time_ns() - runtime->thread_time_ns
                                          : aw_now_ns() - runtime->turn_began_ns;
}

void akis_js_return_to_loop(js_runtime *runtime)
{
    if (!runtime->away)
        return;
    akis_js_end_turn(runtime);
    akis_step_back(runtime->aside);
    runtime->aside = nullptr;
    aw_return_to_loop();
    begin_turn(runtime);
}

int akis_js_check_limits(js_runtime *runtime)
{
    const akis_limits *limits = runtime->limits;
    if (runtime->computed_ns / NS_PER_MS >= limits->script_compute_ms)
        return akis_js_exceed(runtime, "of computing", limits->script_compute_ms, "ms");
    if ((aw_now_ns() - runtime->began_ns) / NS_PER_MS >= limits->script_total_ms)
        return akis_js_exceed(runtime, "in all", limits->script_total_ms, "ms");
    return AW_OK;
}

void akis_js_stop(js_runtime *runtime, int status)
{
    if (status != AW_OK && runtime->stop.status == AW_OK)
        aw_error_set(&runtime->stop, status, "the script was stopped");
}

int akis_js_tell_slow(js_runtime *runtime)
{
    bool told = runtime->was_slow;
    runtime->was_slow = true;
    return told ? AW_OK : runtime->call->on_slow(runtime->call->arg);
}

/* Together the long scripts leave one core free. A low priority is not enough: under a quota, as in
 * a container, using it up would stop the loop too. */
static int pause_after_turn(js_runtime *runtime, int64_t used_ns)
{
    js_threads *threads = runtime->threads;
    if (runtime->computed_ns < LONG_NS)
        return AW_OK;
    used_ns = used_ns < TURN_NS ? used_ns : TURN_NS;
    int64_t now_ns = aw_now_ns();
    if (threads->booked_until_ns < now_ns - used_ns)
        threads->booked_until_ns = now_ns - used_ns;
    threads->booked_until_ns += used_ns / threads->spare_cores;
    int64_t pause_ms = (threads->booked_until_ns - now_ns) / NS_PER_MS;
    return pause_ms > 0 ? aw_sleep(pause_ms) : AW_OK;
}

/* A script that is stopped waits for no turn, but letting go of its memory may take long too. */
static void leave_to_unwind(js_runtime *runtime)
{
    if (aw_on_loop() && !runtime->aside && runtime->bytes > runtime->heavy_bytes)
        runtime->aside = akis_step_aside(runtime->bytes);
}

static void queue_for_thread(js_runtime *runtime)
{
    int64_t before_ns = runtime->computed_ns;
    akis_js_end_turn(runtime);
    int rc = runtime->stop.status ?: akis_js_check_limits(runtime) ?: aw_canceled();
    if (rc == AW_OK) {
        aw_return_to_loop();
        rc = akis_js_tell_slow(runtime) ?: pause_after_turn(runtime, runtime->computed_ns - before_ns) ?: aw_leave_loop(runtime->threads->pool);
    }
    akis_js_stop(runtime, rc);
    leave_to_unwind(runtime);
    begin_turn(runtime);
}

void akis_js_leave_loop(js_runtime *runtime)
{
    if (!runtime->away)
        queue_for_thread(runtime);
}

void akis_js_leave_if_heavy(js_runtime *runtime)
{
    if (runtime->bytes > runtime->heavy_bytes)
        akis_js_leave_loop(runtime);
}

bool akis_js_before_work(js_runtime *runtime, size_t bytes)
{
    if (bytes > JS_HEAVY_BYTES)
        akis_js_leave_loop(runtime);
    if (runtime->stop.status != AW_OK)
        JS_ThrowInternalError(runtime->context, "interrupted");
    return runtime->stop.status == AW_OK;
}

bool akis_js_before_scan(js_runtime *runtime, size_t bytes)
{
    /* QuickJS does not count these among its steps, so many short ones are added up. */
    runtime->scanned_bytes += bytes;
    if (runtime->scanned_bytes >= AKIS_LARGE_BYTES) {
        runtime->scanned_bytes = 0;
        akis_js_interrupt(runtime->context, runtime);
    }
    return akis_js_before_work(runtime, bytes / SCANNED_A_BYTE);
}

void akis_js_resume(js_runtime *runtime)
{
    begin_turn(runtime);
    akis_js_leave_if_heavy(runtime);
}

/* The wall's clock is cheap to read, but also runs while another process has the loop's core. So it
 * measures the first half of a slice, and the thread's own clock the second. */
static bool is_turn_over(js_runtime *runtime)
{
    int64_t passed_ns = aw_now_ns() - runtime->turn_began_ns;
    if (runtime->away)
        return passed_ns >= TURN_NS;
    if (passed_ns >= AKIS_SLICE_NS / 2 && !runtime->is_timed) {
        runtime->is_timed = true;
        runtime->thread_time_ns = thread_time_ns();
    }
    return passed_ns >= AKIS_SLICE_NS &&
           thread_time_ns() - runtime->thread_time_ns >= AKIS_SLICE_NS / 2;
}

int akis_js_interrupt(JSContext *, void *arg)
{
    js_runtime *runtime = arg;
    if (runtime->call && runtime->stop.status == AW_OK && is_turn_over(runtime))
        queue_for_thread(runtime);
    return runtime->stop.status;
}

/* `state` is the built-in. At worst it compares the whole pattern at each place in the text. */
static JSValue search(JSContext *context, JSValueConst self, int count, JSValueConst *args, int,
                      JSValueConst *state)
{
    int64_t text, pattern;
    if (count > 0 && JS_IsString(self) && JS_IsString(args[0]) &&
        JS_GetLength(context, self, &text) == 0 && JS_GetLength(context, args[0], &pattern) == 0 &&
        !akis_js_before_work(JS_GetContextOpaque(context),
                             (size_t)(text * pattern) / COMPARES_A_BYTE))
        return JS_EXCEPTION;
    return JS_Call(context, state[0], self, count, args);
}

/* (a method of strings, its name): the same, but it leaves the loop for a long search. */
JSValue akis_js_pace_search(js_runtime *runtime, JSValueConst *args)
{
    return akis_js_wrap(runtime, args, search);
}
