/* Freezing all that the calls of one runtime share. */
#include "script/js_natives.h"

/* Gives false if it threw, which only a lack of memory can cause. */
static bool freeze(JSContext *context, JSValueConst object);

static bool freeze_property(JSContext *context, JSValueConst object, JSAtom name)
{
    JSPropertyDescriptor found;
    if (JS_GetOwnProperty(context, &found, object, name) <= 0)
        return false;
    int fixed =
        JS_PROP_HAS_CONFIGURABLE | (found.flags & JS_PROP_GETSET ? 0 : JS_PROP_HAS_WRITABLE);
    bool ok = JS_DefineProperty(context, object, name, JS_UNDEFINED, JS_UNDEFINED, JS_UNDEFINED,
                                fixed | JS_PROP_THROW) >= 0 &&
              freeze(context, found.value) && freeze(context, found.getter) &&
              freeze(context, found.setter);
    JS_FreeValues(context, found.value, found.getter, found.setter);
    return ok;
}

static bool freeze_properties(JSContext *context, JSValueConst object)
{
    JSPropertyEnum *names;
    uint32_t count;
    if (JS_GetOwnPropertyNames(context, &names, &count, object,
                               JS_GPN_STRING_MASK | JS_GPN_SYMBOL_MASK) < 0)
        return false;
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++)
        ok = freeze_property(context, object, names[i].atom);
    JS_FreePropertyEnum(context, names, count);
    return ok;
}

/* An object that cannot be extended has been here before. */
static bool freeze(JSContext *context, JSValueConst object)
{
    if (!JS_IsObject(object) || !JS_IsExtensible(context, object))
        return true;
    JS_PreventExtensions(context, object);
    JSValue prototype = JS_GetPrototype(context, object);
    bool ok = freeze_properties(context, object) && freeze(context, prototype);
    JS_FreeValue(context, prototype);
    return ok;
}

/* (values): freezes each, and all that can be reached from it. It runs no JavaScript, and so is
 * never interrupted halfway. */
JSValue akis_js_freeze(js_runtime *runtime, JSValueConst *args)
{
    JSContext *context = runtime->context;
    int64_t count = 0;
    bool ok = JS_GetLength(context, args[0], &count) == 0;
    for (int64_t i = 0; ok && i < count; i++) {
        JSValue value = JS_GetPropertyInt64(context, args[0], i);
        ok = freeze(context, value);
        JS_FreeValue(context, value);
    }
    return ok ? JS_UNDEFINED : JS_EXCEPTION;
}

/* Getter and setter in one. `state` is the name and the value. */
static JSValue access_overridable(JSContext *context, JSValueConst self, int count,
                                  JSValueConst *args, int, JSValueConst *state)
{
    if (count == 0)
        return JS_DupValue(context, state[1]);
    JSAtom name = JS_ValueToAtom(context, state[0]);
    bool ok = name != JS_ATOM_NULL &&
              JS_DefinePropertyValue(context, self, name, JS_DupValue(context, args[0]),
                                     JS_PROP_C_W_E | JS_PROP_THROW) >= 0;
    JS_FreeAtom(context, name);
    return ok ? JS_UNDEFINED : JS_EXCEPTION;
}

/* (name, value): an accessor that gives the value, and lets an heir have one of its own. */
JSValue akis_js_overridable(js_runtime *runtime, JSValueConst *args)
{
    return JS_NewCFunctionData(runtime->context, access_overridable, 0, 0, 2, args);
}
