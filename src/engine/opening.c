/* The first two steps of a hop: merge the request into the data, then take the resource lock and
 * end the children that the transition leaves behind. */
#include "base/log.h"
#include "engine/family/letters.h"
#include "engine/history.h"
#include "engine/scene.h"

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
        akis_doc_replace(delta, nullptr);
    if (rc == AKIS_SCRIPT_FAILED)
        rc = aw_fail(err, AKIS_MAPPING_FAILED, "the mapping of \"%s\" failed: %s",
                     command->transition->key, err->message);
    return rc;
}

static int record(akis_run *run, akis_hop *hop, const akis_scene *scene, aw_error *err)
{
    akis_instance *instance = run->instance;
    const akis_command *command = &hop->command;
    akis_doc *delta = nullptr;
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
    akis_go_to(run, hop, AKIS_STEP_PREPARE);
    return AW_OK;
}

static void arm_timeout(const akis_scene *scene, akis_instance *instance)
{
    const akis_transition *timeout = instance->workflow->special[AKIS_TIMEOUT];
    aw_error cause;
    if (!timeout || instance->timeout_ms || !akis_command_is(&scene->hop->command, AKIS_START) ||
        akis_scene_due(scene, timeout, &instance->timeout_ms, &cause) == AW_OK)
        return;
    akis_log("warning", "instance %s: the timeout's mapping failed, so its duration applies: %s",
             akis_id_text(&instance->id).chars, cause.message);
    akis_scene_due(scene, &(akis_transition){.delay_ms = timeout->delay_ms}, &instance->timeout_ms,
                   nullptr);
}

/* Only a shared transition that stays in the state leaves an open subflow alone. */
static bool ends_subflow(const akis_instance *instance, const akis_transition *transition)
{
    bool stays = !transition->target || transition->target == instance->state;
    return transition->kind != AKIS_UPDATE &&
           !(transition->kind == AKIS_SHARED && stays && transition->trigger != AKIS_SCHEDULED);
}

static bool must_undo(const akis_instance *instance, const akis_command *command)
{
    return instance->debts.called && !akis_command_is(command, AKIS_UPDATE);
}

/* What a transition needs before its tasks: its lock, and its children out of the way. */
static int prepare(akis_run *run, akis_hop *hop, const akis_scene *scene, aw_error *err)
{
    akis_instance *instance = run->instance;
    const akis_command *command = &hop->command;
    if (akis_command_is(command, AKIS_UPDATE) && instance->branch.open) {
        akis_go_to(run, hop, AKIS_STEP_DONE);
        return AW_OK;
    }
    arm_timeout(scene, instance);
    bool ends_all = hop->completes || akis_command_is(command, AKIS_TIMEOUT);
    bool cancels = akis_command_is(command, AKIS_CANCEL) || akis_command_is(command, AKIS_ABANDON);
    bool undoes = cancels || akis_command_is(command, AKIS_TIMEOUT) || instance->debts.called;
    int rc =
        command->transition->lock && !hop->by_boundary ? akis_work_lock(run, scene, err) : AW_OK;
    if (rc == AW_OK && ends_subflow(instance, command->transition))
        rc = akis_end_children(run, hop, ends_all, undoes, err);
    if (rc != AW_OK)
        return rc;
    if (!akis_command_is(command, AKIS_UPDATE))
        instance->pause = (akis_pause){};
    instance->canceled |= cancels;
    instance->debts.called |= undoes && instance->workflow->compensates;
    akis_go_to(run, hop, must_undo(instance, command) ? AKIS_STEP_UNDO : AKIS_STEP_EXECUTE);
    return AW_OK;
}

int akis_take_first_step(akis_run *run, aw_error *err)
{
    akis_hop *hop = run->instance->hop;
    akis_scene scene = akis_scene_of(run, hop);
    scene.run = nullptr; /* Nothing may be committed while the request can still be refused. */
    int rc = record(run, hop, &scene, err);
    if (rc == AW_OK)
        arm_timeout(&scene, run->instance);
    if (rc == AW_OK && akis_may_reject(hop->command.transition))
        rc = prepare(run, hop, &scene, err);
    return rc;
}

int akis_step_record(akis_run *run, akis_hop *hop)
{
    aw_error err;
    akis_scene scene = akis_scene_of(run, hop);
    int rc = record(run, hop, &scene, &err);
    return rc == AW_OK ? rc : akis_fail_hop(run, hop, rc, &err);
}

int akis_step_prepare(akis_run *run, akis_hop *hop)
{
    aw_error err;
    akis_scene scene = akis_scene_of(run, hop);
    int rc = prepare(run, hop, &scene, &err);
    /* It is too late to leave no instance, or to stay as it was. */
    bool must_go_on =
        akis_command_is(&hop->command, AKIS_START) || must_undo(run->instance, &hop->command);
    if (rc == AKIS_LEASE_REFUSED && must_go_on)
        return akis_fail_hop(run, hop, rc, &err);
    if (rc == AKIS_LEASE_REFUSED) { /* There is no caller to refuse, so it stays where it is. */
        akis_record_overtaken(run, hop, "resourceLock");
        bool arms = hop->depth > 0 && !run->instance->timer_count;
        akis_go_to(run, hop, arms ? AKIS_STEP_SCHEDULE : AKIS_STEP_DONE);
        return AW_OK;
    }
    if (rc != AKIS_LEASE_LOST)
        return rc == AW_OK ? rc : akis_fail_hop(run, hop, rc, &err);
    akis_error_kind kind = akis_error_kind_of(rc);
    akis_incident incident = {err.message, kind.code, "Pipeline", .status_code = kind.http_status};
    incident.ruling = akis_rule_on(run->instance, &incident);
    return akis_reroute(run, hop, &incident);
}
