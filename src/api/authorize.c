/* `authorize` tells a gateway or a client beforehand what a request would be allowed, and
 * `permissions` lists the grants as they are declared. */
#include "api/access.h"
#include "api/offers.h"
#include "json/write.h"

typedef enum { TRANSITION, FUNCTION, READING, ACKNOWLEDGEMENT } selector;

typedef struct {
    selector selector;
    const char *key;
} question;

static int send_verdict(akis_exchange *x, bool allowed, const char *reason)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_bool(&out, "allowed", allowed);
    akis_put_string(&out, "reason", reason);
    akis_end_object(&out);
    akis_send_json(x, allowed ? 200 : 403, &out);
    return AW_OK;
}

/* Elsewhere, asking in another's role would tell a caller what state an instance is in. */
static void take_asked_role(akis_exchange *x, bool beside_header)
{
    const char *role = akis_query(x, "role");
    if (role && akis_trusts_callers(x->api) && (beside_header || !akis_header(x, "role")))
        akis_add_roles(x, role);
}

static int read_question(const akis_exchange *x, question *q, aw_error *err)
{
    static const char *const names[] = {"transitionKey", "functionKey", "queryRoles", "ack"};
    int count = 0;
    for (selector s = TRANSITION; s <= ACKNOWLEDGEMENT; s++) {
        const char *value = akis_query(x, names[s]);
        if (value && (s < READING ? *value != '\0' : aw_str_is(aw_str_of(value), "true"))) {
            *q = (question){s, value};
            count++;
        }
    }
    return count == 1 ? AW_OK
                      : aw_fail(err, AKIS_BAD_SELECTOR,
                                "give exactly one of transitionKey, functionKey, queryRoles=true "
                                "and ack=true");
}

/* Goes down the family as the request would. Being busy is no matter of right, and does not count.
 */
static bool may_take(const akis_instance *member, const char *name, akis_doc *origin)
{
    const akis_transition *t;
    akis_verdict reading = AKIS_UNDECIDED;
    for (;; member = member->child) {
        t = akis_named_transition(member->workflow, member->state, name);
        reading = akis_reading_verdict(member, origin, reading);
        if (!member->child || akis_parent_keeps(t, member->state))
            break;
    }
    if (!t || t->trigger != AKIS_MANUAL || !akis_is_available(t, member->state) ||
        (akis_awaits_child(member) && !akis_is_offered_over_subflow(t, member->state)))
        return false;
    bool open =
        !akis_is_terminal(member) || (member->status == AKIS_FAULTED && t->kind == AKIS_CANCEL);
    return open && akis_permit(member, t, origin, reading, nullptr) == AW_OK;
}

/* null if the workflow's instances have none by that name that can run. */
static const akis_function *function_named(const akis_exchange *x, const akis_workflow *workflow,
                                           const char *key)
{
    const akis_workflow *found;
    int rc =
        akis_find_function(akis_catalog_of(x), workflow,
                           (akis_reference){workflow->domain, key, nullptr}, &found, &(aw_error){});
    return rc == AW_OK ? found->function : nullptr;
}

static bool may_call(akis_exchange *x, const akis_instance *instance, const char *key)
{
    const akis_function *function = function_named(x, instance->workflow, key);
    return function && akis_admits(function->roles, instance, akis_origin_of(x));
}

static bool may_acknowledge(akis_exchange *x, const akis_instance *leaf)
{
    return !leaf->pause.number || !leaf->state->long_poll ||
           akis_passes_gate(x->api->engine, leaf, akis_origin_of(x));
}

static bool answer(akis_exchange *x, const akis_instance *instance, question q)
{
    bool may_read = akis_may_read(instance, akis_origin_of(x));
    switch (q.selector) {
    case TRANSITION:
        return may_take(instance, q.key, akis_origin_of(x));
    case FUNCTION:
        return may_read && may_call(x, instance, q.key);
    case ACKNOWLEDGEMENT:
        return may_read && may_acknowledge(x, akis_leaf(instance));
    default:
        return may_read;
    }
}

static int route_authorize(akis_exchange *x, aw_error *err)
{
    question q = {};
    akis_instance *instance = nullptr;
    int rc = read_question(x, &q, err)
                 ?: akis_engine_read(x->api->engine, &x->address,
                                     q.selector == FUNCTION ? AKIS_WITH_DATA : AKIS_WITHOUT_DATA,
                                     &instance, err);
    if (rc != AW_OK)
        return rc == AKIS_UNKNOWN_INSTANCE ? send_verdict(x, false, "instance-not-found") : rc;
    take_asked_role(x, q.selector == ACKNOWLEDGEMENT);
    bool allowed = answer(x, instance, q);
    akis_instance_unref(instance);
    return send_verdict(x, allowed, nullptr);
}

static int route_authorize_start(akis_exchange *x, aw_error *err)
{
    if (!aw_str_is(aw_str_of(akis_query(x, "type")), "instance"))
        return aw_fail(err, AKIS_BAD_AUTHORIZE_TYPE, "type must be \"instance\"");
    const akis_workflow *workflow;
    int rc = akis_catalog_resolve(akis_catalog_of(x), x->address.domain, x->address.flow,
                                  akis_query(x, "version"), &workflow, err);
    if (rc != AW_OK)
        return rc;
    take_asked_role(x, false);
    rc = akis_permit(&(akis_instance){.workflow = workflow, .state = workflow->initial},
                     workflow->special[AKIS_START], akis_origin_of(x), AKIS_UNDECIDED, nullptr);
    return send_verdict(x, rc == AW_OK, nullptr);
}

static void put_grants(aw_buf *out, const char *name, akis_grants grants)
{
    if (grants.declared)
        akis_put_value(out, name, grants.declared);
    else
        akis_put_json(out, name, AW_STR("[]"));
}

static void put_availability(aw_buf *out, const akis_transition *transition)
{
    akis_begin_array(out, "availableIn");
    for (size_t i = 0; i < transition->available_count; i++) {
        akis_begin_object(out, nullptr);
        akis_put_string(out, "state", transition->available_in[i].state->key);
        put_grants(out, "roles", transition->available_in[i].roles);
        akis_end_object(out);
    }
    akis_end_array(out);
}

static void put_transitions(aw_buf *out, const akis_transition *items, size_t count)
{
    for (size_t i = 0; items && i < count; i++) {
        const akis_transition *transition = &items[i];
        akis_begin_object(out, nullptr);
        akis_put_string(out, "key", transition->key);
        akis_put_string(out, "from", transition->source ? transition->source->key : nullptr);
        akis_put_string(out, "target", transition->target ? transition->target->key : "$self");
        put_grants(out, "roles", transition->roles);
        if (transition->available_count)
            put_availability(out, transition);
        akis_end_object(out);
    }
}

static void put_functions(aw_buf *out, const akis_exchange *x, const akis_workflow *workflow)
{
    akis_begin_array(out, "functions");
    for (size_t i = 0; i < workflow->functions.count; i++) {
        const char *key = workflow->functions.items[i].key;
        const akis_function *function = function_named(x, workflow, key);
        if (!function)
            continue;
        akis_begin_object(out, nullptr);
        akis_put_string(out, "key", key);
        put_grants(out, "roles", function->roles);
        akis_end_object(out);
    }
    akis_end_array(out);
}

static int send_permissions(akis_exchange *x, const akis_instance *instance, aw_error *)
{
    const akis_workflow *workflow = instance->workflow;
    const akis_state *states = workflow->declared;
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "workflow", workflow->key);
    put_grants(&out, "queryRoles", workflow->query_roles);

    akis_begin_array(&out, "states");
    for (size_t i = 0; i < workflow->declared_count; i++) {
        akis_begin_object(&out, nullptr);
        akis_put_string(&out, "key", states[i].key);
        put_grants(&out, "queryRoles", states[i].query_roles);
        akis_end_object(&out);
    }
    akis_end_array(&out);

    akis_begin_array(&out, "transitions");
    for (size_t i = 0; i < workflow->declared_count; i++)
        put_transitions(&out, states[i].transitions.items, states[i].transitions.count);
    put_transitions(&out, workflow->shared.items, workflow->shared.count);
    for (akis_transition_kind kind = AKIS_START; kind <= AKIS_EXIT; kind++)
        put_transitions(&out, workflow->special[kind], 1);
    akis_end_array(&out);

    put_functions(&out, x, workflow);
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

static int route_permissions(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITHOUT_DATA, send_permissions, err);
}

const akis_route_entry akis_access_routes[] = {
    {"GET", AKIS_INSTANCE_PATH "/functions/authorize", route_authorize, false},
    {"GET", AKIS_INSTANCE_PATH "/functions/permissions", route_permissions, false},
    {"GET", AKIS_WORKFLOW_PATH "/functions/authorize", route_authorize_start, false},
    {},
};
