/* What the files of the JavaScript host share. QuickJS is not seen outside them. */
#pragma once

#include "base/limits.h"
#include "script/js_module.h"
#include "script/script.h"

#include <aw/task.h>

#include <quickjs.h>

/* Deadlines and memory caps belong to a runtime, so each runs one call at a time. More than one is
 * needed only while scripts are long enough to give way to each other. */
enum { JS_MAX_RUNTIMES = 32 };

typedef struct js_runtime {
    const akis_limits *limits;
    JSRuntime *quickjs;
    JSContext *context;
    JSValue exact_number, link; /* From prelude.js. */
    JSClassID context_class, raw_json_class;
    JSAtom to_json, handlers[AKIS_HANDLER_COUNT], members[AKIS_CONTEXT_MEMBER_COUNT];

    size_t bytes, max_bytes;

    /* The call under way. */
    const akis_call *call;
    int64_t slice_began_ns, computed_ns, began_ns;
    bool was_slow, out_of_memory;
    aw_error stop; /* Why it was interrupted, if it was. */
    size_t unhandled_rejections;
    JSValue last_rejection;
    akis_doc *members_shown[AKIS_CONTEXT_MEMBER_COUNT];
    akis_value *
        *deferred; /* Parts of those, and of the task, that are converted when first read. */
    size_t deferred_count;
} js_runtime;

typedef struct js_program {
    akis_program program;
    aw_link link;
    js_module *modules; /* The script itself is the first. */
    size_t module_count;
    JSValue loaded[JS_MAX_RUNTIMES]; /* In each runtime: a function that gives fresh exports. */
} js_program;

/* js_compile.c. `*checker` is a context for parsing only, which is made and renewed as needed. */
typedef struct js_checker {
    JSContext *context;
    unsigned uses;
} js_checker;

int akis_js_compile(js_checker *checker, const akis_source *source, js_program *program,
                    aw_error *err);
void akis_js_checker_free(js_checker *checker);

/* js_runtime.c */
js_runtime *akis_js_runtime_new(const akis_limits *limits);
void akis_js_runtime_free(js_runtime *runtime);
JSValue akis_js_load(js_runtime *runtime, const js_program *program);

/* Lets the call that is about to be made use `limits->script_memory_bytes` more. */
void akis_js_cap_memory(js_runtime *runtime);

/* js_call.c. After a failure `*reusable` may be false: the runtime must then be replaced. */
int akis_js_call(js_runtime *runtime, JSValue *loaded, const akis_call *call, akis_doc **result,
                 bool *reusable, aw_error *err);
void akis_js_watch_calls(js_runtime *runtime);

/* js_error.c. Takes the pending exception, and words it as "file:line: Name: message". */
int akis_js_explain(JSContext *context, const char *path, aw_error *err);

/* JS_Eval, but an exception is pending afterwards only if it failed. */
JSValue akis_js_eval(JSContext *context, aw_str text, const char *path, int flags);

/* js_context.c */
void akis_js_context_define(js_runtime *runtime);
JSValue akis_js_context_new(js_runtime *runtime);

/* js_json.c. Both throw on failure. `value` must outlast the call. Nothing is written for
 * undefined. */
JSValue akis_js_from_json(js_runtime *runtime, akis_value *value);
bool akis_js_to_json(js_runtime *runtime, JSValueConst value, aw_buf *out);
