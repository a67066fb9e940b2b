/* One try of a task: shape the request, have it sent, and end the try with the result. */
#include "base/text.h"
#include "engine/cluster/membership.h"
#include "engine/notifications/notification.h"
#include "engine/tasks/batch.h"
#include "engine/tasks/effect.h"
#include "json/merge.h"
#include "json/write.h"

/* A hop's requests and responses are all in memory, and may have to go in one commit. */
enum { MAX_HELD_BYTES = 256 << 20 };

/* Counts `bytes` in place of what the attempt held before. */
static int make_room(const akis_scene *scene, size_t bytes, aw_error *err)
{
    size_t total = *scene->held_bytes - scene->attempt->held_bytes + bytes;
    if (total > MAX_HELD_BYTES)
        return aw_fail(err, AKIS_SCRIPT_FAILED,
                       "the requests and responses of one %s exceed the limit of %d bytes",
                       scene->item  ? "fan-out"
                       : scene->run ? "transition"
                                    : "function",
                       MAX_HELD_BYTES);
    *scene->held_bytes = total;
    scene->attempt->held_bytes = bytes;
    return AW_OK;
}

/* `value` is part of a document of `bytes`. */
static void merge_member(akis_doc **request, const char *name, akis_value *value, size_t bytes)
{
    aw_scope *aside = akis_step_aside(akis_doc_size(*request) + bytes);
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_value(&out, name, value);
    akis_end_object(&out);
    akis_doc *delta = akis_doc_take(&out);
    akis_doc_replace(request, akis_merge_docs(*request, delta, AKIS_NULL_IS_STORED));
    akis_doc_unref(delta);
    akis_step_back(aside);
}

/* The member that carries what it sends, or null. */
static const char *payload_of(const akis_task_type *type)
{
    if (akis_word_index(type->members, AW_STR("body")) >= 0)
        return "body";
    return akis_word_index(type->members, AW_STR("data")) >= 0 ? "data" : nullptr;
}

static int run_input_handler(akis_scene *scene, akis_doc **request, aw_error *err)
{
    const akis_entry *entry = scene->entry;
    akis_handler handler = scene->item ? AKIS_ITEM_INPUT_HANDLER : AKIS_INPUT_HANDLER;
    if (!akis_exports(entry->mapping, handler)) {
        const char *payload = scene->item ? payload_of(entry->type) : nullptr;
        if (payload)
            merge_member(request, payload, scene->item->value, scene->item->bytes);
        return AW_OK;
    }
    akis_doc *shaped = nullptr;
    scene->task = *request;
    int rc = akis_scene_call(scene, entry->mapping, handler, &shaped, err);
    scene->task = nullptr;
    akis_doc_replace(request, shaped);
    return rc;
}

/* A key that is blank leaves the one that the request has. */
static int run_key_script(const akis_scene *scene, akis_doc **request, aw_error *err)
{
    if (!scene->entry->key_script)
        return AW_OK;
    akis_doc *result = nullptr;
    int rc = akis_scene_call(scene, scene->entry->key_script, AKIS_HANDLER, &result, err);
    akis_value *key = akis_doc_root(result);
    if (aw_str_trim(akis_value_str(key)).size)
        merge_member(request, "key", key, akis_doc_size(result));
    else if (key && !yyjson_is_str(key) && !yyjson_is_null(key))
        rc = aw_fail(err, AKIS_SCRIPT_FAILED, "the cache's key must be a string, not %s",
                     akis_value_kind(key));
    akis_doc_unref(result);
    return rc;
}

/* The caller releases `*request`, after a failure too. */
static int shape(akis_scene *scene, akis_doc **request, aw_error *err)
{
    if (akis_settings_fill(scene->engine->env.settings, scene->entry->config, request, err) !=
        AW_OK)
        return AKIS_SCRIPT_FAILED;
    return run_input_handler(scene, request, err)
               ?: run_key_script(scene, request, err)
               ?: make_room(scene, akis_doc_size(*request), err);
}

typedef struct {
    akis_scene *scene;
    akis_attempt *result;
} trial;

/* With the response that the attempt has, or else with the news that there will never be one. */
static int conclude_again(void *arg)
{
    const trial *t = arg;
    akis_attempt *attempt = t->scene->attempt;
    if (!attempt->response)
        attempt->tries.effect = AKIS_MAYBE_EFFECT;
    akis_doc *response =
        akis_doc_ref(attempt->response) ?: akis_unknown_response(t->scene->entry, nullptr);
    return akis_conclude(t->scene, response, t->result);
}

static int notify(const trial *t, akis_doc *request)
{
    akis_doc *response = nullptr;
    int rc = akis_run_notification(t->scene, request, &response);
    return rc ?: akis_conclude(t->scene, akis_weigh(t->scene, response), t->result);
}

static int begin_afresh(void *arg)
{
    const trial *t = arg;
    akis_doc *request = nullptr;
    aw_error err;
    int rc = shape(t->scene, &request, &err);
    if (rc == AKIS_SCRIPT_FAILED) {
        akis_blame_script(t->scene, &err, t->result);
        rc = AW_OK;
    } else if (rc == AW_OK && t->scene->entry->type == &akis_notification_task) {
        rc = notify(t, request);
    } else if (rc == AW_OK) {
        rc = akis_entry_calls(t->scene->entry) ? akis_send_request(t->scene, request, t->result)
                                               : akis_conclude(t->scene, nullptr, t->result);
    }
    akis_doc_unref(request);
    return rc;
}

/* What could not be undone is not done. */
static bool owes_too_much(const akis_scene *scene, akis_attempt *result)
{
    if (!scene->entry->compensation || scene->instance->debts.count < AKIS_MAX_DEBTS)
        return false;
    result->failure = aw_format("the instance has reached the limit of %d tasks that wait to be "
                                "compensated",
                                AKIS_MAX_DEBTS);
    result->failure_code = aw_strdup("Limit:Compensations");
    return true;
}

/* Fills `result`. The attempt gets no more than the request, the response and what is known of the
 * effect, so it can be committed meanwhile. */
static int perform(akis_scene *scene, akis_attempt *result)
{
    const akis_attempt *attempt = scene->attempt;
    trial t = {scene, result};
    if (attempt->response || (scene->entry->at_most_once && attempt->tries.effect))
        return akis_escort(scene, conclude_again, &t);
    if (attempt->request)
        return akis_send_request(scene, attempt->request, result);
    if (owes_too_much(scene, result))
        return AW_OK;
    if (akis_entry_calls(scene->entry) || !akis_is_careful(scene))
        return begin_afresh(&t);
    akis_look_for_enders(scene->run);
    return aw_canceled() ?: akis_escort(scene, begin_afresh, &t);
}

/* Passes on what must outlast the try. */
static void hand_down(akis_attempt *attempt, akis_attempt *result)
{
    akis_doubt_sendings(attempt);
    result->started_ms = attempt->started_ms;
    result->held_bytes = attempt->held_bytes;
    result->tries = attempt->tries;
    result->kept_response = akis_doc_ref(attempt->kept_response);
    result->kept_output = akis_doc_ref(attempt->kept_output);
    if (!result->response && akis_needs_response(attempt))
        result->response = akis_doc_ref(attempt->response);
}

void akis_end_try(const akis_scene *scene, akis_attempt *result)
{
    akis_attempt *attempt = scene->attempt;
    aw_error err;
    if (make_room(scene, akis_attempt_size(result), &err) != AW_OK) {
        akis_attempt_free(result);
        *result = (akis_attempt){};
        akis_blame_script(scene, &err, result);
    }
    hand_down(attempt, result);
    result->ended_ms = aw_wall_ms();
    akis_fail_if_unknown(scene->entry, result);
    result->tries.refused |= result->failure_status / 100 == 4;
    if (scene->run) {
        scene->run->pending.has_result |= attempt->request || attempt->has_fetched;
        scene->run->pending.progressed = true;
    }
    akis_attempt_free(attempt);
    *attempt = *result;
}

int akis_try_task(const akis_scene *scene)
{
    /* Fetches are not journalled, so a script that was cut short may have made some. */
    akis_attempt *attempt = scene->attempt;
    const akis_program *mapping = scene->entry->mapping;
    attempt->has_fetched = attempt->started_ms && mapping && mapping->waits;
    attempt->started_ms = attempt->started_ms ?: aw_wall_ms();
    attempt->tries.due_ms = 0;
    attempt->tries.once = (scene->entry->inner ?: scene->entry)->at_most_once;
    akis_doubt_sendings(attempt);

    akis_error_name thrown;
    thrown.chars[0] = '\0';
    akis_scene own = *scene;
    own.thrown = &thrown;
    akis_attempt result = {};
    int rc = perform(&own, &result);
    if (rc == AW_OK)
        akis_end_try(scene, &result);
    else
        akis_attempt_free(&result);
    return rc;
}
