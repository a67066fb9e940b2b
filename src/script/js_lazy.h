/* Objects and arrays that act as plain ones, but convert only what is read of them. */
#pragma once

#include "script/js.h"

void akis_js_lazy_define(js_runtime *runtime);

/* `text` begins with the value, and outlasts the call. All throw on failure. */
JSValue akis_js_lazy_object(js_runtime *runtime, aw_str text);
JSValue akis_js_lazy_array(js_runtime *runtime, aw_str text);
JSValue akis_js_lazy_context(js_runtime *runtime);

/* Adds or replaces a member of an object that no script has seen yet. Takes `value`, which may be
 * an exception. */
bool akis_js_lazy_give(js_runtime *runtime, JSValueConst object, JSAtom name, JSValue value);

/* The text that `value` was made from, if it is lazy and cannot have changed. Else absent. */
aw_str akis_js_lazy_source(js_runtime *runtime, JSValueConst value);

bool akis_js_is_lazy_array(js_runtime *runtime, JSValueConst value);

/* js_context.c. The first throws on failure. The second lets go of what the call was shown. */
JSValue akis_js_context_member(js_runtime *runtime, akis_context_member member);
void akis_js_context_clear(js_runtime *runtime);
