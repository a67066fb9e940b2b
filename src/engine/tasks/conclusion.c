/* What comes of a task's response: whether it has failed, and what its handlers make of it. */
#include "engine/tasks/effect.h"
#include "engine/tasks/tries.h"
#include "json/span.h"
#include "json/write.h"

#include <aw/http.h>

/* vNext's status for a task whose own script failed. */
enum { SCRIPT_FAILURE_STATUS = 500 };

/* `detail` and `type` may be null. Without a type it has that of what a script has thrown. */
static void set_failure(const akis_scene *scene, const char *message, const char *detail,
                        const char *type, akis_attempt *result)
{
    const akis_entry *entry = scene->entry;
    if (!type && scene->thrown && scene->thrown->chars[0])
        type = scene->thrown->chars;
    if (!result->failure)
        result->failure_type = aw_strdup(type);
    akis_attempt_fail(
        result,
        aw_format("Task:%s:%s%s%s", entry->type->name, entry->key, detail ? ":" : "", detail ?: ""),
        akis_exports(entry->mapping, AKIS_ERROR_HANDLER) ? "then its errorHandler failed: "
                                                         : "then its outputHandler failed: ",
        message);
}

void akis_blame_script(const akis_scene *scene, const aw_error *cause, akis_attempt *result)
{
    set_failure(scene, cause->message, nullptr, nullptr, result);
}

static void blame_response(const akis_scene *scene, akis_attempt *result)
{
    akis_value *response = akis_doc_await_root(scene->response);
    const char *type = akis_get_string(akis_get(response, "metadata"), "ExceptionType");
    set_failure(scene, akis_get_string(response, "errorMessage") ?: "the task failed",
                yyjson_get_raw(akis_get(response, "statusCode")) ?: type, type, result);
    result->failure_status = akis_get_int(response, "statusCode");
    akis_value *header = akis_get_loosely(akis_get(response, "headers"), "Retry-After");
    aw_retry_after_parse(yyjson_get_str(header), aw_wall_ms(), &result->retry_after_ms);
}

/* Only an object can be merged into an instance. Items and functions may give any value. */
static bool can_be_output(const akis_scene *scene, const akis_doc *data)
{
    return akis_span_is_object(akis_doc_text(data)) || (data && (scene->item || !scene->run));
}

static int run_handler(const akis_scene *scene, akis_handler handler, akis_doc **output,
                       aw_error *err)
{
    if (!akis_exports(scene->entry->mapping, handler))
        return AW_OK;
    akis_doc *result = nullptr;
    int rc = akis_scene_respond_in_text(scene, scene->entry->mapping, handler, &result, err);
    akis_doc *data = akis_doc_member(result, "data");
    if (scene->returned && handler == AKIS_OUTPUT_HANDLER) {
        akis_doc_await_root(result);
        akis_doc_replace(scene->returned, akis_doc_ref(result));
    }
    if (can_be_output(scene, data))
        *output = akis_doc_ref(data);
    else if (data)
        rc = aw_fail(err, AKIS_SCRIPT_FAILED, "the handler's data must be an object, not %s",
                     akis_span_kind(akis_doc_text(data)));
    akis_doc_unref(data);
    akis_doc_unref(result);
    return rc;
}

/* A script that fails is a result. Only one that was stopped is not. */
static int absorb(const akis_scene *scene, int rc, const aw_error *cause, akis_attempt *result)
{
    if (rc != AKIS_SCRIPT_FAILED)
        return rc;
    akis_blame_script(scene, cause, result);
    return AW_OK;
}

static int handle(const akis_scene *scene, akis_handler handler, akis_attempt *result)
{
    aw_error err;
    return absorb(scene, run_handler(scene, handler, &result->output, &err), &err, result);
}

static akis_handler output_handler(const akis_scene *scene)
{
    return scene->item ? AKIS_ITEM_OUTPUT_HANDLER : AKIS_OUTPUT_HANDLER;
}

static int conclude_failure(const akis_scene *scene, akis_attempt *result)
{
    blame_response(scene, result);
    return scene->item ? AW_OK : handle(scene, AKIS_ERROR_HANDLER, result);
}

static akis_doc *script_response(akis_doc *output, const char *error)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    if (output)
        akis_put_doc_aside(&out, "data", output);
    else
        akis_put_json(&out, "data", AW_STR("null"));
    akis_put_verdict(&out, &akis_script_task, error ? SCRIPT_FAILURE_STATUS : 200, error);
    akis_end_object(&out);
    return akis_doc_take(&out);
}

static int conclude_script(akis_scene *scene, akis_attempt *result)
{
    aw_error err;
    int rc = run_handler(scene, output_handler(scene), &result->output, &err);
    if (rc != AW_OK && rc != AKIS_SCRIPT_FAILED)
        return rc;
    scene->response = result->response =
        akis_weigh(scene, script_response(result->output, rc ? err.message : nullptr));
    if (rc == AW_OK && !akis_is_unknown(scene->attempt))
        return rc;
    akis_doc_replace(&result->output, nullptr);
    return conclude_failure(scene, result);
}

static akis_doc *with_data(akis_doc *response, akis_value *data, size_t data_bytes)
{
    aw_scope *aside = akis_step_aside(akis_doc_size(response) + data_bytes);
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    AKIS_JSON_EACH_MEMBER(name, value, akis_doc_root(response)) {
        akis_put_value(&out, yyjson_get_str(name), yyjson_equals_str(name, "data") ? data : value);
    }
    akis_end_object(&out);
    akis_step_back(aside);
    return akis_doc_take(&out);
}

/* A cache's sourceMapping replaces the response's data, unless it returns none. */
static int map_source(akis_scene *scene, akis_attempt *result)
{
    akis_scene_keep_response(scene); /* As it is now, so that it is never mapped twice. */
    akis_doc *mapped = nullptr;
    aw_error err;
    int rc =
        akis_scene_respond(scene, scene->entry->source_mapping, AKIS_OUTPUT_HANDLER, &mapped, &err);
    akis_value *data = akis_get_loosely(akis_doc_root(mapped), "data");
    if (data)
        akis_doc_replace(&result->response,
                         with_data(result->response, data, akis_doc_size(mapped)));
    scene->response = result->response;
    akis_doc_unref(mapped);
    return absorb(scene, rc, &err, result);
}

static int conclude_success(akis_scene *scene, akis_attempt *result)
{
    int rc = scene->entry->source_mapping ? map_source(scene, result) : AW_OK;
    if (rc != AW_OK || result->failure)
        return rc;
    /* The response of a script task is what its handler has returned already. */
    if (scene->entry->type != &akis_script_task &&
        akis_exports(scene->entry->mapping, output_handler(scene)))
        return handle(scene, output_handler(scene), result);
    akis_doc *data = akis_doc_member(scene->response, "data");
    result->output = can_be_output(scene, data) ? akis_doc_ref(data) : nullptr;
    akis_doc_unref(data);
    return AW_OK;
}

/* The results of a fan-out are written whether or not its join has failed. */
static int conclude_batch(akis_scene *scene, bool joined, akis_attempt *result)
{
    if (!joined)
        blame_response(scene, result);
    bool has_error_handler = akis_exports(scene->entry->mapping, AKIS_ERROR_HANDLER);
    akis_handler handler = !joined && has_error_handler ? AKIS_ERROR_HANDLER : AKIS_OUTPUT_HANDLER;
    aw_error err;
    int rc = run_handler(scene, handler, &result->output, &err);
    if (rc == AW_OK && !result->output)
        result->output = akis_default_batch_output(scene->response);
    return absorb(scene, rc, &err, result);
}

static int conclude_call(akis_scene *scene, akis_attempt *result)
{
    bool succeeded = akis_is_success(scene->response);
    if (scene->entry->type == &akis_fan_out_task &&
        (scene->argument = akis_get_loosely(akis_doc_await_root(scene->response), "data")))
        return conclude_batch(scene, succeeded, result);
    return succeeded ? conclude_success(scene, result) : conclude_failure(scene, result);
}

int akis_conclude(akis_scene *scene, akis_doc *response, akis_attempt *result)
{
    if (!response)
        return conclude_script(scene, result);

    /* The call has happened, so a cancel waits for its handler, unless that may wait long itself.
     */
    const akis_program *mapping = scene->entry->mapping, *other = scene->entry->source_mapping;
    bool waits = (mapping && mapping->waits) || (other && other->waits);
    scene->response = result->response = response;
    aw_scope *shield = waits ? nullptr : aw_scope_enter_shielded(AW_FOREVER);
    int rc = scene->run ? akis_suspect_count(scene->run) : AW_OK;
    rc = rc ?: conclude_call(scene, result);
    aw_scope_close(shield);
    if (rc != AW_OK)
        akis_scene_keep_response(scene);
    return rc;
}
