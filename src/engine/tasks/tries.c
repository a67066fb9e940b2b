/* Whether a task that failed is tried again, and when. */
#include "engine/tasks/tries.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>

/* Retry-After is obeyed this far, or as far as the policy itself would go. */
enum { MAX_RETRY_AFTER_MS = 24 * 3600 * 1000 };

/* A server may fail after it has acted. Only a 503 says that it has not begun. A fan-out as a whole
 * would send every item that has failed, however it did. */
static bool is_risky(const akis_scene *scene)
{
    if (scene->entry->type == &akis_fan_out_task)
        return scene->attempt->tries.once;
    int64_t status = scene->attempt->failure_status;
    return scene->entry->at_most_once && akis_entry_calls(scene->entry) && status >= 500 &&
           status != 503;
}

static akis_ruling rule(const akis_scene *scene, bool may_retry)
{
    const akis_attempt *attempt = scene->attempt;
    bool stands_alone = !scene->run || scene->item || scene->hop->step == AKIS_STEP_UNDO;
    const akis_instance *instance = stands_alone ? nullptr : scene->instance;
    akis_failure failure = {attempt->failure_code, attempt->failure_type, attempt->failure_status,
                            akis_is_unknown(attempt), is_risky(scene)};
    if (scene->item && failure.is_unknown) /* That is the whole fan-out's failure. */
        return (akis_ruling){};
    return akis_boundaries_rule(
        scene->entry->boundary, instance ? instance->state->boundary : nullptr,
        instance ? instance->workflow->boundary : nullptr, &failure, may_retry);
}

static void check_delay(akis_attempt *attempt, const akis_retry_policy *policy, int64_t longest_ms)
{
    if (longest_ms == AW_FOREVER)
        longest_ms = policy->max_ms > MAX_RETRY_AFTER_MS ? policy->max_ms : MAX_RETRY_AFTER_MS;
    int64_t backoff_ms = akis_backoff_ms(policy, attempt->tries.retries, 0.5);
    bool asked = attempt->retry_after_ms > backoff_ms;
    int64_t delay_ms = asked ? attempt->retry_after_ms : backoff_ms;
    if (delay_ms <= longest_ms)
        return;
    char reason[128];
    snprintf(reason, sizeof reason, "%s asks for %" PRId64 " s, and the limit is %" PRId64 " s",
             asked ? "Retry-After" : "the policy", delay_ms / 1000, longest_ms / 1000);
    akis_attempt_fail(attempt, nullptr, "not retried, because ", reason);
    attempt->cannot_wait = true;
}

akis_ruling akis_judge(const akis_scene *scene, int64_t longest_ms)
{
    akis_attempt *attempt = scene->attempt;
    akis_ruling ruling = rule(scene, !attempt->cannot_wait);
    if (ruling.action != AKIS_RETRY)
        return ruling;
    if (attempt->tries.retries >= ruling.retry->max_retries)
        return rule(scene, false);
    check_delay(attempt, ruling.retry, longest_ms);
    return attempt->cannot_wait ? rule(scene, false) : ruling;
}

void akis_log_ruling(const akis_scene *scene, const akis_ruling *ruling)
{
    if (ruling->logs)
        akis_log("warning", "%s %s: the task \"%s\" failed: %s: %s",
                 scene->run ? "instance" : "function",
                 scene->run ? akis_id_text(&scene->run->id).chars : akis_scene_owner(scene)->key,
                 scene->entry->key, scene->attempt->failure_code, scene->attempt->failure);
}

void akis_schedule_retry(const akis_scene *scene, const akis_ruling *ruling)
{
    akis_attempt *attempt = scene->attempt;
    uint32_t random;
    scene->engine->env.randomize(&random, sizeof random);
    int64_t delay_ms =
        akis_backoff_ms(ruling->retry, attempt->tries.retries, random / (double)UINT32_MAX);
    if (delay_ms < attempt->retry_after_ms)
        delay_ms = attempt->retry_after_ms;
    akis_attempt_postpone(attempt, attempt->ended_ms + delay_ms);
}

int akis_await_retry(const akis_attempt *attempt)
{
    for (int64_t left_ms; (left_ms = attempt->tries.due_ms - aw_wall_ms()) > 0;) {
        if (aw_sleep(left_ms) != AW_OK)
            break;
    }
    return aw_canceled();
}
