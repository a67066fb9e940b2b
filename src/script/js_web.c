/* Our own JavaScript, prelude.js and the files in web/, and the way from it to the natives. */
#include "base/log.h"
#include "script/js_files.h"
#include "script/js_lazy.h"
#include "script/js_natives.h"

#include <pthread.h>

/* Compiled when a runtime first needs it, and kept for the life of the process. */
static aw_str bytecode[AKIS_JS_FILE_COUNT];
static pthread_mutex_t bytecode_lock = PTHREAD_MUTEX_INITIALIZER;

/* In a runtime of its own, which no limit of a script can interrupt. With the lines stripped, an
 * error that we throw names the script's line and not ours. */
static aw_str compile(size_t index)
{
    JSRuntime *quickjs = JS_NewRuntime();
    JSContext *context = quickjs ? JS_NewContext(quickjs) : nullptr;
    if (!context)
        aw_panic("out of memory");
    char *text = aw_format("(function (%s) { 'use strict'; %s\n})", akis_js_files[index].parameters,
                           akis_js_files[index].text);
    JSValue code = akis_js_eval(context, aw_str_of(text), akis_js_files[index].name,
                                JS_EVAL_FLAG_COMPILE_ONLY);
    size_t size = 0;
    int flags = JS_WRITE_OBJ_BYTECODE | JS_WRITE_OBJ_STRIP_SOURCE | JS_WRITE_OBJ_STRIP_DEBUG;
    char *written =
        JS_IsException(code) ? nullptr : (char *)JS_WriteObject(context, &size, code, flags);
    if (!written)
        akis_js_panic(context, akis_js_files[index].name);
    aw_str kept = {aw_str_dup((aw_str){written, size}), size};
    js_free(context, written);
    JS_FreeValue(context, code);
    free(text);
    JS_FreeContext(context);
    JS_FreeRuntime(quickjs);
    return kept;
}

/* Gives the function that the file is the body of. */
static JSValue load(js_runtime *runtime, const char *name)
{
    size_t index = 0;
    while (strcmp(akis_js_files[index].name, name) != 0) {
        if (++index == AKIS_JS_FILE_COUNT)
            aw_panic("there is no %s.js", name);
    }
    pthread_mutex_lock(&bytecode_lock);
    if (!bytecode[index].data)
        bytecode[index] = compile(index);
    aw_str code = bytecode[index];
    pthread_mutex_unlock(&bytecode_lock);

    JSContext *context = runtime->context;
    JSValue read =
        JS_ReadObject(context, (const uint8_t *)code.data, code.size, JS_READ_OBJ_BYTECODE);
    return JS_IsException(read) ? read : JS_EvalFunction(context, read);
}

/* (name) */
JSValue akis_js_load_file(js_runtime *runtime, JSValueConst *args)
{
    const char *name = JS_ToCString(runtime->context, args[0]);
    JSValue function = name ? load(runtime, name) : JS_EXCEPTION;
    JS_FreeCString(runtime->context, name);
    return function;
}

/* Gives an object that is dropped when the call ends. */
JSValue akis_js_call_state(js_runtime *runtime, JSValueConst *)
{
    if (!JS_IsObject(runtime->call_state))
        runtime->call_state = JS_NewObject(runtime->context);
    return JS_DupValue(runtime->context, runtime->call_state);
}

JSValue akis_js_wrap(js_runtime *runtime, JSValueConst *args, JSCFunctionData *wrapper)
{
    JSContext *context = runtime->context;
    int64_t length = 0;
    JS_GetLength(context, args[0], &length);
    const char *name = JS_ToCString(context, args[1]);
    JSValue wrapped = JS_NewCFunctionData2(context, wrapper, name, (int)length, 0, 1, args);
    JS_FreeCString(context, name);
    return wrapped;
}

/* (object) */
JSValue akis_js_class_of(js_runtime *runtime, JSValueConst *args)
{
    if (JS_IsProxy(args[0]))
        return JS_NewString(runtime->context,
                            akis_js_is_lazy_array(runtime, args[0]) ? "Array" : "Proxy");
    JSAtom name = JS_GetClassName(runtime->quickjs, JS_GetClassID(args[0]));
    JSValue text = JS_AtomToString(runtime->context, name);
    JS_FreeAtom(runtime->context, name);
    return text;
}

/* (level, text) */
JSValue akis_js_log(js_runtime *runtime, JSValueConst *args)
{
    JSContext *context = runtime->context;
    const char *level = JS_ToCString(context, args[0]), *text = JS_ToCString(context, args[1]);
    if (level && text)
        akis_log(level, "%s: %s", akis_js_path(runtime), text);
    JS_FreeCString(context, level);
    JS_FreeCString(context, text);
    return level && text ? JS_UNDEFINED : JS_EXCEPTION;
}

/* (text) */
JSValue akis_js_redact(js_runtime *runtime, JSValueConst *args)
{
    aw_str text = akis_js_text_of(runtime, args[0]);
    if (!text.data)
        return JS_EXCEPTION;
    aw_buf safe = {};
    akis_redact(&safe, text);
    JS_FreeCString(runtime->context, text.data);
    return akis_js_take_text(runtime, &safe);
}

enum {
#define X(name, js_name, count) NATIVE_##name,
    JS_NATIVES(X)
#undef X
};

static JSValue call_native(JSContext *context, JSValueConst self, int count, JSValueConst *args,
                           int which)
{
    static JSValue (*const natives[])(js_runtime *, JSValueConst *) = {
#define X(name, js_name, count) akis_js_##name,
        JS_NATIVES(X)
#undef X
    };
    (void)self, (void)count;
    return natives[which](JS_GetContextOpaque(context), args);
}

JSValue akis_js_run_prelude(js_runtime *runtime)
{
    /* QuickJS makes the function of each only when it is first used. */
    static const JSCFunctionListEntry list[] = {
#define X(name, js_name, count) JS_CFUNC_MAGIC_DEF(js_name, count, call_native, NATIVE_##name),
        JS_NATIVES(X)
#undef X
    };
    JSContext *context = runtime->context;
    JSValue native = JS_NewObject(context);
    JS_SetPropertyFunctionList(context, native, list, AW_COUNT(list));
    JSValue prelude = load(runtime, "prelude");
    JSValue exports =
        JS_IsException(prelude) ? prelude : JS_Call(context, prelude, JS_UNDEFINED, 1, &native);
    if (JS_IsException(exports))
        akis_js_panic(context, "prelude");
    JS_FreeValues(context, prelude, native);
    return exports;
}
