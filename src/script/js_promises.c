/* What a call must know of its promises: the rejections that nothing handles, and the inputs that
 * combinators have given up on. */
#include "script/js_natives.h"

typedef struct {
    aw_link link;
    JSValue promise;
    void *address; /* Of the promise: its key in the map. */
    size_t number;
} rejection;

typedef struct {
    aw_link link;
    JSValue promise, combined;
} input;

static aw_str key_of(void *const *address)
{
    return (aw_str){(const char *)address, sizeof *address};
}

static void forget_rejection(js_runtime *runtime, void *address)
{
    rejection *gone = aw_map_remove(&runtime->promises.by_promise, key_of(&address));
    if (!gone)
        return;
    aw_list_remove(&runtime->promises.unhandled, &gone->link);
    JS_FreeValue(runtime->context, gone->promise);
    js_free_rt(runtime->quickjs, gone);
}

static void track_rejection(JSContext *context, JSValueConst promise, JSValueConst, bool handled,
                            void *arg)
{
    js_runtime *runtime = arg;
    if (handled) {
        forget_rejection(runtime, JS_VALUE_GET_PTR(promise));
        return;
    }
    rejection *added = js_malloc_rt(runtime->quickjs, sizeof *added);
    if (!added)
        return; /* The call fails for its lack of memory. */
    added->promise = JS_DupValue(context, promise);
    added->address = JS_VALUE_GET_PTR(promise);
    added->number = runtime->promises.rejection_count++;
    aw_list_append(&runtime->promises.unhandled, &added->link);
    aw_map_put(&runtime->promises.by_promise, key_of(&added->address), added);
}

void akis_js_promises_watch(js_runtime *runtime)
{
    JS_SetHostPromiseRejectionTracker(runtime->quickjs, track_rejection, runtime);
}

bool akis_js_check_rejections(js_runtime *runtime)
{
    aw_link *first = runtime->promises.unhandled.first;
    if (first) {
        JSValueConst promise = AW_CONTAINER(first, rejection, link)->promise;
        JS_Throw(runtime->context, JS_PromiseResult(runtime->context, promise));
    }
    return !first;
}

void akis_js_excuse_rejections(js_runtime *runtime, size_t count)
{
    for (aw_link *last; (last = runtime->promises.unhandled.last) &&
                        AW_CONTAINER(last, rejection, link)->number >= count;)
        forget_rejection(runtime, AW_CONTAINER(last, rejection, link)->address);
}

static bool is_pending(const js_runtime *runtime, JSValueConst promise)
{
    return JS_PromiseState(runtime->context, promise) == JS_PROMISE_PENDING;
}

static void forget_input(js_runtime *runtime, aw_list *list, input *gone)
{
    aw_list_remove(list, &gone->link);
    runtime->promises.input_count--;
    JS_FreeValues(runtime->context, gone->promise, gone->combined);
    js_free(runtime->context, gone);
}

/* Settled inputs would keep their values alive. */
static void prune(js_runtime *runtime)
{
    js_promises *promises = &runtime->promises;
    AW_LIST_EACH(link, &promises->inputs) {
        input *one = AW_CONTAINER(link, input, link);
        if (!is_pending(runtime, one->promise))
            forget_input(runtime, &promises->inputs, one);
    }
    promises->prune_at = 2 * promises->input_count;
}

bool akis_js_find_losers(js_runtime *runtime)
{
    js_promises *promises = &runtime->promises;
    prune(runtime);
    AW_LIST_EACH(link, &promises->inputs) {
        if (!is_pending(runtime, AW_CONTAINER(link, input, link)->combined)) {
            aw_list_remove(&promises->inputs, link);
            aw_list_append(&promises->losers, link);
        }
    }
    return promises->losers.first != nullptr;
}

bool akis_js_take_settled_loser(js_runtime *runtime)
{
    AW_LIST_EACH(link, &runtime->promises.losers) {
        input *one = AW_CONTAINER(link, input, link);
        if (!is_pending(runtime, one->promise)) {
            forget_input(runtime, &runtime->promises.losers, one);
            return true;
        }
    }
    return false;
}

bool akis_js_has_settled_input(const js_runtime *runtime)
{
    AW_LIST_EACH(link, &runtime->promises.inputs) {
        const input *one = AW_CONTAINER(link, input, link);
        if (!is_pending(runtime, one->promise) && is_pending(runtime, one->combined))
            return true;
    }
    return false;
}

/* (the promise of a combinator, its inputs) */
JSValue akis_js_note_inputs(js_runtime *runtime, JSValueConst *args)
{
    JSContext *context = runtime->context;
    js_promises *promises = &runtime->promises;
    if (promises->input_count >= promises->prune_at)
        prune(runtime);

    int64_t count = 0;
    JS_GetLength(context, args[1], &count);
    for (int64_t i = 0; i < count; i++) {
        input *added = js_malloc(context, sizeof *added);
        if (!added)
            return JS_EXCEPTION;
        added->promise = JS_GetPropertyInt64(context, args[1], i);
        added->combined = JS_DupValue(context, args[0]);
        aw_list_append(&promises->inputs, &added->link);
        promises->input_count++;
    }
    return JS_UNDEFINED;
}

void akis_js_promises_clear(js_runtime *runtime)
{
    js_promises *promises = &runtime->promises;
    AW_LIST_EACH(link, &promises->unhandled) {
        forget_rejection(runtime, AW_CONTAINER(link, rejection, link)->address);
    }
    AW_LIST_EACH(link, &promises->inputs) {
        forget_input(runtime, &promises->inputs, AW_CONTAINER(link, input, link));
    }
    AW_LIST_EACH(link, &promises->losers) {
        forget_input(runtime, &promises->losers, AW_CONTAINER(link, input, link));
    }
    aw_map_free(&promises->by_promise);
    *promises = (js_promises){};
}
