#include "base/text.h"
#include "script/js_lazy.h"

#include <malloc.h>

/* QuickJS's own limit counts all that a runtime holds, the code of other scripts included, and
 * does not say when it was hit. So the counting is done here. */
static void *reallocate(void *arg, void *memory, size_t size)
{
    js_runtime *runtime = arg;
    size_t others = runtime->bytes - malloc_usable_size(memory);
    if (size > runtime->max_bytes || others > runtime->max_bytes - size) {
        runtime->out_of_memory = true;
        return nullptr;
    }
    if (others + size > runtime->heavy_bytes && !runtime->away) {
        akis_js_leave_loop(runtime);
        if (runtime->stop.status != AW_OK && size > JS_HEAVY_BYTES)
            return nullptr;
    }
    memory = aw_realloc(memory, size);
    runtime->bytes = others + malloc_usable_size(memory);
    return memory;
}

static void *allocate(void *arg, size_t size)
{
    return reallocate(arg, nullptr, size);
}

static void *allocate_zeroed(void *arg, size_t count, size_t size)
{
    void *memory = allocate(arg, count * size); /* QuickJS has checked the product. */
    return memory ? memset(memory, 0, count * size) : nullptr;
}

static void release(void *arg, void *memory)
{
    ((js_runtime *)arg)->bytes -= malloc_usable_size(memory);
    free(memory);
}

static size_t usable_size(const void *memory)
{
    return malloc_usable_size((void *)memory);
}

bool akis_js_check_room(js_runtime *runtime, size_t bytes)
{
    if (runtime->bytes + bytes <= runtime->max_bytes)
        return true;
    runtime->out_of_memory = true;
    JS_ThrowOutOfMemory(runtime->context);
    return false;
}

static JSClassID class_of(JSContext *context, JSValueConst samples, const char *name)
{
    JSValue sample = JS_GetPropertyStr(context, samples, name);
    JSClassID class = JS_GetClassID(sample);
    JS_FreeValue(context, sample);
    return class;
}

static void run_prelude(js_runtime *runtime)
{
    JSContext *context = runtime->context;
    JSValue made = akis_js_run_prelude(runtime);
    runtime->exact_number = JS_GetPropertyStr(context, made, "ExactNumber");
    runtime->link = JS_GetPropertyStr(context, made, "link");
    runtime->shapes = JS_GetPropertyStr(context, made, "shapes");
    runtime->raw_json_class = class_of(context, made, "rawJson");
    runtime->dom_exception_class = class_of(context, made, "domException");
    JSValue tag = JS_GetPropertyStr(context, made, "toStringTag");
    runtime->to_string_tag = JS_ValueToAtom(context, tag);
    JS_FreeValues(context, tag, made);
}

js_runtime *akis_js_runtime_new(const akis_limits *limits, js_threads *threads)
{
    static const JSMallocFunctions counted = {allocate_zeroed, allocate, release, reallocate,
                                              usable_size};

    js_runtime *runtime = aw_alloc(sizeof *runtime);
    runtime->limits = limits;
    runtime->threads = threads;
    runtime->max_bytes = runtime->heavy_bytes = SIZE_MAX;
    runtime->quickjs = JS_NewRuntime2(&counted, runtime);
    runtime->context = JS_NewContext(runtime->quickjs);
    JS_SetContextOpaque(runtime->context, runtime);
    runtime->to_json = JS_NewAtom(runtime->context, "toJSON");
    for (size_t i = 0; i < AKIS_HANDLER_COUNT; i++) {
        aw_str name = akis_word_at(AKIS_HANDLERS, i);
        runtime->handlers[i] = JS_NewAtomLen(runtime->context, name.data, name.size);
    }
    runtime->get = JS_NewAtom(runtime->context, "get");
    runtime->data = JS_NewAtom(runtime->context, "data");
#define X(member, name) runtime->members[member] = JS_NewAtom(runtime->context, name);
    AKIS_CONTEXT_MEMBERS(X)
#undef X
    akis_js_lazy_define(runtime);
    run_prelude(runtime);
    JS_SetInterruptHandler(runtime->quickjs, akis_js_interrupt, runtime);
    akis_js_promises_watch(runtime);
    return runtime;
}

void akis_js_runtime_free(js_runtime *runtime)
{
    if (!runtime)
        return;
    JSContext *context = runtime->context;
    JS_FreeValues(context, runtime->exact_number, runtime->link, runtime->shapes,
                  runtime->read_item);
    for (size_t i = 0; i < runtime->loaded_count; i++)
        JS_FreeValue(context, runtime->loaded[i]);
    free(runtime->loaded);
    JS_FreeAtoms(context, runtime->to_json, runtime->to_string_tag, runtime->get, runtime->data);
    for (size_t i = 0; i < AKIS_HANDLER_COUNT; i++)
        JS_FreeAtom(context, runtime->handlers[i]);
    for (size_t i = 0; i < AKIS_CONTEXT_MEMBER_COUNT; i++)
        JS_FreeAtom(context, runtime->members[i]);
    JS_FreeContext(context);
    JS_FreeRuntime(runtime->quickjs);
    free(runtime);
}

static JSValue load_module(JSContext *context, const js_module *module)
{
    return akis_js_eval(context, aw_buf_str(&module->code), module->path, 0);
}

static JSValue load_program(js_runtime *runtime, const js_program *program)
{
    JSContext *context = runtime->context;
    if (program->modules[0].import_count == 0)
        return load_module(context, &program->modules[0]);

    /* [[body, [imported module, exports all], ...], ...], as `link` takes it. */
    JSValue modules = JS_NewArray(context);
    for (uint32_t m = 0; m < program->module_count; m++) {
        const js_module *module = &program->modules[m];
        JSValue body = load_module(context, module);
        if (JS_IsException(body)) {
            JS_FreeValue(context, modules);
            return body;
        }
        JSValue entry = JS_NewArrayFrom(context, 1, &body);
        for (uint32_t i = 0; i < module->import_count; i++) {
            JSValue pair[] = {JS_NewInt32(context, (int32_t)module->imports[i].module),
                              JS_NewBool(context, module->imports[i].exports_all)};
            JS_SetPropertyUint32(context, entry, i + 1, JS_NewArrayFrom(context, 2, pair));
        }
        JS_SetPropertyUint32(context, modules, m, entry);
    }
    JSValue linked = JS_Call(context, runtime->link, JS_UNDEFINED, 1, &modules);
    JS_FreeValue(context, modules);
    return linked;
}

JSValueConst akis_js_load(js_runtime *runtime)
{
    const js_program *program = akis_js_program(runtime);
    while (runtime->loaded_count <= program->number)
        *AW_PUSH(runtime->loaded, runtime->loaded_count) = JS_UNDEFINED;
    JSValue *loaded = &runtime->loaded[program->number];
    runtime->max_bytes = SIZE_MAX;
    if (!JS_IsObject(*loaded))
        *loaded = load_program(runtime, program);
    runtime->max_bytes = runtime->bytes + (size_t)runtime->limits->script_memory_bytes;
    return *loaded;
}
