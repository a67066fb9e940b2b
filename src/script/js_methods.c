/* The methods of `context.related` and `context.mutations`. The call is suspended while the engine
 * answers, as it is for a member of `context`, so a read's promise is settled from the start. */
#include "script/js_natives.h"

/* Each under our name and, where that differs, vNext's. */
static const struct {
    const char *name;
    akis_context_member owner;
    akis_context_method method;
} methods[] = {
    {"parent", AKIS_CONTEXT_RELATED, AKIS_READ_PARENT},
    {"parentAsync", AKIS_CONTEXT_RELATED, AKIS_READ_PARENT},
    {"sub", AKIS_CONTEXT_RELATED, AKIS_READ_SUB},
    {"subAsync", AKIS_CONTEXT_RELATED, AKIS_READ_SUB},
    {"subs", AKIS_CONTEXT_RELATED, AKIS_READ_SUBS},
    {"subsAsync", AKIS_CONTEXT_RELATED, AKIS_READ_SUBS},
    {"subKeys", AKIS_CONTEXT_RELATED, AKIS_READ_SUB_KEYS},
    {"subKeysAsync", AKIS_CONTEXT_RELATED, AKIS_READ_SUB_KEYS},
    {"setStage", AKIS_CONTEXT_MUTATIONS, AKIS_SET_STAGE},
};

static JSValue ask(js_runtime *runtime, akis_context_method method, aw_str argument)
{
    const akis_call *call = runtime->call;
    aw_buf json = {};
    aw_error err;
    akis_js_return_to_loop(runtime);
    akis_js_end_turn(runtime);
    int rc = call->method(call->arg, method, argument, &json, &err);
    if (rc != AW_INVALID)
        akis_js_stop(runtime, rc);
    akis_js_resume(runtime);

    JSValue result;
    if (rc != AW_OK)
        result = JS_ThrowTypeError(runtime->context, "%s", err.message);
    else
        result = akis_js_from_text(runtime, aw_buf_str(&json));
    aw_buf_free(&json);
    return result;
}

/* Half a surrogate pair, which a script makes by cutting a string, is not UTF-8. It becomes U+FFFD,
 * as in all else that leaves a script. Both take three bytes. */
static char *well_formed_copy(aw_str text)
{
    const aw_str mark = AW_STR("\uFFFD");
    char *copy = aw_str_dup(text);
    for (size_t at = 0; at + mark.size <= text.size; at++) {
        if (copy[at] == '\xed' && (unsigned char)copy[at + 1] >= 0xa0)
            memcpy(copy + at, mark.data, mark.size);
    }
    return copy;
}

static JSValue call_with(js_runtime *runtime, akis_context_method method, JSValueConst argument)
{
    if (JS_IsUndefined(argument) || JS_IsNull(argument))
        return ask(runtime, method, (aw_str){});
    if (!JS_IsString(argument))
        return JS_ThrowTypeError(runtime->context, "the argument must be a string");
    aw_str text = akis_js_text_of(runtime, argument);
    if (!text.data)
        return JS_EXCEPTION;
    char *copy = well_formed_copy(text);
    JS_FreeCString(runtime->context, text.data);
    JSValue result = ask(runtime, method, (aw_str){copy, text.size});
    free(copy);
    return result;
}

static JSValue call_method(JSContext *context, JSValueConst, int, JSValueConst *args, int method)
{
    js_runtime *runtime = JS_GetContextOpaque(context);
    JSValue result = call_with(runtime, (akis_context_method)method, args[0]);
    bool failed = JS_IsException(result);
    if (method == AKIS_SET_STAGE || runtime->stop.status != AW_OK) {
        JS_FreeValue(context, result);
        return failed ? JS_EXCEPTION : JS_UNDEFINED;
    }
    JSValue outcome = failed ? JS_GetException(context) : result;
    JSValue promise = JS_NewSettledPromise(context, failed, outcome);
    JS_FreeValue(context, outcome);
    return promise;
}

bool akis_js_add_methods(js_runtime *runtime, akis_context_member member, JSValueConst object)
{
    JSContext *context = runtime->context;
    for (size_t i = 0; i < AW_COUNT(methods); i++) {
        if (methods[i].owner != member)
            continue;
        JSValue function = JS_NewCFunctionMagic(context, call_method, methods[i].name, 1,
                                                JS_CFUNC_generic_magic, (int)methods[i].method);
        if (JS_IsException(function) ||
            JS_DefinePropertyValueStr(context, object, methods[i].name, function,
                                      JS_PROP_CONFIGURABLE | JS_PROP_WRITABLE) < 0)
            return false;
    }
    return true;
}
