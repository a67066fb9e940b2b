/* The pool of runtimes. Deadlines and memory caps belong to a runtime, so each runs one call at a
 * time, and there are as many as there are calls that wait or have left the loop. */
#include "script/javascript.h"

#include "base/aside.h"
#include "script/js.h"

enum {
    /* More than there are cores, because a script cannot give way inside a built-in. */
    MAX_THREADS = 16,
    KEPT_RUNTIMES = 4,
    IDLE_MS = 5000, /* After which any others are freed. */
};

typedef struct {
    akis_scripts scripts;
    const akis_limits *limits;
    js_checker checker;
    size_t program_count;
    js_threads threads;
    aw_semaphore waiting_room;
    aw_list idle; /* The coldest first. */
    size_t idle_count;
    aw_timer trim_timer;
} js_host;

static void free_program(akis_program *base)
{
    js_program *program = (js_program *)base;
    for (size_t i = 0; i < program->module_count; i++)
        akis_js_module_free(&program->modules[i]);
    free(program->modules);
    free(program);
}

static int compile(akis_scripts *scripts, const akis_source *source, akis_program **compiled,
                   aw_error *err)
{
    js_host *host = (js_host *)scripts;
    js_program *program = aw_alloc(sizeof *program);
    program->program.host = scripts;
    int rc = akis_js_compile(&host->checker, source, program, err);
    if (rc == AW_OK) {
        program->number = host->program_count++;
        *compiled = &program->program;
    } else {
        free_program(&program->program);
    }
    return rc;
}

static js_runtime *take_idle(js_host *host, aw_link *link)
{
    aw_list_remove(&host->idle, link);
    host->idle_count--;
    return AW_CONTAINER(link, js_runtime, idle_link);
}

static void trim(aw_timer *timer)
{
    js_host *host = AW_CONTAINER(timer, js_host, trim_timer);
    if (host->idle_count <= KEPT_RUNTIMES)
        return;
    const js_runtime *coldest = AW_CONTAINER(host->idle.first, js_runtime, idle_link);
    int64_t left_ms = IDLE_MS - (aw_now_ns() - coldest->began_ns) / NS_PER_MS;
    if (left_ms <= 0)
        akis_js_runtime_free(take_idle(host, host->idle.first));
    aw_timer_start(timer, left_ms, trim);
}

static void put_idle(js_host *host, js_runtime *runtime)
{
    aw_list_append(&host->idle, &runtime->idle_link);
    if (++host->idle_count == KEPT_RUNTIMES + 1)
        aw_timer_start(&host->trim_timer, IDLE_MS, trim);
}

/* A call that is likely to keep its runtime leaves the last one to those that are not, and makes
 * its own off the loop, since there may be hundreds of such calls at once. */
static int obtain(js_host *host, const akis_call *request, js_runtime **runtime)
{
    const js_program *program = (const js_program *)request->program;
    bool keeps = program->program.waits || program->was_slow;
    if (host->idle_count > (keeps ? 1 : 0)) {
        *runtime = take_idle(host, host->idle.last);
        return AW_OK;
    }
    int rc = keeps ? request->on_slow(request->arg) ?: aw_leave_loop(host->threads.pool) : AW_OK;
    if (rc == AW_OK)
        *runtime = akis_js_runtime_new(host->limits, &host->threads);
    aw_return_to_loop();
    return rc;
}

static int run(js_host *host, const akis_call *request, akis_doc **result, aw_error *err)
{
    js_program *program = (js_program *)request->program;
    js_runtime *runtime;
    int rc = obtain(host, request, &runtime);
    if (rc != AW_OK)
        return aw_fail(err, rc, "the script was stopped");

    bool reusable;
    rc = akis_js_call(runtime, request, result, &reusable, err);
    bool slow = runtime->computed_ns >= AKIS_SLICE_NS, left = runtime->was_slow;
    aw_scope *aside = runtime->aside;
    if (!reusable)
        akis_js_runtime_free(runtime);
    akis_step_back(aside);
    aw_return_to_loop();
    if (reusable)
        put_idle(host, runtime);
    program->was_slow = slow && (left || program->seemed_slow);
    program->seemed_slow = slow;
    return rc;
}

/* Queueing is a wait like any other: those who are inside may be unable to go on while this call
 * counts as running. */
static int enter_waiting_room(js_host *host, const akis_call *request)
{
    aw_semaphore *room = &host->waiting_room;
    if (room->permits)
        return aw_semaphore_acquire(room);
    int rc = request->on_slow(request->arg);
    if (rc != AW_OK)
        return rc;
    request->on_wait(request->arg);
    int entered = aw_semaphore_acquire(room);
    rc = request->on_wake(request->arg);
    if (rc != AW_OK && entered == AW_OK)
        aw_semaphore_release(room);
    return rc ?: entered;
}

static int call(const akis_call *request, akis_doc **result, aw_error *err)
{
    js_host *host = (js_host *)request->program->host;
    if (!request->program->waits)
        return run(host, request, result, err);

    int rc = enter_waiting_room(host, request);
    if (rc != AW_OK)
        return aw_fail(err, rc, "the script was stopped");
    rc = run(host, request, result, err);
    aw_semaphore_release(&host->waiting_room);
    return rc;
}

static void free_host(akis_scripts *scripts)
{
    js_host *host = (js_host *)scripts;
    aw_timer_stop(&host->trim_timer);
    while (host->idle_count)
        akis_js_runtime_free(take_idle(host, host->idle.first));
    aw_pool_free(host->threads.pool);
    akis_js_checker_free(&host->checker);
    free(host);
}

akis_scripts *akis_javascript_new(const akis_limits *limits)
{
    js_host *host = aw_alloc(sizeof *host);
    host->scripts = (akis_scripts){compile, call, free_program, free_host};
    host->limits = limits;
    host->threads.pool = aw_pool_new_background(MAX_THREADS, SIZE_MAX);
    host->threads.spare_cores = (int64_t)aw_core_count() - 1 ?: 1;
    host->waiting_room =
        (aw_semaphore){(size_t)limits->waiting_scripts, .queue.what = "other scripts to end"};
    return &host->scripts;
}
