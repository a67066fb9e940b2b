#include "model/builder.h"

/* The members of an object whose names are the definition's own. */
static void each_member(akis_builder *b, akis_node object, void (*check)(akis_builder *, akis_node))
{
    akis_node_is_object(object);
    AKIS_JSON_EACH_MEMBER(name, value, object.value) {
        akis_node member = akis_member(object, yyjson_get_str(name));
        if (member.value)
            check(b, member);
    }
}

static void check_view(akis_builder *b, akis_node reference)
{
    akis_build_reference(b, reference, AKIS_VIEWS);
}

static void check_transition(akis_builder *b, akis_node node)
{
    akis_node_is_object(node);
    akis_check_members(node, "roles views", "");
    akis_build_grants(b, akis_member(node, "roles"));
    each_member(b, akis_member(node, "views"), check_view);
}

static void check_state(akis_builder *b, akis_node node)
{
    akis_node interaction = akis_member(node, "interaction");
    akis_node poll = akis_member(interaction, "longPoll");
    akis_node_is_object(node);
    akis_check_members(node, "queryRoles interaction views", "");
    akis_check_members(interaction, "longPoll", "");
    akis_check_members(poll, "fallbackTimeoutSeconds roles", "terminate rule");
    akis_build_grants(b, akis_member(node, "queryRoles"));
    akis_build_grants(b, akis_member(poll, "roles"));
    akis_node_int(akis_member(poll, "fallbackTimeoutSeconds"), 1, INT32_MAX, 0);
    each_member(b, akis_member(node, "views"), check_view);
}

/* All that can be told without the child. It also takes what they name into the bundle. */
static void check_overrides(akis_builder *b, akis_node node)
{
    akis_node timeout = akis_member(node, "timeout");
    akis_node_is_object(node);
    akis_check_members(node, "timeout transitions states views", "");
    if (akis_node_is_object(timeout)) {
        akis_node_string(akis_required(timeout, "target"));
        akis_build_deadline(b, timeout, &(akis_transition){});
    }
    each_member(b, akis_member(node, "transitions"), check_transition);
    each_member(b, akis_member(node, "states"), check_state);
    each_member(b, akis_member(node, "views"), check_view);
}

const akis_subflow *akis_build_subflow(akis_builder *b, akis_node state)
{
    akis_node node = akis_required(state, "subFlow");
    if (!akis_node_is_object(node))
        return nullptr;
    akis_check_members(node, "type process mapping overrides viewOverrides", "");
    akis_node type = akis_member(node, "type"), mapping = akis_member(node, "mapping");
    akis_node overrides = akis_member(node, "overrides"),
              views = akis_member(node, "viewOverrides");
    if (akis_node_word(type, "S P", 0) != 0)
        akis_fault(type, "a state cannot start a subprocess; use a task of type 14");

    akis_subflow *subflow = akis_builder_alloc(b, 1, sizeof *subflow);
    *subflow = (akis_subflow){
        .process = akis_read_reference(b, akis_required(node, "process"), AKIS_FLOWS),
        .mapping = akis_build_any_script(b, mapping),
        .bump = (akis_bump)akis_node_word(akis_member(state, "versionStrategy"), AKIS_BUMPS,
                                          AKIS_BUMP_MINOR),
        .overrides = overrides.value,
        .view_overrides = views.value,
    };
    if (subflow->mapping && !subflow->mapping->exports[AKIS_INPUT_HANDLER] &&
        !subflow->mapping->exports[AKIS_OUTPUT_HANDLER])
        akis_fault(mapping, "the script must export inputHandler or outputHandler");
    check_overrides(b, overrides);
    each_member(b, views, check_view);
    b->workflow->has_children = true;
    return subflow;
}
