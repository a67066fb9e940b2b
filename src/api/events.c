/* Events, as a broker delivers them. The answer tells it whether to deliver the event again: not
 * after SUCCESS or DROP, but after an error. */
#include "api/offers.h"
#include "api/shapes.h"
#include "api/waiter.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/lists/list.h"
#include "engine/scene.h"
#include "tasks/target.h"
#include "json/write.h"

enum { SYNC_WAIT_MS = 60000 };

typedef struct {
    akis_exchange *x;
    const akis_workflow *workflow;
    akis_program *mapping;
    akis_doc *event, *mapped;
    akis_request request;
} delivery;

/* `instance` may be NULL. */
static void send_success(akis_exchange *x, const akis_instance *instance)
{
    aw_buf out = {0};
    akis_begin_object(&out, NULL);
    akis_put_string(&out, "status", "SUCCESS");
    if (instance) {
        akis_begin_object(&out, "instance");
        akis_put_id(&out, "id", &instance->id);
        akis_put_string(&out, "key",
                        akis_may_read(instance, akis_origin_of(x)) ? instance->key : NULL);
        akis_put_status(&out, "status", akis_effective_status(instance));
        akis_end_object(&out);
    }
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
}

static void send_drop(akis_exchange *x, const aw_error *cause)
{
    const char *reason = aw_arena_printf(&x->arena, "%s: %s",
                                         akis_error_kind_of(cause->status).code, cause->message);
    akis_log("warning", "%.*s: an event is dropped: %s", AW_STR_ARG(x->path), reason);
    aw_buf out = {0};
    akis_begin_object(&out, NULL);
    akis_put_string(&out, "status", "DROP");
    akis_put_redacted_string(&out, "reason", reason);
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
}

/* A sender who lacks a role hears so: dropping would lose every event to a wrong credential. */
static bool can_never_succeed(int status)
{
    int http_status = akis_error_kind_of(status).http_status;
    return http_status < 500 && http_status != 409 && status != AKIS_FORBIDDEN;
}

static int read_action(delivery *d, aw_error *err)
{
    enum { START, TRANSITION };
    akis_exchange *x = d->x;
    int action = akis_word_index("start transition", aw_str_of(akis_query(x, "action")));
    if (action < 0)
        return aw_fail(err, AKIS_BAD_EVENT_ACTION, "action must be start or transition");
    if (action == START)
        return AW_OK;
    d->request.transition = x->transition = akis_query(x, "transitionKey");
    return x->transition && *x->transition
               ? AW_OK
               : aw_fail(err, AKIS_BAD_EVENT_ACTION, "action=transition needs a transitionKey");
}

static int parse(const akis_exchange *x, aw_str text, akis_doc **doc, aw_error *err)
{
    akis_doc_replace(doc, NULL);
    if (aw_str_trim(text).size &&
        akis_doc_parse(text, x->api->options.limits->nesting, doc, err) != AW_OK)
        return aw_fail(err, AKIS_BAD_EVENT, "the event: %s", err->message);
    return AW_OK;
}

/* Puts the data of a CloudEvent in the place of its envelope. */
static int unwrap(delivery *d, aw_error *err)
{
    akis_value *envelope = akis_doc_root(d->event);
    aw_str encoded = akis_value_str(akis_get(envelope, "data_base64"));
    if (!akis_get_string(envelope, "specversion"))
        return AW_OK;
    if (!encoded.data) {
        akis_doc_replace(&d->event, akis_doc_of_value(akis_get(envelope, "data")));
        return AW_OK;
    }
    aw_buf bytes = {0};
    int rc = akis_base64_decode(encoded, &bytes)
                 ? parse(d->x, aw_buf_str(&bytes), &d->event, err)
                 : aw_fail(err, AKIS_BAD_EVENT, "the event's data_base64 is not Base64");
    aw_buf_free(&bytes);
    return rc;
}

/* A repeat is known by the event itself, since the mapping may make something else of it. */
static int read_event(delivery *d, aw_error *err)
{
    aw_str body = d->x->request->body;
    aw_scope *aside = akis_step_aside(body.size);
    int rc = parse(d->x, body, &d->event, err) ?: unwrap(d, err);
    d->request.payload = d->event;
    rc = rc ?: akis_read_idempotency(d->x, &d->request, err);
    d->request.payload = NULL;
    akis_step_back(aside);
    return rc;
}

/* The transition that the event takes in `state`, or NULL. */
static const akis_transition *taken_in(const akis_workflow *workflow, const akis_state *state,
                                       const char *name)
{
    const akis_transition *transition = akis_named_transition(workflow, state, name);
    return transition && transition->trigger == AKIS_EVENT && akis_is_available(transition, state)
               ? transition
               : NULL;
}

/* Whether `workflow` takes the event in some state. If so, the first one's mapping is chosen. */
static bool choose_mapping(delivery *d, const akis_workflow *workflow)
{
    for (size_t i = 0; i < workflow->declared_count; i++) {
        const akis_transition *transition =
            taken_in(workflow, &workflow->declared[i], d->request.transition);
        if (transition) {
            d->workflow = workflow;
            d->mapping = transition->event;
            return true;
        }
    }
    return false;
}

/* Instances may still wait for an event that the latest version no longer knows. */
static bool choose_older_mapping(delivery *d, akis_catalog *catalog)
{
    const akis_address *at = &d->x->address;
    akis_components versions = {0};
    akis_catalog_list(catalog, AKIS_FLOWS, at->domain, at->flow, &versions);
    bool found = false;
    for (size_t i = 1; !found && i < versions.count; i++) {
        const akis_workflow *older;
        found = akis_catalog_resolve(catalog, at->domain, at->flow, versions.items[i]->version,
                                     &older, NULL) == AW_OK &&
                choose_mapping(d, older);
    }
    free(versions.items);
    return found;
}

static int find_mapping(delivery *d, aw_error *err)
{
    const akis_address *at = &d->x->address;
    const char *name = d->request.transition;
    akis_catalog *catalog = akis_catalog_of(d->x);
    int rc = akis_catalog_resolve(catalog, at->domain, at->flow, NULL, &d->workflow, err);
    if (rc == AKIS_UNKNOWN_WORKFLOW && name &&
        akis_catalog_knows(catalog, at->domain, at->flow, NULL) == AW_OK)
        return aw_fail(err, AKIS_BAD_DEFINITION,
                       "\"%s\" has instances, but no definition that could map the event",
                       at->flow);
    if (rc != AW_OK)
        return rc;
    if (!name) {
        d->mapping = d->workflow->event;
    } else if (!choose_mapping(d, d->workflow) && !choose_older_mapping(d, catalog)) {
        if (akis_any_transition(d->workflow, NULL, name))
            return aw_fail(err, AKIS_NOT_AN_EVENT, "\"%s\" is not a transition for events", name);
        return aw_fail(err, AKIS_UNKNOWN_TRANSITION, "the workflow \"%s\" has no transition \"%s\"",
                       at->flow, name);
    }
    return d->mapping
               ? AW_OK
               : aw_fail(err, AKIS_NO_EVENT, "\"%s\" has no event mapping", name ?: at->flow);
}

static int check_mapped(akis_value *mapped, aw_error *err)
{
    akis_value *body = akis_get_loosely(mapped, "body");
    akis_value *selector = akis_get_loosely(mapped, "selector");
    bool valid = yyjson_is_obj(mapped) && (!body || yyjson_is_obj(body)) &&
                 (!selector || yyjson_is_obj(selector));
    AKIS_JSON_EACH_MEMBER(name, value, mapped) {
        valid =
            valid && akis_word_index("instanceKey body selector last", akis_value_str(name)) >= 0;
    }
    if (!valid)
        return aw_fail(err, AKIS_SCRIPT_FAILED,
                       "it must return { instanceKey, body, selector, last }, with objects for "
                       "body and selector");
    if (akis_check_business_key(mapped, "instanceKey", err) != AW_OK)
        return err->status = AKIS_BAD_EVENT;
    return AW_OK;
}

static int map_event(delivery *d, aw_error *err)
{
    akis_exchange *x = d->x;
    akis_scene scene = {
        .engine = x->api->engine,
        .function = d->workflow,
        .origin = akis_origin_of(x),
        .event = d->event,
        .body = yyjson_is_obj(akis_doc_root(d->event)) ? d->event : NULL,
        .raw_body = x->request->body,
    };
    akis_doc_replace(&d->mapped, NULL);
    int rc = akis_scene_call(&scene, d->mapping, AKIS_HANDLER, &d->mapped, err)
                 ?: check_mapped(akis_doc_root(d->mapped), err);
    if (rc != AW_OK) {
        aw_error_wrap(err, "the event's mapping failed");
        return rc;
    }
    aw_scope *aside = akis_step_aside(akis_doc_size(d->mapped));
    akis_doc_replace(&d->request.payload,
                     akis_doc_of_value(akis_get_loosely(akis_doc_root(d->mapped), "body")));
    akis_step_back(aside);
    return AW_OK;
}

/* Whether the sender could take the transition in some state, whatever the instance holds. */
static bool may_send(const delivery *d)
{
    akis_doc *origin = akis_origin_of(d->x);
    for (size_t i = 0; i < d->workflow->declared_count; i++) {
        akis_instance blank = {.workflow = d->workflow, .state = &d->workflow->declared[i]};
        const akis_transition *transition =
            taken_in(d->workflow, blank.state, d->request.transition);
        akis_verdict reading = akis_reading_verdict(&blank, origin, AKIS_UNDECIDED);
        if (transition && akis_permit(&blank, transition, origin, reading, NULL) == AW_OK)
            return true;
    }
    return false;
}

static int find_addressee(delivery *d, aw_error *err)
{
    akis_value *mapped = akis_doc_root(d->mapped), *selector = akis_get_loosely(mapped, "selector");
    const char *key = akis_option(mapped, "instanceKey");
    if (d->request.transition)
        d->request.address.instance = key ? aw_arena_dup(&d->x->arena, aw_str_of(key)) : NULL;
    else
        d->request.key = key;
    if (key || !d->request.transition)
        return AW_OK;
    if (!selector)
        return aw_fail(err, AKIS_BAD_EVENT,
                       "the mapping gave neither an instanceKey nor a selector");
    akis_id id;
    int rc = akis_engine_select(d->x->api->engine, d->workflow, selector,
                                akis_get_bool(mapped, "last"), &id, err);
    if (rc == AW_OK)
        d->request.address.instance =
            aw_arena_dup(&d->x->arena, aw_str_of(akis_id_text(&id).chars));

    /* One whom a match would refuse must not learn from the answer that there is none. */
    return rc == AW_NOT_FOUND && !may_send(d) ? akis_conceal(rc, AKIS_REFUSED, err) : rc;
}

/* The body is made by the script that the instance has in its own revision and state. */
static int map_for_addressee(delivery *d, aw_error *err)
{
    akis_instance *instance;
    if (!d->request.transition || akis_engine_read(d->x->api->engine, &d->request.address,
                                                   AKIS_WITHOUT_DATA, &instance, err) != AW_OK)
        return AW_OK; /* The engine meets the same cause, unless the event is a repeat. */
    const akis_transition *own = NULL;
    for (const akis_instance *member = instance; member && !own; member = member->child) {
        own = taken_in(member->workflow, member->state, d->request.transition);
        d->workflow = member->workflow;
    }
    akis_instance_unref(instance);
    if (!own || !own->event || own->event == d->mapping)
        return AW_OK;
    d->mapping = own->event;
    return map_event(d, err);
}

static bool answer_sender(akis_waiter *waiter, akis_instance *instance, bool last)
{
    (void)last;
    send_success(waiter->x, instance);
    return true;
}

static int submit(delivery *d, bool sync, aw_error *err)
{
    akis_exchange *x = d->x;
    akis_request *request = &d->request;
    akis_submit_fn *to_engine = request->transition ? akis_engine_transition : akis_engine_start;
    akis_waiter *waiter = akis_waiter_new(x, answer_sender, true);
    akis_accepted accepted;
    request->origin = akis_origin_of(x);
    request->watch = &waiter->watch;
    request->prefers_not_to_wait = !sync;
    int rc = to_engine(x->api->engine, request, &accepted, err);
    waiter->window_ms = akis_preferred_wait_ms(x, SYNC_WAIT_MS);
    if (rc != AW_OK || accepted.watched)
        return akis_waiter_hold(waiter, rc);
    akis_waiter_free(waiter);
    send_success(x, NULL);
    return AW_OK;
}

static int deliver(delivery *d, aw_error *err)
{
    bool sync = false;
    int rc = read_action(d, err) ?: akis_read_sync(d->x, &sync, err);
    rc = rc ?: read_event(d, err) ?: find_mapping(d, err);
    rc = rc ?: map_event(d, err) ?: find_addressee(d, err) ?: map_for_addressee(d, err);
    return rc ?: submit(d, sync, err);
}

static int route_event(akis_exchange *x, aw_error *err)
{
    delivery d = {x, .request = {x->address, .is_event = true}};
    int rc = deliver(&d, err);
    akis_doc_unref(d.event);
    akis_doc_unref(d.mapped);
    akis_doc_unref(d.request.payload);

    /* A definition can be mended, so the event is worth sending again. */
    if (rc == AKIS_MAPPING_FAILED || rc == AKIS_BAD_DEFINITION)
        return err->status = AKIS_SCRIPT_FAILED;
    if (rc == AW_NOT_FOUND || rc == AKIS_UNKNOWN_TARGET || rc == AKIS_FINISHED)
        send_success(x, NULL);
    else if (rc != AW_OK && can_never_succeed(rc))
        send_drop(x, err);
    else
        return rc;
    return AW_OK;
}

const akis_route_entry akis_event_routes[] = {
    {"POST", AKIS_WORKFLOW_PATH "/instances/events", route_event, false},
    {0},
};
