#include "base/text.h"
#include "model/builder.h"
#include "model/grant.h"

enum { MAX_STEPS = 32 };

/* In the order of akis_fact. */
#define FACTS "Id Key CurrentState Stage CreatedBy CreatedByBehalfOf ModifiedBy ModifiedByBehalfOf"
#define PEOPLE                                                                                     \
    "$Everyone $InstanceStarter $InstanceBehalfOfStarter $PreviousUser $PreviousBehalfOfUser"

static const akis_term people[] = {
    {.by = AKIS_BY_NOTHING},
    {AKIS_BY_USER, AKIS_IN_FACT, .fact = AKIS_FACT_STARTER},
    {AKIS_BY_SUBJECT, AKIS_IN_FACT, .fact = AKIS_FACT_STARTER_SUBJECT},
    {AKIS_BY_USER, AKIS_IN_FACT, .fact = AKIS_FACT_PREVIOUS},
    {AKIS_BY_SUBJECT, AKIS_IN_FACT, .fact = AKIS_FACT_PREVIOUS_SUBJECT},
};

/* Reads "name", "name[*]" or "name[0][1]". */
static bool read_segment(akis_builder *b, aw_str segment, akis_term *term)
{
    aw_str part;
    aw_str_next(&segment, '[', &part);
    if (!part.size || term->step_count == MAX_STEPS)
        return false;
    term->steps[term->step_count++] = (akis_path_step){aw_arena_dup(&b->workflow->arena, part), -1};
    while (aw_str_next(&segment, '[', &part)) {
        int64_t index = -1;
        if (part.size < 2 || part.data[part.size - 1] != ']' || term->step_count == MAX_STEPS)
            return false;
        part.size--;
        if (!aw_str_is(part, "*") && !aw_str_to_int(part, &index))
            return false;
        term->steps[term->step_count++] = (akis_path_step){nullptr, index};
    }
    return true;
}

static bool read_steps(akis_builder *b, aw_str path, akis_term *term)
{
    term->steps = akis_builder_alloc(b, MAX_STEPS, sizeof *term->steps);
    bool ok = path.size > 0;
    for (aw_str segment; ok && aw_str_next(&path, '.', &segment);)
        ok = read_segment(b, segment, term);
    return ok;
}

/* Takes the next name from `path`, and gives its place among `words`, or -1. */
static int take_word(aw_str *path, const char *words)
{
    aw_str word;
    return aw_str_next(path, '.', &word) ? akis_word_index(words, word) : -1;
}

static bool read_instance_path(akis_builder *b, aw_str path, akis_term *term)
{
    int fact = take_word(&path, "Data " FACTS) - 1;
    if (fact == -1) {
        term->in = AKIS_IN_DATA;
        b->workflow->guards_by_data = true;
        return read_steps(b, path, term);
    }
    term->in = AKIS_IN_FACT;
    term->fact = fact < 0 ? AKIS_FACT_ID : (akis_fact)fact;
    return fact >= 0 && !path.data;
}

static bool read_path(akis_builder *b, aw_str path, akis_term *term)
{
    enum { HEADERS, QUERY, ROUTE, TRANSITION, INSTANCE };
    static const char *const members[] = {"headers", "query", "route"};
    int root = take_word(&path, "Headers QueryParameters RouteValues Transition Instance");
    if (root == INSTANCE)
        return read_instance_path(b, path, term);
    term->in = root == TRANSITION ? AKIS_IN_TRANSITION : AKIS_IN_ORIGIN;
    if (root < 0 || root == TRANSITION)
        return root >= 0 && aw_str_is(path, "Key");
    term->text = members[root];
    return read_steps(b, path, term) && term->step_count == 1;
}

static akis_term read_term(akis_builder *b, akis_node node)
{
    const char *text = akis_node_string(node);
    akis_term term = {AKIS_BY_ROLE, AKIS_IN_TEXT, .text = text ?: ""};
    if (text && (!*text || strchr(text, ',')))
        akis_fault(node, "must be one role, with no comma; for several, use anyOf or allOf");
    if (!text || *text != '$')
        return term;
    aw_str path = aw_str_of(text);
    int person = akis_word_index(PEOPLE, path);
    if (person >= 0)
        return people[person];

    int by = take_word(&path, "$user $userBehalfOf $role");
    if (by < 0 || take_word(&path, "$") < 0 || take_word(&path, "context") < 0)
        akis_fault(node,
                   "\"%s\" is not supported; there are " PEOPLE ", and $user, $userBehalfOf or "
                   "$role followed by .$.context.PATH",
                   text);
    else if (!read_path(b, path, &term))
        akis_fault(node,
                   "the path of \"%s\" is not supported; it may be like Instance.Data.a[*].b, "
                   "Headers.x, QueryParameters.x, RouteValues.x or Transition.Key, or Instance. "
                   "and one of: " FACTS,
                   text);
    else
        term.by = (akis_attribute)by;
    return term;
}

static void read_terms(akis_builder *b, akis_node list, akis_grant *grant)
{
    akis_node *nodes = akis_node_items(list, &grant->count);
    grant->terms = akis_builder_alloc(b, grant->count, sizeof *grant->terms);
    if (yyjson_is_arr(list.value) && !grant->count)
        akis_fault(list, "must not be empty");
    for (size_t i = 0; i < grant->count; i++) {
        if (!akis_node_is_object(nodes[i]))
            continue;
        akis_check_members(nodes[i], "role", "allOf anyOf grant");
        grant->terms[i] = read_term(b, akis_required(nodes[i], "role"));
    }
}

static akis_grant read_grant(akis_builder *b, akis_node node)
{
    enum { ALLOW, DENY };
    akis_check_members(node, "role allOf anyOf grant", "");
    akis_node role = akis_member(node, "role"), all = akis_member(node, "allOf"),
              any = akis_member(node, "anyOf");
    akis_grant grant = {
        .needs_all = all.value != nullptr,
        .denies = akis_node_word(akis_required(node, "grant"), "allow deny", DENY) == DENY};
    if (!!role.value + !!all.value + !!any.value != 1) {
        akis_fault(node, "must have exactly one of role, allOf and anyOf");
    } else if (role.value) {
        grant.terms = akis_builder_alloc(b, grant.count = 1, sizeof *grant.terms);
        *grant.terms = read_term(b, role);
    } else {
        read_terms(b, all.value ? all : any, &grant);
    }
    return grant;
}

akis_grants akis_build_grants(akis_builder *b, akis_node list)
{
    akis_grants grants = {.declared = list.value};
    akis_node *nodes = akis_node_items(list, &grants.count);
    grants.items = akis_builder_alloc(b, grants.count, sizeof *grants.items);
    for (size_t i = 0; i < grants.count; i++) {
        if (akis_node_is_object(nodes[i]))
            grants.items[i] = read_grant(b, nodes[i]);
        grants.allows |= !grants.items[i].denies;
    }
    return grants;
}
