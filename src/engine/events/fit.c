/* Whether an event is genuine, what its mapping makes of it, and whether it fits an instance. */
#include "base/log.h"
#include "base/text.h"
#include "engine/events/event.h"
#include "engine/validate.h"
#include "model/grant.h"
#include "tasks/target.h"

/* A sender who is refused hears so: dropping would lose every event to a wrong credential. And a
 * definition can be mended. */
bool akis_is_hopeless(int status)
{
    int http_status = akis_error_kind_of(status).http_status;
    return status > 0 && http_status < 500 && http_status != 409 && status != AKIS_FORBIDDEN &&
           status != AKIS_UNAUTHENTICATED && status != AKIS_MAPPING_FAILED &&
           status != AKIS_BAD_DEFINITION;
}

static int refuse_unverified(aw_error *err)
{
    return aw_fail(err, AKIS_UNAUTHENTICATED, "the request could not be verified");
}

int akis_verify(const akis_scene *scene, akis_program *program, aw_error *err)
{
    akis_doc *result = nullptr;
    int rc = akis_scene_call(scene, program, AKIS_VERIFY, &result, err);
    bool passed = aw_str_equal(akis_doc_text(result), AW_STR("true"));
    akis_doc_unref(result);
    if (rc == AKIS_SCRIPT_FAILED)
        akis_log("warning", "%s: verify failed: %s", scene->function->key, err->message);
    else if (rc != AW_OK)
        return rc;
    return passed ? AW_OK : refuse_unverified(err);
}

int akis_verify_event(const akis_scene *scene, const char *transition, bool *verified,
                      aw_error *err)
{
    const akis_workflow *workflow = scene->function;
    akis_program *last = nullptr;
    for (size_t i = 0; i < workflow->declared_count; i++) {
        const akis_transition *taken =
            transition ? akis_event_transition(workflow, &workflow->declared[i], transition)
                       : nullptr;
        akis_program *program = taken ? taken->event : transition ? nullptr : workflow->event;
        if (program == last || !akis_exports(program, AKIS_VERIFY))
            continue;
        int rc = akis_verify(scene, program, err);
        if (rc != AW_OK)
            return rc;
        last = program;
    }
    *verified |= last != nullptr;
    return AW_OK;
}

static int check_mapped(akis_value *mapped, aw_error *err)
{
    akis_value *body = akis_get_loosely(mapped, "body"), *id = akis_get_loosely(mapped, "id");
    akis_value *selector = akis_get_loosely(mapped, "selector");
    bool valid = yyjson_is_obj(mapped) && (!body || yyjson_is_obj(body)) &&
                 (!selector || yyjson_is_obj(selector)) && (!id || akis_value_text(id).data);
    AKIS_JSON_EACH_MEMBER(name, value, mapped) {
        valid = valid &&
                akis_word_index("instanceKey body selector last id", akis_value_str(name)) >= 0;
    }
    if (!valid)
        return aw_fail(err, AKIS_SCRIPT_FAILED,
                       "it must return { instanceKey, body, selector, last, id }, with objects for "
                       "body and selector, and a string or a number for id");
    if (akis_check_business_key(mapped, "instanceKey", err) != AW_OK)
        return err->status = AKIS_BAD_EVENT;
    return AW_OK;
}

int akis_map_event(akis_engine *engine, const akis_event *event, akis_program *mapping,
                   akis_doc *origin, akis_doc **mapped, akis_doc **body, aw_error *err)
{
    akis_scene scene = {
        .engine = engine,
        .function = event->workflow,
        .origin = origin,
        .event = event->payload,
        .body = yyjson_is_obj(akis_doc_await_root(event->payload)) ? event->payload : nullptr,
        .raw_body = event->raw_body,
    };
    akis_doc_replace(mapped, nullptr);
    int rc = akis_scene_call(&scene, mapping, AKIS_HANDLER, mapped, err)
                 ?: check_mapped(akis_doc_await_root(*mapped), err);
    if (rc != AW_OK) {
        aw_error_wrap(err, "the event's mapping failed");
        return rc;
    }
    aw_scope *aside = akis_step_aside(akis_doc_size(*mapped));
    akis_doc_replace(body, akis_doc_of_value(akis_get_loosely(akis_doc_root(*mapped), "body")));
    akis_step_back(aside);
    return AW_OK;
}

/* A state that rests Busy turns requests away, but not an event that it declares itself. */
const akis_transition *akis_offered_event(const akis_instance *instance, const char *name)
{
    const akis_transition *offered =
        akis_event_transition(instance->workflow, instance->state, name);
    bool heeds = offered && (offered->kind == AKIS_OWN || instance->branch.open ||
                             !akis_rests_busy(instance->state));
    return heeds && !instance->pause.number ? offered : nullptr;
}

/* Whether the body that the event came with is the one that `transition` would make. */
static bool is_mapped_for(const akis_event *event, const akis_transition *transition)
{
    const akis_transition *first =
        event->workflow ? akis_first_event_transition(event->workflow, transition->key) : nullptr;
    return !transition->event || (first && first->event == transition->event);
}

/* In any state, for an event that came before its instance's version was known. */
static bool needs_verifying(const akis_workflow *workflow, const char *name)
{
    for (size_t i = 0; i < workflow->declared_count; i++) {
        const akis_transition *taken =
            akis_event_transition(workflow, &workflow->declared[i], name);
        if (taken && akis_exports(taken->event, AKIS_VERIFY))
            return true;
    }
    return false;
}

static int check_sender(const akis_scene *scene, const akis_event *event,
                        const akis_transition *transition, akis_verdict reading, aw_error *err)
{
    return event->verified ? AW_OK
                           : akis_permit(scene->instance, transition, scene->origin, reading, err);
}

int akis_fit_event(const akis_scene *scene, const akis_event *event,
                   const akis_transition *transition, akis_verdict reading, akis_doc **body,
                   aw_error *err)
{
    if (!event->verified && needs_verifying(scene->instance->workflow, transition->key))
        return refuse_unverified(err);
    int rc = check_sender(scene, event, transition, reading, err);
    if (rc == AW_OK && !is_mapped_for(event, transition)) {
        akis_event own = *event;
        akis_doc *mapped = nullptr;
        own.workflow = scene->instance->workflow;
        rc = akis_map_event(scene->engine, &own, transition->event, scene->origin, &mapped, body,
                            err);
        akis_doc_unref(mapped);
    }
    if (rc == AW_OK && transition->schemas.count)
        rc = akis_check_payload(scene, transition->schemas, *body, nullptr, err);
    if (rc != AW_OK || transition->mapping)
        return rc;
    return akis_check_delta(scene->engine, scene->instance, *body, nullptr, err);
}

static bool look_at_instance(akis_grants grants)
{
    for (size_t i = 0; i < grants.count; i++) {
        for (size_t j = 0; j < grants.items[i].count; j++) {
            const akis_term *term = &grants.items[i].terms[j];
            if (term->in == AKIS_IN_FACT || term->in == AKIS_IN_DATA)
                return true;
        }
    }
    return false;
}

/* A schema that a rule chooses has to wait for the instance as it will be. */
static int check_body_ahead(const akis_scene *scene, const akis_event *event,
                            const akis_transition *transition, akis_doc *body, aw_error *err)
{
    akis_shapes schemas = transition->schemas;
    return schemas.count && !schemas.items[0].rule && is_mapped_for(event, transition)
               ? akis_check_payload(scene, schemas, body, nullptr, err)
               : AW_OK;
}

int akis_vet_event(const akis_scene *scene, const akis_event *event, const char *transition,
                   akis_doc *body, bool may_defer, aw_error *err)
{
    const akis_workflow *workflow = scene->instance->workflow;
    const akis_transition *checked = nullptr;
    int rc = aw_fail(err, AKIS_UNKNOWN_TRANSITION, "version %s of \"%s\" has no event \"%s\"",
                     workflow->version, workflow->key, transition);
    for (size_t i = 0; rc != AW_OK && i < workflow->declared_count; i++) {
        akis_instance later = *scene->instance; /* Anew, since its writer may have changed it. */
        later.state = &workflow->declared[i];
        akis_scene then = {scene->engine, &later, .origin = scene->origin};
        const akis_transition *taken = akis_event_transition(workflow, later.state, transition);
        if (!taken || taken == checked)
            continue;
        akis_verdict reading = akis_reading_verdict(&later, then.origin, AKIS_UNDECIDED);
        aw_error refusal;
        if ((may_defer && look_at_instance(taken->roles)) ||
            check_sender(&then, event, taken, reading, &refusal) == AW_OK) {
            rc = check_body_ahead(&then, event, taken, body, err);
            checked = taken;
        } else if (!checked) {
            rc = (*err = refusal).status;
        }
    }
    return rc;
}
