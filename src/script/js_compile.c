/* Checks a script and all that it imports, without running any of it. */
#include "base/error.h"
#include "base/id.h"
#include "base/text.h"
#include "script/js.h"

enum {
    /* A context never lets go of a module that it has parsed. */
    USES_OF_A_CHECKER = 256,
    MAX_MODULES = 1000,
    PARSER_STACK_BYTES = 512 * 1024,
};

static int no_exports(JSContext *, JSModuleDef *)
{
    return 0;
}

/* QuickJS asks for imports even when it only parses. They are checked here, each in its turn. */
static JSModuleDef *empty_module(JSContext *context, const char *name, void *)
{
    return JS_NewCModule(context, name, no_exports);
}

void akis_js_checker_free(js_checker *checker)
{
    if (!checker->context)
        return;
    JSRuntime *runtime = JS_GetRuntime(checker->context);
    JS_FreeContext(checker->context);
    JS_FreeRuntime(runtime);
    aw_map_free(&checker->passed);
    aw_arena_free(&checker->arena);
    *checker = (js_checker){};
}

static int check_syntax(js_checker *checker, const char *path, aw_str text, int type, aw_error *err)
{
    if (checker->uses++ == USES_OF_A_CHECKER)
        akis_js_checker_free(checker);
    if (!checker->context) {
        JSRuntime *runtime = JS_NewRuntime();
        checker->context = runtime ? JS_NewContext(runtime) : nullptr;
        if (!checker->context)
            aw_panic("out of memory");
        JS_SetModuleLoaderFunc(runtime, nullptr, empty_module, nullptr);
        JS_SetMaxStackSize(runtime, PARSER_STACK_BYTES);
    }
    JSContext *context = checker->context;
    JS_UpdateStackTop(JS_GetRuntime(context));
    JSValue parsed = akis_js_eval(context, text, path, type | JS_EVAL_FLAG_COMPILE_ONLY);
    if (JS_IsException(parsed))
        return akis_js_explain(context, path, err);
    JS_FreeValue(context, parsed);
    return AW_OK;
}

static int check_and_rewrite(js_checker *checker, js_program *program, const char *path,
                             aw_str text, aw_error *err)
{
    int rc = check_syntax(checker, path, text, JS_EVAL_TYPE_MODULE, err);
    if (rc != AW_OK)
        return rc;
    js_module *module = AW_PUSH(program->modules, program->module_count);
    akis_js_module_rewrite(module, path, text);
    rc = check_syntax(checker, path, aw_buf_str(&module->code), JS_EVAL_TYPE_GLOBAL, err);
    if (rc != AW_OK)
        aw_error_wrap(err, "top-level await, import.meta and import attributes are not supported");
    return rc;
}

static void note_passed(js_checker *checker, const akis_id *digest)
{
    akis_id *kept = aw_arena_alloc(&checker->arena, sizeof *kept);
    *kept = *digest;
    aw_map_put(&checker->passed, akis_id_bytes(kept), kept);
}

static int add_module(js_checker *checker, js_program *program, const char *path, aw_str bytes,
                      aw_error *err)
{
    aw_str text;
    int rc = akis_text_of_bytes(bytes, &text, err);
    if (rc != AW_OK) {
        aw_error_wrap(err, "%s", path);
        return rc;
    }
    char *copy = aw_str_dup(text);
    text.data = copy;
    bool is_imported = program->module_count > 0;
    akis_id digest = is_imported ? AKIS_DIGEST(text) : (akis_id){};
    if (is_imported && aw_map_get(&checker->passed, akis_id_bytes(&digest))) {
        akis_js_module_rewrite(AW_PUSH(program->modules, program->module_count), path, text);
    } else {
        rc = check_and_rewrite(checker, program, path, text, err);
        if (rc == AW_OK && is_imported)
            note_passed(checker, &digest);
    }
    free(copy);
    return rc;
}

static int resolve(js_checker *checker, const akis_source *source, js_program *program,
                   const char *importer, js_import *import, aw_error *err)
{
    const char *specifier = import->specifier;
    char *path = *specifier == '.' ? akis_path_beside(importer, specifier) : nullptr;
    if (!akis_is_javascript(path)) {
        free(path);
        return aw_fail(err, AKIS_SCRIPT_FAILED,
                       "%s: cannot import \"%s\": only relative paths to .js files inside the "
                       "project can be imported",
                       importer, specifier);
    }

    int rc = AW_OK;
    while (import->module < program->module_count &&
           strcmp(program->modules[import->module].path, path) != 0)
        import->module++;
    if (import->module == program->module_count) {
        aw_str text;
        rc = import->module < MAX_MODULES
                 ? source->read(source->arg, path, &text, err)
                 : aw_fail(err, AW_TOO_LARGE, "over the limit of %d files", MAX_MODULES);
        if (rc == AW_OK)
            rc = add_module(checker, program, path, text, err);
        else
            aw_error_wrap(err, "%s: cannot import \"%s\"", importer, specifier);
    }
    free(path);
    return rc;
}

static const js_export *search(const js_program *program, size_t index, const char *name,
                               bool *seen)
{
    const js_module *module = &program->modules[index];
    const js_export *found = nullptr;
    seen[index] = true;
    for (size_t i = 0; !found && i < module->export_count; i++)
        found = strcmp(module->exports[i].name, name) == 0 ? &module->exports[i] : nullptr;
    for (size_t i = 0; !found && i < module->import_count && strcmp(name, "default") != 0; i++) {
        const js_import *import = &module->imports[i];
        if (import->exports_all && !seen[import->module])
            found = search(program, import->module, name, seen);
    }
    return found;
}

static const js_export *find_export(const js_program *program, size_t index, const char *name)
{
    return search(program, index, name, (bool[MAX_MODULES]){});
}

static int check_bindings(const js_program *program, const js_module *module, aw_error *err)
{
    for (size_t i = 0; i < module->binding_count; i++) {
        const js_binding *binding = &module->bindings[i];
        const js_import *import = &module->imports[binding->import];
        const js_export *export = find_export(program, import->module, binding->name);
        if (!export)
            return aw_fail(err, AKIS_SCRIPT_FAILED, "%s: \"%s\" does not export \"%s\"",
                           module->path, import->specifier, binding->name);
        /* A name is imported as a copy, which would not follow a later assignment. */
        if (export->variable)
            return aw_fail(
                err, AKIS_SCRIPT_FAILED,
                "%s: importing the variable \"%s\" by name is not supported; declare it with "
                "const, or use import * as",
                module->path, binding->name);
    }
    return AW_OK;
}

static void list_handlers(js_program *program)
{
    bool *exports = program->program.exports;
    const js_module *script = &program->modules[0];
    bool stands_alone = !script->import_count && !script->has_this;
    for (size_t i = 0; i < AKIS_HANDLER_COUNT; i++) {
        char *name = aw_str_dup(akis_word_at(AKIS_HANDLERS, i));
        const js_export *export = find_export(program, 0, name);
        exports[i] = export != nullptr;
        program->places[i] = export && stands_alone ? (int)(export - script->exports) : -1;
        free(name);
    }
    for (size_t i = 0; i < script->export_count; i++) {
        const char *name = script->exports[i].name;
        int meant =
            akis_word_index(AKIS_HANDLERS, akis_nearest_word(AKIS_HANDLERS, aw_str_of(name)));
        if (meant >= 0 && !exports[meant])
            program->program.misspelt = name;
    }
}

/* A guess that errs on the safe side, unless a script hides the names. */
static bool may_wait(const js_program *program)
{
    for (size_t i = 0; i < program->module_count; i++) {
        const char *code = program->modules[i].code.data;
        if (strstr(code, "fetch") || strstr(code, "setTimeout") || strstr(code, "setInterval") ||
            strstr(code, "AbortSignal"))
            return true;
    }
    return false;
}

int akis_js_compile(js_checker *checker, const akis_source *source, js_program *program,
                    aw_error *err)
{
    char *wrapped = nullptr;
    aw_str expression = aw_str_trim(source->text);
    expression.size -= expression.size && expression.data[expression.size - 1] == ';';
    if (source->is_expression)
        wrapped =
            aw_format("export function handler(context) { const data = context.instance?.data; "
                      "return !!(%.*s\n); }",
                      AW_STR_ARG(expression));
    int rc = add_module(checker, program, source->path, wrapped ? aw_str_of(wrapped) : source->text,
                        err);
    free(wrapped);

    /* The list grows, and moves, as imports are found. */
    for (size_t m = 0; rc == AW_OK && m < program->module_count; m++) {
        const js_module module = program->modules[m];
        for (size_t i = 0; rc == AW_OK && i < module.import_count; i++)
            rc = resolve(checker, source, program, module.path, &module.imports[i], err);
    }
    for (size_t m = 0; rc == AW_OK && m < program->module_count; m++)
        rc = check_bindings(program, &program->modules[m], err);

    if (rc == AW_OK)
        list_handlers(program);
    program->program.waits = may_wait(program);
    return rc;
}
