/* JSON to JavaScript, without losing a digit. */
#include "script/js_lazy.h"
#include "script/js_natives.h"
#include "json/span.h"
#include "json/write.h"

#include <float.h>
#include <math.h>

/* Any decimal of this many digits survives the way through a double. */
enum { SAFE_DIGITS = 15 };

/* Larger ones are lazy. A lazy array is slower to walk, and so has more to make up for. */
enum { EAGER_OBJECT_BYTES = 96, EAGER_ARRAY_BYTES = 16 * 1024 };

/* The digits of a number that matter, with any point among them: of "0.0120e3", the "12". */
static aw_str significant(aw_str number)
{
    const char *first = number.data, *end = first, *limit = first + number.size;
    while (end < limit && aw_lower(*end) != 'e')
        end++;
    while (first < end && *first <= '0')
        first++;
    while (first < end && end[-1] <= '0')
        end--;
    return (aw_str){first, (size_t)(end - first)};
}

/* `nearest` is the double nearest to `number`, so if the digits agree the magnitude does too. */
static bool prints_the_same(aw_str number, double nearest)
{
    akis_number_chars printed = akis_number_text(nearest);
    aw_str a = significant(number), b = significant(aw_str_of(printed.chars));
    size_t i = 0, j = 0;
    for (; i < a.size && j < b.size; i++, j++) {
        i += a.data[i] == '.';
        j += b.data[j] == '.';
        if (a.data[i] != b.data[j])
            return false;
    }
    return i == a.size && j == b.size;
}

static JSValue new_exact_number(js_runtime *runtime, aw_str number)
{
    JSValue digits = JS_NewStringLen(runtime->context, number.data, number.size);
    if (JS_IsException(digits))
        return digits;
    JSValue exact = JS_CallConstructor(runtime->context, runtime->exact_number, 1, &digits);
    JS_FreeValue(runtime->context, digits);
    return exact;
}

/* A comma, a bracket or a NUL follows the number. */
static JSValue from_number(js_runtime *runtime, aw_str number)
{
    yyjson_val read;
    if (!yyjson_read_number(number.data, &read, 0, nullptr, nullptr))
        return new_exact_number(runtime, number);
    double nearest = yyjson_get_num(&read);
    bool is_safe = number.size <= SAFE_DIGITS && (yyjson_is_int(&read) || fabs(nearest) >= DBL_MIN);
    if (!is_safe && !prints_the_same(number, nearest))
        return new_exact_number(runtime, number);
    return JS_NewNumber(runtime->context, *number.data == '-' ? -fabs(nearest) : nearest);
}

static JSValue from_string(js_runtime *runtime, aw_str string)
{
    aw_str text = akis_span_unquoted(string);
    if (!akis_js_before_work(runtime, text.size))
        return JS_EXCEPTION;
    if (!memchr(text.data, '\\', text.size))
        return JS_NewStringLen(runtime->context, text.data, text.size);
    akis_doc *doc = akis_doc_of(string);
    text = akis_value_str(akis_doc_root(doc));
    JSValue value = JS_NewStringLen(runtime->context, text.data, text.size);
    akis_doc_unref(doc);
    return value;
}

/* JS_NewAtomLen would take the bytes of "é" for a name "Ã©" that it knows already. */
static JSAtom from_name(js_runtime *runtime, aw_str name)
{
    aw_str text = akis_span_unquoted(name);
    size_t plain = 0;
    while (plain < text.size && (signed char)text.data[plain] > 0 && text.data[plain] != '\\')
        plain++;
    if (plain == text.size)
        return JS_NewAtomLen(runtime->context, text.data, text.size);
    JSValue string = from_string(runtime, name);
    JSAtom atom = JS_IsException(string) ? JS_ATOM_NULL : JS_ValueToAtom(runtime->context, string);
    JS_FreeValue(runtime->context, string);
    return atom;
}

/* How a document is converted. */
typedef struct {
    js_runtime *runtime;
    bool may_be_lazy;
} reader;

static JSValue take_value(reader r, aw_str *rest);

/* Defines and does not assign, so that a member called "__proto__" is one like any other. */
static bool take_member(reader r, JSValueConst object, aw_str name, aw_str *rest)
{
    JSContext *context = r.runtime->context;
    JSAtom atom = from_name(r.runtime, name);
    JSValue value = atom == JS_ATOM_NULL ? JS_EXCEPTION : take_value(r, rest);
    bool ok = !JS_IsException(value) &&
              JS_DefinePropertyValue(context, object, atom, value, JS_PROP_C_W_E) >= 0;
    JS_FreeAtom(context, atom);
    return ok;
}

static bool take_item(reader r, JSValueConst array, uint32_t index, aw_str *rest)
{
    JSValue value = take_value(r, rest);
    return !JS_IsException(value) &&
           JS_SetPropertyUint32(r.runtime->context, array, index, value) >= 0;
}

/* Takes a container from the front of `*rest`, and puts what it holds into `plain`. */
static bool take_contents(reader r, JSValueConst plain, aw_str *rest)
{
    bool ok = true, is_object = akis_span_is_object(*rest);
    *rest = akis_span_enter(*rest);
    for (aw_str name; is_object && ok && akis_span_next_name(rest, &name);)
        ok = take_member(r, plain, name, rest);
    for (uint32_t index = 0; !is_object && ok && akis_span_has_next(rest); index++)
        ok = take_item(r, plain, index, rest);
    *rest = akis_span_enter(*rest);
    return ok;
}

static JSValue take_container(reader r, aw_str *rest)
{
    JSContext *context = r.runtime->context;
    JSValue plain = akis_span_is_object(*rest) ? JS_NewObject(context) : JS_NewArray(context);
    if (JS_IsException(plain) || take_contents(r, plain, rest))
        return plain;
    JS_FreeValue(context, plain);
    return JS_EXCEPTION;
}

static size_t most_eager_bytes(aw_str container)
{
    return akis_span_is_object(container) ? EAGER_OBJECT_BYTES : EAGER_ARRAY_BYTES;
}

static JSValue new_lazy(js_runtime *runtime, aw_str text)
{
    return (akis_span_is_object(text) ? akis_js_lazy_object : akis_js_lazy_array)(runtime, text);
}

static bool is_container(aw_str text)
{
    return *text.data == '{' || *text.data == '[';
}

/* `*rest` is not empty. */
static JSValue take_value(reader r, aw_str *rest)
{
    if (is_container(*rest) && !r.may_be_lazy)
        return take_container(r, rest);
    aw_str span = akis_span_take(rest);
    switch (*span.data) {
    case '{':
    case '[':
        if (span.size > most_eager_bytes(span))
            return new_lazy(r.runtime, span);
        return take_container((reader){r.runtime, span.size > EAGER_OBJECT_BYTES}, &span);
    case '"':
        return from_string(r.runtime, span);
    case 't':
    case 'f':
        return JS_NewBool(r.runtime->context, *span.data == 't');
    case 'n':
        return JS_NULL;
    default:
        return from_number(r.runtime, span);
    }
}

/* The end of a large container is not looked for, or a path would cost its depth times the size. */
JSValue akis_js_from_json(js_runtime *runtime, aw_str text)
{
    if (!text.size)
        return JS_NULL;
    if (is_container(text) && text.size > most_eager_bytes(text) &&
        !akis_span_within((aw_str){text.data, most_eager_bytes(text)}, INT64_MAX).data)
        return new_lazy(runtime, text);
    return take_value((reader){runtime, .may_be_lazy = true}, &text);
}

bool akis_js_fill(js_runtime *runtime, JSValueConst plain, aw_str text)
{
    return akis_js_before_scan(runtime, text.size) &&
           take_contents((reader){runtime, .may_be_lazy = true}, plain, &text);
}

JSValue akis_js_from_text(js_runtime *runtime, aw_str json)
{
    if (!json.size)
        return JS_NULL;
    if (!akis_js_before_work(runtime, json.size))
        return JS_EXCEPTION;
    return take_value((reader){.runtime = runtime}, &json);
}

/* (bytes): undefined unless they are JSON within the limits of a response. The document is outside
 * the heap, so it is converted whole and let go. */
JSValue akis_js_parse_json(js_runtime *runtime, JSValueConst *args)
{
    aw_str text;
    if (!akis_js_bytes_of(runtime, args[0], &text) || !akis_js_before_work(runtime, text.size))
        return JS_EXCEPTION;
    akis_doc *doc;
    if (text.size > (size_t)runtime->limits->response_bytes ||
        akis_doc_parse(text, runtime->limits->nesting, &doc, nullptr) != AW_OK)
        return JS_UNDEFINED;
    JSValue value = akis_js_from_text(runtime, akis_doc_text(doc));
    akis_doc_unref(doc);
    return value;
}
