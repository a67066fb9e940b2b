/* One call of a handler, within its limits. */
#include "base/error.h"
#include "script/js_lazy.h"
#include "script/js_natives.h"

#include <stdio.h>

enum {
    /* Kept for native code that a script at its deepest calls, such as a commit or a conversion. */
    SPARE_STACK_BYTES = 384 * 1024,
};

/* An input handler that returns a new task, and leaves its own as it was, means it to be sent. */
static bool check_nothing_returned(js_runtime *runtime, JSValueConst result)
{
    aw_buf text = {};
    bool ok = !JS_IsObject(result) || akis_js_to_json(runtime, result, &text);
    if (ok && text.size > strlen("{}")) {
        JS_ThrowTypeError(runtime->context,
                          "inputHandler must change its task; what it returns is not used");
        ok = false;
    }
    aw_buf_free(&text);
    return ok;
}

/* JSON cannot carry bytes that are not UTF-8, and a signature is over those too. */
static bool add_raw_bytes(js_runtime *runtime, JSValueConst object)
{
    aw_str body = runtime->call->raw_body;
    JSValue bytes = akis_js_before_work(runtime, body.size)
                        ? akis_js_new_bytes(runtime, body.data ? body : AW_STR(""))
                        : JS_EXCEPTION;
    JSAtom name = JS_IsException(bytes) ? JS_ATOM_NULL : JS_NewAtom(runtime->context, "rawBytes");
    bool ok = akis_js_lazy_give(runtime, object, name, bytes);
    JS_FreeAtom(runtime->context, name);
    return ok;
}

/* Runs the modules afresh, and then the handler. */
static JSValue run_handler(js_runtime *runtime, JSValueConst loaded, int count, JSValueConst *args)
{
    JSContext *context = runtime->context;
    akis_handler handler = runtime->call->handler;
    int place = akis_js_program(runtime)->places[handler];
    JSValueConst wanted[] = {JS_UNDEFINED, JS_UNDEFINED, JS_NewInt32(context, place)};
    JSValue made = JS_Call(context, loaded, JS_UNDEFINED, AW_COUNT(wanted), wanted);
    if (JS_IsException(made))
        return made;
    JSValue returned = place >= 0
                           ? JS_Call(context, made, JS_UNDEFINED, count, args)
                           : JS_Invoke(context, made, runtime->handlers[handler], count, args);
    JS_FreeValue(context, made);
    return returned;
}

/* False if an exception is pending. */
static bool invoke(js_runtime *runtime, JSValueConst loaded, aw_buf *out)
{
    JSContext *context = runtime->context;
    const akis_call *call = runtime->call;
    JSValue result = JS_EXCEPTION;
    JSValue args[] = {akis_js_from_json(runtime, akis_doc_text(call->task)),
                      akis_js_lazy_context(runtime), akis_js_from_json(runtime, call->argument)};
    if (JS_IsException(args[0]) || JS_IsException(args[1]) || JS_IsException(args[2]))
        goto out;
    if (call->handler == AKIS_VERIFY && !add_raw_bytes(runtime, args[1]))
        goto out;
    int skipped = call->task ? 0 : 1, count = (call->argument.data ? 3 : 2) - skipped;
    result = akis_js_settle(runtime, run_handler(runtime, loaded, count, args + skipped));

out:;
    bool shapes = call->task && call->handler != AKIS_CHANNEL_HANDLER;
    bool ok = !JS_IsException(result) && akis_js_to_json(runtime, shapes ? args[0] : result, out);
    if (ok && shapes && !JS_IsStrictEqual(context, result, args[0]) &&
        aw_str_equal(aw_buf_str(out), akis_doc_text(call->task)))
        ok = check_nothing_returned(runtime, result);
    ok = ok && akis_js_check_fetches(runtime);
    JS_FreeValues(context, args[0], args[1], args[2], result);
    return ok;
}

/* Leaves the exception pending. */
static void name_exception(JSContext *context, akis_error_name *name)
{
    JSValue thrown = JS_GetException(context);
    JSValue value = JS_IsObject(thrown) ? JS_GetPropertyStr(context, thrown, "name") : JS_UNDEFINED;
    const char *text = JS_IsString(value) ? JS_ToCString(context, value) : nullptr;
    snprintf(name->chars, sizeof name->chars, "%s", text ?: "");
    JS_FreeCString(context, text);
    JS_FreeValue(context, value);
    JS_Throw(context, thrown);
}

static void begin(js_runtime *runtime, const akis_call *call)
{
    runtime->call = call;
    runtime->heavy_bytes = runtime->bytes + JS_HEAVY_BYTES;
    runtime->computed_ns = 0;
    runtime->was_slow = runtime->out_of_memory = false;
    runtime->stop.status = AW_OK;
    runtime->call_state = JS_UNDEFINED;
    JS_UpdateStackTop(runtime->quickjs);
    JS_SetMaxStackSize(runtime->quickjs, aw_stack_left() - SPARE_STACK_BYTES);
    akis_js_resume(runtime);
    runtime->began_ns = runtime->turn_began_ns;
    if (akis_js_program(runtime)->was_slow)
        akis_js_leave_loop(runtime);
}

static void end(js_runtime *runtime)
{
    akis_js_fetches_clear(runtime);
    akis_js_timers_clear(runtime);
    akis_js_promises_clear(runtime);
    JS_FreeValue(runtime->context, runtime->call_state);
    akis_js_context_clear(runtime);
    if (runtime->bytes > runtime->heavy_bytes) {
        akis_js_leave_loop(runtime);
        JS_RunGC(runtime->quickjs); /* Or a later call would, on the loop. */
    }
    /* QuickJS next collects at half as much again as it last held, which may be past the limit of
     * the next call. */
    if (JS_GetGCThreshold(runtime->quickjs) > 2 * runtime->bytes)
        JS_SetGCThreshold(runtime->quickjs, runtime->bytes + runtime->bytes / 2);
    akis_js_end_turn(runtime);
    runtime->heavy_bytes = SIZE_MAX;
    runtime->call = nullptr;
}

int akis_js_call(js_runtime *runtime, const akis_call *call, akis_doc **result, bool *reusable,
                 aw_error *err)
{
    begin(runtime, call);
    JSValueConst loaded = akis_js_load(runtime);
    aw_buf out = {};
    int rc = AW_OK;
    if (JS_IsException(loaded) || !invoke(runtime, loaded, &out)) {
        if (call->thrown && runtime->stop.status == AW_OK)
            name_exception(runtime->context, call->thrown);
        rc = akis_js_explain(runtime->context, akis_js_path(runtime), err);
    }

    /* A script may have caught what a limit threw at it, and gone on with half its work. */
    if (runtime->out_of_memory && runtime->stop.status == AW_OK)
        akis_js_exceed(runtime, "of memory", runtime->limits->script_memory_bytes, "bytes");
    if (runtime->stop.status != AW_OK)
        rc = aw_fail(err, runtime->stop.status, "%s", runtime->stop.message);
    if (rc == AW_OK)
        *result = out.size ? akis_doc_take(&out) : nullptr;

    aw_buf_free(&out);
    end(runtime);
    *reusable = runtime->stop.status == AW_OK && !JS_IsJobPending(runtime->quickjs);
    return rc;
}
