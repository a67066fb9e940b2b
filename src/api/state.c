/* The state function, and its long poll. */
#include "api/routes.h"
#include "api/shapes.h"
#include "api/waiter.h"
#include "base/text.h"
#include "model/offer.h"
#include "json/write.h"

#include <inttypes.h>
#include <stdio.h>

enum { WINDOW_MS = 25000, USUAL_BYTES = 2000 };

/* What is shown, and to whom. */
typedef struct {
    aw_buf *out;
    akis_exchange *x;
    const char *path;
    const akis_instance *polled, *leaf;
} showing;

/* Begins a link to one of the instance's functions, for the flags that say what it has to offer. */
static void begin_function(const showing *s, const char *name, const char *tail,
                           const char *transition)
{
    akis_begin_object(s->out, name);
    akis_put_link(s->out, nullptr, s->path, tail);
    if (transition) {
        akis_extend_link(s->out, "?transitionKey=");
        akis_extend_link(s->out, transition);
    }
}

static void put_view(const showing *s, akis_views views, bool loads_data, const char *transition)
{
    begin_function(s, "view", "/functions/view", transition);
    akis_put_bool(s->out, "hasView", views.count > 0);
    akis_put_bool(s->out, "loadData", views.count ? views.items[0].loads_data : loads_data);
    akis_end_object(s->out);
}

static void add_extension(aw_buf *tail, aw_str name)
{
    if (name.size)
        akis_add_escaped(tail, strchr(tail->data, '?') ? "&extensions=" : "?extensions=", name);
}

static void put_data_link(const showing *s, akis_views views)
{
    aw_buf tail = {};
    aw_buf_add(&tail, AW_STR("/functions/data"));
    for (size_t i = 0; i < s->x->query.count; i++) {
        if (aw_str_is(aw_str_of(s->x->query.items[i].name), "extensions"))
            add_extension(&tail, aw_str_of(s->x->query.items[i].value));
    }
    if (views.count) {
        AKIS_JSON_EACH_ITEM(name, views.items[0].extensions) {
            add_extension(&tail, akis_value_str(name));
        }
    }
    akis_put_link(s->out, "data", s->path, tail.data);
    aw_buf_free(&tail);
}

static void put_target(aw_buf *out, const akis_instance *instance,
                       const akis_transition *transition)
{
    const akis_state *target = transition->target ?: instance->state;
    akis_begin_object(out, "target");
    akis_put_string(out, "key", target->key);
    akis_put_state_types(out, "stateType", "stateSubType", target);
    akis_put_value(out, "labels", target->labels);
    akis_put_string(out, "subFlow", target->subflow ? target->subflow->process.key : nullptr);
    akis_end_object(out);
    akis_put_value(out, "annotations", transition->annotations);
}

/* `due_ms` is set for a timer, which a client may see but not call. */
static void put_transition(const showing *s, const akis_instance *instance,
                           const akis_transition *transition, int64_t due_ms)
{
    aw_buf *out = s->out;
    akis_begin_object(out, nullptr);
    akis_put_string(out, "name", transition->key);
    akis_put_str(out, "kind",
                 due_ms ? AW_STR("scheduled") : akis_word_at(AKIS_KINDS, transition->kind));
    akis_put_link(out, nullptr, s->path, "/transitions/");
    akis_extend_link(out, transition->key);
    akis_put_time(out, "executeAtUtc", due_ms);
    akis_put_value(out, "labels", transition->labels);
    put_target(out, instance, transition);
    put_view(s, due_ms ? (akis_views){} : transition->views, !due_ms, transition->key);
    begin_function(s, "schema", "/functions/schema", transition->key);
    akis_put_bool(out, "hasSchema", !due_ms && transition->schemas.count);
    akis_end_object(out);
    akis_end_object(out);
}

/* Whether a request for it, sent to the polled instance, would get to `member` and be taken. */
static bool is_callable(const showing *s, const akis_instance *member, const akis_transition *t,
                        akis_verdict reading)
{
    if (!t || t->trigger != AKIS_MANUAL || !akis_is_available(t, member->state) ||
        (member->child && !akis_is_offered_over_subflow(t, member->state)))
        return false;
    for (const akis_instance *above = s->polled; above != member; above = above->child) {
        if (akis_parent_keeps(akis_named_transition(above->workflow, above->state, t->key),
                              above->state))
            return false;
    }
    return akis_permit(member, t, akis_origin_of(s->x), reading, &(aw_error){}) == AW_OK;
}

/* The leaf's come first. */
static void put_callable(const showing *s, const akis_instance *member, akis_verdict reading)
{
    const akis_workflow *workflow = member->workflow;
    reading = akis_reading_verdict(member, akis_origin_of(s->x), reading);
    if (member->child)
        put_callable(s, member->child, reading);
    if (member->child ? akis_is_at_work(member) : akis_effective_status(s->polled) != AKIS_ACTIVE)
        return;
    size_t cursor = 0;
    for (const akis_transition *t; (t = akis_next_transition(workflow, member->state, &cursor));) {
        if (is_callable(s, member, t, reading))
            put_transition(s, member, t, 0);
    }
    for (akis_transition_kind kind = AKIS_CANCEL; kind <= AKIS_EXIT; kind++) {
        if (is_callable(s, member, workflow->special[kind], reading))
            put_transition(s, member, workflow->special[kind], 0);
    }
}

static void put_transitions(const showing *s)
{
    const akis_instance *polled = s->polled;
    akis_begin_array(s->out, "transitions");
    put_callable(s, polled, AKIS_UNDECIDED);
    for (size_t i = 0; !akis_is_terminal(polled) && i < polled->timer_count; i++)
        put_transition(s, polled, polled->timers[i].transition, polled->timers[i].due_ms);
    akis_end_array(s->out);
}

static void put_child(aw_buf *out, akis_exchange *x, const akis_instance *parent,
                      const akis_instance *child)
{
    akis_begin_object(out, nullptr);
    akis_put_correlation(out, parent, child);
    akis_put_id(out, "subFlowInstanceId", &child->id);
    akis_put_string(out, "subFlowDomain", child->workflow->domain);
    akis_put_string(out, "subFlowName", child->workflow->key);
    akis_put_string(out, "subFlowVersion", child->workflow->version);
    if (akis_may_see_child(child, akis_origin_of(x)))
        akis_put_string(out, "currentState", akis_state_name(child, akis_origin_of(x)));
    akis_put_link(out, nullptr, akis_path_of(x, child), "/functions/data");
    akis_end_object(out);
}

typedef struct {
    const showing *showing;
    const akis_instance *parent;
    aw_buf all, one;
} linking;

static int add_correlation(void *arg, akis_instance *child, aw_error *)
{
    linking *l = arg;
    aw_buf_truncate(&l->one, 0);
    put_child(&l->one, l->showing->x, l->parent, child);
    akis_put_json(&l->all, nullptr, aw_buf_str(&l->one));
    if (!akis_link_outcome(l->parent, child))
        akis_put_json(l->showing->out, nullptr, aw_buf_str(&l->one));
    return AW_OK;
}

static int put_correlations(const showing *s, aw_error *err)
{
    int rc = AW_OK;
    linking l = {.showing = s};
    akis_begin_array(&l.all, nullptr);
    akis_begin_array(s->out, "activeCorrelations");
    for (l.parent = s->polled; rc == AW_OK && l.parent; l.parent = l.parent->child)
        rc = akis_engine_each_child(s->x->api->engine, l.parent, add_correlation, &l, err);
    akis_end_array(s->out);
    akis_end_array(&l.all);
    aw_scope *aside = akis_step_aside(l.all.size);
    akis_put_json(s->out, "correlations", aw_buf_str(&l.all));
    aw_buf_free(&l.all);
    akis_step_back(aside);
    aw_buf_free(&l.one);
    return rc;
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
        snprintf(tail, sizeof tail, "/longpoll/ack?pause=%" PRId64, akis_pause_token(instance));
        akis_put_link(out, "ack", path, tail);
    }
    akis_end_object(out);
}

/* Leaves the object open, for its tags. */
static int put_state(aw_buf *out, akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    const akis_instance *leaf = akis_leaf(instance);
    const showing s = {out, x, akis_instance_path(x, &instance->id), instance, leaf};
    akis_views views = akis_state_views(leaf->state);
    akis_begin_object(out, nullptr);
    akis_put_string(out, "state", akis_state_name(leaf, akis_origin_of(x)));
    akis_put_state_types(out, "stateType", "stateSubType", leaf->state);
    akis_put_value(out, "stateLabels", leaf->state->labels);
    akis_put_status(out, "status", akis_effective_status(instance));
    put_data_link(&s, views);
    akis_put_link(out, "master", s.path, "/functions/master");
    put_view(&s, views, false, nullptr);
    begin_function(&s, "functions", "/functions/catalog", nullptr);
    akis_put_bool(out, "hasFunctions", instance->workflow->functions.count > 0);
    akis_end_object(out);
    put_transitions(&s);
    akis_put_incident_links(out, s.path, instance);
    put_timeout(out, instance);
    if (leaf->state->long_poll && akis_passes_gate(x->api->engine, leaf, akis_origin_of(x)))
        put_interaction(out, s.path, leaf);
    return put_correlations(&s, err);
}

/* It makes the tag move with every transition and write, even one that changes nothing else that
 * is shown. */
static int64_t count_moves(const akis_instance *instance)
{
    int64_t moves = 0;
    for (; instance; instance = instance->child)
        moves += instance->hops + instance->writes;
    return moves;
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
    bool conditional = akis_header(x, "if-none-match") != nullptr;
    waiter->window_ms = window_ms(x, akis_leaf(instance)->state);
    last = last || (!waiter->timed && waiter->window_ms == 0);
    aw_error err;
    int rc = akis_require_reader(x, instance, &err);
    if (rc == AW_OK && !last && !conditional && !akis_family_rests(instance))
        return false;

    aw_buf out = {};
    aw_buf_reserve(&out, USUAL_BYTES);
    if ((rc ?: put_state(&out, x, instance, &err)) != AW_OK) {
        aw_buf_free(&out);
        akis_send_problem(x, &err, nullptr);
        return true;
    }
    aw_scope *aside = akis_step_aside(out.size);
    akis_tag tag = akis_tag_of(aw_buf_str(&out), count_moves(instance));
    akis_step_back(aside);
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
    akis_send_problem(x, &err, nullptr);
    return true;
}

static int route_state(akis_exchange *x, aw_error *err)
{
    akis_waiter *waiter = akis_waiter_new(x, answer_poll, false);
    return akis_waiter_hold(waiter,
                            akis_engine_watch(x->api->engine, &x->address, &waiter->watch, err));
}

const akis_route_entry akis_state_routes[] = {
    {"GET", AKIS_INSTANCE_PATH "/functions/state", route_state, false},
    {},
};
