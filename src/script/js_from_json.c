/* JSON to JavaScript, without losing a digit. */
#include "script/js_natives.h"

/* Any decimal of this many digits survives the way through a double. */
enum { SAFE_DIGITS = 15 };

/* A member that holds more values than this is converted only if the script reads it. */
enum { EAGER_VALUES = 64 };

/* Adds the digits of a number that matter: "0.0120e3" and "12" both give "12". */
static void add_significant(aw_buf *out, const char *number)
{
    for (; *number && aw_lower(*number) != 'e'; number++) {
        if (*number > '0' || (*number == '0' && out->size))
            aw_buf_add_char(out, *number);
    }
    while (out->size && out->data[out->size - 1] == '0')
        aw_buf_truncate(out, out->size - 1);
}

/* `nearest` is the double nearest to `number`, so if the digits agree the magnitude does too. */
static bool prints_the_same(JSContext *context, const char *number, JSValueConst nearest)
{
    aw_buf before = {0}, after = {0};
    const char *printed = JS_ToCString(context, nearest);
    add_significant(&before, number);
    add_significant(&after, printed ?: "");
    bool same = aw_str_equal(aw_buf_str(&before), aw_buf_str(&after));
    JS_FreeCString(context, printed);
    aw_buf_free(&before);
    aw_buf_free(&after);
    return same;
}

static JSValue from_number(js_runtime *runtime, aw_str number)
{
    JSContext *context = runtime->context;
    int64_t whole;
    if (number.size <= SAFE_DIGITS && aw_str_to_int(number, &whole))
        return JS_NewInt64(context, whole);
    JSValue nearest = JS_NewNumber(context, strtod(number.data, NULL));
    if ((number.size <= SAFE_DIGITS && !strpbrk(number.data, "eE")) ||
        prints_the_same(context, number.data, nearest))
        return nearest;

    JSValue digits = JS_NewStringLen(context, number.data, number.size);
    if (JS_IsException(digits))
        return digits;
    JSValue exact = JS_CallConstructor(context, runtime->exact_number, 1, &digits);
    JS_FreeValue(context, digits);
    return exact;
}

/* How a document is converted. */
typedef struct {
    js_runtime *runtime;
    bool outlasts_call; /* So that large members can wait until they are read. */
} reader;

static JSValue from_value(const reader *r, akis_value *value);

/* Defines and does not assign, so that a member called "__proto__" is one like any other. */
static bool define(const reader *r, JSValueConst parent, JSAtom name, akis_value *value)
{
    js_runtime *runtime = r->runtime;
    JSValue child = name == JS_ATOM_NULL ? JS_EXCEPTION : from_value(r, value);
    bool ok = !JS_IsException(child) &&
              JS_DefinePropertyValue(runtime->context, parent, name, child, JS_PROP_C_W_E) >= 0;
    JS_FreeAtom(runtime->context, name);
    return ok;
}

/* Getter and setter in one. `state` is an index into `deferred`, or null and then the value. */
static JSValue access_deferred(JSContext *context, JSValueConst self, int count, JSValueConst *args,
                               int magic, JSValueConst *state)
{
    (void)self, (void)magic;
    js_runtime *runtime = JS_GetContextOpaque(context);
    if (count > 0 || !JS_IsNull(state[0])) {
        JSValue value =
            count > 0 ? JS_DupValue(context, args[0])
                      : akis_js_from_json(runtime, runtime->deferred[JS_VALUE_GET_INT(state[0])]);
        if (JS_IsException(value))
            return value;
        JS_FreeValue(context, state[1]);
        state[0] = JS_NULL;
        state[1] = value;
    }
    return JS_DupValue(context, state[1]);
}

static bool define_member(const reader *r, JSValueConst parent, aw_str text, akis_value *value)
{
    js_runtime *runtime = r->runtime;
    JSContext *context = runtime->context;
    JSAtom name = JS_NewAtomLen(context, text.data, text.size);
    /* yyjson lays a value's descendants out right behind it. */
    if (name == JS_ATOM_NULL || !r->outlasts_call ||
        unsafe_yyjson_get_next(value) - value <= EAGER_VALUES)
        return define(r, parent, name, value);

    JSValue state[] = {JS_NewInt32(context, (int32_t)runtime->deferred_count), JS_UNDEFINED};
    *AW_PUSH(runtime->deferred, runtime->deferred_count) = value;
    JSValue access = JS_NewCFunctionData(context, access_deferred, 0, 0, AW_COUNT(state), state);
    bool ok = !JS_IsException(access) &&
              JS_DefinePropertyGetSet(context, parent, name, JS_DupValue(context, access), access,
                                      JS_PROP_CONFIGURABLE | JS_PROP_ENUMERABLE) >= 0;
    JS_FreeAtom(context, name);
    return ok;
}

static JSValue from_container(const reader *r, akis_value *value)
{
    JSContext *context = r->runtime->context;
    JSValue made = yyjson_is_arr(value) ? JS_NewArray(context) : JS_NewObject(context);
    bool ok = !JS_IsException(made);
    uint32_t index = 0;
    AKIS_JSON_EACH_ITEM(item, value) {
        ok = ok && define(r, made, JS_NewAtomUInt32(context, index++), item);
    }
    AKIS_JSON_EACH_MEMBER(name, member, value) {
        ok = ok && define_member(r, made, akis_value_str(name), member);
    }
    if (ok)
        return made;
    JS_FreeValue(context, made);
    return JS_EXCEPTION;
}

static JSValue from_value(const reader *r, akis_value *value)
{
    js_runtime *runtime = r->runtime;
    switch (yyjson_get_type(value)) {
    case YYJSON_TYPE_BOOL:
        return JS_NewBool(runtime->context, yyjson_is_true(value));
    case YYJSON_TYPE_RAW:
        return from_number(runtime, akis_value_text(value));
    case YYJSON_TYPE_STR:
        return JS_NewStringLen(runtime->context, yyjson_get_str(value), yyjson_get_len(value));
    case YYJSON_TYPE_ARR:
    case YYJSON_TYPE_OBJ:
        return from_container(r, value);
    default:
        return JS_NULL;
    }
}

JSValue akis_js_from_json(js_runtime *runtime, akis_value *value)
{
    return from_value(&(reader){runtime, .outlasts_call = true}, value);
}

JSValue akis_js_from_text(js_runtime *runtime, aw_buf *json)
{
    if (!json->size)
        return JS_NULL;
    if (!akis_js_before_work(runtime, json->size))
        return JS_EXCEPTION;
    akis_doc *doc = akis_doc_take(json);
    JSValue value = from_value(&(reader){.runtime = runtime}, akis_doc_root(doc));
    akis_doc_unref(doc);
    return value;
}

static bool is_within(akis_value *value, int64_t levels)
{
    bool fits = !yyjson_is_ctn(value) || levels > 0;
    AKIS_JSON_EACH_ITEM(item, value) {
        fits = fits && is_within(item, levels - 1);
    }
    AKIS_JSON_EACH_MEMBER(name, member, value) {
        fits = fits && is_within(member, levels - 1);
    }
    return fits;
}

/* (bytes): undefined unless they are JSON within the limits of a response. The parsed document is
 * outside the heap, so it is converted whole and let go. */
JSValue akis_js_parse_json(js_runtime *runtime, JSValueConst *args)
{
    aw_str text;
    if (!akis_js_bytes_of(runtime, args[0], &text) || !akis_js_before_work(runtime, text.size))
        return JS_EXCEPTION;
    if (text.size > (size_t)runtime->limits->response_bytes)
        return JS_UNDEFINED;
    yyjson_doc *doc = yyjson_read(text.data, text.size, YYJSON_READ_NUMBER_AS_RAW);
    akis_value *root = yyjson_doc_get_root(doc);
    JSValue value = root && is_within(root, runtime->limits->nesting)
                        ? from_value(&(reader){.runtime = runtime}, root)
                        : JS_UNDEFINED;
    yyjson_doc_free(doc);
    return value;
}
