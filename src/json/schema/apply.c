/* The rules that apply subschemas: to the value itself, or to its items or members. */
#include "json/schema/visit.h"

/* The failures of more alternatives than this would drown all others. */
enum { MAX_EXPLAINED_ALTERNATIVES = 8 };

typedef enum { REPORTING, QUIETLY } manner;

static const akis_subschema *only_branch(const akis_schema_rule *rule)
{
    return rule->branches->schema;
}

static bool apply_here(const akis_visit *v, const akis_subschema *schema, manner how)
{
    return akis_visit_run(&(akis_visit){.inspection = v->inspection,
                                        .outer = v,
                                        .schema = schema,
                                        .value = v->value,
                                        .evaluated = v->evaluated,
                                        .quiet = v->quiet || how == QUIETLY});
}

/* An item or a member of the visit's value. */
typedef struct {
    akis_value *name, *value;
    size_t index;
} part;

static bool apply_to(const akis_visit *v, const part *p, const akis_subschema *schema, manner how)
{
    bool fits = akis_visit_run(&(akis_visit){.inspection = v->inspection,
                                             .outer = v,
                                             .schema = schema,
                                             .value = p->value,
                                             .name = p->name,
                                             .index = p->index,
                                             .quiet = v->quiet || how == QUIETLY});
    if (v->evaluated && (fits || how == REPORTING))
        v->evaluated[p->index] = true;
    return fits;
}

static bool each_part(const akis_visit *v, bool (*part_fits)(const akis_visit *, const part *))
{
    yyjson_arr_iter items = yyjson_arr_iter_with(v->value);
    yyjson_obj_iter members = yyjson_obj_iter_with(v->value);
    size_t count = yyjson_get_len(v->value);
    bool fits = true;
    for (part p = {}; p.index < count && akis_visit_goes_on(v, fits); p.index++) {
        p.name = yyjson_obj_iter_next(&members);
        p.value = p.name ? yyjson_obj_iter_get_val(p.name) : yyjson_arr_iter_next(&items);
        fits &= akis_visit_spend(v, akis_steps_over(yyjson_get_len(p.name))) && part_fits(v, &p);
    }
    return fits;
}

static bool prefix_item_fits(const akis_visit *v, const part *p)
{
    return p->index >= v->rule->branch_count ||
           apply_to(v, p, v->rule->branches[p->index].schema, REPORTING);
}

bool akis_fits_prefix_items(const akis_visit *v)
{
    return each_part(v, prefix_item_fits);
}

static bool item_fits(const akis_visit *v, const part *p)
{
    const akis_schema_rule *prefix = akis_rule_of(v->schema, AKIS_KEYWORD_PREFIX_ITEMS);
    return (prefix && p->index < prefix->branch_count) ||
           apply_to(v, p, only_branch(v->rule), REPORTING);
}

bool akis_fits_items(const akis_visit *v)
{
    return each_part(v, item_fits);
}

static bool fail_contains(const akis_visit *v, const akis_schema_rule *bound, const char *relation)
{
    akis_visit blamed = *v;
    blamed.rule = bound ?: v->rule;
    return akis_visit_fail(&blamed, "must have %s %zu of the items that \"contains\" describes",
                           relation, bound ? bound->size : 1);
}

bool akis_fits_contains(const akis_visit *v)
{
    const akis_schema_rule *least = akis_rule_of(v->schema, AKIS_KEYWORD_MIN_CONTAINS);
    const akis_schema_rule *most = akis_rule_of(v->schema, AKIS_KEYWORD_MAX_CONTAINS);
    size_t found = 0, needed = least ? least->size : 1;
    part p = {};
    AKIS_JSON_EACH_ITEM(item, v->value) {
        if (found >= needed && !most && !v->evaluated)
            return true;
        p.value = item;
        found += apply_to(v, &p, only_branch(v->rule), QUIETLY);
        p.index++;
    }
    if (found < needed)
        return fail_contains(v, least, "at least");
    return !most || found <= most->size || fail_contains(v, most, "at most");
}

static bool unevaluated_part_fits(const akis_visit *v, const part *p)
{
    return v->evaluated[p->index] || apply_to(v, p, only_branch(v->rule), REPORTING);
}

bool akis_fits_unevaluated(const akis_visit *v)
{
    return each_part(v, unevaluated_part_fits);
}

static bool name_fits(const akis_visit *v, const part *p)
{
    akis_visit name = {.inspection = v->inspection,
                       .outer = v,
                       .schema = only_branch(v->rule),
                       .value = p->name,
                       .name = p->name,
                       .quiet = v->quiet};
    return akis_visit_run(&name);
}

bool akis_fits_property_names(const akis_visit *v)
{
    return each_part(v, name_fits);
}

/* For a rule, which may be null, whose subschemas are named after members. */
static const akis_subschema *schema_for(const akis_schema_rule *rule, const part *p)
{
    return rule ? aw_map_get(&rule->index, akis_value_str(p->name)) : nullptr;
}

static bool property_fits(const akis_visit *v, const part *p)
{
    const akis_subschema *schema = schema_for(v->rule, p);
    return !schema || apply_to(v, p, schema, REPORTING);
}

bool akis_fits_properties(const akis_visit *v)
{
    return each_part(v, property_fits);
}

static bool pattern_property_fits(const akis_visit *v, const part *p)
{
    bool fits = true;
    for (size_t i = 0; i < v->rule->branch_count && akis_visit_goes_on(v, fits); i++) {
        const akis_schema_branch *branch = &v->rule->branches[i];
        if (akis_visit_matches(v, branch->pattern, p->name))
            fits &= apply_to(v, p, branch->schema, REPORTING);
    }
    return fits;
}

bool akis_fits_pattern_properties(const akis_visit *v)
{
    return each_part(v, pattern_property_fits);
}

static bool additional_property_fits(const akis_visit *v, const part *p)
{
    if (schema_for(akis_rule_of(v->schema, AKIS_KEYWORD_PROPERTIES), p))
        return true;
    const akis_schema_rule *patterns = akis_rule_of(v->schema, AKIS_KEYWORD_PATTERN_PROPERTIES);
    for (size_t i = 0; patterns && i < patterns->branch_count; i++) {
        if (akis_visit_matches(v, patterns->branches[i].pattern, p->name))
            return true;
    }
    return apply_to(v, p, only_branch(v->rule), REPORTING);
}

bool akis_fits_additional_properties(const akis_visit *v)
{
    return each_part(v, additional_property_fits);
}

static bool dependent_schema_fits(const akis_visit *v, const part *p)
{
    const akis_subschema *schema = schema_for(v->rule, p);
    return !schema || apply_here(v, schema, REPORTING);
}

bool akis_fits_dependent_schemas(const akis_visit *v)
{
    return each_part(v, dependent_schema_fits);
}

/* A dynamic one leads to the outermost resource on the way here that has its anchor. */
bool akis_fits_reference(const akis_visit *v)
{
    const akis_subschema *target = only_branch(v->rule);
    aw_str anchor = v->rule->dynamic_anchor;
    for (const akis_visit *at = v; anchor.data && at && akis_visit_spend(v, 1); at = at->outer)
        target = aw_map_get(&at->schema->resource->dynamic_anchors, anchor) ?: target;
    return apply_here(v, target, REPORTING);
}

bool akis_fits_all_of(const akis_visit *v)
{
    bool fits = true;
    for (size_t i = 0; i < v->rule->branch_count && akis_visit_goes_on(v, fits); i++)
        fits &= apply_here(v, v->rule->branches[i].schema, REPORTING);
    return fits;
}

bool akis_fits_alternatives(const akis_visit *v)
{
    bool only_one = v->rule->keyword == AKIS_KEYWORD_ONE_OF;
    size_t count = v->rule->branch_count, found = 0;
    size_t enough = only_one ? 2 : v->evaluated ? count : 1;
    for (size_t i = 0; i < count && found < enough; i++)
        found += apply_here(v, v->rule->branches[i].schema, QUIETLY);
    if (found)
        return found == 1 || !only_one ||
               akis_visit_fail(v, "must fit only one of the alternatives, but fits several");

    akis_visit_fail(v, "must fit one of the %zu alternatives", count);
    if (!v->quiet && count <= MAX_EXPLAINED_ALTERNATIVES)
        akis_fits_all_of(v);
    return false;
}

bool akis_fits_negation(const akis_visit *v)
{
    akis_visit untracked = *v;
    untracked.evaluated = nullptr;
    return !apply_here(&untracked, only_branch(v->rule), QUIETLY) ||
           akis_visit_fail(v, "must not fit the schema under \"not\"");
}

bool akis_fits_condition(const akis_visit *v)
{
    bool holds = apply_here(v, only_branch(v->rule), QUIETLY);
    const akis_schema_rule *next =
        akis_rule_of(v->schema, holds ? AKIS_KEYWORD_THEN : AKIS_KEYWORD_ELSE);
    return !next || apply_here(v, only_branch(next), REPORTING);
}
