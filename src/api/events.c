/* Events, as a broker delivers them. The answer tells it whether to deliver the event again: not
 * after SUCCESS or DROP, but after an error. */
#include "api/offers.h"
#include "api/shapes.h"
#include "api/waiter.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/events/event.h"
#include "engine/fields.h"
#include "engine/lists/list.h"
#include "tasks/options.h"

enum { SYNC_WAIT_MS = 60000, MAX_ID_BYTES = 1024 };

typedef struct {
    akis_exchange *x;
    akis_program *mapping;
    akis_doc *mapped;
    akis_event event;
    akis_request request;
    aw_str dapr_source, dapr_id; /* Of an envelope that has come through Dapr. */
} delivery;

/* Either may be null. */
static void send_success(akis_exchange *x, const akis_event *event, const akis_instance *instance)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "status", "SUCCESS");
    if (event) {
        akis_put_flag(&out, "waiting", event->status == AKIS_EVENT_WAITING);
        akis_put_flag(&out, "duplicate", event->repeated);
        akis_put_flag(&out, "dropped", event->status == AKIS_EVENT_DROPPED);
        akis_put_string(&out, "reason", event->reason);
    }
    if (instance) {
        akis_begin_object(&out, "instance");
        akis_put_id(&out, "id", &instance->id);
        akis_put_string(&out, "key",
                        akis_may_read(instance, akis_origin_of(x)) ? instance->key : nullptr);
        akis_put_status(&out, "status", akis_effective_status(instance));
        akis_end_object(&out);
    }
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
}

/* The engine logs those that it keeps a record of. */
static void send_drop(const delivery *d, const aw_error *cause)
{
    akis_exchange *x = d->x;
    const char *reason = akis_event_reason(&x->arena, cause);
    if (d->event.status != AKIS_EVENT_DROPPED)
        akis_log("warning", "%.*s: an event is dropped: %s", AW_STR_ARG(x->path), reason);
    akis_send_verdict(x, "DROP", reason);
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
    akis_doc_replace(doc, nullptr);
    if (aw_str_trim(text).size &&
        akis_doc_parse(text, x->api->options.limits->nesting, doc, err) != AW_OK)
        return aw_fail(err, AKIS_BAD_EVENT, "the event: %s", err->message);
    return AW_OK;
}

/* The first id that is given stands. It counts for one sender, and one action of one workflow. */
static int identify(delivery *d, const char *kind, aw_str source, aw_str id, aw_error *err)
{
    akis_exchange *x = d->x;
    if (d->event.id || !id.size)
        return AW_OK;
    if (id.size + source.size > MAX_ID_BYTES)
        return aw_fail(err, AKIS_BAD_EVENT, "the event's id and source have over %d bytes",
                       MAX_ID_BYTES);
    d->event.id = aw_arena_dup(&x->arena, id);
    d->event.digest = AKIS_DIGEST(aw_str_of(kind), source, id, aw_str_of(x->address.domain),
                                  aw_str_of(x->address.flow), aw_str_of(x->transition),
                                  aw_str_of(x->verified ? nullptr : akis_header(x, "act_sub")),
                                  aw_str_of(x->verified ? nullptr : akis_header(x, "sub")));
    return AW_OK;
}

/* Dapr makes up a new id for a publish that is repeated, and for each delivery of a raw payload. So
 * there it must wait for the mapping's. */
static int identify_envelope(delivery *d, akis_value *envelope, aw_error *err)
{
    aw_str source = akis_value_text(akis_get(envelope, "source")),
           id = akis_value_text(akis_get(envelope, "id"));
    if (!akis_get_string(envelope, "pubsubname"))
        return identify(d, "cloud", source, id, err);
    d->dapr_source = (aw_str){aw_arena_dup(&d->x->arena, source), source.size};
    d->dapr_id = (aw_str){aw_arena_dup(&d->x->arena, id), id.size};
    return AW_OK;
}

/* Puts the data of a CloudEvent in the place of its envelope. */
static int unwrap(delivery *d, aw_error *err)
{
    akis_doc **payload = &d->event.payload;
    akis_value *envelope = akis_doc_root(*payload);
    aw_str encoded = akis_value_str(akis_get(envelope, "data_base64"));
    if (!akis_get_string(envelope, "specversion"))
        return AW_OK;
    int rc = identify_envelope(d, envelope, err);
    if (rc != AW_OK)
        return rc;
    if (!encoded.data) {
        akis_doc_replace(payload, akis_doc_of_value(akis_get(envelope, "data")));
        return AW_OK;
    }
    aw_buf bytes = {};
    rc = akis_base64_decode(encoded, &bytes)
             ? parse(d->x, aw_buf_str(&bytes), payload, err)
             : aw_fail(err, AKIS_BAD_EVENT, "the event's data_base64 is not Base64");
    aw_buf_free(&bytes);
    return rc;
}

static int read_event(delivery *d, aw_error *err)
{
    akis_exchange *x = d->x;
    aw_scope *aside = akis_step_aside(x->request->body.size);
    int rc = parse(x, x->request->body, &d->event.payload, err) ?: unwrap(d, err);
    akis_step_back(aside);
    return rc;
}

/* A signature seldom covers headers, so there a new `ce-id` must not make a replay a new event. An
 * Idempotency-Key names a request, so its repeat must carry the same event. */
static int identify_mapped(delivery *d, aw_error *err)
{
    aw_str own = akis_value_text(akis_get_loosely(akis_doc_root(d->mapped), "id"));
    bool ignores_header = (d->x->verified && own.size) || d->dapr_id.size;
    aw_str cloud = aw_str_of(ignores_header ? nullptr : akis_header(d->x, "ce-id"));
    int rc = identify(d, "cloud", aw_str_of(akis_header(d->x, "ce-source")), cloud, err)
                 ?: identify(d, "mapped", (aw_str){}, own, err);
    rc = rc ?: identify(d, "cloud", d->dapr_source, d->dapr_id, err);
    if (rc != AW_OK || d->event.id)
        return rc;
    akis_request keyed = {.payload = d->event.payload};
    aw_scope *aside = akis_step_aside(akis_doc_size(keyed.payload));
    rc = akis_read_idempotency(d->x, &keyed, err);
    akis_step_back(aside);
    if (keyed.fingerprint)
        d->event.fingerprint = *keyed.fingerprint;
    return rc
               ?: identify(d, "request", (aw_str){},
                           aw_str_of(akis_header(d->x, "idempotency-key")), err);
}

/* Whether `workflow` takes the event in some state. If so, the first one's mapping is chosen. */
static bool choose_mapping(void *arg, const akis_workflow *workflow)
{
    delivery *d = arg;
    const akis_transition *first = akis_first_event_transition(workflow, d->request.transition);
    if (first) {
        d->event.workflow = workflow;
        d->mapping = first->event;
    }
    return first != nullptr;
}

/* The nearest of the workflow's subflows, at any depth, that has the event; or null. */
static const akis_workflow *subflow_with_event(akis_catalog *catalog, const akis_workflow *root,
                                               const char *name)
{
    const akis_workflow **family = nullptr, *found = nullptr;
    size_t count = 0;
    *AW_PUSH(family, count) = root;
    for (size_t i = 0; !found && i < count; i++) {
        found = akis_first_event_transition(family[i], name) ? family[i] : nullptr;
        for (size_t j = 0; j < family[i]->declared_count; j++) {
            const akis_subflow *subflow = family[i]->declared[j].subflow;
            const akis_workflow *child = nullptr;
            bool is_new = subflow && akis_catalog_resolve(
                                         catalog, subflow->process.domain, subflow->process.key,
                                         subflow->process.version, &child, nullptr) == AW_OK;
            for (size_t k = 0; is_new && k < count; k++)
                is_new = family[k] != child;
            if (is_new)
                *AW_PUSH(family, count) = child;
        }
    }
    free((void *)family);
    return found;
}

static int refuse_unknown(const delivery *d, akis_catalog *catalog, aw_error *err)
{
    const char *name = d->request.transition;
    const akis_workflow *child = subflow_with_event(catalog, d->event.workflow, name);
    if (child)
        return aw_fail(err, AKIS_UNKNOWN_TRANSITION,
                       "only a subflow has the event \"%s\": send it to "
                       "/api/v1/%s/workflows/%s/instances/events",
                       name, child->domain, child->key);
    if (akis_any_transition(d->event.workflow, nullptr, name))
        return aw_fail(err, AKIS_NOT_AN_EVENT, "\"%s\" is not a transition for events", name);
    return aw_fail(err, AKIS_UNKNOWN_TRANSITION, "the workflow \"%s\" has no transition \"%s\"",
                   d->x->address.flow, name);
}

static int find_mapping(delivery *d, aw_error *err)
{
    const akis_address *at = &d->x->address;
    const char *name = d->request.transition;
    akis_catalog *catalog = akis_catalog_of(d->x);
    int rc = akis_catalog_resolve(catalog, at->domain, at->flow, nullptr, &d->event.workflow, err);
    if (rc == AKIS_UNKNOWN_WORKFLOW && name &&
        akis_catalog_knows(catalog, at->domain, at->flow, nullptr) == AW_OK)
        return aw_fail(err, AKIS_BAD_DEFINITION,
                       "\"%s\" has instances, but no definition that could map the event",
                       at->flow);
    if (rc != AW_OK)
        return rc;
    /* Instances may still wait for an event that the latest version no longer knows. */
    if (!name)
        d->mapping = d->event.workflow->event;
    else if (!akis_catalog_any_version(catalog, at->domain, at->flow, choose_mapping, d))
        return refuse_unknown(d, catalog, err);
    return d->mapping
               ? AW_OK
               : aw_fail(err, AKIS_NO_EVENT, "\"%s\" has no event mapping", name ?: at->flow);
}

/* A selector that matches nobody leaves the request without an instance. */
static int find_addressee(delivery *d, aw_error *err)
{
    akis_value *mapped = akis_doc_root(d->mapped), *selector = akis_get_loosely(mapped, "selector");
    const char *key = akis_option(mapped, "instanceKey");
    *(d->request.transition ? &d->request.address.instance : &d->request.key) = key;
    if (key || !d->request.transition)
        return AW_OK;
    if (!selector)
        return aw_fail(err, AKIS_BAD_EVENT,
                       "the mapping gave neither an instanceKey nor a selector");
    akis_id id;
    int rc = akis_engine_select(d->x->api->engine, d->event.workflow, selector,
                                akis_get_bool(mapped, "last"), &id, err);
    if (rc == AW_OK)
        d->request.address.instance =
            aw_arena_dup(&d->x->arena, aw_str_of(akis_id_text(&id).chars));
    return rc == AW_NOT_FOUND ? AW_OK : rc;
}

static bool answer_sender(akis_waiter *waiter, akis_instance *instance, bool)
{
    send_success(waiter->x, nullptr, instance);
    return true;
}

static bool answer_repeat(akis_waiter *waiter, akis_instance *instance, bool)
{
    send_success(waiter->x, &(akis_event){.repeated = true}, instance);
    return true;
}

static int submit(delivery *d, bool sync, aw_error *err)
{
    akis_exchange *x = d->x;
    akis_request *request = &d->request;
    akis_waiter *waiter = akis_waiter_new(x, answer_sender, true);
    akis_accepted accepted;
    request->watch = &waiter->watch;
    request->prefers_not_to_wait = !sync;
    int rc = akis_engine_event(x->api->engine, request, &accepted, err);
    waiter->window_ms = akis_preferred_wait_ms(x, SYNC_WAIT_MS);
    if (d->event.repeated)
        waiter->answer = answer_repeat;
    if (rc != AW_OK || accepted.watched)
        return akis_waiter_hold(waiter, rc);
    akis_waiter_free(waiter);
    send_success(x, &d->event, nullptr);
    return AW_OK;
}

static int deliver(delivery *d, bool sync, aw_error *err)
{
    akis_request *request = &d->request;
    int rc = read_event(d, err)
                 ?: akis_map_event(d->x->api->engine, &d->event, d->mapping, request->origin,
                                   &d->mapped, &request->payload, err);
    return rc ?: identify_mapped(d, err) ?: find_addressee(d, err) ?: submit(d, sync, err);
}

int akis_route_event(akis_exchange *x, aw_error *err)
{
    delivery d = {x, .event = {.raw_body = x->request->body, .verified = x->verified}};
    d.request = (akis_request){x->address, .origin = akis_origin_of(x), .event = &d.event};
    bool sync = false;
    int rc = read_action(&d, err) ?: akis_read_sync(x, &sync, err) ?: find_mapping(&d, err);

    /* A wrong route is the subscription's fault, and no reason to lose the topic's messages. */
    if (rc != AW_OK && x->is_delivery)
        return rc;
    rc = rc ?: deliver(&d, sync, err);
    akis_doc_unref(d.event.payload);
    akis_doc_unref(d.mapped);
    akis_doc_unref(d.request.payload);
    if (rc == AKIS_MAPPING_FAILED || rc == AKIS_BAD_DEFINITION)
        return err->status = AKIS_SCRIPT_FAILED;
    if (!akis_is_hopeless(rc))
        return rc;
    send_drop(&d, err);
    return AW_OK;
}

/* A request that names no event is left to the route, which refuses it. */
int akis_verify_sender(akis_exchange *x, aw_error *err)
{
    delivery d = {.x = x};
    if ((read_action(&d, err) ?: find_mapping(&d, err)) != AW_OK)
        return AW_OK;
    akis_scene scene = {x->api->engine, .origin = akis_origin_of(x), .function = d.event.workflow,
                        .raw_body = x->request->body};
    return akis_verify_event(&scene, d.request.transition, &x->verified, err);
}

const akis_route_entry akis_event_routes[] = {
    {"POST", AKIS_WORKFLOW_PATH "/instances/events", akis_route_event, false},
    {"GET", AKIS_WORKFLOW_PATH "/events", akis_route_event_list, false},
    {},
};
