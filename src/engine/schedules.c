/* Gives each workflow a turn when its definition changes, when its next tick comes, and when the
 * run that it waits for ends. In between, a schedule is a timer. */
#include "engine/schedules.h"

#include "base/log.h"
#include "engine/schedule_turn.h"

#include <aw/list.h>

enum {
    MAX_WORKERS = 64,
    RETRY_MS = 1000,
    CLOCK_CHECK_MS = 60000, /* Ticks follow the wall clock, which may be set while we sleep. */
    CLOCK_STEP_MS = 250,
    OVERLAP_MS = 250, /* A node that starts may be the first to a tick that others were up for. */
};

typedef struct {
    akis_engine *engine;
    int64_t up_since_ns;
    int64_t skew_ms; /* The wall clock less the monotonic one, as the timers were set. */
    aw_map plans;    /* By "domain/flow". */
    aw_arena arena;
    bool any_schedule;
    aw_list ready;
    aw_scope *scope;
    size_t workers;
} scheduler;

typedef struct {
    akis_scheduled scheduled;
    scheduler *scheduler;
    bool paused; /* Its newest version is refused. */
    bool wanted; /* It is among the ready, or will be when its turn is over. */
    bool in_turn;
    aw_link link;
    aw_timer timer;
} plan;

static void want_turn(plan *p)
{
    if (!p->wanted && !p->in_turn) {
        aw_list_append(&p->scheduler->ready, &p->link);
        aw_cond_broadcast(&p->scheduled.engine->published);
    }
    p->wanted = true;
}

static void on_time(aw_timer *timer)
{
    want_turn(AW_CONTAINER(timer, plan, timer));
}

static void on_rest(akis_watch *watch, akis_instance *instance)
{
    if (akis_is_terminal(instance))
        want_turn(AW_CONTAINER(watch, plan, scheduled.watch));
}

static int64_t clock_skew_ms()
{
    return aw_wall_ms() - aw_now_ns() / 1000000;
}

/* Timers run on the monotonic clock, so a step of the other makes them all wrong. */
static void check_clock(scheduler *s)
{
    int64_t skew_ms = clock_skew_ms();
    if (llabs(skew_ms - s->skew_ms) < CLOCK_STEP_MS)
        return;
    s->skew_ms = skew_ms;
    size_t cursor = 0;
    for (plan *p; (p = aw_map_next(&s->plans, &cursor));) {
        if (p->scheduled.workflow)
            want_turn(p);
    }
}

static void give_turn(plan *p)
{
    int64_t next_ms = AW_FOREVER;
    aw_error err;
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    int rc = p->paused ? AW_OK : akis_take_turn(&p->scheduled, &next_ms, &err);
    aw_scope_close(shield);

    /* A store that is failing has said so itself. */
    if (rc != AW_OK && rc != AKIS_STALE &&
        akis_engine_health(p->scheduled.engine, nullptr) == AW_OK)
        akis_log("error", "schedule %s/%s: %s", p->scheduled.domain, p->scheduled.flow,
                 err.message);
    check_clock(p->scheduler);
    int64_t delay_ms = next_ms == AW_FOREVER ? AW_FOREVER : next_ms - aw_wall_ms();
    aw_timer_start(&p->timer, rc != AW_OK ? RETRY_MS : delay_ms > 0 ? delay_ms : 0, on_time);
}

static int work(void *arg)
{
    scheduler *s = arg;
    s->workers++;
    while (s->ready.first && !s->engine->stopping) {
        plan *p = AW_CONTAINER(s->ready.first, plan, link);
        aw_list_remove(&s->ready, &p->link);
        p->wanted = false;
        p->in_turn = true;
        give_turn(p);
        p->in_turn = false;
        if (p->wanted)
            aw_list_append(&s->ready, &p->link);
    }
    s->workers--;
    return AW_OK;
}

/* False if there was no stack for one. */
static bool find_workers(scheduler *s)
{
    while (s->ready.first && s->workers < MAX_WORKERS && !s->engine->stopping) {
        if (aw_spawn(s->scope, "schedule", work, s) != AW_OK)
            return false;
    }
    return true;
}

/* One without a schedule has a first turn too, which ends any that it had before a restart. */
static plan *plan_for(scheduler *s, const akis_component *component)
{
    char *name = aw_format("%s/%s", component->domain, component->key);
    plan *p = aw_map_get(&s->plans, aw_str_of(name));
    if (!p) {
        p = aw_arena_alloc(&s->arena, sizeof *p);
        p->scheduler = s;
        p->scheduled = (akis_scheduled){s->engine,
                                        component->domain,
                                        component->key,
                                        .up_since_ns = s->up_since_ns,
                                        .follows_crash = s->engine->after_crash_ms != 0,
                                        .watch = {on_rest, .rest_only = true, .own_rest = true}};
        aw_map_put(&s->plans, aw_str_of(aw_arena_dup(&s->arena, aw_str_of(name))), p);
        want_turn(p);
    }
    free(name);
    return p;
}

static bool declares_schedule(const akis_component *component)
{
    akis_value *attributes = akis_get_loosely(akis_doc_root(component->doc), "attributes");
    return akis_get_loosely(attributes, "schedule") != nullptr;
}

/* A refused version leaves the ledger as it is, so the time until it is mended is like downtime. */
static void follow_definition(scheduler *s, const akis_component *component)
{
    const akis_workflow *workflow = nullptr;
    aw_error err;
    bool refused = declares_schedule(component) &&
                   akis_catalog_resolve(s->engine->env.catalog, component->domain, component->key,
                                        nullptr, &workflow, &err) != AW_OK;
    plan *p = plan_for(s, component);
    if (refused && !p->paused)
        akis_log("error", "schedule %s/%s: paused, because %s", component->domain, component->key,
                 err.message);
    if (workflow != p->scheduled.workflow || refused != p->paused)
        want_turn(p);
    p->scheduled.workflow = workflow;
    p->paused = refused;
    s->any_schedule |= workflow != nullptr;
}

static void follow_catalog(scheduler *s)
{
    akis_components newest = {};
    akis_catalog_list_all(s->engine->env.catalog, AKIS_FLOWS, &newest);
    for (size_t i = 0; i < newest.count && !aw_canceled(); i++) {
        follow_definition(s, newest.items[i]);
        if (aw_running_ns() > AKIS_SLICE_NS)
            aw_yield();
    }
    free(newest.items);
}

/* A node that has gone may have left a tick half started, or a timing that no other node has. */
static void follow_departure(scheduler *s)
{
    const akis_engine *engine = s->engine;
    size_t cursor = 0;
    for (plan *p; (p = aw_map_next(&s->plans, &cursor));) {
        if (!p->scheduled.workflow)
            continue;
        p->scheduled.follows_crash |= engine->after_crash_ms == engine->resumed_ms;
        p->scheduled.has_adopted = false;
        want_turn(p);
    }
}

static void close_scheduler(scheduler *s)
{
    aw_scope_close(s->scope);
    size_t cursor = 0;
    for (plan *p; (p = aw_map_next(&s->plans, &cursor));) {
        aw_timer_stop(&p->timer);
        akis_watch_stop(s->engine, &p->scheduled.watch);
    }
    aw_map_free(&s->plans);
    aw_arena_free(&s->arena);
}

int akis_run_schedules(void *arg)
{
    akis_engine *engine = arg;
    int64_t up_since_ns = aw_now_ns() - (engine->cluster ? OVERLAP_MS * INT64_C(1000000) : 0);
    scheduler s = {engine, up_since_ns, clock_skew_ms(), .scope = aw_scope_new()};
    uint64_t followed = UINT64_MAX, resumptions = engine->resumptions;
    while (!aw_canceled()) {
        if (followed != engine->publications) {
            followed = engine->publications;
            follow_catalog(&s);
        }
        if (resumptions != engine->resumptions) {
            resumptions = engine->resumptions;
            follow_departure(&s);
        }
        check_clock(&s);
        int64_t idle_ms = !find_workers(&s) ? RETRY_MS
                          : s.any_schedule  ? CLOCK_CHECK_MS
                                            : AW_FOREVER;
        if (followed == engine->publications && resumptions == engine->resumptions)
            aw_cond_wait(&engine->published, idle_ms);
    }
    close_scheduler(&s);
    return AW_OK;
}
