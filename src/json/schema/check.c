/* Takes a value through the rules of a subschema. */
#include "json/schema/visit.h"

#define akis_fits_nothing nullptr

static const struct {
    unsigned types;
    akis_rule_check *fits;
} checks[] = {
#define X(id, name, form, types, check) {types, akis_fits_##check},
    AKIS_KEYWORDS(X)
#undef X
};

static bool check_rules(akis_visit *v)
{
    akis_budget *budget = &v->inspection->budget;
    unsigned type = akis_type_of(v->value);
    size_t size = yyjson_get_len(v->value);
    size_t steps = yyjson_is_ctn(v->value) ? 1 + size : akis_steps_over(size);
    bool fits = true;
    for (size_t i = 0; i < v->schema->rule_count && akis_visit_goes_on(v, fits); i++) {
        v->rule = &v->schema->rules[i];
        if (!(checks[v->rule->keyword].types & type))
            continue;
        /* A rule may go over the value once for free; it pays for anything more by itself. */
        fits &= akis_budget_spend(budget, steps) && checks[v->rule->keyword].fits(v);
        if (budget->exhausted)
            akis_visit_give_up(v);
    }
    return fits;
}

/* What a subschema has evaluated counts for the outer visit only if it fits. Where its failure is
 * reported, that counts too, lest the same members be reported again as unevaluated. */
static bool check_and_track(akis_visit *v, bool *outer_evaluated)
{
    size_t count = yyjson_get_len(v->value);
    v->evaluated = aw_alloc(count + 1);
    akis_visit_spend(v, akis_steps_over(count));
    bool fits = check_rules(v);
    for (size_t i = 0; outer_evaluated && (fits || !v->quiet) && i < count; i++)
        outer_evaluated[i] |= v->evaluated[i];
    free(v->evaluated);
    return fits;
}

bool akis_visit_run(akis_visit *v)
{
    if (!akis_budget_descend(&v->inspection->budget))
        return false;
    if (yyjson_is_false(v->schema->source))
        return akis_visit_forbid(v);
    if (yyjson_is_ctn(v->value) && (v->evaluated || v->schema->asks_unevaluated))
        return check_and_track(v, v->evaluated);
    return check_rules(v);
}

bool akis_schema_check(const akis_schema *schema, akis_doc *data, akis_violations *failures)
{
    akis_inspection inspection = {.budget = akis_budget_open(akis_doc_size(data)),
                                  .failures = failures};
    akis_doc *empty = data ? nullptr : akis_doc_of(AW_STR("{}"));
    akis_visit top = {
        .inspection = &inspection, .schema = schema->top, .value = akis_doc_root(data ?: empty)};
    bool fits = akis_visit_run(&top);
    if (inspection.budget.exhausted)
        akis_visit_give_up(&top);

    akis_doc_unref(empty);
    akis_matcher_free(inspection.matcher);
    aw_buf_free(&inspection.scratch);
    akis_budget_close(&inspection.budget);
    return fits && !inspection.stopped;
}
