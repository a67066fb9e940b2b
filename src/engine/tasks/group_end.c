/* Results are merged in the order of the definition, so the outcome does not depend on which task
 * was quicker. A group that does not get through keeps its attempts, for a retry by hand. */
#include "base/log.h"
#include "engine/history.h"
#include "engine/tasks/batch.h"
#include "engine/tasks/effect.h"
#include "engine/tasks/group.h"

/* vNext's code for an input handler's failure that an Abort rule took. */
#define ABORTED_CODE "Task:400002"

akis_scene akis_member_scene(akis_group *group, size_t index)
{
    akis_hop *hop = group->hop;
    akis_scene scene = akis_scene_of(group->run, hop);
    scene.index = hop->group + index;
    scene.entry = &akis_hop_tasks(scene.instance, hop).entries[scene.index];
    scene.attempt = &hop->tasks.attempts[index];
    scene.held_bytes = &group->held_bytes;
    return scene;
}

/* An output that the data cannot take fails its task. Returns whether it made a new version. */
static bool merge_output(const akis_scene *scene)
{
    akis_attempt *attempt = scene->attempt;
    aw_error err;
    bool written;
    akis_keep_result(scene->entry, attempt);
    if (akis_write_data(scene->run, attempt->output, AKIS_BUMP_PATCH, &written, &err) != AW_OK) {
        akis_attempt_fail(attempt, aw_strdup(akis_error_kind_of(err.status).code),
                          "then its output was refused: ", err.message);
        akis_doc_replace(&attempt->output, nullptr);
    }
    return written;
}

static void record(const akis_scene *scene, const akis_ruling *ruling, bool written)
{
    const akis_attempt *attempt = scene->attempt;
    bool may_have_sent = attempt->request || (attempt->has_fetched && !attempt->tries.once);
    if (attempt->ended_ms || may_have_sent)
        akis_record_task(scene->run, scene->hop, scene->entry, attempt, written);
    akis_log_ruling(scene, ruling);
}

void akis_set_back(const akis_scene *scene, const akis_ruling *ruling)
{
    akis_seal(scene->run);
    record(scene, ruling, merge_output(scene));
    akis_schedule_retry(scene, ruling);
    akis_unseal(scene->run);
}

static akis_incident incident_of(const akis_scene *scene, const akis_ruling *ruling)
{
    const akis_attempt *attempt = scene->attempt;
    akis_value *metadata = akis_get(akis_doc_await_root(attempt->response), "metadata");
    bool unknown = akis_is_unknown(attempt);
    bool aborts_unsent =
        ruling->level && ruling->action == AKIS_ABORT && !attempt->response && !unknown;
    return (akis_incident){
        .message = attempt->failure,
        .code = aborts_unsent ? ABORTED_CODE : attempt->failure_code,
        .layer = unknown || akis_get(metadata, "ExceptionType") ? "Transport" : "Task",
        .task = scene->entry->key,
        .status_code = attempt->failure_status,
        .retries = attempt->tries.retries,
        .ruling = *ruling,
    };
}

/* The first failure that stops the group decides what follows. An unknown outcome leaves an
 * incident even if it decides nothing. */
static int report_failure(const akis_group *group, const akis_scene *scene,
                          const akis_ruling *ruling, int rc)
{
    bool unknown = akis_is_unknown(scene->attempt);
    bool decides = rc == AW_OK && akis_ruling_stops(ruling) && unknown == group->doubts;
    if (!decides && !unknown)
        return rc;
    akis_incident incident = incident_of(scene, rc == AW_OK ? ruling : &(akis_ruling){});
    if (unknown)
        akis_log("warning", "instance %s: the outcome of the task \"%s\" is unknown",
                 akis_id_text(&group->run->id).chars, incident.task);
    if (decides)
        return akis_reroute(group->run, group->hop, &incident);
    akis_open_incident(group->run, group->hop, &incident);
    return rc;
}

int akis_require_settled(akis_group *group)
{
    for (size_t i = 0; i < group->hop->tasks.attempt_count; i++) {
        const akis_attempt *attempt = &group->hop->tasks.attempts[i];
        if (attempt->standing != AKIS_TASK_GIVEN_UP || !akis_is_unknown(attempt))
            continue;
        akis_scene scene = akis_member_scene(group, i);
        akis_incident incident = incident_of(&scene, &(akis_ruling){});
        return akis_fault_with(group->run, group->hop, &incident);
    }
    return AW_OK;
}

/* Keeps only what a retry by hand needs. A request may hold the caller's headers, and secrets. */
static void shelve(const akis_scene *scene, akis_hop *hop, bool done)
{
    akis_attempt *attempt = scene->attempt;
    if (done && attempt->response && hop->step != AKIS_STEP_UNDO)
        akis_add_response(&hop->tasks, scene->entry->slot, attempt->response, nullptr);
    if (attempt->ended_ms && (done || !akis_needs_response(attempt)))
        akis_doc_replace(&attempt->response, nullptr);
    akis_doc_replace(&attempt->request, nullptr);
    akis_doc_replace(&attempt->output, nullptr);
    attempt->standing = done ? AKIS_TASK_DONE : AKIS_TASK_GIVEN_UP;
}

/* False if the task is to be tried again, and those after it must wait for that. */
static bool end_task(akis_group *group, size_t index, int *rc)
{
    akis_scene scene = akis_member_scene(group, index);
    const akis_attempt *attempt = scene.attempt;
    bool written = merge_output(&scene);
    akis_ruling ruling = attempt->failure ? akis_judge(&scene, AW_FOREVER) : (akis_ruling){};
    record(&scene, &ruling, written);
    if (*rc == AW_OK && ruling.action == AKIS_RETRY && !group->doomed) {
        akis_schedule_retry(&scene, &ruling);
        return false;
    }
    if (attempt->failure)
        *rc = report_failure(group, &scene, &ruling, *rc);
    shelve(&scene, group->hop,
           attempt->failure ? akis_ruling_excuses(&ruling) : attempt->ended_ms != 0);
    return true;
}

/* Another task's boundary might lead back to one that is in doubt, and send it again. */
static void find_doubts(akis_group *group)
{
    for (size_t i = 0; i < group->hop->tasks.attempt_count; i++) {
        const akis_attempt *attempt = &group->hop->tasks.attempts[i];
        if (attempt->standing != AKIS_TASK_OPEN || !akis_is_unknown(attempt))
            continue;
        akis_scene scene = akis_member_scene(group, i);
        akis_fail_if_unknown(scene.entry, scene.attempt);
        akis_ruling ruling = akis_judge(&scene, AW_FOREVER);
        group->doubts |= akis_ruling_stops(&ruling);
    }
    group->doomed |= group->doubts;
}

int akis_end_group(akis_group *group, int rc)
{
    akis_progress *tasks = &group->hop->tasks;
    bool all_ended = true;
    akis_seal(group->run);
    find_doubts(group);
    for (size_t i = 0; all_ended && i < tasks->attempt_count; i++)
        all_ended = tasks->attempts[i].standing != AKIS_TASK_OPEN || end_task(group, i, &rc);
    if (all_ended && rc == AW_OK) {
        akis_owe(group->run, group->hop);
        group->hop->group += tasks->attempt_count;
        akis_drop_attempts(tasks);
    }
    akis_unseal(group->run);
    return rc;
}

void akis_abandon_group(akis_run *run, akis_hop *hop)
{
    if (hop->tasks.attempts)
        akis_end_group(&(akis_group){run, .hop = hop}, AKIS_HOP_FAILED);
    if (run->instance->status == AKIS_FAULTED)
        akis_shelve_journal(run);
}
