/* One task: shape the request, commit it, make the call, and work out what to merge. */
#include "engine/scene.h"
#include "json/write.h"

/* vNext's status for a task whose own script failed. */
enum { SCRIPT_FAILURE_STATUS = 500 };

/* A hop's requests and responses are part of one record, which the store must be able to hold. */
enum { MAX_HOP_BYTES = 256 << 20 };

static size_t size_of(const akis_attempt *attempt)
{
    return akis_doc_size(attempt->request) + akis_doc_size(attempt->response) +
           akis_doc_size(attempt->output);
}

static int check_room(const akis_hop *hop, const akis_attempt *addition, aw_error *err)
{
    size_t size = size_of(addition);
    for (size_t i = 0; i < hop->tasks.attempt_count; i++)
        size += size_of(&hop->tasks.attempts[i]);
    for (size_t i = 0; i < hop->tasks.response_count; i++)
        size += akis_doc_size(hop->tasks.responses[i].doc);
    if (size <= MAX_HOP_BYTES)
        return AW_OK;
    return aw_fail(err, AKIS_SCRIPT_FAILED,
                   "the requests and responses of one transition exceed the limit of %d bytes",
                   MAX_HOP_BYTES);
}

static void set_failure(akis_attempt *attempt, const akis_entry *entry, const char *message,
                        const char *detail)
{
    attempt->failure = aw_strdup(message);
    attempt->failure_code =
        aw_format("Task:%s:%s%s%s", entry->type->name, entry->key, detail ? ":" : "", detail ?: "");
}

static int shape(akis_scene *scene, akis_doc **request, aw_error *err)
{
    const akis_entry *entry = scene->entry;
    akis_doc *config = NULL;
    if (akis_settings_fill(scene->engine->env.settings, entry->config, &config, err) != AW_OK)
        return AKIS_SCRIPT_FAILED;
    if (!akis_exports(entry->mapping, AKIS_INPUT_HANDLER)) {
        *request = config;
        return AW_OK;
    }
    scene->task = config;
    int rc = akis_scene_call(scene, entry->mapping, AKIS_INPUT_HANDLER, request, err);
    scene->task = NULL;
    akis_doc_unref(config);
    return rc;
}

static akis_doc *copy_part(const akis_doc *whole, akis_value *part)
{
    aw_scope *aside = akis_step_aside(akis_doc_size(whole));
    akis_doc *copy = akis_doc_of_value(part);
    akis_step_back(aside);
    return copy;
}

static int take_data(akis_doc *result, akis_doc **output, aw_error *err)
{
    akis_value *data = akis_get_loosely(akis_doc_root(result), "data");
    if (data && !yyjson_is_obj(data))
        return aw_fail(err, AKIS_SCRIPT_FAILED, "the handler's data must be an object, not %s",
                       akis_value_kind(data));
    *output = copy_part(result, data);
    return AW_OK;
}

static int handle(const akis_scene *scene, akis_handler handler, akis_doc **output, aw_error *err)
{
    if (!akis_exports(scene->entry->mapping, handler))
        return AW_OK;
    akis_doc *result = NULL;
    int rc = akis_scene_respond(scene, scene->entry->mapping, handler, &result, err)
                 ?: take_data(result, output, err);
    akis_doc_unref(result);
    return rc;
}

static akis_doc *script_response(akis_doc *output, const char *error)
{
    aw_buf out = {0};
    akis_begin_object(&out, NULL);
    if (output)
        akis_put_doc_aside(&out, "data", output);
    else
        akis_put_json(&out, "data", AW_STR("null"));
    akis_put_verdict(&out, &akis_script_task, error ? SCRIPT_FAILURE_STATUS : 200, error);
    akis_end_object(&out);
    return akis_doc_take(&out);
}

static int conclude_failure(const akis_scene *scene, akis_attempt *result)
{
    akis_value *response = akis_doc_root(scene->response);
    akis_value *status = akis_get(response, "statusCode");
    aw_error err;
    int rc = handle(scene, AKIS_ERROR_HANDLER, &result->output, &err);
    if (rc != AW_OK && rc != AKIS_SCRIPT_FAILED)
        return rc;
    set_failure(result, scene->entry, akis_get_string(response, "errorMessage"),
                yyjson_get_raw(status)
                    ?: akis_get_string(akis_get(response, "metadata"), "ExceptionType"));
    if (rc == AKIS_SCRIPT_FAILED) {
        char *both =
            aw_format("%s; then its errorHandler failed: %s", result->failure, err.message);
        free(result->failure);
        result->failure = both;
    }
    return AW_OK;
}

static int conclude_script(akis_scene *scene, akis_attempt *result)
{
    aw_error err;
    int rc = handle(scene, AKIS_OUTPUT_HANDLER, &result->output, &err);
    if (rc != AW_OK && rc != AKIS_SCRIPT_FAILED)
        return rc;
    scene->response = result->response = script_response(result->output, rc ? err.message : NULL);
    return rc == AW_OK ? rc : conclude_failure(scene, result);
}

static int conclude_call(const akis_scene *scene, akis_attempt *result)
{
    akis_value *response = akis_doc_await_root(scene->response), *data = akis_get(response, "data");
    if (!akis_get_bool(response, "isSuccess"))
        return conclude_failure(scene, result);
    if (!akis_exports(scene->entry->mapping, AKIS_OUTPUT_HANDLER)) {
        result->output = yyjson_is_obj(data) ? copy_part(scene->response, data) : NULL;
        return AW_OK;
    }
    aw_error err;
    int rc = handle(scene, AKIS_OUTPUT_HANDLER, &result->output, &err);
    if (rc == AKIS_SCRIPT_FAILED)
        set_failure(result, scene->entry, err.message, NULL);
    return rc == AKIS_SCRIPT_FAILED ? AW_OK : rc;
}

/* The call has happened, so a cancel waits for its handler, unless that may wait long itself. */
static int conclude(akis_scene *scene, akis_doc *response, akis_attempt *result)
{
    scene->response = result->response = response;
    const akis_program *mapping = scene->entry->mapping;
    aw_scope *shield = mapping && mapping->waits ? NULL : aw_scope_enter_shielded(AW_FOREVER);
    int rc = akis_suspect_count(scene->run) ?: conclude_call(scene, result);
    aw_scope_close(shield);
    if (rc != AW_OK && !scene->attempt->response)
        scene->attempt->response = akis_doc_ref(response);
    return rc;
}

static int call(akis_scene *scene, akis_doc *request, akis_attempt *result)
{
    akis_value *config = akis_doc_await_root(request);
    if (scene->engine->stopping)
        return AW_CANCELED;
    akis_task_call task_call = {
        .env = scene->engine->env.tasks,
        .request = config,
        .request_bytes = akis_doc_size(request),
        .caller_headers = akis_get(akis_doc_root(scene->origin), "headers"),
        .instance = scene->instance->id,
        .origin = scene->origin,
        .domain = scene->instance->workflow->domain,
        .engine = scene->engine,
        .run = scene->run,
        .idempotency_key = akis_scene_idempotency_key(scene),
    };
    akis_doc *response = NULL;
    int rc = scene->entry->type->perform(&task_call, &response);
    akis_value *answer = akis_doc_await_root(response);
    if (rc == AW_OK && (akis_get_bool(answer, "isSuccess") ||
                        !akis_may_be_our_fault(scene->engine, akis_get_int(answer, "statusCode"))))
        return conclude(scene, response, result);
    akis_doc_unref(response);
    return rc ?: AW_CANCELED;
}

/* Fills `result`. The attempt gets no more than the request and the response, so it can be
 * committed meanwhile. */
static int perform(akis_scene *scene, akis_attempt *result)
{
    akis_attempt *attempt = scene->attempt;
    const akis_entry *entry = scene->entry;
    akis_doc *request = NULL;
    aw_error err;
    if (attempt->response)
        return conclude(scene, akis_doc_ref(attempt->response), result);
    if (attempt->request)
        return call(scene, attempt->request, result);

    int rc = shape(scene, &request, &err)
                 ?: check_room(scene->hop, &(akis_attempt){.request = request}, &err);
    if (rc == AW_OK && entry->type->perform) {
        attempt->request = request;
        scene->run->pending.progressed = true;
        return akis_commit(scene->run) ?: call(scene, request, result);
    }
    akis_doc_unref(request);
    if (rc != AKIS_SCRIPT_FAILED)
        return rc ?: conclude_script(scene, result);
    set_failure(result, entry, err.message, NULL);
    return AW_OK;
}

int akis_attempt_task(akis_run *run, akis_hop *hop, size_t index)
{
    akis_attempt *attempt = &hop->tasks.attempts[index];
    akis_scene scene = akis_scene_of(run, hop);
    scene.attempt = attempt;
    scene.index = hop->group + index;
    scene.entry = &akis_hop_tasks(run->instance, hop).entries[scene.index];

    /* Fetches are not journalled, so a script that a stop or a crash cut short may have made some.
     */
    attempt->has_fetched =
        attempt->started_ms && scene.entry->mapping && scene.entry->mapping->waits;
    attempt->started_ms = attempt->started_ms ?: aw_wall_ms();

    akis_attempt result = {.started_ms = attempt->started_ms};
    int rc = perform(&scene, &result);
    if (rc != AW_OK) {
        akis_attempt_free(&result);
        return rc;
    }
    aw_error err;
    if (check_room(hop, &result, &err) != AW_OK) {
        akis_attempt_free(&result);
        result = (akis_attempt){.started_ms = attempt->started_ms};
        set_failure(&result, scene.entry, err.message, NULL);
    }
    result.ended_ms = aw_wall_ms();
    run->pending.has_result |= attempt->request || attempt->has_fetched;
    run->pending.progressed = true;
    akis_attempt_free(attempt);
    *attempt = result;
    return AW_OK;
}
