#include "model/grant.h"

/* So ordered that "all" is the least of its parts, and "any" the greatest. */
typedef enum { NO, UNKNOWN, YES } match;

/* Roles match in any case, and people exactly. An empty name is nobody's. */
static bool names_caller(const akis_term *term, akis_value *caller, aw_str name)
{
    if (!name.size)
        return false;
    if (term->by != AKIS_BY_ROLE)
        return aw_str_equal(
            name, akis_value_str(akis_get(caller, term->by == AKIS_BY_USER ? "id" : "subject")));
    AKIS_JSON_EACH_ITEM(role, akis_get(caller, "roles")) {
        if (aw_str_is(name, yyjson_get_str(role)))
            return true;
    }
    return false;
}

/* The data's names are exact, or a payload could add an "Owner" beside "owner". */
static bool leads_to_caller(const akis_term *term, akis_value *caller, akis_value *value, size_t at)
{
    for (; at < term->step_count; at++) {
        const akis_path_step *step = &term->steps[at];
        if (step->member)
            value = akis_get(value, step->member);
        else if (step->index >= 0)
            value = yyjson_arr_get(value, (size_t)step->index);
        else
            break;
    }
    if (at >= term->step_count && !yyjson_is_arr(value))
        return !yyjson_is_bool(value) && names_caller(term, caller, akis_value_text(value));
    AKIS_JSON_EACH_ITEM(item, value) {
        if (leads_to_caller(term, caller, item, at + 1))
            return true;
    }
    return false;
}

static bool finds_caller(const akis_term *term, const akis_occasion *occasion, akis_value *caller)
{
    switch (term->in) {
    case AKIS_IN_DATA:
        return leads_to_caller(term, caller, akis_doc_root(occasion->data), 0);
    case AKIS_IN_ORIGIN:
        return names_caller(term, caller,
                            akis_value_text(akis_get_loosely(akis_get(occasion->origin, term->text),
                                                             term->steps->member)));
    case AKIS_IN_FACT:
        return names_caller(term, caller, aw_str_of(occasion->facts[term->fact]));
    case AKIS_IN_TRANSITION:
        return names_caller(term, caller, aw_str_of(occasion->transition));
    default:
        return names_caller(term, caller, aw_str_of(term->text));
    }
}

static match match_term(const akis_term *term, const akis_occasion *occasion)
{
    akis_value *caller = akis_get(occasion->origin, "caller");
    if (term->by == AKIS_BY_NOTHING)
        return YES;
    if ((term->by == AKIS_BY_ROLE && !yyjson_arr_size(akis_get(caller, "roles"))) ||
        (term->in == AKIS_IN_FACT && occasion->facts_unknown) ||
        (term->in == AKIS_IN_DATA && occasion->data_unknown))
        return UNKNOWN;
    return finds_caller(term, occasion, caller) ? YES : NO;
}

static match match_grant(const akis_grant *grant, const akis_occasion *occasion)
{
    match decisive = grant->needs_all ? NO : YES, result = grant->needs_all ? YES : NO;
    for (size_t i = 0; result != decisive && i < grant->count; i++) {
        match part = match_term(&grant->terms[i], occasion);
        if (grant->needs_all ? part < result : part > result)
            result = part;
    }
    return result;
}

bool akis_grants_admit(akis_grants grants, const akis_occasion *occasion)
{
    bool allowed = !grants.allows;
    for (size_t i = 0; i < grants.count; i++) {
        const akis_grant *grant = &grants.items[i];
        if (grant->denies && match_grant(grant, occasion) != NO)
            return false;
        allowed = allowed || (!grant->denies && match_grant(grant, occasion) == YES);
    }
    return allowed;
}
