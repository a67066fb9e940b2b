/* The event loop of one call: all microtasks, then the earliest timer or answer, until the handler
 * has its result. */
#include "script/js.h"

bool akis_js_call_back(js_runtime *runtime, JSValueConst function, size_t count, JSValue *args)
{
    JSContext *context = runtime->context;
    bool ok = true;
    for (size_t i = 0; i < count; i++)
        ok = ok && !JS_IsException(args[i]);
    JSValue result = ok ? JS_Call(context, function, JS_UNDEFINED, (int)count, args) : JS_EXCEPTION;
    for (size_t i = 0; i < count; i++)
        JS_FreeValue(context, args[i]);
    JS_FreeValue(context, result);
    return !JS_IsException(result);
}

static bool run_microtasks(js_runtime *runtime)
{
    if (!JS_IsJobPending(runtime->quickjs))
        return runtime->stop.status == AW_OK;
    int ran = 1;
    while (ran > 0 && !akis_js_interrupt(runtime->context, runtime))
        ran = JS_ExecutePendingJob(runtime->quickjs, &(JSContext *){nullptr});
    return ran == 0;
}

static int64_t earlier(int64_t a_ns, int64_t b_ns)
{
    return a_ns < b_ns ? a_ns : b_ns;
}

/* Until something is due, or the call's time is up. The loop gets a turn even if that is so
 * already, or a chain of zero timers would hold it. */
static int sleep_until_due(js_runtime *runtime)
{
    aw_cond *answered = &runtime->fetches.answered;
    answered->what = "a script's timer or fetch";
    int64_t due_ns = earlier(akis_js_timers_due_ns(runtime),
                             runtime->began_ns + runtime->limits->script_total_ms * NS_PER_MS);
    akis_js_fetches_send(runtime);
    int64_t left_ns = earlier(due_ns, akis_js_fetches_answered_ns(runtime)) - aw_now_ns();
    aw_cond_wait(answered, left_ns > 0 ? (left_ns + NS_PER_MS - 1) / NS_PER_MS : 0);
    return aw_canceled();
}

static bool run_next_event(js_runtime *runtime)
{
    const akis_call *call = runtime->call;
    akis_js_return_to_loop(runtime);
    akis_js_end_turn(runtime);
    int rc = runtime->stop.status ?: akis_js_check_limits(runtime) ?: akis_js_tell_slow(runtime);
    if (rc == AW_OK) {
        call->on_wait(call->arg);
        int slept = sleep_until_due(runtime);
        rc = call->on_wake(call->arg) ?: slept ?: akis_js_check_limits(runtime);
    }
    js_fetch *answered =
        rc == AW_OK ? akis_js_fetches_take(runtime, akis_js_timers_due_ns(runtime)) : nullptr;
    akis_js_stop(runtime, rc);
    akis_js_resume(runtime);
    return answered ? akis_js_fetch_deliver(runtime, answered)
                    : rc == AW_OK && akis_js_timers_fire(runtime);
}

static bool has_pending_fetch(const js_runtime *runtime)
{
    return !JS_IsUndefined(akis_js_fetches_pending(runtime));
}

JSValue akis_js_settle(js_runtime *runtime, JSValue returned)
{
    JSContext *context = runtime->context;
    bool ok = !JS_IsException(returned) && run_microtasks(runtime);
    while (ok && JS_PromiseState(context, returned) == JS_PROMISE_PENDING &&
           (has_pending_fetch(runtime) || akis_js_timers_matter(runtime)))
        ok = run_next_event(runtime) && run_microtasks(runtime);

    JSValue outcome;
    JSPromiseStateEnum state = JS_PromiseState(context, returned);
    if (ok && state == JS_PROMISE_REJECTED)
        outcome = JS_Throw(context, JS_PromiseResult(context, returned));
    else if (!ok || !akis_js_check_rejections(runtime))
        outcome = JS_EXCEPTION;
    else if (state == JS_PROMISE_PENDING)
        outcome =
            JS_ThrowTypeError(context, "the handler awaits a promise that nothing will settle");
    else if (state == JS_PROMISE_FULFILLED)
        outcome = JS_PromiseResult(context, returned);
    else
        outcome = JS_DupValue(context, returned);
    JS_FreeValue(context, returned);
    return outcome;
}

/* QuickJS cannot say what awaits a promise, so the pending fetches are rejected in turn to see
 * where that leads. From behind the loser of a race it settles that loser, or an input of a
 * combinator inside it, or sets off a retry. From a fetch that nobody awaits, it leads nowhere, or
 * to a rejection that nothing handles. */
static bool were_given_up(js_runtime *runtime)
{
    const js_fetches *fetches = &runtime->fetches;
    int32_t last_timer = runtime->timers.last_id, last_fetch = fetches->last_id;
    if (!akis_js_find_losers(runtime))
        return false;
    bool reached_loser = false;
    for (size_t left = fetches->sent_count + fetches->queued_count;
         left && has_pending_fetch(runtime); left--) {
        size_t earlier_rejections = runtime->promises.rejection_count;
        if (!akis_js_fetches_abandon_first(runtime) || !run_microtasks(runtime))
            return false;
        if (akis_js_take_settled_loser(runtime)) {
            /* A loser may have side branches, as `p.finally(() => clearTimeout(id))` makes. */
            akis_js_excuse_rejections(runtime, earlier_rejections);
            reached_loser = true;
        }
    }
    return akis_js_check_rejections(runtime) &&
           (reached_loser || akis_js_has_settled_input(runtime) ||
            runtime->timers.last_id != last_timer || fetches->last_id != last_fetch);
}

bool akis_js_check_fetches(js_runtime *runtime)
{
    if (!has_pending_fetch(runtime))
        return true;
    JSContext *context = runtime->context;
    JSValue stack = JS_GetPropertyStr(context, akis_js_fetches_pending(runtime), "stack");
    if (were_given_up(runtime)) {
        JS_FreeValue(context, stack);
        return true;
    }
    JSValue error = JS_NewTypeError(
        context, "the handler returned while a fetch was still pending. Await every fetch: "
                 "forEach(async ...) waits for none, so use for...of or Promise.all. "
                 "To give up on a fetch, abort it or let it lose a Promise.race");
    JS_DefinePropertyValueStr(context, error, "stack", stack, JS_PROP_C_W_E);
    JS_Throw(context, error);
    return false;
}
