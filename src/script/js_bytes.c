/* Text to bytes and back, and forms. */
#include "base/text.h"
#include "script/js_natives.h"

#include <aw/form.h>

bool akis_js_bytes_of(js_runtime *runtime, JSValueConst array, aw_str *bytes)
{
    bytes->data = (const char *)JS_GetUint8Array(runtime->context, &bytes->size, array);
    return bytes->data != nullptr;
}

aw_str akis_js_text_of(js_runtime *runtime, JSValueConst value)
{
    aw_str text = {};
    text.data = JS_ToCStringLen(runtime->context, &text.size, value);
    return text;
}

JSValue akis_js_new_bytes(js_runtime *runtime, aw_str bytes)
{
    return JS_NewUint8ArrayCopy(runtime->context, (const uint8_t *)bytes.data, bytes.size);
}

JSValue akis_js_take_text(js_runtime *runtime, aw_buf *text)
{
    JSValue string = JS_NewStringLen(runtime->context, aw_buf_str(text).data, text->size);
    aw_buf_free(text);
    return string;
}

/* (text without lone surrogates) */
JSValue akis_js_encode_utf8(js_runtime *runtime, JSValueConst *args)
{
    aw_str text = akis_js_text_of(runtime, args[0]);
    JSValue bytes = text.data ? akis_js_new_bytes(runtime, text) : JS_EXCEPTION;
    JS_FreeCString(runtime->context, text.data);
    return bytes;
}

/* Drops the well-formed UTF-8 from the front of `rest`, and returns it. `*bad` is then how many
 * bytes stand for one replacement character, unless nothing is left. */
static aw_str take_well_formed(aw_str *rest, size_t *bad)
{
    aw_str good = {rest->data, 0};
    while (good.size < rest->size) {
        *bad = 1;
        aw_str left = {rest->data + good.size, rest->size - good.size};
        if ((unsigned char)*left.data > 0x7f && !akis_utf8_sequence(left, bad))
            break;
        good.size += *bad;
    }
    *rest = (aw_str){rest->data + good.size, rest->size - good.size};
    return good;
}

/* (bytes, fatal): undefined if they are not UTF-8 and that is fatal. */
JSValue akis_js_decode_utf8(js_runtime *runtime, JSValueConst *args)
{
    const aw_str replacement = AW_STR("\xef\xbf\xbd");
    aw_str rest;
    size_t bad = 0;
    if (!akis_js_bytes_of(runtime, args[0], &rest) || !akis_js_before_work(runtime, rest.size))
        return JS_EXCEPTION;
    aw_str good = take_well_formed(&rest, &bad);
    if (!rest.size)
        return JS_NewStringLen(runtime->context, good.data, good.size);
    if (JS_ToBool(runtime->context, args[1]))
        return JS_UNDEFINED;

    aw_buf text = {};
    aw_buf_add(&text, good);
    while (rest.size) {
        aw_buf_add(&text, replacement);
        rest = (aw_str){rest.data + bad, rest.size - bad};
        aw_buf_add(&text, take_well_formed(&rest, &bad));
    }
    return akis_js_take_text(runtime, &text);
}

JSValue akis_js_new_latin1(js_runtime *runtime, aw_str bytes)
{
    aw_buf text = {};
    for (size_t i = 0; i < bytes.size; i++) {
        unsigned char byte = (unsigned char)bytes.data[i];
        if (byte > 0x7f)
            aw_buf_add_char(&text, (char)(0xc0 | byte >> 6));
        aw_buf_add_char(&text, (char)(byte > 0x7f ? byte & 0xbf : byte));
    }
    return akis_js_take_text(runtime, &text);
}

/* (bytes) */
JSValue akis_js_decode_latin1(js_runtime *runtime, JSValueConst *args)
{
    aw_str bytes;
    return akis_js_bytes_of(runtime, args[0], &bytes) && akis_js_before_work(runtime, bytes.size)
               ? akis_js_new_latin1(runtime, bytes)
               : JS_EXCEPTION;
}

/* A form whose fields are borrowed from JavaScript values. */
typedef struct {
    aw_form_field *fields;
    const char **texts; /* To be released. */
    size_t field_count, text_count, bytes;
} borrowed_form;

static bool borrow_part(js_runtime *runtime, borrowed_form *form, JSValueConst entry,
                        uint32_t index, aw_str *part)
{
    JSValue value = JS_GetPropertyUint32(runtime->context, entry, index);
    bool ok = JS_IsUndefined(value);
    if (JS_IsObject(value)) {
        ok = akis_js_bytes_of(runtime, value, part);
    } else if (!ok) {
        *part = akis_js_text_of(runtime, value);
        *AW_PUSH(form->texts, form->text_count) = part->data;
        ok = part->data != nullptr;
    }
    JS_FreeValue(runtime->context, value);
    form->bytes += part->size;
    return ok;
}

/* `entries` is an array of [name, text] and [name, bytes, file name, type]. */
static bool borrow(js_runtime *runtime, JSValueConst entries, borrowed_form *form)
{
    int64_t count = 0;
    bool ok = JS_GetLength(runtime->context, entries, &count) == 0;
    for (int64_t i = 0; ok && i < count; i++) {
        JSValue entry = JS_GetPropertyInt64(runtime->context, entries, i);
        aw_form_field *field = AW_PUSH(form->fields, form->field_count);
        aw_str *parts[] = {&field->name, &field->value, &field->filename, &field->type};
        for (uint32_t part = 0; ok && part < AW_COUNT(parts); part++)
            ok = borrow_part(runtime, form, entry, part, parts[part]);
        JS_FreeValue(runtime->context, entry);
    }
    /* A form that holds one value many times is far larger once it is written out. */
    return ok && akis_js_check_room(runtime, form->bytes) &&
           akis_js_before_work(runtime, form->bytes);
}

static void give_back(js_runtime *runtime, borrowed_form *form)
{
    for (size_t i = 0; i < form->text_count; i++)
        JS_FreeCString(runtime->context, form->texts[i]);
    free(form->texts);
    free(form->fields);
}

/* (entries) */
JSValue akis_js_encode_form(js_runtime *runtime, JSValueConst *args)
{
    borrowed_form form = {};
    aw_buf text = {};
    bool ok = borrow(runtime, args[0], &form);
    if (ok)
        aw_form_urlencode(&text, (aw_form){form.fields, form.field_count});
    give_back(runtime, &form);
    return ok ? akis_js_take_text(runtime, &text) : JS_EXCEPTION;
}

/* (entries): gives [bytes, content type]. */
JSValue akis_js_encode_multipart(js_runtime *runtime, JSValueConst *args)
{
    borrowed_form form = {};
    JSValue pair = JS_EXCEPTION;
    if (borrow(runtime, args[0], &form)) {
        aw_buf body = {};
        aw_form_type type = aw_form_multipart(&body, (aw_form){form.fields, form.field_count});
        JSValue parts[] = {akis_js_new_bytes(runtime, aw_buf_str(&body)),
                           JS_NewString(runtime->context, type.text)};
        aw_buf_free(&body);
        if (JS_IsException(parts[0]) || JS_IsException(parts[1]))
            JS_FreeValues(runtime->context, parts[0], parts[1]);
        else
            pair = JS_NewArrayFrom(runtime->context, AW_COUNT(parts), parts);
    }
    give_back(runtime, &form);
    return pair;
}
