#include "model/builder.h"
#include "tasks/notification.h"

enum { DEFAULT_FALLBACK_SECONDS = 60 };

static const akis_long_poll *build_long_poll(akis_builder *b, akis_node interaction)
{
    akis_node_is_object(interaction);
    akis_check_members(interaction, "longPoll", "");
    akis_node node = akis_member(interaction, "longPoll");
    if (!akis_node_is_object(node))
        return nullptr;

    akis_check_members(node, "terminate fallbackTimeoutSeconds roles rule", "");
    akis_node fallback = akis_member(node, "fallbackTimeoutSeconds");
    akis_long_poll *poll = akis_builder_alloc(b, 1, sizeof *poll);
    poll->terminate = akis_node_bool(akis_member(node, "terminate"));
    poll->sets_window = fallback.value != nullptr;
    poll->fallback_seconds = akis_node_int(fallback, 1, INT32_MAX, DEFAULT_FALLBACK_SECONDS);
    poll->rule = akis_build_rule(b, akis_member(node, "rule"));
    poll->roles = akis_build_grants(b, akis_member(node, "roles"));
    b->workflow->guards_by_data |= poll->rule != nullptr;
    if (poll->rule && poll->roles.count)
        akis_fault(node, "may have roles or a rule, but not both");
    return poll;
}

static void build_notifications(akis_builder *b, akis_node list, akis_state *state)
{
    enum { STATE, COMMAND };
    size_t count;
    akis_node *nodes = akis_node_items(list, &count);
    akis_state_notification *built = akis_builder_alloc(b, count, sizeof *built);
    for (size_t i = 0; i < count; i++) {
        akis_node_is_object(nodes[i]);
        akis_check_members(nodes[i], "type rule mapping", "");
        akis_node type = akis_member(nodes[i], "type");
        if (akis_node_enum(type, "state command", STATE) == COMMAND)
            akis_fault(type, "command notifications (type 1) are not supported");
        built[i].rule = akis_build_rule(b, akis_member(nodes[i], "rule"));
        built[i].mapping = akis_build_script(b, akis_member(nodes[i], "mapping"), AKIS_ENRICH);
    }
    state->notifications = built;
    state->notification_count = count;

    aw_error err;
    const akis_settings *settings = b->sources->settings;
    if (count && settings &&
        akis_check_channel(settings->connections, AKIS_STATE_CHANNEL, &err) != AW_OK)
        akis_fault(list, "%s", err.message);
}

static void declare_state(akis_builder *b, akis_node node, akis_state *state)
{
    akis_workflow *workflow = b->workflow;
    akis_node key = akis_required(node, "key"), type = akis_member(node, "stateType");
    state->key = akis_node_key(key, AKIS_MAX_KEY_BYTES);
    akis_state_type implied = akis_member(node, "subFlow").value ? AKIS_SUBFLOW : AKIS_INTERMEDIATE;
    state->type = (akis_state_type)akis_node_enum(type, AKIS_STATE_TYPES, (int)implied);
    if (state->key && akis_workflow_state(workflow, state->key))
        akis_fault(key, "another state is also called \"%s\"", state->key);
    else if (state->key)
        aw_map_put(&workflow->states, aw_str_of(state->key), state);

    if (state->type == AKIS_INITIAL && workflow->initial)
        akis_fault(type, "only one state may be the initial one");
    if (state->type == AKIS_INITIAL)
        workflow->initial = state;
}

static void build_state(akis_builder *b, akis_node node, akis_state *state)
{
    akis_check_members(node,
                       "key stateType subType versionStrategy labels transitions onEntries onExits "
                       "interaction subFlow xProfile errorBoundary view views queryRoles alias "
                       "notifications",
                       "agent");
    akis_node transitions = akis_member(node, "transitions"),
              subflow = akis_member(node, "subFlow");
    if (subflow.value && state->type != AKIS_SUBFLOW)
        akis_note(subflow, AKIS_WARNING, "is ignored, because the stateType is not subFlow");
    state->subtype = akis_node_enum(akis_member(node, "subType"), AKIS_SUBTYPES, 0);
    state->labels = akis_member(node, "labels").value;
    state->on_entries = akis_build_tasks(b, akis_member(node, "onEntries"));
    state->on_exits = akis_build_tasks(b, akis_member(node, "onExits"));
    state->long_poll = build_long_poll(b, akis_member(node, "interaction"));
    state->subflow = state->type == AKIS_SUBFLOW ? akis_build_subflow(b, node) : nullptr;
    b->workflow->may_wait_for_people |= state->subtype == AKIS_SUBTYPE_HUMAN || state->subflow;
    state->boundary = akis_build_boundary(b, akis_member(node, "errorBoundary"));
    state->query_roles = akis_build_grants(b, akis_member(node, "queryRoles"));
    state->aliases = akis_build_aliases(b, akis_member(node, "alias"));
    build_notifications(b, akis_member(node, "notifications"), state);
    state->views =
        akis_build_views(b, akis_member(node, "view"), akis_member(node, "views"), false);
    state->transitions = akis_build_transitions(b, transitions, state);
    akis_order_automatic(b, transitions, state);
    if (state->type == AKIS_FINISH && state->transitions.count)
        akis_note(transitions, AKIS_WARNING, "are never taken, because this is a finish state");
}

static void index_transitions(aw_map *by_key, const akis_state *states, size_t count)
{
    while (count--) {
        for (size_t i = 0; i < states[count].transitions.count; i++) {
            akis_transition *transition = &states[count].transitions.items[i];
            transition->namesake = aw_map_get(by_key, aw_str_of(transition->key));
            aw_map_put(by_key, aw_str_of(transition->key), transition);
        }
    }
}

static void build_states(akis_builder *b, akis_node list)
{
    static const akis_state implicit_start = {.key = "$start", .type = AKIS_INITIAL};
    size_t count;
    akis_node *nodes = akis_node_items(list, &count);
    if (yyjson_is_arr(list.value) && count == 0)
        akis_fault(list, "must hold at least one state");

    /* All are declared first, so that a transition may lead to a later one. */
    akis_state *states = akis_builder_alloc(b, count, sizeof *states);
    for (size_t i = 0; i < count; i++) {
        if (akis_node_is_object(nodes[i]))
            declare_state(b, nodes[i], &states[i]);
    }
    for (size_t i = 0; i < count; i++)
        build_state(b, nodes[i], &states[i]);
    index_transitions(&b->workflow->own_transitions, states, count);

    b->workflow->declared = states;
    b->workflow->declared_count = count;
    if (!b->workflow->initial) {
        b->workflow->initial = &implicit_start;
        aw_map_put(&b->workflow->states, aw_str_of(implicit_start.key), (void *)&implicit_start);
    }
}

static void build_specials(akis_builder *b, akis_node node)
{
    static const akis_transition abandon = {.key = "$abandon", .kind = AKIS_ABANDON};
    const akis_node special[] = {
        [AKIS_START] = akis_required(node, "startTransition"),
        [AKIS_CANCEL] = akis_member(node, "cancel"),
        [AKIS_UPDATE] = akis_member(node, "updateData"),
        [AKIS_EXIT] = akis_member(node, "exit"),
        [AKIS_TIMEOUT] = akis_member(node, "timeout"),
    };
    for (akis_transition_kind kind = AKIS_START; kind < AW_COUNT(special); kind++)
        b->workflow->special[kind] = akis_build_special(b, special[kind], kind);
    b->workflow->special[AKIS_ABANDON] = &abandon;
    b->workflow->example = akis_member(special[AKIS_START], "_example").value;
}

static void build_access(akis_builder *b, akis_node node)
{
    akis_workflow *workflow = b->workflow;
    akis_node schema = akis_member(node, "schema");
    workflow->master = akis_build_shape(b, schema);
    if (workflow->master)
        workflow->field_rules = akis_build_field_rules(b, schema, workflow->master->source);
    workflow->inherits_readers = akis_member(node, AKIS_INHERITS_READERS).value != nullptr;
    workflow->query_roles = akis_build_grants(b, akis_member(node, "queryRoles"));
}

static void build_workflow(akis_builder *b, akis_node node)
{
    akis_check_members(
        node,
        "type labels startTransition states sharedTransitions cancel exit updateData "
        "timeout output history config subFlowType schema errorBoundary functions extensions "
        "queryRoles event executionType keyReuse schedule",
        "features scripts rowSecurity");
    akis_workflow *workflow = b->workflow;
    workflow->execution = akis_read_execution(node, AKIS_AS_ASKED);
    workflow->forgets = akis_node_word(akis_member(node, "history"), "full none", 0) != 0;
    workflow->keeps_keys =
        akis_node_word(akis_member(node, "keyReuse"), "afterCompletion never", 0) != 0;
    workflow->schedule = akis_build_schedule(b, akis_member(node, "schedule"));
    build_states(b, akis_required(node, "states"));
    build_specials(b, node);
    build_access(b, node);
    workflow->shared = akis_build_transitions(b, akis_member(node, "sharedTransitions"), nullptr);
    workflow->output = akis_build_script(b, akis_member(node, "output"), AKIS_OUTPUT_HANDLER);
    workflow->event = akis_build_event(b, akis_member(node, "event"));
    workflow->boundary = akis_build_boundary(b, akis_member(node, "errorBoundary"));
    workflow->functions = akis_build_references(b, akis_member(node, "functions"), AKIS_FUNCTIONS);
    workflow->extensions =
        akis_build_references(b, akis_member(node, "extensions"), AKIS_EXTENSIONS);

    akis_add_timeout_routes(b);
    for (const akis_node *name = b->expected; name < b->expected + b->expected_count; name++) {
        if (!akis_any_transition(workflow, nullptr, yyjson_get_str(name->value)))
            akis_fault(*name, "there is no transition \"%s\"", yyjson_get_str(name->value));
    }
    if (workflow->forgets && !b->reader.faults)
        akis_check_forgetful(b, node);
}

static void build_component(akis_builder *b, akis_node top)
{
    akis_check_members(top, "key domain flow version flowVersion tags attributes", "data");
    akis_node attributes = akis_member(top, "attributes");
    switch (b->component->kind) {
    case AKIS_FLOWS:
        build_workflow(b, attributes);
        break;
    case AKIS_TASKS:
        akis_build_task(b, attributes, &(akis_entry){});
        break;
    case AKIS_SCHEMAS:
        akis_check_schema_component(b, attributes);
        break;
    case AKIS_VIEWS:
        akis_check_view_component(b, attributes);
        break;
    case AKIS_FUNCTIONS:
    case AKIS_EXTENSIONS:
        b->workflow->function = akis_build_function(b, attributes);
        break;
    case AKIS_MAPPINGS:
        break; /* A workflow that refers to one is refused. */
    }
}

akis_workflow *akis_build(const akis_component *component, const akis_sources *sources,
                          akis_report *report)
{
    akis_workflow *workflow = aw_alloc(sizeof *workflow);
    workflow->domain = component->domain;
    workflow->key = component->key;
    workflow->version = component->version;
    akis_builder b = {component, sources, workflow, .reader = {report, .file = component->file}};
    build_component(&b,
                    akis_node_top(&b.reader, akis_builder_keep(&b, akis_doc_ref(component->doc))));

    if ((component->kind == AKIS_FLOWS || workflow->function) && !b.reader.faults) {
        akis_builder_seal(&b);
    } else {
        akis_workflow_free(workflow);
        workflow = nullptr;
    }
    aw_arena_free(&b.reader.scratch);
    aw_map_free(&b.compiled);
    aw_map_free(&b.bundled);
    aw_buf_free(&b.files);
    aw_buf_free(&b.components);
    free(b.expected);
    return workflow;
}
