/* JSON to JavaScript and back, without losing a digit and without a silent `null` or `{}`. */
#include "script/js.h"
#include "json/write.h"

#include <inttypes.h>
#include <math.h>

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

/* Defines and does not assign, so that a member called "__proto__" is one like any other. */
static bool define(js_runtime *runtime, JSValueConst parent, JSAtom name, akis_value *value)
{
    JSValue child = name == JS_ATOM_NULL ? JS_EXCEPTION : akis_js_from_json(runtime, value);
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

static bool define_member(js_runtime *runtime, JSValueConst parent, aw_str text, akis_value *value)
{
    JSContext *context = runtime->context;
    JSAtom name = JS_NewAtomLen(context, text.data, text.size);
    /* yyjson lays a value's descendants out right behind it. */
    if (name == JS_ATOM_NULL || unsafe_yyjson_get_next(value) - value <= EAGER_VALUES)
        return define(runtime, parent, name, value);

    JSValue state[] = {JS_NewInt32(context, (int32_t)runtime->deferred_count), JS_UNDEFINED};
    *AW_PUSH(runtime->deferred, runtime->deferred_count) = value;
    JSValue access = JS_NewCFunctionData(context, access_deferred, 0, 0, AW_COUNT(state), state);
    bool ok = !JS_IsException(access) &&
              JS_DefinePropertyGetSet(context, parent, name, JS_DupValue(context, access), access,
                                      JS_PROP_CONFIGURABLE | JS_PROP_ENUMERABLE) >= 0;
    JS_FreeAtom(context, name);
    return ok;
}

static JSValue from_container(js_runtime *runtime, akis_value *value)
{
    JSContext *context = runtime->context;
    JSValue made = yyjson_is_arr(value) ? JS_NewArray(context) : JS_NewObject(context);
    bool ok = !JS_IsException(made);
    uint32_t index = 0;
    AKIS_JSON_EACH_ITEM(item, value) {
        ok = ok && define(runtime, made, JS_NewAtomUInt32(context, index++), item);
    }
    AKIS_JSON_EACH_MEMBER(name, member, value) {
        ok = ok && define_member(runtime, made, akis_value_str(name), member);
    }
    if (ok)
        return made;
    JS_FreeValue(context, made);
    return JS_EXCEPTION;
}

JSValue akis_js_from_json(js_runtime *runtime, akis_value *value)
{
    switch (yyjson_get_type(value)) {
    case YYJSON_TYPE_BOOL:
        return JS_NewBool(runtime->context, yyjson_is_true(value));
    case YYJSON_TYPE_RAW:
        return from_number(runtime, akis_value_text(value));
    case YYJSON_TYPE_STR:
        return JS_NewStringLen(runtime->context, yyjson_get_str(value), yyjson_get_len(value));
    case YYJSON_TYPE_ARR:
    case YYJSON_TYPE_OBJ:
        return from_container(runtime, value);
    default:
        return JS_NULL;
    }
}

typedef struct {
    js_runtime *runtime;
    JSContext *context;
    aw_buf *out;
    size_t visits;
    int64_t depth;
    const char *member; /* The innermost name, for messages. */
} writer;

static bool put(writer *w, JSValue value);

static bool refuse(writer *w, const char *what)
{
    JS_ThrowTypeError(w->context, "%s%s%s is %s, which JSON cannot hold", w->member ? "\"" : "",
                      w->member ?: "the result", w->member ? "\"" : "", what);
    return false;
}

static bool put_text(writer *w, JSValueConst value, bool quoted)
{
    size_t size;
    const char *text = JS_ToCStringLen(w->context, &size, value);
    if (text)
        (quoted ? akis_put_str : akis_put_json)(w->out, NULL, (aw_str){text, size});
    JS_FreeCString(w->context, text);
    return text != NULL;
}

static bool put_array(writer *w, JSValueConst array)
{
    int64_t length = 0;
    bool ok = JS_GetLength(w->context, array, &length) == 0;
    akis_begin_array(w->out, NULL);
    for (int64_t i = 0; ok && i < length; i++) {
        size_t before = w->out->size;
        ok = put(w, JS_GetPropertyInt64(w->context, array, i));
        if (w->out->size == before)
            akis_put_json(w->out, NULL, AW_STR("null"));
    }
    akis_end_array(w->out);
    return ok;
}

static bool put_member(writer *w, JSValueConst object, JSAtom atom)
{
    size_t size, before = w->out->size;
    const char *outer = w->member, *name = JS_AtomToCStringLen(w->context, &size, atom);
    if (!name)
        return false;
    akis_put_name(w->out, (aw_str){name, size});
    size_t named = w->out->size;
    w->member = name;
    bool ok = put(w, JS_GetProperty(w->context, object, atom));
    w->member = outer;
    if (w->out->size == named)
        aw_buf_truncate(w->out, before);
    JS_FreeCString(w->context, name);
    return ok;
}

static bool put_members(writer *w, JSValueConst object)
{
    JSPropertyEnum *names;
    uint32_t count;
    if (JS_GetOwnPropertyNames(w->context, &names, &count, object,
                               JS_GPN_STRING_MASK | JS_GPN_ENUM_ONLY) < 0)
        return false;
    bool ok = true;
    akis_begin_object(w->out, NULL);
    for (uint32_t i = 0; ok && i < count; i++)
        ok = put_member(w, object, names[i].atom);
    akis_end_object(w->out);
    JS_FreePropertyEnum(w->context, names, count);
    return ok;
}

/* JavaScript takes half a surrogate pair for valid JSON, and our parser does not. */
static bool put_raw(writer *w, JSValueConst object)
{
    JSValue raw = JS_GetPropertyStr(w->context, object, "rawJSON");
    const char *text = JS_IsException(raw) ? NULL : JS_ToCString(w->context, raw);
    akis_doc *doc = NULL;
    bool ok = text && (akis_doc_parse(aw_str_of(text), 0, &doc, NULL) == AW_OK ||
                       refuse(w, "text that is not Unicode"));
    akis_put_doc(w->out, NULL, doc);
    akis_doc_unref(doc);
    JS_FreeCString(w->context, text);
    JS_FreeValue(w->context, raw);
    return ok;
}

static bool put_object(writer *w, JSValueConst object)
{
    if (JS_GetClassID(object) == w->runtime->raw_json_class)
        return put_raw(w, object);
    if (JS_IsError(object))
        return put_text(w, object, true);
    if (JS_IsPromise(object))
        return refuse(w, "a promise (is an await missing?)");
    if (JS_IsMap(object) || JS_IsSet(object))
        return refuse(w, "a Map or a Set");

    /* One level more than the limit, for the object that a handler wraps its data in. */
    if (w->depth > w->runtime->limits->nesting) {
        JS_ThrowRangeError(w->context,
                           "the result contains itself, or is nested deeper than the limit of "
                           "%" PRId64 " levels",
                           w->runtime->limits->nesting);
        return false;
    }
    w->depth++;
    bool ok = JS_IsArray(object) ? put_array(w, object) : put_members(w, object);
    w->depth--;
    return ok;
}

static bool put_plain(writer *w, JSValueConst value)
{
    double number;
    if (JS_VALUE_GET_TAG(value) == JS_TAG_INT) {
        akis_put_int(w->out, NULL, JS_VALUE_GET_INT(value));
        return true;
    }
    if (JS_IsUndefined(value) || JS_IsSymbol(value) || JS_IsFunction(w->context, value))
        return true;
    if (JS_IsObject(value))
        return put_object(w, value);
    if (JS_IsNumber(value) && JS_ToFloat64(w->context, &number, value) == 0 && !isfinite(number))
        return refuse(w, isnan(number) ? "NaN" : "Infinity");
    return put_text(w, value, JS_IsString(value));
}

/* What `value` wants to be written as. Takes the value. */
static JSValue ask_to_json(writer *w, JSValue value)
{
    JSValue method = JS_GetProperty(w->context, value, w->runtime->to_json);
    if (!JS_IsException(method) && !JS_IsFunction(w->context, method)) {
        JS_FreeValue(w->context, method);
        return value;
    }
    JSValue answer = JS_IsException(method) ? method : JS_Call(w->context, method, value, 0, NULL);
    if (JS_IsNull(answer) && JS_IsDate(value)) {
        refuse(w, "an invalid Date");
        answer = JS_EXCEPTION;
    }
    JS_FreeValues(w->context, method, value);
    return answer;
}

/* Takes the value. */
static bool put(writer *w, JSValue value)
{
    if (JS_IsObject(value))
        value = ask_to_json(w, value);
    bool ok = !JS_IsException(value) && put_plain(w, value);
    JS_FreeValue(w->context, value);

    /* Visits count too: a small value that refers to its parts many times can take for ever. */
    size_t limit = (size_t)w->runtime->limits->data_bytes;
    if (ok && (w->out->size > limit || ++w->visits > limit)) {
        JS_ThrowRangeError(w->context, "the result exceeds the limit of %zu bytes", limit);
        return false;
    }
    return ok;
}

bool akis_js_to_json(js_runtime *runtime, JSValueConst value, aw_buf *out)
{
    writer w = {.runtime = runtime, .context = runtime->context, .out = out};
    return put(&w, JS_DupValue(runtime->context, value));
}
