/* JavaScript to JSON, without losing a digit and without a silent `null` or `{}`. */
#include "script/js_lazy.h"
#include "json/span.h"
#include "json/write.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    js_runtime *runtime;
    JSContext *context;
    aw_buf *out;
    size_t visits;
    int64_t depth;
    const char *member; /* The innermost name, for messages. */
    bool has_renamed;
} writer;

static bool put(writer *w, JSValue value);

static bool refuse(writer *w, const char *what)
{
    JS_ThrowTypeError(w->context, "%s%s%s is %s, which JSON cannot hold", w->member ? "\"" : "",
                      w->member ?: "the result", w->member ? "\"" : "", what);
    return false;
}

static bool refuse_depth(writer *w)
{
    JS_ThrowRangeError(w->context,
                       "the result contains itself, or is nested deeper than the limit of "
                       "%" PRId64 " levels",
                       w->runtime->limits->nesting);
    return false;
}

static bool put_text(writer *w, JSValueConst value, bool quoted)
{
    size_t size;
    const char *text = JS_ToCStringLen(w->context, &size, value);
    if (text)
        (quoted ? akis_put_str : akis_put_json)(w->out, nullptr, (aw_str){text, size});
    JS_FreeCString(w->context, text);
    return text != nullptr;
}

static bool put_array(writer *w, JSValueConst array)
{
    int64_t length = 0;
    bool ok = JS_GetLength(w->context, array, &length) == 0;
    akis_begin_array(w->out, nullptr);
    for (int64_t i = 0; ok && i < length; i++) {
        size_t before = w->out->size;
        ok = put(w, JS_GetPropertyInt64(w->context, array, i));
        if (w->out->size == before)
            akis_put_json(w->out, nullptr, AW_STR("null"));
    }
    akis_end_array(w->out);
    return ok;
}

/* It is written as U+FFFD, whichever half it is. */
static bool has_half_pair(aw_str name)
{
    for (size_t i = 0; i + 1 < name.size; i++) {
        if (name.data[i] == '\xed' && (unsigned char)name.data[i + 1] >= 0xa0)
            return true;
    }
    return false;
}

static bool put_member(writer *w, JSValueConst object, JSAtom atom)
{
    size_t size, before = w->out->size;
    const char *outer = w->member, *name = JS_AtomToCStringLen(w->context, &size, atom);
    if (!name)
        return false;
    akis_put_name(w->out, (aw_str){name, size});
    w->has_renamed |= has_half_pair((aw_str){name, size});
    size_t named = w->out->size;
    w->member = name;
    bool ok = put(w, JS_GetProperty(w->context, object, atom));
    w->member = outer;
    if (w->out->size == named)
        aw_buf_truncate(w->out, before);
    JS_FreeCString(w->context, name);
    return ok;
}

/* An object such as a Response or an ArrayBuffer has no members, but is not empty. */
static bool check_is_plain(writer *w, JSValueConst object)
{
    JSValue tag = JS_GetProperty(w->context, object, w->runtime->to_string_tag);
    const char *class = JS_IsString(tag) ? JS_ToCString(w->context, tag) : nullptr;
    if (class) {
        char *what = aw_format("an object of the class %s", class);
        refuse(w, what);
        free(what);
    }
    JS_FreeCString(w->context, class);
    JS_FreeValue(w->context, tag);
    return !JS_IsException(tag) && !JS_IsString(tag);
}

static bool put_members(writer *w, JSValueConst object)
{
    JSPropertyEnum *names;
    uint32_t count;
    if (JS_GetOwnPropertyNames(w->context, &names, &count, object,
                               JS_GPN_STRING_MASK | JS_GPN_ENUM_ONLY) < 0)
        return false;
    bool ok = count > 0 || check_is_plain(w, object);
    akis_begin_object(w->out, nullptr);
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
    const char *text = JS_IsException(raw) ? nullptr : JS_ToCString(w->context, raw);
    akis_doc *doc = nullptr;
    bool ok = text && (akis_doc_parse(aw_str_of(text), 0, &doc, nullptr) == AW_OK ||
                       refuse(w, "text that is not Unicode"));
    akis_put_doc(w->out, nullptr, doc);
    akis_doc_unref(doc);
    JS_FreeCString(w->context, text);
    JS_FreeValue(w->context, raw);
    return ok;
}

/* As Array.isArray, which sees through proxies. */
static bool is_array(JSContext *context, JSValueConst object)
{
    JSValue inner = JS_DupValue(context, object);
    while (JS_IsProxy(inner)) {
        JSValue target = JS_GetProxyTarget(context, inner);
        JS_FreeValue(context, inner);
        inner = target;
    }
    bool found = JS_IsArray(inner);
    JS_FreeValue(context, inner);
    return found;
}

static bool put_object(writer *w, JSValueConst object)
{
    /* One level more than the limit, for the object that a handler wraps its data in. */
    int64_t levels_left = w->runtime->limits->nesting + 1 - w->depth;
    aw_str source = akis_js_lazy_source(w->runtime, object);
    if (source.data) {
        if (!akis_js_before_scan(w->runtime, source.size))
            return false;
        source = akis_span_within(source, levels_left);
        akis_put_json(w->out, nullptr, source);
        return source.data || refuse_depth(w);
    }

    if (JS_GetClassID(object) == w->runtime->raw_json_class)
        return put_raw(w, object);
    if (akis_js_is_error(w->context, object))
        return put_text(w, object, true);
    if (JS_IsPromise(object))
        return refuse(w, "a promise (is an await missing?)");
    if (JS_IsMap(object) || JS_IsSet(object))
        return refuse(w, "a Map or a Set");

    if (levels_left <= 0)
        return refuse_depth(w);
    w->depth++;
    bool ok = is_array(w->context, object) ? put_array(w, object) : put_members(w, object);
    w->depth--;
    return ok;
}

/* yyjson is much the quicker, and spells a fraction of everyday size as JavaScript does. */
static bool put_double(writer *w, JSValueConst value)
{
    double number = JS_VALUE_GET_FLOAT64(value);
    if (!isfinite(number))
        return refuse(w, isnan(number) ? "NaN" : "Infinity");
    if (fabs(number) < 0x1p53 && number == (double)(int64_t)number)
        akis_put_int(w->out, nullptr, (int64_t)number);
    else if (fabs(number) < 0x1p53 && fabs(number) >= 1e-5)
        akis_put_json(w->out, nullptr, aw_str_of(akis_number_text(number).chars));
    else
        return put_text(w, value, false);
    return true;
}

static bool put_plain(writer *w, JSValueConst value)
{
    if (JS_VALUE_GET_TAG(value) == JS_TAG_INT) {
        akis_put_int(w->out, nullptr, JS_VALUE_GET_INT(value));
        return true;
    }
    if (JS_IsUndefined(value) || JS_IsSymbol(value) || JS_IsFunction(w->context, value))
        return true;
    if (JS_IsObject(value))
        return put_object(w, value);
    if (JS_IsNumber(value))
        return put_double(w, value);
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
    JSValue answer =
        JS_IsException(method) ? method : JS_Call(w->context, method, value, 0, nullptr);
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
    if (JS_IsObject(value) && !akis_js_lazy_source(w->runtime, value).data)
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
    bool ok = put(&w, JS_DupValue(runtime->context, value)) &&
              (!w.has_renamed || akis_js_before_work(runtime, out->size));
    if (ok && w.has_renamed && out->size)
        akis_drop_twins(out, 0);
    return ok;
}
