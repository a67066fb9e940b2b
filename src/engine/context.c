/* The members of a script's `context`. */
#include "base/text.h"
#include "engine/scene.h"
#include "json/merge.h"
#include "json/write.h"

#include <aw/map.h>

static void put_instance(aw_buf *out, const akis_instance *instance)
{
    akis_begin_object(out, nullptr);
    akis_id_chars id = akis_id_text(&instance->id);
    akis_put_string(out, "id", id.chars);
    akis_put_string(out, "rootInstanceId",
                    (instance->kin.type ? akis_id_text(&instance->kin.root) : id).chars);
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
    akis_put_doc_or_empty(out, "data", nullptr);
    akis_end_object(out);
}

static void lay_over(akis_doc **body, akis_doc *response)
{
    if (!response)
        return;
    aw_scope *aside = akis_step_aside(akis_doc_size(*body) + akis_doc_size(response));
    akis_doc_replace(body, akis_merge_docs(*body, response, AKIS_NULL_KEEPS_OLD));
    akis_step_back(aside);
}

static const akis_progress *progress_of(const akis_scene *scene)
{
    static const akis_progress none;
    return scene->progress ?: scene->hop ? &scene->hop->tasks : &none;
}

/* The payload, with each response so far laid over it. */
static akis_doc *body_of(const akis_scene *scene)
{
    const akis_progress *progress = progress_of(scene);
    akis_doc *body = akis_doc_ref(scene->body
                                      ?: scene->hop ? scene->hop->command.payload
                                                    : nullptr);
    for (size_t i = 0; i < progress->response_count; i++)
        lay_over(&body, progress->responses[i].doc);
    lay_over(&body, scene->response);
    return body ?: akis_doc_of(AW_STR("{}"));
}

/* The responses, or the outputs. A slot that is written twice shows the later one. */
static void put_slots(aw_buf *out, const akis_scene *scene, bool outputs)
{
    const akis_progress *progress = progress_of(scene);
    const char *own = !outputs && scene->response ? scene->entry->slot : nullptr;
    aw_map latest = {};
    for (size_t i = 0; i < progress->response_count; i++) {
        const akis_response *response = &progress->responses[i];
        akis_doc *doc = outputs ? response->output : response->doc;
        if (response->slot && doc)
            aw_map_put(&latest, aw_str_of(response->slot), doc);
    }
    if (own)
        aw_map_put(&latest, aw_str_of(own), scene->response);

    akis_begin_object(out, nullptr);
    for (size_t i = 0; i <= progress->response_count; i++) {
        const char *slot = i < progress->response_count ? progress->responses[i].slot : own;
        akis_doc *doc = slot ? aw_map_remove(&latest, aw_str_of(slot)) : nullptr;
        if (doc)
            akis_put_doc_aside(out, slot, doc);
    }
    akis_end_object(out);
    aw_map_free(&latest);
}

static void put_from_origin(aw_buf *out, const char *name, const akis_scene *scene,
                            const char *part)
{
    akis_value *value = akis_get(akis_doc_root(scene->origin), part);
    if (value)
        akis_put_distinct(out, name, value); /* Its names were put in lower case, or mended. */
    else
        akis_put_json(out, name, strcmp(part, "caller") ? AW_STR("{}") : AW_STR("{\"roles\":[]}"));
}

static void put_incident(aw_buf *out, const akis_scene *scene)
{
    const akis_instance *instance = scene->instance;
    akis_value *open = scene->incident ?: instance ? akis_doc_root(instance->incident) : nullptr;
    akis_put_bool(out, "hasActiveIncident", open || (instance && akis_has_incident(instance)));
    if (open)
        akis_put_value(out, "activeIncident", open);
    else
        akis_put_json(out, "activeIncident", AW_STR("null"));
    akis_put_int(out, "totalIncidentCount", instance ? instance->incidents : 0);
}

/* The members that are objects of a few facts. The script host adds the methods. */
static void put_facts(aw_buf *out, const akis_scene *scene, akis_context_member member)
{
    const akis_workflow *workflow = scene->instance ? scene->instance->workflow : scene->function;
    const akis_command *command = scene->hop ? &scene->hop->command : nullptr;
    bool of_transition =
        member == AKIS_CONTEXT_TRANSITION || member == AKIS_CONTEXT_CURRENT_TRANSITION;
    if (of_transition && (!command || !command->transition))
        return;

    akis_begin_object(out, nullptr);
    if (member == AKIS_CONTEXT_TRANSITION) {
        akis_put_string(out, "key", command->transition->key);
    } else if (member == AKIS_CONTEXT_CURRENT_TRANSITION) {
        akis_put_doc_or_empty(out, "data", nullptr);
        put_from_origin(out, "header", scene, "headers");
    } else if (member == AKIS_CONTEXT_INCIDENT) {
        put_incident(out, scene);
    } else if (member == AKIS_CONTEXT_RELATED) {
        akis_put_bool(out, "hasParent", scene->instance && scene->instance->kin.type);
    } else if (member == AKIS_CONTEXT_WORKFLOW) {
        akis_put_string(out, "key", workflow->key);
        akis_put_string(out, "version", workflow->version);
        akis_put_string(out, "domain", workflow->domain);
    } else if (member == AKIS_CONTEXT_RUNTIME) {
        akis_put_string(out, "domain", workflow->domain);
        akis_put_string(out, "version", AKIS_VERSION);
        akis_put_string(out, "url", scene->engine->env.url);
    }
    akis_end_object(out);
}

static void put_or_null(aw_buf *out, const char *name, akis_doc *doc)
{
    if (doc)
        akis_put_doc_aside(out, name, doc);
    else
        akis_put_json(out, name, AW_STR("null"));
}

static void put_compensated(aw_buf *out, const akis_scene *scene)
{
    if (!scene->hop || scene->hop->step != AKIS_STEP_UNDO)
        return;
    const akis_debt *debt = scene->instance->debts.current;
    akis_begin_object(out, nullptr);
    akis_put_string(out, "key", debt->entry->key);
    akis_put_str(out, "outcome", akis_word_at(AKIS_EFFECTS, debt->task.tries.effect));
    put_or_null(out, "response", debt->task.kept_response);
    put_or_null(out, "output", debt->task.kept_output);
    akis_end_object(out);
}

static void put_raw_body(aw_buf *out, aw_str text)
{
    aw_scope *aside = akis_step_aside(text.size);
    akis_put_str(out, nullptr, text);
    akis_step_back(aside);
}

static void put_member(aw_buf *out, const akis_scene *scene, akis_context_member member)
{
    switch (member) {
    case AKIS_CONTEXT_INSTANCE:
        if (scene->instance)
            put_instance(out, scene->instance);
        break;
    case AKIS_CONTEXT_TASK_RESPONSE:
    case AKIS_CONTEXT_OUTPUT_RESPONSE:
        put_slots(out, scene, member == AKIS_CONTEXT_OUTPUT_RESPONSE);
        break;
    case AKIS_CONTEXT_COMPENSATED:
        put_compensated(out, scene);
        break;
    case AKIS_CONTEXT_RAW_BODY:
        put_raw_body(out, scene->raw_body);
        break;
    case AKIS_CONTEXT_HEADERS:
        put_from_origin(out, nullptr, scene, "headers");
        break;
    case AKIS_CONTEXT_QUERY:
        put_from_origin(out, nullptr, scene, "query");
        break;
    case AKIS_CONTEXT_ROUTE:
        put_from_origin(out, nullptr, scene, "route");
        break;
    case AKIS_CONTEXT_CALLER:
        put_from_origin(out, nullptr, scene, "caller");
        break;
    case AKIS_CONTEXT_IDEMPOTENCY_KEY:
        if (scene->entry) {
            akis_id key = akis_scene_idempotency_key(scene);
            akis_put_id(out, nullptr, &key);
        }
        break;
    default:
        put_facts(out, scene, member);
    }
}

/* The large part of a member, which is written with an empty `data`. */
static akis_doc *data_of(const akis_scene *scene, akis_context_member member)
{
    if (member == AKIS_CONTEXT_INSTANCE)
        return scene->instance->data;
    return member == AKIS_CONTEXT_CURRENT_TRANSITION ? scene->hop->command.payload : nullptr;
}

akis_sight akis_scene_show(const akis_scene *scene, akis_context_member member)
{
    const akis_settings *settings = scene->engine->env.settings;
    switch (member) {
    case AKIS_CONTEXT_BODY:
        return (akis_sight){.doc = body_of(scene)};
    case AKIS_CONTEXT_RESPONSE:
        return (akis_sight){.doc = akis_doc_ref(scene->response)};
    case AKIS_CONTEXT_EVENT:
        return (akis_sight){.doc = akis_doc_ref(scene->event)};
    case AKIS_CONTEXT_CONFIG:
        return (akis_sight){.doc = akis_doc_ref(settings->config)};
    case AKIS_CONTEXT_SECRETS:
        return (akis_sight){.doc = akis_doc_ref(settings->secrets)};
    default:
        break;
    }
    aw_buf json = {};
    put_member(&json, scene, member);
    if (!json.size)
        return (akis_sight){};
    return (akis_sight){akis_doc_take(&json), akis_doc_ref(data_of(scene, member))};
}
