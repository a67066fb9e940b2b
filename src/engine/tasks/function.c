#include "engine/tasks/function.h"

#include "base/aside.h"
#include "base/log.h"
#include "engine/tasks/detached.h"
#include "json/write.h"

static int run_output(const akis_scene *scene, const akis_progress *progress, akis_doc **answer,
                      aw_error *err)
{
    akis_scene after = *scene;
    after.progress = progress;
    int rc = akis_scene_respond(&after, scene->function->function->output, AKIS_OUTPUT_HANDLER,
                                answer, err);
    return rc == AKIS_SCRIPT_FAILED
               ? aw_fail(err, AKIS_FUNCTION_FAILED, "its output script failed: %s", err->message)
               : rc;
}

/* What a lone task's handler returned; or else its response, of whose headers only the type still
 * describes what is sent. A raw answer's string goes out as it is, so one that came as JSON gets
 * its quotes back. */
static akis_doc *answer_of_task(const akis_progress *progress, akis_doc *returned, bool is_raw)
{
    const akis_response *last = progress->response_count
                                    ? &progress->responses[progress->response_count - 1]
                                    : &(akis_response){};
    aw_buf out = {};
    aw_scope *aside = akis_step_aside(akis_doc_size(last->doc) + akis_doc_size(returned));
    akis_value *response = akis_doc_root(last->doc), *said = akis_doc_root(returned);
    const char *type =
        !returned && yyjson_is_str(akis_get(response, "data"))
            ? yyjson_get_str(akis_get_loosely(akis_get(response, "headers"), "content-type"))
            : nullptr;
    akis_begin_object(&out, nullptr);
    if (is_raw && last->output && type && strcasestr(type, "json"))
        akis_put_str(&out, "data", akis_doc_text(last->output));
    else
        akis_put_doc(&out, "data", last->output);
    akis_put_value(&out, "statusCode",
                   akis_get_loosely(said, "statusCode")
                       ?: akis_get_loosely(response, "statusCode"));
    akis_put_value(&out, "headers", akis_get_loosely(said, "headers"));
    if (type) {
        akis_begin_object(&out, "headers");
        akis_put_string(&out, "content-type", type);
        akis_end_object(&out);
    }
    akis_end_object(&out);
    akis_step_back(aside);
    return akis_doc_take(&out);
}

int akis_run_function(const akis_scene *scene, akis_doc **answer, aw_error *err)
{
    const akis_function *function = scene->function->function;
    akis_progress progress = {};
    akis_doc *returned = nullptr;
    akis_scene running = *scene;
    running.returned = function->is_raw && !function->output ? &returned : nullptr;
    int rc = akis_run_detached(&running, function->tasks, &progress, err);
    if (rc == AW_OK && function->output)
        rc = run_output(scene, &progress, answer, err);
    else if (rc == AW_OK)
        *answer = answer_of_task(&progress, returned, function->is_raw);
    akis_doc_unref(returned);
    akis_progress_free(&progress);
    return rc;
}

int akis_explain_failure(const akis_scene *scene, int status, aw_error *err)
{
    aw_error_wrap(err, "the %s \"%s\"", status == AKIS_EXTENSION_FAILED ? "extension" : "function",
                  scene->function->key);
    err->status = status;
    return akis_scene_withhold(scene, scene->function->key, err);
}

const akis_view *akis_choose_view(const akis_scene *scene, akis_views views)
{
    for (size_t i = 0; i < views.count; i++) {
        bool holds;
        aw_error err;
        if (akis_scene_test(scene, views.items[i].rule, &holds, &err) != AW_OK)
            akis_log("warning", "%s: a view's rule failed: %s", akis_scene_owner(scene)->key,
                     err.message);
        else if (holds)
            return &views.items[i].view;
    }
    return nullptr;
}
