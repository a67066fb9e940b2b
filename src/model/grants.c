#include "model/builder.h"

static akis_grant read_grant(akis_node node)
{
    enum { ALLOW, DENY };
    akis_check_members(node, "role grant", "allOf anyOf");
    akis_node role = akis_required(node, "role");
    akis_grant grant = {akis_node_string(role),
                        akis_node_word(akis_required(node, "grant"), "allow deny", DENY) == DENY};
    if (aw_str_is(aw_str_of(grant.role), "$Everyone"))
        grant.role = NULL;
    else if (grant.role && *grant.role == '$')
        akis_fault(role, "the role \"%s\" is not supported", grant.role);
    return grant;
}

akis_grants akis_build_grants(akis_builder *b, akis_node list)
{
    aw_arena *arena = &b->workflow->arena;
    akis_grants grants;
    akis_node *nodes = akis_node_items(list, &grants.count);
    grants.items = aw_arena_alloc(arena, grants.count * sizeof *grants.items);
    for (size_t i = 0; i < grants.count; i++) {
        if (akis_node_is_object(nodes[i]))
            grants.items[i] = read_grant(nodes[i]);
    }
    return grants;
}

static bool matches(const akis_grant *grant, akis_value *roles)
{
    bool found = !grant->role;
    AKIS_JSON_EACH_ITEM(role, roles) {
        found = found || aw_str_is(akis_value_str(role), grant->role);
    }
    return found;
}

bool akis_grants_admit(akis_grants grants, akis_value *roles)
{
    bool restricted = false, allowed = false;
    for (const akis_grant *grant = grants.items; grant < grants.items + grants.count; grant++) {
        if (grant->denies && (matches(grant, roles) || yyjson_arr_size(roles) == 0))
            return false;
        restricted |= !grant->denies;
        allowed |= !grant->denies && matches(grant, roles);
    }
    return allowed || !restricted;
}

akis_aliases akis_build_aliases(akis_builder *b, akis_node list)
{
    (void)b, (void)list; /* PLACEHOLDER */
    return (akis_aliases){0};
}

const akis_field_rules *akis_build_field_rules(akis_builder *b, akis_node node, akis_value *schema)
{
    (void)b, (void)node, (void)schema; /* PLACEHOLDER */
    return NULL;
}
