/* The members of the `context` argument, which js_lazy.c asks for as they are first read. */
#include "script/js_lazy.h"

static akis_sight show(js_runtime *runtime, akis_context_member member)
{
    const akis_call *call = runtime->call;
    if (member == AKIS_CONTEXT_INSTANCE && !runtime->away)
        return call->show(call->arg, member); /* It takes no time, and clocks do. */
    akis_js_return_to_loop(runtime);
    akis_js_end_turn(runtime);
    akis_sight sight = call->show(call->arg, member);
    akis_js_resume(runtime);
    return sight;
}

/* Takes the reference. */
static aw_str keep_for_the_call(js_runtime *runtime, akis_doc *doc)
{
    if (doc)
        *AW_PUSH(runtime->shown, runtime->shown_count) = doc;
    return akis_doc_text(doc);
}

JSValue akis_js_context_member(js_runtime *runtime, akis_context_member member)
{
    akis_sight sight = show(runtime, member);
    aw_str text = keep_for_the_call(runtime, sight.doc);
    aw_str data = keep_for_the_call(runtime, sight.data);
    JSValue value =
        data.data ? akis_js_lazy_object(runtime, text) : akis_js_from_json(runtime, text);
    if (JS_IsException(value))
        return value;
    if (data.data
            ? akis_js_lazy_give(runtime, value, runtime->data, akis_js_from_json(runtime, data))
            : akis_js_add_methods(runtime, member, value))
        return value;
    JS_FreeValue(runtime->context, value);
    return JS_EXCEPTION;
}

void akis_js_context_clear(js_runtime *runtime)
{
    while (runtime->shown_count)
        akis_doc_unref(runtime->shown[--runtime->shown_count]);
    free(runtime->shown);
    runtime->shown = NULL;
}
