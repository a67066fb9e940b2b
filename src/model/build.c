#include "model/builder.h"

enum { DEFAULT_FALLBACK_SECONDS = 60 };

static const akis_long_poll *build_long_poll(akis_builder *b, akis_node interaction)
{
    akis_node_is_object(interaction);
    akis_check_members(interaction, "longPoll", "");
    akis_node node = akis_member(interaction, "longPoll");
    if (!akis_node_is_object(node))
        return NULL;

    akis_check_members(node, "terminate fallbackTimeoutSeconds roles rule", "");
    akis_node fallback = akis_member(node, "fallbackTimeoutSeconds");
    akis_long_poll *poll = akis_builder_alloc(b, 1, sizeof *poll);
    poll->terminate = akis_node_bool(akis_member(node, "terminate"));
    poll->sets_window = fallback.value != NULL;
    poll->fallback_seconds = akis_node_int(fallback, 1, INT32_MAX, DEFAULT_FALLBACK_SECONDS);
    poll->rule = akis_build_rule(b, akis_member(node, "rule"));
    poll->roles = akis_read_grants(akis_member(node, "roles"), &b->workflow->arena);
    if (poll->rule && poll->roles.count)
        akis_fault(node, "may have roles or a rule, but not both");
    return poll;
}

static void declare_state(akis_builder *b, akis_node node, akis_state *state)
{
    akis_workflow *workflow = b->workflow;
    akis_node key = akis_required(node, "key"), type = akis_member(node, "stateType");
    state->key = akis_node_key(key, AKIS_MAX_KEY_BYTES);
    state->type = (akis_state_type)akis_node_enum(type, AKIS_STATE_TYPES, AKIS_INTERMEDIATE);
    if (state->key && akis_workflow_state(workflow, state->key))
        akis_fault(key, "another state is also called \"%s\"", state->key);
    else if (state->key)
        aw_map_put(&workflow->states, aw_str_of(state->key), state);

    if (state->type == AKIS_SUBFLOW)
        akis_fault(type, "subflow states are not supported");
    if (state->type == AKIS_INITIAL && workflow->initial)
        akis_fault(type, "only one state may be the initial one");
    if (state->type == AKIS_INITIAL)
        workflow->initial = state;
}

static void build_state(akis_builder *b, akis_node node, akis_state *state)
{
    akis_check_members(node,
                       "key stateType subType versionStrategy labels transitions onEntries onExits "
                       "interaction subFlow xProfile",
                       "errorBoundary view views queryRoles alias notifications agent");
    akis_node transitions = akis_member(node, "transitions"),
              subflow = akis_member(node, "subFlow");
    if (subflow.value && state->type != AKIS_SUBFLOW)
        akis_note(subflow, AKIS_WARNING, "is ignored, because the stateType is not subFlow");
    state->subtype = akis_node_enum(akis_member(node, "subType"), AKIS_SUBTYPES, 0);
    state->labels = akis_member(node, "labels").value;
    state->on_entries = akis_build_tasks(b, akis_member(node, "onEntries"));
    state->on_exits = akis_build_tasks(b, akis_member(node, "onExits"));
    state->long_poll = build_long_poll(b, akis_member(node, "interaction"));
    state->transitions = akis_build_transitions(b, transitions, AKIS_OWN);
    akis_order_automatic(b, transitions, state);
    if (state->type == AKIS_FINISH && state->transitions.count)
        akis_note(transitions, AKIS_WARNING, "are never taken, because this is a finish state");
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

    if (!b->workflow->initial) {
        b->workflow->initial = &implicit_start;
        aw_map_put(&b->workflow->states, aw_str_of(implicit_start.key), (void *)&implicit_start);
    }
}

static void build_workflow(akis_builder *b, akis_node node)
{
    akis_check_members(
        node,
        "type labels startTransition states sharedTransitions cancel exit updateData "
        "timeout output history config subFlowType",
        "schema errorBoundary functions extensions features queryRoles event "
        "executionType scripts rowSecurity");
    akis_node history = akis_member(node, "history");
    if (akis_node_word(history, "full none", 0) != 0)
        akis_fault(history, "\"history\": \"none\" is not supported");

    akis_workflow *workflow = b->workflow;
    build_states(b, akis_required(node, "states"));
    const akis_node special[AKIS_KIND_COUNT] = {
        [AKIS_START] = akis_required(node, "startTransition"),
        [AKIS_CANCEL] = akis_member(node, "cancel"),
        [AKIS_UPDATE] = akis_member(node, "updateData"),
        [AKIS_EXIT] = akis_member(node, "exit"),
        [AKIS_TIMEOUT] = akis_member(node, "timeout"),
    };
    for (akis_transition_kind kind = AKIS_START; kind < AKIS_KIND_COUNT; kind++)
        workflow->special[kind] = akis_build_special(b, special[kind], kind);
    workflow->shared =
        akis_build_transitions(b, akis_member(node, "sharedTransitions"), AKIS_SHARED);
    workflow->example = akis_member(special[AKIS_START], "_example").value;
    workflow->output = akis_build_script(b, akis_member(node, "output"), AKIS_OUTPUT_HANDLER);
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
        akis_build_task(b, attributes, &(akis_entry){0});
        break;
    case AKIS_FUNCTIONS:
    case AKIS_EXTENSIONS:
        akis_fault(akis_member(top, "flow"), "functions and extensions are not supported");
        break;
    default:
        break; /* The rest do nothing unless a workflow refers to them. */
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

    if (component->kind == AKIS_FLOWS && !b.reader.faults) {
        akis_builder_seal(&b);
    } else {
        akis_workflow_free(workflow);
        workflow = NULL;
    }
    aw_arena_free(&b.reader.scratch);
    aw_map_free(&b.compiled);
    aw_map_free(&b.bundled);
    aw_buf_free(&b.files);
    aw_buf_free(&b.tasks);
    return workflow;
}
