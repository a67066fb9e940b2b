/* The steps of one hop: record the request, run the transition's tasks, leave the state, enter the
 * next, and then pause, go on by an automatic transition, arm timers or finish. */
#include "base/log.h"
#include "engine/history.h"
#include "engine/scene.h"
#include "json/merge.h"

#include <inttypes.h>

enum { MAX_PENDING_HISTORY_BYTES = 16 << 20 };

int akis_merge_data(const akis_engine *engine, const akis_instance *instance, akis_doc *delta,
                    akis_doc **merged, aw_error *err)
{
    size_t limit = (size_t)engine->env.limits->data_bytes;
    akis_doc *base = akis_doc_ref(instance->data);
    aw_scope *aside = akis_step_aside(akis_doc_size(base) + akis_doc_size(delta));
    akis_doc *doc = akis_merge(base, akis_doc_root(delta), AKIS_NULL_IS_STORED);
    if (aw_str_equal(akis_doc_text(doc), akis_doc_text(base)))
        akis_doc_replace(&doc, akis_doc_ref(base));
    akis_doc_unref(base);
    akis_step_back(aside);
    if (akis_doc_size(doc) <= limit) {
        *merged = doc;
        return AW_OK;
    }
    akis_doc_unref(doc);
    return aw_fail(err, AKIS_TOO_LARGE, "the instance's data would exceed the limit of %zu bytes",
                   limit);
}

int akis_write_data(akis_run *run, akis_doc *delta, akis_bump bump, bool *written, aw_error *err)
{
    akis_instance *instance = run->instance;
    akis_doc *merged = NULL;
    int rc = delta ? akis_merge_data(run->engine, instance, delta, &merged, err) : AW_OK;
    *written = merged && merged != instance->data;
    if (!*written) {
        akis_doc_unref(merged);
        return rc;
    }

    if (instance->writes++ == 0)
        bump = AKIS_BUMP_MAJOR;
    for (size_t i = 0, bumped = AKIS_BUMP_MAJOR - bump; i < AW_COUNT(instance->version); i++)
        instance->version[i] = i > bumped ? 0 : instance->version[i] + (i == bumped);
    akis_doc_replace(&instance->data, merged);
    run->pending.data_changed = true;
    return AW_OK;
}

akis_hop *akis_begin_hop(akis_run *run, akis_command *command)
{
    akis_instance *instance = run->instance;
    akis_hop *hop = akis_hop_new(instance, command);
    if (akis_command_is(&hop->command, AKIS_TIMEOUT))
        instance->timeout_ms = 0;
    if (!hop->command.transition) {
        hop->step = AKIS_STEP_CHOOSE;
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
    if (!akis_command_is(command, AKIS_UPDATE))
        instance->pause = (akis_pause){0};
    go_to(run, hop, AKIS_STEP_EXECUTE);
    return AW_OK;
}

int akis_prepare_start(akis_run *run, aw_error *err)
{
    akis_instance *instance = run->instance;
    const akis_transition *timeout = instance->workflow->special[AKIS_TIMEOUT];
    akis_scene scene = akis_scene_of(run, instance->hop);
    scene.run = NULL; /* Nothing may be committed while the start can still be refused. */
    int rc = record(run, instance->hop, &scene, err);
    if (rc != AW_OK || !timeout)
        return rc;

    aw_error cause;
    if (akis_scene_due(&scene, timeout, &instance->timeout_ms, &cause) != AW_OK) {
        akis_log("warning",
                 "instance %s: the timeout's mapping failed, so its duration applies: %s",
                 akis_id_text(&run->id).chars, cause.message);
        akis_scene_due(&scene, &(akis_transition){.delay_ms = timeout->delay_ms},
                       &instance->timeout_ms, NULL);
    }
    return AW_OK;
}

static int step_record(akis_run *run, akis_hop *hop)
{
    aw_error err;
    akis_scene scene = akis_scene_of(run, hop);
    int rc = record(run, hop, &scene, &err);
    return rc == AW_OK ? rc : akis_fail_hop(run, hop, rc, &err);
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
    bool pauses = poll && poll->terminate;
    if (pauses) {
        run->instance->pause =
            (akis_pause){hop->number, aw_wall_ms() + poll->fallback_seconds * 1000, hop->completes};
        hop->completes = false;
    }
    go_to(run, hop, pauses ? AKIS_STEP_DONE : AKIS_STEP_CHOOSE);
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
    bool arms = !*chosen && !hop->completes && !akis_command_is(&hop->command, AKIS_UPDATE);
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
    if (hop->step == AKIS_STEP_RECORD)
        return step_record(run, hop);
    if (hop->step == AKIS_STEP_SCHEDULE)
        return step_schedule(run, hop);

    /* An update is interrupted only while it waits for calls, and a group that a crash left half
     * done attends to arrivals itself. */
    bool attends = !hop->attempts && !akis_command_is(&hop->command, AKIS_UPDATE);
    int rc = attends ? akis_attend(run, hop) : AW_OK;
    if (rc == AW_OK && run->pending.history.size > MAX_PENDING_HISTORY_BYTES)
        rc = akis_commit(run);
    if (rc != AW_OK)
        return rc;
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
    if (hop->completes)
        run->instance->ending = AKIS_COMPLETED;
    *slot = NULL;
    if (chosen) {
        *slot = akis_begin_hop(
            run, &(akis_command){chosen, .origin = akis_doc_ref(hop->command.origin)});
        (*slot)->depth = hop->depth + 1;
    }
    akis_hop_free(hop);
    return AW_OK;
}
