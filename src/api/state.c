/* The state function, and its long poll. */
#include "api/routes.h"
#include "api/shapes.h"
#include "api/waiter.h"
#include "base/text.h"
#include "json/write.h"

#include <inttypes.h>
#include <stdio.h>

enum { WINDOW_MS = 25000 };

/* A link to one of the instance's functions, with the flags that say what it has to offer. */
static void put_function(aw_buf *out, const char *name, const char *flags, const char *path,
                         const char *function, const char *transition)
{
    char tail[256];
    snprintf(tail, sizeof tail, "/functions/%s%s%s", function, transition ? "?transitionKey=" : "",
             transition ?: "");
    akis_begin_object(out, name);
    aw_buf_add(out, aw_str_of(flags));
    akis_put_link(out, NULL, path, tail);
    akis_end_object(out);
}

static void put_target(aw_buf *out, const akis_instance *instance,
                       const akis_transition *transition)
{
    const akis_state *target = transition->target ?: instance->state;
    akis_begin_object(out, "target");
    akis_put_string(out, "key", target->key);
    akis_put_state_types(out, "stateType", "stateSubType", target);
    akis_put_value(out, "labels", target->labels);
    akis_end_object(out);
    akis_put_value(out, "annotations", transition->annotations);
}

/* `due_ms` is set for a timer, which a client may see but not call. */
static void put_transition(aw_buf *out, const char *path, const akis_instance *instance,
                           const akis_transition *transition, int64_t due_ms)
{
    char tail[256];
    snprintf(tail, sizeof tail, "/transitions/%s", transition->key);
    akis_begin_object(out, NULL);
    akis_put_string(out, "name", transition->key);
    akis_put_str(out, "kind",
                 due_ms ? AW_STR("scheduled") : akis_word_at(AKIS_KINDS, transition->kind));
    akis_put_link(out, NULL, path, tail);
    akis_put_time(out, "executeAtUtc", due_ms);
    akis_put_value(out, "labels", transition->labels);
    put_target(out, instance, transition);
    put_function(out, "view",
                 due_ms ? "\"hasView\":false,\"loadData\":false"
                        : "\"hasView\":false,\"loadData\":true",
                 path, "view", transition->key);
    put_function(out, "schema", "\"hasSchema\":false", path, "schema", transition->key);
    akis_end_object(out);
}

static void put_transitions(aw_buf *out, const char *path, const akis_instance *instance)
{
    const akis_workflow *workflow = instance->workflow;
    bool callable = instance->status == AKIS_ACTIVE;
    size_t cursor = 0;
    akis_begin_array(out, "transitions");
    for (const akis_transition *t;
         callable && (t = akis_next_transition(workflow, instance->state, &cursor));) {
        if (t->trigger == AKIS_MANUAL)
            put_transition(out, path, instance, t, 0);
    }
    for (akis_transition_kind kind = AKIS_CANCEL; callable && kind <= AKIS_EXIT; kind++) {
        if (workflow->special[kind] && akis_is_available(workflow->special[kind], instance->state))
            put_transition(out, path, instance, workflow->special[kind], 0);
    }
    for (size_t i = 0; !akis_is_terminal(instance) && i < instance->timer_count; i++)
        put_transition(out, path, instance, instance->timers[i].transition,
                       instance->timers[i].due_ms);
    akis_end_array(out);
}

static void put_timeout(aw_buf *out, const akis_instance *instance)
{
    const akis_transition *timeout = instance->workflow->special[AKIS_TIMEOUT];
    if (!instance->timeout_ms || akis_is_terminal(instance))
        return;
    akis_begin_object(out, "timeout");
    akis_put_string(out, "key", timeout->key);
    akis_put_time(out, "executeAtUtc", instance->timeout_ms);
    put_target(out, instance, timeout);
    akis_end_object(out);
}

static void put_interaction(aw_buf *out, const char *path, const akis_instance *instance)
{
    const akis_long_poll *poll = instance->state->long_poll;
    akis_begin_object(out, "interaction");
    akis_put_bool(out, "terminateLongPoll", poll->terminate);
    akis_put_int(out, "fallbackTimeoutSeconds", poll->fallback_seconds);
    if (instance->pause.number && !akis_is_terminal(instance)) {
        char tail[64];
        snprintf(tail, sizeof tail, "/longpoll/ack?pause=%" PRId64, instance->pause.number);
        akis_put_link(out, "ack", path, tail);
    }
    akis_end_object(out);
}

static bool passes_gate(akis_exchange *x, const akis_instance *instance)
{
    if (!instance->state->long_poll)
        return false;
    akis_doc *origin = akis_origin_of(x);
    bool admitted = akis_engine_admits(x->api->engine, instance, origin);
    akis_doc_unref(origin);
    return admitted;
}

/* Leaves the object open, for its tags. */
static void put_state(aw_buf *out, akis_exchange *x, const akis_instance *instance)
{
    const char *path = akis_instance_path(x, &instance->id);
    akis_begin_object(out, NULL);
    akis_put_string(out, "state", instance->state->key);
    akis_put_state_types(out, "stateType", "stateSubType", instance->state);
    akis_put_value(out, "stateLabels", instance->state->labels);
    akis_put_status(out, "status", instance->status);
    put_function(out, "data", "", path, "data", NULL);
    put_function(out, "master", "", path, "master", NULL);
    put_function(out, "view", "\"hasView\":false,\"loadData\":false", path, "view", NULL);
    put_function(out, "functions", "\"hasFunctions\":false", path, "catalog", NULL);
    put_transitions(out, path, instance);
    akis_put_json(out, "activeCorrelations", AW_STR("[]"));
    akis_put_json(out, "correlations", AW_STR("[]"));
    akis_put_incident_links(out, path, instance);
    put_timeout(out, instance);
    if (passes_gate(x, instance))
        put_interaction(out, path, instance);
}

static int64_t window_ms(const akis_exchange *x, const akis_state *state)
{
    const akis_long_poll *poll = state->long_poll;
    return akis_preferred_wait_ms(x, poll && poll->sets_window ? poll->fallback_seconds * 1000
                                                               : WINDOW_MS);
}

static bool answer_with(akis_waiter *waiter, const akis_instance *instance, bool last)
{
    akis_exchange *x = waiter->x;
    bool conditional = akis_header(x, "if-none-match") != NULL;
    waiter->window_ms = window_ms(x, instance->state);
    last = last || (!waiter->timed && waiter->window_ms == 0);
    if (!last && !conditional && instance->working)
        return false;

    /* The counts make the tag move with every transition and write, even one that changes nothing
     * else that is shown here. */
    aw_buf out = {0};
    put_state(&out, x, instance);
    akis_tag tag = akis_tag_of(aw_buf_str(&out), instance->hops + instance->writes);
    if (!last && akis_tag_matches(x, &tag)) {
        aw_buf_free(&out);
        return false;
    }
    akis_tag entity = akis_entity_tag(instance, instance->writes);
    akis_send_tagged(x, &out, &tag, &entity);
    return true;
}

/* A waiting poll keeps no instance, whose data may be large. It reads again when its time is up. */
static bool answer_poll(akis_waiter *waiter, akis_instance *instance, bool last)
{
    akis_exchange *x = waiter->x;
    if (instance)
        return answer_with(waiter, instance, last);

    aw_error err;
    akis_id_chars id = akis_id_text(&waiter->id);
    akis_address address = {x->address.domain, x->address.flow, id.chars};
    akis_watch_stop(x->api->engine, &waiter->watch);
    if (akis_engine_watch(x->api->engine, &address, &waiter->watch, &err) == AW_OK)
        return false;
    akis_send_problem(x, &err, NULL);
    return true;
}

int akis_route_state(akis_exchange *x, aw_error *err)
{
    akis_waiter *waiter = akis_waiter_new(x, answer_poll, false);
    return akis_waiter_hold(waiter,
                            akis_engine_watch(x->api->engine, &x->address, &waiter->watch, err));
}
