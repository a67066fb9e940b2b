#include "engine/scene.h"

#include "base/log.h"
#include "base/text.h"
#include "base/time.h"
#include "engine/permit.h"
#include "engine/tasks/batch.h"
#include "json/span.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static akis_id first_key(const akis_scene *scene)
{
    const akis_hop *hop = scene->hop;
    if (scene->item)
        return scene->item->id;
    char place[64];
    if (hop && hop->step == AKIS_STEP_UNDO) { /* Whichever hop comes to run it. */
        snprintf(place, sizeof place, "debt/%" PRId64, scene->instance->debts.current->number);
        return AKIS_DIGEST(akis_id_bytes(&scene->instance->id), aw_str_of(place));
    }
    snprintf(place, sizeof place, "%" PRId64 "/%.*s/%zu", hop ? hop->number : 0,
             AW_STR_ARG(akis_word_at(AKIS_STEPS, hop ? hop->step : AKIS_STEP_EXECUTE)),
             scene->index);
    return AKIS_DIGEST(akis_id_bytes(hop ? &scene->instance->id : &scene->seed), aw_str_of(place));
}

akis_id akis_scene_idempotency_key(const akis_scene *scene)
{
    akis_id key = first_key(scene);
    for (int64_t i = 0; scene->attempt && i < scene->attempt->tries.key_changes; i++)
        key = AKIS_DIGEST(akis_id_bytes(&key));
    return key;
}

/* Returning the data itself would otherwise lose it without a word. */
static int check_response(aw_str returned, aw_error *err)
{
    if (!returned.data || akis_span_is_null(returned))
        return AW_OK;
    if (!akis_span_is_object(returned))
        return aw_fail(err, AKIS_SCRIPT_FAILED,
                       "the handler must return { data: ... } or nothing, not %s",
                       akis_span_kind(returned));
    for (aw_str rest = akis_span_enter(returned), name; akis_span_next_name(&rest, &name);) {
        name = akis_span_unquoted(name);
        if (akis_word_index("data key tags headers statusCode", name) < 0)
            return aw_fail(err, AKIS_SCRIPT_FAILED,
                           "the handler must return { data, statusCode, headers } or nothing; "
                           "\"%.*s\" has no place there",
                           name.size < 40 ? (int)name.size : 40, name.data);
        akis_span_take(&rest);
    }
    return AW_OK;
}

int akis_scene_respond_in_text(const akis_scene *scene, akis_program *program, akis_handler handler,
                               akis_doc **result, aw_error *err)
{
    akis_doc *returned = nullptr;
    int rc = akis_scene_invoke(scene, program, handler, &returned, err);
    aw_scope *aside = akis_step_aside(akis_doc_size(returned));
    rc = rc ?: check_response(akis_doc_text(returned), err);
    akis_step_back(aside);
    if (rc == AW_OK)
        *result = returned;
    else
        akis_doc_unref(returned);
    return rc;
}

int akis_scene_respond(const akis_scene *scene, akis_program *program, akis_handler handler,
                       akis_doc **result, aw_error *err)
{
    int rc = akis_scene_respond_in_text(scene, program, handler, result, err);
    if (rc == AW_OK)
        akis_doc_await_root(*result);
    return rc;
}

int akis_scene_test(const akis_scene *scene, akis_program *rule, bool *truth, aw_error *err)
{
    *truth = !rule;
    if (!rule)
        return AW_OK;
    akis_doc *result = nullptr;
    int rc = akis_scene_call(scene, rule, AKIS_HANDLER, &result, err);
    akis_value *value = akis_doc_root(result);
    if (value && !yyjson_is_bool(value) && !yyjson_is_null(value))
        rc = aw_fail(err, AKIS_SCRIPT_FAILED, "it returned %s, not true or false",
                     akis_value_kind(value));
    *truth = yyjson_is_true(value);
    akis_doc_unref(result);
    return rc;
}

/* Some 32 years. A delay beyond it is far more likely to be Date.now() plus something. */
#define MISTAKEN_FOR_INSTANT_MS 1e12

static bool to_instant(akis_value *value, int64_t *due_ms)
{
    const char *text = yyjson_get_str(value);
    int64_t delay_ms;
    double number;
    if (text && akis_instant_parse(text, due_ms))
        return true;
    if (akis_value_to_double(value, &number) && number >= 0 && number < MISTAKEN_FOR_INSTANT_MS)
        delay_ms = (int64_t)ceil(number);
    else if (!text || !akis_duration_parse(text, &delay_ms))
        return false;
    *due_ms = aw_wall_ms() + delay_ms;
    return true;
}

int akis_scene_due(const akis_scene *scene, const akis_transition *transition, int64_t *due_ms,
                   aw_error *err)
{
    akis_doc *result = nullptr;
    int64_t instant_ms = aw_wall_ms() + transition->delay_ms;
    int rc = transition->timer
                 ? akis_scene_call(scene, transition->timer, AKIS_HANDLER, &result, err)
                 : AW_OK;
    if (rc == AW_OK && transition->timer && !to_instant(akis_doc_root(result), &instant_ms))
        rc = aw_fail(
            err, AKIS_SCRIPT_FAILED,
            "it must return a Date, an ISO 8601 duration or milliseconds from now (under 1e12)");
    akis_doc_unref(result);

    /* An instant in the past means now, and keeps its place behind what is already due. */
    int64_t now_ms = aw_wall_ms();
    if (rc == AW_OK)
        *due_ms = instant_ms < now_ms                 ? now_ms
                  : instant_ms < AKIS_LAST_INSTANT_MS ? instant_ms
                                                      : AKIS_LAST_INSTANT_MS;
    return rc;
}

int akis_engine_output(akis_engine *engine, const akis_instance *instance, akis_doc **result,
                       aw_error *err)
{
    akis_scene scene = {engine, instance, .body = instance->data};
    return akis_scene_respond_in_text(&scene, instance->workflow->output, AKIS_OUTPUT_HANDLER,
                                      result, err);
}

int akis_scene_withhold(const akis_scene *scene, const char *what, aw_error *err)
{
    if (!scene->instance || akis_sees_all(scene->instance, scene->origin))
        return err->status;
    akis_log("error", "instance %s: %s", akis_id_text(&scene->instance->id).chars, err->message);
    return aw_fail(err, err->status, "\"%s\" failed; the server's log has the cause", what);
}
