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

JSValue akis_js_context_member(js_runtime *runtime, akis_context_member member)
{
    akis_sight *sight = &runtime->sights[member];
    if (!sight->doc)
        *sight = show(runtime, member);
    aw_str text = akis_doc_text(sight->doc), data = akis_doc_text(sight->data);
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
    for (akis_sight *sight = runtime->sights; sight < runtime->sights + AKIS_CONTEXT_MEMBER_COUNT;
         sight++) {
        if (sight->doc) {
            akis_doc_unref(sight->doc);
            akis_doc_unref(sight->data);
            *sight = (akis_sight){};
        }
    }
}
