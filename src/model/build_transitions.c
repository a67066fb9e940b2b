#include "base/text.h"
#include "model/builder.h"

enum { DEFAULT_PRIORITY = 100, DEFAULT_LEASE_SECONDS = 300 };
#define LAST_PRIORITY INT64_MAX

static const akis_state *find_state(akis_builder *b, akis_node node)
{
    const char *key = akis_node_string(node);
    const akis_state *state = key ? akis_workflow_state(b->workflow, key) : nullptr;
    if (key && (!state || *key == '$'))
        akis_fault(node, "there is no state \"%s\"", key);
    return state;
}

static void build_target(akis_builder *b, akis_node node, akis_transition *transition)
{
    akis_node target = transition->kind == AKIS_UPDATE ? akis_member(node, "target")
                                                       : akis_required(node, "target");
    bool self = aw_str_is(akis_value_str(target.value), "$self");
    if (self && transition->kind == AKIS_START)
        akis_fault(target, "the start transition must lead to a declared state");
    else if (!self && target.value && transition->kind == AKIS_UPDATE)
        akis_fault(target, "updateData must target $self");
    else if (!self)
        transition->target = find_state(b, target);
}

static void build_availability(akis_builder *b, akis_node list, akis_transition *transition)
{
    size_t count;
    akis_node *items = akis_node_items(list, &count);
    if (count && (transition->kind == AKIS_OWN || transition->kind == AKIS_START)) {
        akis_fault(list, "is only for shared transitions, cancel, exit and updateData");
        return;
    }
    aw_map seen = {};
    transition->available_in = akis_builder_alloc(b, count, sizeof(akis_availability));
    for (size_t i = 0; i < count; i++) {
        akis_check_members(items[i], "state roles", "");
        bool detailed = yyjson_is_obj(items[i].value);
        const akis_state *state =
            find_state(b, detailed ? akis_required(items[i], "state") : items[i]);
        if (!state)
            continue;
        if (aw_map_get(&seen, aw_str_of(state->key)))
            akis_fault(items[i], "names the state \"%s\" a second time", state->key);
        aw_map_put(&seen, aw_str_of(state->key), &items[i]);
        transition->available_in[transition->available_count++] =
            (akis_availability){state, akis_build_grants(b, akis_member(items[i], "roles"))};
    }
    aw_map_free(&seen);
}

static void build_trigger(akis_builder *b, akis_node node, akis_transition *transition)
{
    akis_node type = akis_member(node, "triggerType"), rule = akis_member(node, "rule"),
              timer = akis_member(node, "timer"), mapping = akis_member(node, "mapping");
    akis_trigger trigger = transition->trigger =
        (akis_trigger)akis_node_enum(type, AKIS_TRIGGERS, AKIS_MANUAL);
    size_t faults = b->reader.faults;
    if (timer.value && !yyjson_is_obj(timer.value) && !akis_is_script_path(timer))
        transition->delay_ms = akis_read_duration(timer);
    else
        transition->timer = akis_build_script(b, timer, AKIS_HANDLER);
    bool timed = transition->timer || transition->delay_ms || b->reader.faults > faults;
    transition->rule = akis_build_rule(b, rule);
    transition->mapping = akis_build_script(b, mapping, AKIS_HANDLER);

    akis_node event =
        trigger == AKIS_EVENT ? akis_required(node, "event") : akis_member(node, "event");
    transition->event = akis_build_event(b, event);
    b->workflow->has_events |= trigger == AKIS_EVENT;

    if (transition->event && trigger != AKIS_EVENT)
        akis_fault(event, "an event needs \"triggerType\": \"event\"");
    if (trigger != AKIS_MANUAL && transition->kind != AKIS_OWN &&
        (transition->kind != AKIS_SHARED || trigger == AKIS_AUTOMATIC))
        akis_fault(type, "this transition cannot be %.*s",
                   AW_STR_ARG(akis_word_at(AKIS_TRIGGERS, trigger)));
    if (transition->rule && trigger != AKIS_AUTOMATIC)
        akis_fault(rule, "a rule needs \"triggerType\": \"automatic\"");
    if (timed && trigger != AKIS_SCHEDULED)
        akis_fault(timer, "a timer needs \"triggerType\": \"scheduled\"");
    if (!timed && trigger == AKIS_SCHEDULED)
        akis_fault(node, "a scheduled transition needs a timer");
    if (transition->mapping && (trigger == AKIS_AUTOMATIC || trigger == AKIS_SCHEDULED))
        akis_fault(mapping, "only a manual transition has a body to map; use onExecutionTasks");
}

static void build_priority(akis_node node, akis_transition *transition)
{
    akis_node kind = akis_member(node, "triggerKind");
    transition->priority =
        akis_node_int(akis_member(node, "priority"), 1, INT32_MAX, DEFAULT_PRIORITY);
    aw_str name = akis_value_text(kind.value);
    if (!kind.value || akis_word_index("0 notApplicable", name) >= 0)
        return;
    if (akis_word_index("10 default defaultAutoTransition", name) < 0)
        akis_fault(kind, "must be 0, or 10 for the default transition");
    else if (transition->trigger != AKIS_AUTOMATIC)
        akis_fault(kind, "the default transition must be automatic");
    transition->priority = LAST_PRIORITY;
    transition->rule = nullptr;
}

static void build_common(akis_builder *b, akis_node node, akis_transition *transition)
{
    /* One that the workflow has only one of may go by the name of its kind. */
    bool needs_key = transition->kind == AKIS_OWN || transition->kind == AKIS_SHARED;
    akis_node key = needs_key ? akis_required(node, "key") : akis_member(node, "key");
    transition->key =
        akis_node_key(key, AKIS_MAX_KEY_BYTES)
            ?: aw_arena_dup(&b->workflow->arena, akis_word_at(AKIS_KINDS, transition->kind));
    transition->bump = (akis_bump)akis_node_word(akis_member(node, "versionStrategy"), AKIS_BUMPS,
                                                 AKIS_BUMP_MINOR);
    transition->labels = akis_member(node, "labels").value;
    transition->annotations = akis_member(node, "annotations").value;
    build_target(b, node, transition);
}

static const akis_resource_lock *build_lock(akis_builder *b, akis_node node)
{
    if (!akis_node_is_object(node))
        return nullptr;
    akis_check_members(node, "keyExpression action ttlSeconds onConflict", "");
    akis_resource_lock *lock = akis_builder_alloc(b, 1, sizeof *lock);
    akis_node name = akis_required(node, "keyExpression");
    size_t faults = b->reader.faults;
    lock->name = akis_build_script(b, name, AKIS_HANDLER);
    if (name.value && !lock->name && b->reader.faults == faults)
        akis_fault(name, "holds no script");
    lock->action = (akis_lock_action)akis_node_enum(akis_required(node, "action"),
                                                    "Acquire Release Extend", AKIS_ACQUIRE);
    lock->ttl_ms =
        1000 * akis_node_int(akis_member(node, "ttlSeconds"), lock->action != AKIS_RELEASE,
                             INT32_MAX, DEFAULT_LEASE_SECONDS);
    lock->rejects = akis_node_enum(akis_member(node, "onConflict"), "Abort Reject", 0) != 0;
    return lock;
}

akis_execution akis_read_execution(akis_node owner, akis_execution otherwise)
{
    int word = akis_node_word(akis_member(owner, "executionType"), "S A sync async", -1);
    return word < 0 ? otherwise : word % 2 ? AKIS_ASYNCHRONOUS : AKIS_SYNCHRONOUS;
}

/* What concerns those who call it. */
static void build_interface(akis_builder *b, akis_node node, akis_transition *transition)
{
    transition->execution = akis_read_execution(node, b->workflow->execution);
    transition->roles = akis_build_grants(b, akis_member(node, "roles"));
    transition->schemas =
        akis_build_shapes(b, akis_member(node, "schema"), akis_member(node, "schemas"));
    transition->views =
        akis_build_views(b, akis_member(node, "view"), akis_member(node, "views"), true);
    if (transition->schemas.count &&
        (transition->trigger == AKIS_AUTOMATIC || transition->trigger == AKIS_SCHEDULED))
        akis_note(node, AKIS_WARNING, "has no body, so its schema checks nothing");
}

static void build_transition(akis_builder *b, akis_node node, akis_transition *transition)
{
    akis_check_members(
        node,
        "key target triggerType triggerKind versionStrategy labels rule timer mapping "
        "onExecutionTasks availableIn annotations from priority schema schemas view views roles "
        "event resourceLock executionType",
        "arrayMerge");
    build_common(b, node, transition);
    build_trigger(b, node, transition);
    build_priority(node, transition);
    build_availability(b, akis_member(node, "availableIn"), transition);
    build_interface(b, node, transition);
    transition->lock = build_lock(b, akis_member(node, "resourceLock"));
    if (transition->lock && transition->kind > AKIS_START)
        akis_fault(akis_member(node, "resourceLock"), "is not for cancel, exit or updateData");
    transition->tasks = akis_build_tasks(b, akis_member(node, "onExecutionTasks"));
}

void akis_build_deadline(akis_builder *b, akis_node node, akis_transition *timeout)
{
    akis_check_members(node, "key target versionStrategy timer mapping annotations labels", "");
    timeout->timer = akis_build_script(b, akis_member(node, "mapping"), AKIS_HANDLER);
    akis_node timer = akis_required(node, "timer");
    akis_check_members(timer, "duration reset", "");
    timeout->delay_ms =
        akis_read_duration(yyjson_is_obj(timer.value) ? akis_required(timer, "duration") : timer);
}

static void build_timeout(akis_builder *b, akis_node node, akis_transition *timeout)
{
    timeout->trigger = AKIS_SCHEDULED;
    build_common(b, node, timeout);
    akis_build_deadline(b, node, timeout);
}

const akis_transition *akis_build_special(akis_builder *b, akis_node node,
                                          akis_transition_kind kind)
{
    if (!akis_node_is_object(node))
        return nullptr;
    akis_transition *transition = akis_builder_alloc(b, 1, sizeof *transition);
    transition->kind = kind;
    (kind == AKIS_TIMEOUT ? build_timeout : build_transition)(b, node, transition);
    return transition;
}

akis_transitions akis_build_transitions(akis_builder *b, akis_node list, const akis_state *source)
{
    size_t count;
    akis_node *nodes = akis_node_items(list, &count);
    akis_transitions built = {akis_builder_alloc(b, count, sizeof(akis_transition)), 0};
    aw_map keys = {};
    for (size_t i = 0; i < count; i++) {
        if (!akis_node_is_object(nodes[i]))
            continue;
        akis_transition *transition = &built.items[built.count++];
        transition->kind = source ? AKIS_OWN : AKIS_SHARED;
        transition->source = source;
        build_transition(b, nodes[i], transition);
        if (aw_map_get(&keys, aw_str_of(transition->key)))
            akis_fault(nodes[i], "the key \"%s\" is used twice in this list", transition->key);
        aw_map_put(&keys, aw_str_of(transition->key), transition);
    }
    aw_map_free(&keys);
    return built;
}

static int compare_priorities(const void *a, const void *b)
{
    const akis_transition *x = *(const akis_transition *const *)a;
    const akis_transition *y = *(const akis_transition *const *)b;
    return (x->priority > y->priority) - (x->priority < y->priority) ?: (x > y) - (x < y);
}

void akis_order_automatic(akis_builder *b, akis_node list, akis_state *state)
{
    size_t defaults = 0;
    state->automatic = akis_builder_alloc(b, state->transitions.count, sizeof(akis_transition *));
    for (size_t i = 0; i < state->transitions.count; i++) {
        const akis_transition *transition = &state->transitions.items[i];
        if (transition->trigger == AKIS_AUTOMATIC)
            state->automatic[state->automatic_count++] = transition;
        defaults += transition->priority == LAST_PRIORITY;
    }
    if (defaults > 1)
        akis_fault(list, "only one transition may be the default (triggerKind 10)");
    qsort(state->automatic, state->automatic_count, sizeof(akis_transition *), compare_priorities);
}
