/* What the files that check data share. */
#pragma once

#include "json/schema/rules.h"

/* One call of akis_schema_check. */
typedef struct akis_inspection {
    akis_budget budget;
    akis_violations *failures;
    bool stopped; /* The verdict is "no", and nothing more will be reported. */
    akis_matcher *matcher;
    aw_buf scratch;
} akis_inspection;

/* One subschema applied to one value. The chain of visits is both the path into the data and the
 * dynamic scope. */
typedef struct akis_visit {
    akis_inspection *inspection;
    const struct akis_visit *outer;
    const akis_subschema *schema;
    const akis_schema_rule *rule; /* The one being checked. */
    akis_value *value;
    akis_value *name; /* The value's, if it is a member of the outer visit's. */
    size_t index;     /* Its position there, if it is a member or an item. */
    bool *evaluated;  /* For each member or item; null unless an unevaluated… keyword will ask. */
    bool quiet;       /* Only the verdict is wanted. */
} akis_visit;

/* Whether the visit's value passes the visit's rule. */
typedef bool akis_rule_check(const akis_visit *v);

/* assert.c: the rules that look at the value alone. */
akis_rule_check akis_fits_type, akis_fits_choice, akis_fits_bound, akis_fits_multiple,
    akis_fits_least, akis_fits_most, akis_fits_format, akis_fits_pattern, akis_fits_unique,
    akis_fits_required, akis_fits_dependent_required;
bool akis_visit_matches(const akis_visit *v, const akis_pattern *pattern, akis_value *text);

/* apply.c: the rules that apply subschemas. */
akis_rule_check akis_fits_prefix_items, akis_fits_items, akis_fits_contains, akis_fits_unevaluated,
    akis_fits_property_names, akis_fits_properties, akis_fits_pattern_properties,
    akis_fits_additional_properties, akis_fits_dependent_schemas, akis_fits_reference,
    akis_fits_all_of, akis_fits_alternatives, akis_fits_negation, akis_fits_condition;

/* check.c: checks all rules of the visit's subschema. */
bool akis_visit_run(akis_visit *v);

/* failures.c. These report a failure unless the visit is quiet, and give false. */
bool akis_visit_fail(const akis_visit *v, const char *format, ...) AW_PRINTF(2, 3);
bool akis_visit_lacks(const akis_visit *v, akis_value *name, akis_value *because_of);
bool akis_visit_forbid(const akis_visit *v); /* For the schema `false`. */

/* Reports the exhausted budget, quiet or not, and stops the inspection. */
void akis_visit_give_up(const akis_visit *v);

/* Whether there is anything to learn by going on, given the verdict so far. */
static inline bool akis_visit_goes_on(const akis_visit *v, bool fits)
{
    return !v->inspection->stopped && (fits || !v->quiet);
}

static inline bool akis_visit_spend(const akis_visit *v, size_t steps)
{
    return akis_budget_spend(&v->inspection->budget, steps);
}
