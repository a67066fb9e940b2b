#include "engine/tasks/detached.h"

#include "base/log.h"
#include "engine/tasks/tries.h"

/* A caller is waiting, and nothing would outlast a restart. */
enum { LONGEST_DELAY_MS = 60000 };

typedef struct {
    akis_scene scene;
    akis_progress *progress;
    const akis_entry *entries; /* Of the group. */
    size_t first, starting;    /* Its place in the list, and the member that is being spawned. */
    size_t held_bytes;
    aw_scope *scope;
    int rc; /* The first failure. */
    aw_error *err;
} group;

/* The caller of a function reads this, and a failure may quote a URL with a secret in it. */
static int give_up(const akis_scene *scene, aw_error *err)
{
    aw_buf cause = {};
    akis_redact(&cause, aw_str_of(scene->attempt->failure));
    aw_error_set(err, AKIS_FUNCTION_FAILED, "the task \"%s\" failed: %s", scene->entry->key,
                 aw_buf_str(&cause).data);
    aw_buf_free(&cause);
    return AKIS_FUNCTION_FAILED;
}

static int see_through(const group *g, const akis_scene *scene, aw_error *err)
{
    akis_attempt *attempt = scene->attempt;
    for (;;) {
        if (akis_await_retry(attempt) != AW_OK || akis_try_task(scene) != AW_OK)
            return aw_fail(err, aw_canceled() ?: AKIS_OVERLOADED, "the task \"%s\" was stopped",
                           scene->entry->key);
        if (!attempt->failure)
            return AW_OK;
        akis_ruling ruling = akis_judge(scene, LONGEST_DELAY_MS);
        akis_log_ruling(scene, &ruling);
        if (akis_ruling_excuses(&ruling))
            return AW_OK;
        if (ruling.action != AKIS_RETRY)
            return give_up(scene, err);
        if (attempt->output)
            akis_add_response(g->progress, scene->entry->slot, nullptr, attempt->output);
        akis_schedule_retry(scene, &ruling);
    }
}

static int run_member(void *arg)
{
    group *g = arg;
    akis_scene scene = g->scene;
    scene.index = g->first + g->starting;
    scene.entry = &g->entries[g->starting];
    scene.attempt = &g->progress->attempts[g->starting];
    scene.held_bytes = &g->held_bytes;
    aw_buf journal = {};
    scene.journal = scene.entry->boundary ? &journal : nullptr;

    aw_error err;
    int rc = see_through(g, &scene, &err);
    aw_buf_free(&journal);
    if (rc != AW_OK && g->rc == AW_OK) {
        g->rc = aw_fail(g->err, rc, "%s", err.message);
        aw_scope_cancel(g->scope);
    }
    return AW_OK;
}

static void run_group(group *g, size_t count)
{
    akis_progress *progress = g->progress;
    g->held_bytes = akis_open_attempts(progress, count);
    g->scope = aw_scope_enter(AW_FOREVER);
    for (g->starting = 0; g->starting < count && g->rc == AW_OK; g->starting++) {
        if (g->starting == count - 1 || aw_spawn(g->scope, "task", run_member, g) != AW_OK)
            run_member(g);
    }
    aw_scope_close(g->scope);
    for (size_t i = 0; i < count; i++) {
        const akis_attempt *attempt = &progress->attempts[i];
        if (attempt->ended_ms && attempt->response)
            akis_add_response(progress, g->entries[i].slot, attempt->response, attempt->output);
    }
    akis_drop_attempts(progress);
}

int akis_run_detached(const akis_scene *scene, akis_task_list tasks, akis_progress *progress,
                      aw_error *err)
{
    group g = {*scene, progress, .err = err};
    g.scene.progress = progress;
    if (!akis_id_is_set(&g.scene.seed))
        scene->engine->env.randomize(&g.scene.seed, sizeof g.scene.seed);
    while (g.rc == AW_OK && g.first < tasks.count) {
        size_t count = akis_group_size(tasks, g.first);
        g.entries = tasks.entries + g.first;
        run_group(&g, count);
        g.first += count;
    }
    return g.rc;
}
