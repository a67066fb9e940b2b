/* The timers of one call. Its task sleeps until the first is due. */
#include "script/js_natives.h"

enum { MAX_TIMERS = 10000 };

/* Longer than any script may last, and short enough to count in nanoseconds. */
#define MAX_DELAY_MS (INT64_C(1) << 40)

typedef struct {
    aw_link link;
    int32_t id; /* Zero for one that a script cannot stop. */
    bool repeats;
    int64_t delay_ns, due_ns;
    JSValue callback, matters;
} timer;

static timer *timer_at(aw_link *link)
{
    return link ? AW_CONTAINER(link, timer, link) : nullptr;
}

/* Behind all that are due no later. Looking from the back finds the place at once, as a rule. */
static void schedule(js_timers *timers, timer *added)
{
    added->due_ns = aw_now_ns() + added->delay_ns;
    aw_link *previous = timers->waiting.last;
    while (previous && timer_at(previous)->due_ns > added->due_ns)
        previous = previous->previous;
    aw_link **before = previous ? &previous->next : &timers->waiting.first;
    aw_link **after = *before ? &(*before)->previous : &timers->waiting.last;
    added->link = (aw_link){previous, *before};
    *before = *after = &added->link;
}

static void discard(js_runtime *runtime, timer *gone)
{
    aw_list_remove(&runtime->timers.waiting, &gone->link);
    runtime->timers.count--;
    JS_FreeValues(runtime->context, gone->callback, gone->matters);
    js_free(runtime->context, gone);
}

/* (callback, delay in ms, repeats, matters): gives its id. With `matters`, a function, it is a
 * timer of ours, and the call waits for it only if that returns true. */
JSValue akis_js_start_timer(js_runtime *runtime, JSValueConst *args)
{
    JSContext *context = runtime->context;
    js_timers *timers = &runtime->timers;
    if (timers->count == MAX_TIMERS)
        return JS_ThrowRangeError(context, "a script can have at most %d timers", MAX_TIMERS);
    int64_t delay_ms;
    timer *added =
        JS_ToInt64(context, &delay_ms, args[1]) ? nullptr : js_malloc(context, sizeof *added);
    if (!added)
        return JS_EXCEPTION;
    *added = (timer){
        .id = JS_IsUndefined(args[3]) ? timers->last_id = timers->last_id % INT32_MAX + 1 : 0,
        .repeats = JS_ToBool(context, args[2]),
        .delay_ns = (delay_ms < MAX_DELAY_MS ? delay_ms : MAX_DELAY_MS) * NS_PER_MS,
        .callback = JS_DupValue(context, args[0]),
        .matters = JS_DupValue(context, args[3]),
    };
    schedule(timers, added);
    timers->count++;
    return JS_NewInt32(context, added->id);
}

/* (id) */
JSValue akis_js_stop_timer(js_runtime *runtime, JSValueConst *args)
{
    int32_t id = JS_VALUE_GET_INT(args[0]);
    AW_LIST_EACH(link, &runtime->timers.waiting) {
        if (id && timer_at(link)->id == id) {
            discard(runtime, timer_at(link));
            break;
        }
    }
    return JS_UNDEFINED;
}

int64_t akis_js_timers_due_ns(const js_runtime *runtime)
{
    const timer *first = timer_at(runtime->timers.waiting.first);
    return first ? first->due_ns : AW_FOREVER;
}

bool akis_js_timers_matter(js_runtime *runtime)
{
    JSContext *context = runtime->context;
    AW_LIST_EACH(link, &runtime->timers.waiting) {
        if (timer_at(link)->id)
            return true;
        /* Only a limit can make this throw, and the wait then ends the call. */
        JSValue matters = JS_Call(context, timer_at(link)->matters, JS_UNDEFINED, 0, nullptr);
        if (JS_ToBool(context, matters))
            return true;
    }
    return false;
}

bool akis_js_timers_fire(js_runtime *runtime)
{
    JSContext *context = runtime->context;
    timer *first = timer_at(runtime->timers.waiting.first);
    JSValue callback = JS_DupValue(context, first->callback);
    if (first->repeats) {
        aw_list_remove(&runtime->timers.waiting, &first->link);
        schedule(&runtime->timers, first);
    } else {
        discard(runtime, first);
    }
    bool ok = akis_js_call_back(runtime, callback, 0, nullptr);
    JS_FreeValue(context, callback);
    return ok;
}

void akis_js_timers_clear(js_runtime *runtime)
{
    AW_LIST_EACH(link, &runtime->timers.waiting) {
        discard(runtime, timer_at(link));
    }
    runtime->timers.last_id = 0;
}
