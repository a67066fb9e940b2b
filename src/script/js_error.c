#include "base/error.h"
#include "base/log.h"
#include "script/js.h"

enum { MAX_CAUSES = 3 };

/* Adds `value` as text, or nothing if even that throws. Takes the value. */
static void add_text(JSContext *context, aw_buf *out, JSValue value)
{
    size_t size = 0;
    const char *text = JS_IsUndefined(value) ? nullptr : JS_ToCStringLen(context, &size, value);
    aw_buf_add(out, (aw_str){text, text ? size : 0});
    JS_FreeCString(context, text);
    JS_FreeValue(context, value);
    JS_FreeValue(context, JS_GetException(context));
}

/* The "file:line" of the first frame in a script. Frames read "at name (file:line:column)" or
 * "at file:line:column". The column is dropped, since rewriting a module may have moved it. */
static aw_str first_place(aw_str stack)
{
    for (aw_str frame; aw_str_next(&stack, '\n', &frame);) {
        frame = aw_str_trim(frame);
        const char *open = memchr(frame.data, '(', frame.size);
        const char *column = memrchr(frame.data, ':', frame.size);
        const char *start = open ? open + 1 : frame.data + strlen("at ");
        if (column && column > start && *start != '<')
            return (aw_str){start, (size_t)(column - start)};
    }
    return (aw_str){};
}

bool akis_js_is_error(JSContext *context, JSValueConst value)
{
    const js_runtime *runtime = JS_GetContextOpaque(context); /* None where we only compile. */
    return JS_IsError(value) || (runtime && JS_GetClassID(value) == runtime->dom_exception_class);
}

/* "fetch failed" says nothing without them. */
static void add_causes(JSContext *context, aw_buf *out, JSValueConst error, int most)
{
    JSValue cause = JS_GetPropertyStr(context, error, "cause");
    if (most > 0 && akis_js_is_error(context, cause)) {
        aw_buf_add(out, AW_STR(", caused by "));
        add_text(context, out, JS_DupValue(context, cause));
        add_causes(context, out, cause, most - 1);
    }
    JS_FreeValue(context, cause);
    JS_FreeValue(context, JS_GetException(context));
}

int akis_js_explain(JSContext *context, const char *path, aw_error *err)
{
    JSValue thrown = JS_GetException(context);
    aw_buf stack = {}, text = {}, safe = {};
    if (akis_js_is_error(context, thrown)) {
        add_text(context, &stack, JS_GetPropertyStr(context, thrown, "stack"));
        add_text(context, &text, JS_DupValue(context, thrown));
        add_causes(context, &text, thrown, MAX_CAUSES);
    } else if (JS_IsObject(thrown)) {
        add_text(context, &text, JS_JSONStringify(context, thrown, JS_UNDEFINED, JS_UNDEFINED));
    } else {
        add_text(context, &text, JS_DupValue(context, thrown));
    }
    JS_FreeValue(context, thrown);

    /* Secrets go before the message is cut to size, which could leave half of one. */
    akis_redact(&safe, text.size ? aw_buf_str(&text) : AW_STR("the script threw"));
    aw_str place = first_place(aw_buf_str(&stack));
    if (!place.data)
        place = aw_str_of(path);
    aw_error_set(err, AKIS_SCRIPT_FAILED, "%.*s: %s", AW_STR_ARG(place), safe.data);
    aw_buf_free(&stack);
    aw_buf_free(&text);
    aw_buf_free(&safe);
    return AKIS_SCRIPT_FAILED;
}

void akis_js_panic(JSContext *context, const char *file)
{
    aw_error err;
    akis_js_explain(context, file, &err);
    aw_panic("%s", err.message);
}

JSValue akis_js_eval(JSContext *context, aw_str text, const char *path, int flags)
{
    /* QuickJS's parser can leave behind an error that it met while looking ahead. */
    JSValue result = JS_Eval(context, text.data, text.size, path, flags);
    if (!JS_IsException(result))
        JS_FreeValue(context, JS_GetException(context));
    return result;
}
