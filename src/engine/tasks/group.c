/* The tasks of one order. They run side by side, each through all its tries, and their results are
 * merged when all have ended: see group_end.c. */
#include "engine/tasks/group.h"

#include "engine/cluster/membership.h"
#include "engine/tasks/amendments.h"
#include "engine/tasks/effect.h"
#include "engine/tasks/filing.h"
#include "engine/tasks/partners.h"

typedef struct {
    akis_group group;
    aw_scope *scope;
    size_t starting;  /* The index for the task that is being spawned. */
    bool lends_stack; /* That task has none of its own. */
    size_t members;   /* Those that have not ended. */
    size_t waiting;   /* Those of them that wait for a retry. */
    int stopped;      /* Why a task ended without a result. */
} crew;

/* The last result can share the commit that comes before the next effect, or before a sleep. */
static int commit_if_at_risk(const akis_scene *scene, size_t others_at_work)
{
    const akis_run *run = scene->run;
    bool at_risk = others_at_work || run->instance->side || run->instance->recoveries;
    return run->pending.has_result && at_risk ? akis_scene_commit(scene) : AW_OK;
}

static int await_turn(crew *c, const akis_scene *scene, bool holds_writer)
{
    const akis_attempt *attempt = scene->attempt;
    if (attempt->tries.due_ms <= aw_wall_ms())
        return AW_OK;
    int rc = holds_writer ? AW_FULL : commit_if_at_risk(scene, c->members - c->waiting - 1);
    if (rc != AW_OK)
        return rc;
    c->waiting++;
    aw_cond_broadcast(&c->group.run->stirred);
    rc = akis_await_retry(attempt);
    c->waiting--;
    return rc;
}

static int see_through(crew *c, const akis_scene *scene, bool holds_writer)
{
    akis_attempt *attempt = scene->attempt;
    for (;;) {
        int rc = attempt->ended_ms ? AW_OK
                                   : await_turn(c, scene, holds_writer) ?: akis_try_task(scene);
        akis_amend(scene);
        if (rc == AKIS_HOP_SLEEPS)
            continue;
        if (rc != AW_OK || !attempt->failure)
            return rc;
        akis_ruling ruling = akis_judge(scene, AW_FOREVER);
        c->group.doomed |= akis_ruling_stops(&ruling);
        if (c->group.doomed)
            aw_scope_cancel(c->scope);
        if (ruling.action != AKIS_RETRY || aw_canceled() != AW_OK)
            return AW_OK;
        akis_set_back(scene, &ruling);
        akis_amend(scene);
    }
}

static int run_member(void *arg)
{
    crew *c = arg;
    akis_scene scene = akis_member_scene(&c->group, c->starting);
    c->members++;
    int rc = see_through(c, &scene, c->lends_stack);
    c->members--;
    rc = rc ?: commit_if_at_risk(&scene, c->members - c->waiting);
    c->stopped = c->stopped ?: rc;
    aw_cond_broadcast(&c->group.run->stirred);
    return AW_OK;
}

/* After a crash, a failure may be there that nothing has been done about. */
static bool is_doomed(akis_group *g)
{
    for (size_t i = 0; i < g->hop->tasks.attempt_count; i++) {
        akis_scene scene = akis_member_scene(g, i);
        if (scene.attempt->standing != AKIS_TASK_OPEN || !scene.attempt->failure)
            continue;
        akis_ruling ruling = akis_judge(&scene, AW_FOREVER);
        if (akis_ruling_stops(&ruling))
            return true;
    }
    return false;
}

/* Whether a restart has left it with a call to see to its end, though the group goes no further. */
static bool must_finish(akis_group *g, size_t index)
{
    akis_scene scene = akis_member_scene(g, index);
    const akis_attempt *attempt = scene.attempt;
    return akis_is_careful(&scene) && !attempt->ended_ms && (attempt->request || attempt->response);
}

static void start_members(crew *c, bool gives_way)
{
    const akis_progress *tasks = &c->group.hop->tasks;
    c->group.doomed = is_doomed(&c->group);
    if (c->group.doomed || gives_way)
        aw_scope_cancel(c->scope);
    for (; c->starting < tasks->attempt_count; c->starting++) {
        bool starts = !(c->group.doomed || gives_way) || must_finish(&c->group, c->starting);
        c->lends_stack = false;
        if (!starts || tasks->attempts[c->starting].standing != AKIS_TASK_OPEN ||
            aw_spawn(c->scope, "task", run_member, c) == AW_OK)
            continue;
        c->lends_stack = true;
        run_member(c); /* Out of stacks: it loses nothing but time. */
    }
}

static int await_news(akis_run *run)
{
    int64_t wait_ms = akis_patience_ms(run);
    if (run->suspicion == AKIS_COUNTED && wait_ms > AKIS_PROBATION_MS)
        wait_ms = AKIS_PROBATION_MS;
    if (aw_cond_wait(&run->stirred, wait_ms) == AW_OK)
        return AW_OK;
    return aw_canceled() ?: akis_suspect_waits(run);
}

static int fall_asleep(akis_hop *hop)
{
    hop->wake_ms = INT64_MAX;
    for (size_t i = 0; i < hop->tasks.attempt_count; i++) {
        int64_t due_ms = hop->tasks.attempts[i].tries.due_ms;
        if (due_ms && due_ms < hop->wake_ms)
            hop->wake_ms = due_ms;
    }
    return AKIS_HOP_SLEEPS;
}

static int supervise(crew *c)
{
    akis_run *run = c->group.run;
    akis_hop *hop = c->group.hop;

    /* An update is committed at once, since the calls may be a long time yet. */
    if (akis_needs_attention(run, hop))
        return akis_attend(run, hop) ?: akis_commit(run);

    /* The hop that an update runs beside needs the writer, so such an update cannot sleep. */
    bool is_idle = c->waiting == c->members && !c->group.doomed;
    if (is_idle && (c->stopped || hop != run->instance->side))
        return c->stopped ?: fall_asleep(hop);
    return await_news(run);
}

/* A call that would be waited for is not begun in front of a cancel that is there already. */
static bool gives_way_at_once(akis_group *g)
{
    for (size_t i = 0; i < g->hop->tasks.attempt_count; i++) {
        akis_scene scene = akis_member_scene(g, i);
        if (akis_is_careful(&scene))
            return akis_must_give_way(g->run);
    }
    return false;
}

static int run_side_by_side(crew *c)
{
    c->scope = aw_scope_new();
    int rc = gives_way_at_once(&c->group) ? AKIS_HOP_OVERTAKEN : AW_OK;
    start_members(c, rc != AW_OK);
    while (rc == AW_OK && c->members)
        rc = supervise(c);
    aw_scope_cancel(c->scope);
    aw_scope_close(c->scope);
    if (rc == AW_OK)
        akis_look_for_enders(c->group.run);
    if (c->group.run->lost)
        return c->group.run->lost->status;
    /* After a failure, those that were stopped were stopped because of it. */
    return rc != AW_OK || c->group.doomed ? rc : c->stopped;
}

/* A lone script that never waits needs no task of its own, unless it fails. */
static int run_tasks(crew *c)
{
    akis_scene first = akis_member_scene(&c->group, 0);
    if (c->group.hop->tasks.attempt_count == 1 && !akis_entry_waits(first.entry) &&
        !first.attempt->ended_ms && !first.attempt->tries.due_ms) {
        int rc = akis_try_task(&first);
        if (rc != AW_OK || !first.attempt->failure)
            return rc;
    }
    return run_side_by_side(c);
}

int akis_run_group(akis_run *run, akis_hop *hop)
{
    size_t count = akis_group_size(akis_hop_tasks(run->instance, hop), hop->group);
    akis_berth berth = {};
    hop->wake_ms = 0;
    int rc = akis_take_berth(run, hop, count, &berth);
    if (rc != AW_OK)
        return rc;
    akis_file_responses(run, hop, count);
    crew c = {.group = {run, hop, .held_bytes = akis_open_attempts(&hop->tasks, count)}};
    akis_begin_amending(run, hop);
    rc = akis_require_settled(&c.group) ?: run_tasks(&c);
    akis_end_amending(run, hop);
    akis_leave_berth(&berth);
    bool ends =
        rc == AW_OK || rc == AKIS_HOP_FAILED || rc == AKIS_HOP_OVERTAKEN || rc == AKIS_HOP_REROUTED;
    return ends ? akis_end_group(&c.group, rc) : rc;
}

void akis_rearm_group(akis_run *run, akis_hop *hop)
{
    for (size_t i = 0; i < hop->tasks.attempt_count; i++) {
        akis_attempt *attempt = &hop->tasks.attempts[i];
        if (attempt->standing == AKIS_TASK_GIVEN_UP && !akis_is_unknown(attempt))
            akis_attempt_renew(attempt, true);
    }
    run->pending.progressed = true;
}
