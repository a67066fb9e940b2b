/* The steps of one hop: record the request, run the transition's tasks, leave the state, enter the
 * next, and then pause, start a subflow, go on by an automatic transition, arm timers or finish. */
#include "base/log.h"
#include "engine/history.h"
#include "engine/letters.h"
#include "engine/scene.h"

#include <inttypes.h>

enum { MAX_PENDING_HISTORY_BYTES = 16 << 20 };

akis_hop *akis_begin_hop(akis_run *run, akis_command *command)
{
    akis_instance *instance = run->instance;
    akis_hop *hop = akis_hop_new(instance, command);
    if (akis_command_is(&hop->command, AKIS_TIMEOUT))
        instance->timeout_ms = 0;
    if (hop->command.notice)
        hop->step = AKIS_STEP_NOTICE;
    if (hop->command.pause) {
        hop->step = AKIS_STEP_SUBFLOW;
        hop->completes = instance->pause.completes;
        instance->pause = (akis_pause){0};
    }
    return hop;
}

static void go_to(akis_run *run, akis_hop *hop, akis_step step)
{
    hop->step = step;
    hop->group = step == AKIS_STEP_EXIT ? hop->exits_done : 0;
    run->pending.progressed = true;
}

static int map_payload(const akis_scene *scene, akis_doc **delta, aw_error *err)
{
    const akis_command *command = &scene->hop->command;
    if (!command->transition->mapping) {
        *delta = akis_doc_ref(command->payload);
        return AW_OK;
    }
    int rc = akis_scene_call(scene, command->transition->mapping, AKIS_HANDLER, delta, err);
    akis_value *value = akis_doc_root(*delta);
    if (value && !yyjson_is_obj(value) && !yyjson_is_null(value))
        rc = aw_fail(err, AKIS_SCRIPT_FAILED, "it returned %s, not an object",
                     akis_value_kind(value));
    if (!yyjson_is_obj(value))
        akis_doc_replace(delta, NULL);
    if (rc == AKIS_SCRIPT_FAILED)
        rc = aw_fail(err, AKIS_MAPPING_FAILED, "the mapping of \"%s\" failed: %s",
                     command->transition->key, err->message);
    return rc;
}

static int record(akis_run *run, akis_hop *hop, const akis_scene *scene, aw_error *err)
{
    akis_instance *instance = run->instance;
    const akis_command *command = &hop->command;
    akis_doc *delta = NULL;
    bool written = false;
    int rc = map_payload(scene, &delta, err);
    akis_seal(run);
    rc = rc ?: akis_write_data(run, delta, command->transition->bump, &written, err);
    if (rc == AW_OK)
        akis_record_hop(run, hop, delta, written);
    akis_unseal(run);
    akis_doc_unref(delta);
    if (rc != AW_OK)
        return rc;

    if (command->tags)
        akis_doc_replace(&instance->tags, akis_doc_ref(command->tags));
    if (command->stage) {
        free(instance->stage);
        instance->stage = aw_strdup(command->stage);
    }
    if (command->origin && hop->depth == 0)
        akis_actor_set(&instance->modifier, command->origin);
    if (command->origin && hop->depth == 0 && command->transition->trigger == AKIS_MANUAL)
        akis_actor_set(&instance->previous, command->origin);
    go_to(run, hop, AKIS_STEP_PREPARE);
    return AW_OK;
}

static void arm_timeout(const akis_scene *scene, akis_instance *instance)
{
    const akis_transition *timeout = instance->workflow->special[AKIS_TIMEOUT];
    aw_error cause;
    if (!timeout || akis_scene_due(scene, timeout, &instance->timeout_ms, &cause) == AW_OK)
        return;
    akis_log("warning", "instance %s: the timeout's mapping failed, so its duration applies: %s",
             akis_id_text(&instance->id).chars, cause.message);
    akis_scene_due(scene, &(akis_transition){.delay_ms = timeout->delay_ms}, &instance->timeout_ms,
                   NULL);
}

/* Only a shared transition that stays in the state leaves an open subflow alone. */
static bool ends_subflow(const akis_instance *instance, const akis_transition *transition)
{
    bool stays = !transition->target || transition->target == instance->state;
    return transition->kind != AKIS_UPDATE &&
           !(transition->kind == AKIS_SHARED && stays && transition->trigger != AKIS_SCHEDULED);
}

/* What a transition needs before its tasks: its lock, and its children out of the way. */
static int prepare(akis_run *run, akis_hop *hop, const akis_scene *scene, aw_error *err)
{
    akis_instance *instance = run->instance;
    const akis_command *command = &hop->command;
    if (akis_command_is(command, AKIS_UPDATE) && instance->branch.open) {
        go_to(run, hop, AKIS_STEP_DONE);
        return AW_OK;
    }
    bool ends_all = hop->completes || akis_command_is(command, AKIS_TIMEOUT);
    int rc =
        command->transition->lock && !hop->by_boundary ? akis_work_lock(run, scene, err) : AW_OK;
    if (rc == AW_OK && ends_subflow(instance, command->transition))
        rc = akis_end_children(run, hop, ends_all, err);
    if (rc != AW_OK)
        return rc;
    if (!akis_command_is(command, AKIS_UPDATE))
        instance->pause = (akis_pause){0};
    instance->canceled |=
        akis_command_is(command, AKIS_CANCEL) || akis_command_is(command, AKIS_ABANDON);
    go_to(run, hop, AKIS_STEP_EXECUTE);
    return AW_OK;
}

int akis_take_first_step(akis_run *run, aw_error *err)
{
    akis_hop *hop = run->instance->hop;
    akis_scene scene = akis_scene_of(run, hop);
    scene.run = NULL; /* Nothing may be committed while the request can still be refused. */
    int rc = record(run, hop, &scene, err);
    if (rc == AW_OK && akis_command_is(&hop->command, AKIS_START))
        arm_timeout(&scene, run->instance);
    if (rc == AW_OK && akis_may_reject(hop->command.transition))
        rc = prepare(run, hop, &scene, err);
    return rc;
}

static int step_record(akis_run *run, akis_hop *hop)
{
    aw_error err;
    akis_scene scene = akis_scene_of(run, hop);
    int rc = record(run, hop, &scene, &err);
    return rc == AW_OK ? rc : akis_fail_hop(run, hop, rc, &err);
}

static int step_prepare(akis_run *run, akis_hop *hop)
{
    aw_error err;
    akis_scene scene = akis_scene_of(run, hop);
    int rc = prepare(run, hop, &scene, &err);
    if (rc == AKIS_LEASE_REFUSED) { /* There is no caller to refuse, so it stays where it is. */
        akis_record_overtaken(run, hop, "resourceLock");
        bool arms = hop->depth > 0 && !run->instance->timer_count;
        go_to(run, hop, arms ? AKIS_STEP_SCHEDULE : AKIS_STEP_DONE);
        return AW_OK;
    }
    if (rc != AKIS_LEASE_LOST)
        return rc == AW_OK ? rc : akis_fail_hop(run, hop, rc, &err);
    akis_error_kind kind = akis_error_kind_of(rc);
    akis_incident incident = {err.message, kind.code, "Pipeline", .status_code = kind.http_status};
    incident.ruling = akis_rule_on(run->instance, &incident);
    return akis_reroute(run, hop, &incident);
}

static void change_state(akis_run *run, akis_hop *hop)
{
    akis_instance *instance = run->instance;
    instance->state = hop->command.transition->target ?: instance->state;
    hop->completes |= instance->state->type == AKIS_FINISH;
    if (hop->completes)
        instance->timeout_ms = 0;
    go_to(run, hop, AKIS_STEP_ENTER);
}

static void pause_if_asked(akis_run *run, akis_hop *hop)
{
    const akis_long_poll *poll = run->instance->state->long_poll;
    bool pauses =
        poll && poll->terminate && !run->instance->branch.open && !hop->command.from_parent;
    if (pauses) {
        run->instance->pause =
            (akis_pause){hop->number, aw_wall_ms() + poll->fallback_seconds * 1000, hop->completes};
        hop->completes = false;
    }
    go_to(run, hop, pauses ? AKIS_STEP_DONE : AKIS_STEP_SUBFLOW);
}

static void after_tasks(akis_run *run, akis_hop *hop)
{
    akis_instance *instance = run->instance;
    if (hop->step == AKIS_STEP_ENTER) {
        pause_if_asked(run, hop);
    } else if (hop->step == AKIS_STEP_EXIT) {
        change_state(run, hop);
    } else if (akis_command_is(&hop->command, AKIS_UPDATE)) {
        /* The hop that it runs beside, or the end of the pause, will try the rules. */
        bool later = hop == instance->side || instance->pause.number;
        go_to(run, hop, later ? AKIS_STEP_DONE : AKIS_STEP_CHOOSE);
    } else {
        instance->timer_count = 0;
        go_to(run, hop, AKIS_STEP_EXIT);
    }
}

static int step_subflow(akis_run *run, akis_hop *hop)
{
    const akis_instance *instance = run->instance;
    bool starts = instance->state->subflow && !instance->branch.open && !hop->completes;
    int rc = starts ? akis_start_subflow(run, hop) : AW_OK;
    if (rc == AW_OK)
        go_to(run, hop, instance->branch.open ? AKIS_STEP_SCHEDULE : AKIS_STEP_CHOOSE);
    return rc;
}

static int step_notice(akis_run *run, akis_hop *hop)
{
    int rc = akis_take_notice(run, hop);
    if (rc == AW_OK)
        go_to(run, hop, run->instance->branch.open ? AKIS_STEP_DONE : AKIS_STEP_CHOOSE);
    return rc;
}

static int step_choose(akis_run *run, akis_hop *hop, const akis_transition **chosen)
{
    const akis_state *state = run->instance->state;
    akis_scene scene = akis_scene_of(run, hop);
    aw_error err;
    for (size_t i = 0; i < state->automatic_count && !hop->completes && !*chosen; i++) {
        bool truth;
        int rc = akis_scene_test(&scene, state->automatic[i]->rule, &truth, &err);
        if (rc != AW_OK) {
            aw_error_wrap(&err, "the rule of \"%s\" failed", state->automatic[i]->key);
            return akis_fail_hop(run, hop, rc == AKIS_SCRIPT_FAILED ? AKIS_RULE_FAILED : rc, &err);
        }
        *chosen = truth ? state->automatic[i] : NULL;
    }
    if (*chosen && hop->depth >= run->engine->env.limits->chain) {
        aw_error_set(&err, AKIS_CHAIN_TOO_LONG,
                     "automatic transitions followed each other past the limit of %" PRId64,
                     run->engine->env.limits->chain);
        return akis_fail_hop(run, hop, err.status, &err);
    }
    bool stops = !*chosen && !hop->completes;
    if (stops && run->instance->workflow->forgets) {
        aw_error_set(&err, AKIS_CANNOT_REST, "no rule is true, and without history it cannot wait");
        return akis_fail_hop(run, hop, err.status, &err);
    }
    /* An update and a child's end both find the visit's timers running. */
    bool arms = stops && !akis_command_is(&hop->command, AKIS_UPDATE) && !hop->command.notice;
    go_to(run, hop, arms ? AKIS_STEP_SCHEDULE : AKIS_STEP_DONE);
    return AW_OK;
}

static int step_schedule(akis_run *run, akis_hop *hop)
{
    akis_instance *instance = run->instance;
    akis_scene scene = akis_scene_of(run, hop);
    akis_timer *timers = NULL;
    size_t count = 0, cursor = 0;
    for (const akis_transition *t;
         (t = akis_next_transition(instance->workflow, instance->state, &cursor));) {
        if (t->trigger != AKIS_SCHEDULED)
            continue;
        aw_error err;
        int64_t due_ms;
        int rc = akis_scene_due(&scene, t, &due_ms, &err);
        if (rc != AW_OK) {
            free(timers);
            aw_error_wrap(&err, "the timer of \"%s\" failed", t->key);
            return akis_fail_hop(run, hop, rc, &err);
        }
        akis_timer *place = AW_PUSH(timers, count);
        for (; place > timers && place[-1].due_ms > due_ms; place--)
            *place = place[-1];
        *place = (akis_timer){t, due_ms};
    }
    free(instance->timers);
    instance->timers = timers;
    instance->timer_count = count;
    go_to(run, hop, AKIS_STEP_DONE);
    return AW_OK;
}

static int take_step(akis_run *run, akis_hop *hop, const akis_transition **chosen)
{
    if (hop->reroute)
        return AKIS_HOP_REROUTED;
    if (hop->step == AKIS_STEP_RECORD)
        return step_record(run, hop);
    if (hop->step == AKIS_STEP_PREPARE)
        return step_prepare(run, hop);
    if (hop->step == AKIS_STEP_NOTICE)
        return step_notice(run, hop);
    if (hop->step == AKIS_STEP_SCHEDULE)
        return step_schedule(run, hop);

    /* An update is interrupted only while it waits for calls, and a group that a crash left half
     * done attends to arrivals itself. */
    bool attends = !hop->tasks.attempts && !akis_command_is(&hop->command, AKIS_UPDATE);
    int rc = attends ? akis_attend(run, hop) : AW_OK;
    if (rc == AW_OK && run->pending.history.size > MAX_PENDING_HISTORY_BYTES)
        rc = akis_commit(run);
    if (rc != AW_OK)
        return rc;
    if (hop->step == AKIS_STEP_SUBFLOW)
        return step_subflow(run, hop);
    if (hop->step == AKIS_STEP_CHOOSE)
        return step_choose(run, hop, chosen);
    if (hop->group < akis_hop_tasks(run->instance, hop).count)
        return akis_run_group(run, hop);
    after_tasks(run, hop);
    return AW_OK;
}

int akis_run_hop(akis_run *run, akis_hop **slot)
{
    akis_hop *hop = *slot;
    const akis_transition *chosen = NULL;
    while (hop->step != AKIS_STEP_DONE) {
        int rc = take_step(run, hop, &chosen);
        if (rc != AW_OK)
            return rc;
    }

    akis_record_end(run, hop);
    if (hop != run->instance->side)
        akis_resolve_incidents(run);
    if (hop->completes) {
        run->instance->ending = AKIS_COMPLETED;
        akis_doc_replace(&run->ended_by, akis_doc_ref(hop->command.origin));
    }
    *slot = NULL;
    if (chosen) {
        *slot = akis_begin_hop(
            run, &(akis_command){chosen, .origin = akis_doc_ref(hop->command.origin)});
        (*slot)->depth = hop->depth + 1;
    }
    akis_hop_free(hop);
    return AW_OK;
}
