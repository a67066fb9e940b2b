#include "engine/scene.h"

#include "base/log.h"
#include "base/text.h"
#include "base/time.h"
#include "json/merge.h"
#include "json/write.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

akis_id akis_scene_idempotency_key(const akis_scene *scene)
{
    char place[64];
    snprintf(place, sizeof place, "%" PRId64 "/%.*s/%zu", scene->hop->number,
             AW_STR_ARG(akis_word_at(AKIS_STEPS, scene->hop->step)), scene->index);
    return AKIS_DIGEST(akis_id_bytes(&scene->instance->id), aw_str_of(place));
}

static void put_instance(aw_buf *out, const akis_instance *instance)
{
    akis_begin_object(out, NULL);
    akis_put_id(out, "id", &instance->id);
    akis_put_string(out, "key", instance->key);
    akis_put_string(out, "currentState", instance->state->key);
    akis_put_str(out, "status", (aw_str){&(char){(char)instance->status}, 1});
    akis_put_string(out, "stage", instance->stage);
    akis_put_doc(out, "tags", instance->tags);
    if (instance->writes) {
        akis_begin_object(out, "latestData");
        akis_put_string(out, "version", akis_data_version(instance).chars);
        akis_end_object(out);
    }
    akis_put_doc_or_empty(out, "data", instance->data);
    akis_end_object(out);
}

static void lay_over(akis_doc **body, akis_doc *response)
{
    if (response)
        akis_doc_replace(body, akis_merge(*body, akis_doc_root(response), AKIS_NULL_KEEPS_OLD));
}

/* The payload, with each response so far laid over it. */
static void put_body(aw_buf *out, const akis_scene *scene)
{
    const akis_hop *hop = scene->hop;
    akis_doc *body = akis_doc_ref(hop ? hop->command.payload : scene->body);
    for (size_t i = 0; hop && i < hop->response_count; i++)
        lay_over(&body, hop->responses[i].doc);
    lay_over(&body, scene->response);
    akis_put_doc_or_empty(out, NULL, body);
    akis_doc_unref(body);
}

/* A slot that is written twice shows the later response, as a name given twice does. */
static void put_responses(aw_buf *out, const akis_scene *scene)
{
    akis_begin_object(out, NULL);
    for (size_t i = 0; scene->hop && i < scene->hop->response_count; i++) {
        const akis_response *response = &scene->hop->responses[i];
        if (response->slot)
            akis_put_doc(out, response->slot, response->doc);
    }
    if (scene->response && scene->entry->slot)
        akis_put_doc(out, scene->entry->slot, scene->response);
    akis_end_object(out);
}

static void put_from_origin(aw_buf *out, const char *name, const akis_scene *scene,
                            const char *part)
{
    akis_value *value = akis_get(akis_doc_root(scene->origin), part);
    if (value)
        akis_put_value(out, name, value);
    else
        akis_put_json(out, name, strcmp(part, "caller") ? AW_STR("{}") : AW_STR("{\"roles\":[]}"));
}

static void put_facts(aw_buf *out, const akis_scene *scene, akis_context_member member)
{
    const akis_workflow *workflow = scene->instance->workflow;
    const akis_command *command = scene->hop ? &scene->hop->command : NULL;
    bool of_transition =
        member == AKIS_CONTEXT_TRANSITION || member == AKIS_CONTEXT_CURRENT_TRANSITION;
    if (of_transition && (!command || !command->transition))
        return;

    akis_begin_object(out, NULL);
    if (member == AKIS_CONTEXT_TRANSITION) {
        akis_put_string(out, "key", command->transition->key);
    } else if (member == AKIS_CONTEXT_CURRENT_TRANSITION) {
        akis_put_doc_or_empty(out, "data", command->payload);
        put_from_origin(out, "header", scene, "headers");
    } else if (member == AKIS_CONTEXT_INCIDENT) {
        akis_put_bool(out, "hasActiveIncident", scene->instance->status == AKIS_FAULTED);
    } else if (member == AKIS_CONTEXT_WORKFLOW) {
        akis_put_string(out, "key", workflow->key);
        akis_put_string(out, "version", workflow->version);
        akis_put_string(out, "domain", workflow->domain);
    } else {
        akis_put_string(out, "domain", workflow->domain);
        akis_put_string(out, "version", AKIS_VERSION);
        akis_put_string(out, "url", scene->engine->env.url);
    }
    akis_end_object(out);
}

static void describe(void *arg, akis_context_member member, aw_buf *out)
{
    const akis_scene *scene = arg;
    const akis_settings *settings = scene->engine->env.settings;
    switch (member) {
    case AKIS_CONTEXT_INSTANCE:
        put_instance(out, scene->instance);
        break;
    case AKIS_CONTEXT_BODY:
        put_body(out, scene);
        break;
    case AKIS_CONTEXT_RESPONSE:
        akis_put_doc(out, NULL, scene->response);
        break;
    case AKIS_CONTEXT_TASK_RESPONSE:
        put_responses(out, scene);
        break;
    case AKIS_CONTEXT_HEADERS:
        put_from_origin(out, NULL, scene, "headers");
        break;
    case AKIS_CONTEXT_QUERY:
        put_from_origin(out, NULL, scene, "query");
        break;
    case AKIS_CONTEXT_ROUTE:
        put_from_origin(out, NULL, scene, "route");
        break;
    case AKIS_CONTEXT_CALLER:
        put_from_origin(out, NULL, scene, "caller");
        break;
    case AKIS_CONTEXT_CONFIG:
        akis_put_doc(out, NULL, settings->config);
        break;
    case AKIS_CONTEXT_SECRETS:
        akis_put_doc(out, NULL, settings->secrets);
        break;
    case AKIS_CONTEXT_IDEMPOTENCY_KEY:
        if (scene->entry) {
            akis_id key = akis_scene_idempotency_key(scene);
            akis_put_id(out, NULL, &key);
        }
        break;
    default:
        put_facts(out, scene, member);
    }
}

/* A slow script must not hold back a caller's 202, nor put the result of a call at risk. */
static int on_slow(void *arg)
{
    akis_run *run = ((const akis_scene *)arg)->run;
    return run && (run->provisional || run->pending.has_result) ? akis_commit(run) : AW_OK;
}

/* The scripts of an instance that may be crashing the server run while no others do. */
static int await_company(const akis_scene *scene, bool alone)
{
    akis_engine *engine = scene->engine;
    const size_t *others = alone ? &engine->scripts_running : &engine->scripts_alone;

    /* Many quick scripts in a row are as slow as a long one. */
    int rc = AW_OK;
    if (*others || aw_running_ns() >= AKIS_SLICE_NS)
        rc = on_slow((void *)scene) ?: aw_yield();
    while (rc == AW_OK && *others)
        rc = aw_cond_wait(&engine->scripts_changed, AW_FOREVER);
    return rc;
}

static void count_script(const akis_scene *scene, int change)
{
    scene->engine->scripts_running += (size_t)change;
    if (scene->run)
        scene->run->scripts_running += (size_t)change;
}

int akis_scene_call(const akis_scene *scene, akis_program *program, akis_handler handler,
                    akis_doc **result, aw_error *err)
{
    akis_engine *engine = scene->engine;
    bool alone = akis_suspect_runs_alone(scene->run);
    engine->scripts_alone += alone;
    int rc = await_company(scene, alone);
    if (rc == AW_OK) {
        akis_call call = {program, handler, scene->task, describe, on_slow, (void *)scene};
        count_script(scene, 1);
        rc = program->host->call(&call, result, err);
        count_script(scene, -1);
    } else {
        aw_error_set(err, rc, "the script was stopped");
    }
    engine->scripts_alone -= alone;
    aw_cond_broadcast(&engine->scripts_changed);
    return rc;
}

int akis_scene_respond(const akis_scene *scene, akis_program *program, akis_handler handler,
                       akis_doc **result, aw_error *err)
{
    akis_doc *returned = NULL;
    int rc = akis_scene_call(scene, program, handler, &returned, err);

    /* Returning the data itself would otherwise lose it without a word. */
    akis_value *value = akis_doc_root(returned);
    if (value && !yyjson_is_obj(value) && !yyjson_is_null(value))
        rc = aw_fail(err, AKIS_SCRIPT_FAILED,
                     "the handler must return { data: ... } or nothing, not %s",
                     akis_value_kind(value));
    AKIS_JSON_EACH_MEMBER(name, member, value) {
        if (akis_word_index("data key tags headers statusCode", akis_value_str(name)) < 0)
            rc = aw_fail(err, AKIS_SCRIPT_FAILED,
                         "the handler must return { data, statusCode, headers } or nothing; "
                         "\"%.40s\" has no place there",
                         yyjson_get_str(name));
    }
    if (rc == AW_OK)
        *result = akis_doc_ref(returned);
    akis_doc_unref(returned);
    return rc;
}

int akis_scene_test(const akis_scene *scene, akis_program *rule, bool *truth, aw_error *err)
{
    *truth = !rule;
    if (!rule)
        return AW_OK;
    akis_doc *result = NULL;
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
    akis_doc *result = NULL;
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
    return akis_scene_respond(&scene, instance->workflow->output, AKIS_OUTPUT_HANDLER, result, err);
}

bool akis_engine_admits(akis_engine *engine, const akis_instance *instance, akis_doc *origin)
{
    const akis_long_poll *poll = instance->state->long_poll;
    if (!poll->rule)
        return akis_grants_admit(poll->roles,
                                 akis_get(akis_get(akis_doc_root(origin), "caller"), "roles"));

    bool truth;
    aw_error err;
    if (akis_scene_test(&(akis_scene){engine, instance, .origin = origin}, poll->rule, &truth,
                        &err) == AW_OK)
        return truth;
    akis_log("warning", "instance %s: a long-poll rule failed: %s",
             akis_id_text(&instance->id).chars, err.message);
    return false;
}
