/* One try of a task: shape the request, commit it, and make the call. */
#include "base/text.h"
#include "engine/tasks/batch.h"
#include "json/merge.h"
#include "json/write.h"

/* A hop's requests and responses are part of one record, which the store must be able to hold. */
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
    aw_buf out = {0};
    akis_begin_object(&out, NULL);
    akis_put_value(&out, name, value);
    akis_end_object(&out);
    akis_doc *delta = akis_doc_take(&out);
    akis_doc_replace(request, akis_merge(*request, akis_doc_root(delta), AKIS_NULL_IS_STORED));
    akis_doc_unref(delta);
    akis_step_back(aside);
}

static int run_input_handler(akis_scene *scene, akis_doc **request, aw_error *err)
{
    const akis_entry *entry = scene->entry;
    akis_handler handler = scene->item ? AKIS_ITEM_INPUT_HANDLER : AKIS_INPUT_HANDLER;
    if (!akis_exports(entry->mapping, handler)) {
        if (scene->item && akis_word_index(entry->type->members, AW_STR("body")) >= 0)
            merge_member(request, "body", scene->item->value, scene->item->bytes);
        return AW_OK;
    }
    akis_doc *shaped = NULL;
    scene->task = *request;
    int rc = akis_scene_call(scene, entry->mapping, handler, &shaped, err);
    scene->task = NULL;
    akis_doc_replace(request, shaped);
    return rc;
}

/* A key that is blank leaves the one that the request has. */
static int run_key_script(const akis_scene *scene, akis_doc **request, aw_error *err)
{
    if (!scene->entry->key_script)
        return AW_OK;
    akis_doc *result = NULL;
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

/* Fills `result`. The attempt gets no more than the request and the response, so it can be
 * committed meanwhile. */
static int perform(akis_scene *scene, akis_attempt *result)
{
    akis_attempt *attempt = scene->attempt;
    if (attempt->response)
        return akis_conclude(scene, akis_doc_ref(attempt->response), result);
    if (attempt->request)
        return akis_send_request(scene, attempt->request, result);

    akis_doc *request = NULL;
    aw_error err;
    int rc = shape(scene, &request, &err);
    if (rc == AW_OK && akis_entry_calls(scene->entry)) {
        rc = akis_send_request(scene, request, result);
        akis_doc_unref(request);
        return rc;
    }
    akis_doc_unref(request);
    if (rc != AKIS_SCRIPT_FAILED)
        return rc ?: akis_conclude(scene, NULL, result);
    akis_blame_script(scene, &err, result);
    return AW_OK;
}

void akis_end_try(const akis_scene *scene, akis_attempt *result)
{
    akis_attempt *attempt = scene->attempt;
    aw_error err;
    if (make_room(scene, akis_attempt_size(result), &err) != AW_OK) {
        akis_attempt_free(result);
        *result = (akis_attempt){0};
        akis_blame_script(scene, &err, result);
    }
    result->started_ms = attempt->started_ms;
    result->ended_ms = aw_wall_ms();
    result->held_bytes = attempt->held_bytes;
    result->tries = attempt->tries;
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

    akis_error_name thrown;
    thrown.chars[0] = '\0';
    akis_scene own = *scene;
    own.thrown = &thrown;
    akis_attempt result = {0};
    int rc = perform(&own, &result);
    if (rc == AW_OK)
        akis_end_try(scene, &result);
    else
        akis_attempt_free(&result);
    return rc;
}
