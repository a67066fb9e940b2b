/* The pool of runtimes, and the programs that are loaded into them. */
#include "script/javascript.h"

#include "script/js.h"

typedef struct {
    akis_scripts scripts;
    const akis_limits *limits;
    js_checker checker;
    aw_list programs;
    js_runtime *runtimes[JS_MAX_RUNTIMES]; /* Made on first need. */
    bool busy[JS_MAX_RUNTIMES];
    aw_semaphore idle;
} js_host;

static void unload(js_host *host, js_program *program, size_t slot)
{
    if (host->runtimes[slot])
        JS_FreeValue(host->runtimes[slot]->context, program->loaded[slot]);
    program->loaded[slot] = JS_UNDEFINED;
}

static void discard_runtime(js_host *host, size_t slot)
{
    AW_LIST_EACH(link, &host->programs) {
        unload(host, AW_CONTAINER(link, js_program, link), slot);
    }
    akis_js_runtime_free(host->runtimes[slot]);
    host->runtimes[slot] = NULL;
}

static void free_program(akis_program *base)
{
    js_host *host = (js_host *)base->host;
    js_program *program = (js_program *)base;
    for (size_t slot = 0; slot < JS_MAX_RUNTIMES; slot++)
        unload(host, program, slot);
    for (size_t i = 0; i < program->module_count; i++)
        akis_js_module_free(&program->modules[i]);
    aw_list_remove(&host->programs, &program->link);
    free(program->modules);
    free(program);
}

static int compile(akis_scripts *scripts, const akis_source *source, akis_program **compiled,
                   aw_error *err)
{
    js_host *host = (js_host *)scripts;
    js_program *program = aw_alloc(sizeof *program);
    program->program.host = scripts;
    for (size_t slot = 0; slot < JS_MAX_RUNTIMES; slot++)
        program->loaded[slot] = JS_UNDEFINED;
    aw_list_append(&host->programs, &program->link);

    int rc = akis_js_compile(&host->checker, source, program, err);
    if (rc == AW_OK)
        *compiled = &program->program;
    else
        free_program(&program->program);
    return rc;
}

static int call(const akis_call *request, akis_doc **result, aw_error *err)
{
    js_host *host = (js_host *)request->program->host;
    js_program *program = (js_program *)request->program;
    int rc = !host->idle.permits && request->on_slow ? request->on_slow(request->arg) : AW_OK;
    rc = rc ?: aw_semaphore_acquire(&host->idle);
    if (rc != AW_OK)
        return aw_fail(err, rc, "the script was stopped");

    size_t slot = 0;
    while (host->busy[slot])
        slot++;
    host->busy[slot] = true;
    if (!host->runtimes[slot])
        host->runtimes[slot] = akis_js_runtime_new(host->limits);

    bool reusable;
    rc =
        akis_js_call(host->runtimes[slot], &program->loaded[slot], request, result, &reusable, err);
    if (!reusable)
        discard_runtime(host, slot);
    host->busy[slot] = false;
    aw_semaphore_release(&host->idle);
    return rc;
}

static void free_host(akis_scripts *scripts)
{
    js_host *host = (js_host *)scripts;
    for (size_t slot = 0; slot < JS_MAX_RUNTIMES; slot++)
        discard_runtime(host, slot);
    akis_js_checker_free(&host->checker);
    free(host);
}

akis_scripts *akis_javascript_new(const akis_limits *limits)
{
    js_host *host = aw_alloc(sizeof *host);
    host->scripts = (akis_scripts){compile, call, free_program, free_host};
    host->limits = limits;
    host->idle.permits = JS_MAX_RUNTIMES;
    return &host->scripts;
}
