/* What the files of the JavaScript host share. QuickJS is not seen outside them. */
#pragma once

#include "base/limits.h"
#include "script/js_module.h"
#include "script/js_waits.h"
#include "script/script.h"

#include <aw/offload.h>

#include <quickjs.h>

enum { NS_PER_MS = 1000000 };

/* A call that holds more than this runs off the loop. */
enum { JS_HEAVY_BYTES = 256 * 1024 };

/* What the slow scripts share. */
typedef struct js_threads {
    aw_pool *pool;
    int64_t spare_cores;     /* Beside the loop's, and at least one. */
    int64_t booked_until_ns; /* By the long ones, on those cores. */
} js_threads;

typedef struct js_runtime {
    const akis_limits *limits;
    js_threads *threads;
    aw_link idle_link;
    JSRuntime *quickjs;
    JSContext *context;
    JSValue exact_number, link, shapes; /* From prelude.js. */
    JSValue read_item;                  /* The trap of lazy arrays. */
    JSClassID lazy_class, raw_json_class, dom_exception_class;
    JSAtom to_json, to_string_tag, get, data;
    JSAtom handlers[AKIS_HANDLER_COUNT], members[AKIS_CONTEXT_MEMBER_COUNT];

    JSValue *loaded; /* By the program's number: a function that gives fresh exports. */
    size_t loaded_count;

    size_t bytes, max_bytes, heavy_bytes;

    /* The call under way. */
    const akis_call *call;
    int64_t began_ns, computed_ns;
    int64_t turn_began_ns, thread_time_ns;
    size_t scanned_bytes; /* Since the clock was last read for that. */
    bool is_timed;        /* Whether `thread_time_ns` has been read in this turn. */
    bool away, was_slow, out_of_memory;
    aw_error stop;   /* Why it was interrupted, if it was. */
    aw_scope *aside; /* While it is stopped, and away to let go of its memory. */
    js_timers timers;
    js_fetches fetches;
    js_promises promises;
    JSValue call_state;                           /* For our own JavaScript. */
    akis_sight sights[AKIS_CONTEXT_MEMBER_COUNT]; /* Lazy values point into these. */
} js_runtime;

typedef struct js_program {
    akis_program program;
    size_t number;
    bool was_slow;      /* On its last call. */
    bool seemed_slow;   /* Likewise, but the loop's thread may just have lost its core. */
    js_module *modules; /* The script itself is the first. */
    size_t module_count;
    int places[AKIS_HANDLER_COUNT]; /* Among the exports, if it can be asked for alone. Else -1. */
} js_program;

static inline const js_program *akis_js_program(const js_runtime *runtime)
{
    return (const js_program *)runtime->call->program;
}

static inline const char *akis_js_path(const js_runtime *runtime)
{
    return akis_js_program(runtime)->modules[0].path;
}

/* js_compile.c. `*checker` is a context for parsing only, which is made and renewed as needed. */
typedef struct js_checker {
    JSContext *context;
    unsigned uses;
    aw_map passed; /* The digests of imported files, which many scripts may share. */
    aw_arena arena;
} js_checker;

int akis_js_compile(js_checker *checker, const akis_source *source, js_program *program,
                    aw_error *err);
void akis_js_checker_free(js_checker *checker);

/* js_runtime.c */
js_runtime *akis_js_runtime_new(const akis_limits *limits, js_threads *threads);
void akis_js_runtime_free(js_runtime *runtime);

/* The function of the call's program, borrowed, or an exception. From then on the call may use
 * `limits->script_memory_bytes` more. */
JSValueConst akis_js_load(js_runtime *runtime);

/* Before a native makes `bytes` outside the heap. Throws if they would not fit inside it. */
bool akis_js_check_room(js_runtime *runtime, size_t bytes);

/* js_web.c. Gives what prelude.js returns. */
JSValue akis_js_run_prelude(js_runtime *runtime);

/* js_pace.c. Script code may be running on any thread. To use the loop, `return_to_loop`; then
 * `end_turn`, so that a wait is not counted as computing; and `resume` before running it again. Any
 * that moves the task may set `stop`. */
void akis_js_leave_loop(js_runtime *runtime);
void akis_js_leave_if_heavy(js_runtime *runtime);
void akis_js_return_to_loop(js_runtime *runtime);
void akis_js_end_turn(js_runtime *runtime);
void akis_js_resume(js_runtime *runtime);

/* Before a native works through `bytes`: leaves the loop if they are many. Throws if stopped. */
bool akis_js_before_work(js_runtime *runtime, size_t bytes);

/* The same, before a search of that much JSON. */
bool akis_js_before_scan(js_runtime *runtime, size_t bytes);

/* Calls `on_slow`, unless this call has done so. On the loop. */
int akis_js_tell_slow(js_runtime *runtime);

/* QuickJS calls this every so many steps. Nonzero when the script must stop. */
int akis_js_interrupt(JSContext *context, void *runtime);

/* These set `stop`: always, if a limit of time is used up, and if `status` is the first failure. */
int akis_js_exceed(js_runtime *runtime, const char *what, int64_t limit, const char *unit);
int akis_js_check_limits(js_runtime *runtime);
void akis_js_stop(js_runtime *runtime, int status);

/* js_call.c. After a failure `*reusable` may be false: the runtime must then be replaced.
 * It may return off the loop, and if not reusable with `aside` set, for akis_step_back. */
int akis_js_call(js_runtime *runtime, const akis_call *call, akis_doc **result, bool *reusable,
                 aw_error *err);

/* js_wait.c. Runs microtasks, timers and fetches until what a handler returned has a result, and
 * gives that. Takes `returned`. */
JSValue akis_js_settle(js_runtime *runtime, JSValue returned);

/* Throws if a fetch is pending that the script has not given up on. It may run script code, so the
 * result must have been taken. */
bool akis_js_check_fetches(js_runtime *runtime);

/* Takes the arguments, any of which may be an exception. False if that or the call threw. */
bool akis_js_call_back(js_runtime *runtime, JSValueConst function, size_t count, JSValue *args);

/* js_error.c. Takes the pending exception, and words it as "file:line: Name: message". */
int akis_js_explain(JSContext *context, const char *path, aw_error *err);

/* The same, for a mistake in our own JavaScript. */
[[noreturn]] void akis_js_panic(JSContext *context, const char *file);

/* An Error or a DOMException. */
bool akis_js_is_error(JSContext *context, JSValueConst value);

/* JS_Eval, but an exception is pending afterwards only if it failed. */
JSValue akis_js_eval(JSContext *context, aw_str text, const char *path, int flags);

/* js_methods.c. Gives a member of `context` its methods, if it has any. False if that threw. */
bool akis_js_add_methods(js_runtime *runtime, akis_context_member member, JSValueConst object);

/* js_from_json.c. All throw on failure. The first converts the value that `text` begins with, and
 * the second puts the contents of one into a plain object or array. What they make may be lazy, so
 * `text` must outlast the call. The third converts all at once. No text stands for null. */
JSValue akis_js_from_json(js_runtime *runtime, aw_str text);
bool akis_js_fill(js_runtime *runtime, JSValueConst plain, aw_str text);
JSValue akis_js_from_text(js_runtime *runtime, aw_str json);

/* js_to_json.c. Throws on failure. `out` is empty, and stays so for undefined. */
bool akis_js_to_json(js_runtime *runtime, JSValueConst value, aw_buf *out);
