/* The rules that look at a value by itself. */
#include "json/members.h"
#include "json/schema/identity.h"
#include "json/schema/visit.h"
#include "json/write.h"

enum { MAX_QUOTED_BYTES = 200 };

static aw_buf *fresh_scratch(const akis_visit *v)
{
    aw_buf_truncate(&v->inspection->scratch, 0);
    return &v->inspection->scratch;
}

static bool fail_type(const akis_visit *v)
{
    static const char *const kinds[] = {"null",     "a boolean",  "an object", "an array",
                                        "a string", "an integer", "a number"};
    aw_buf *wanted = fresh_scratch(v);
    for (size_t i = 0; i < AW_COUNT(kinds); i++) {
        if (v->rule->types & 1U << i)
            aw_buf_printf(wanted, "%s%s", wanted->size ? " or " : "", kinds[i]);
    }
    bool is_fraction = yyjson_is_raw(v->value) && v->rule->types & AKIS_INTEGERS;
    return akis_visit_fail(v, "must be %s, not %s", wanted->data,
                           is_fraction ? "a fraction" : akis_value_kind(v->value));
}

bool akis_fits_type(const akis_visit *v)
{
    if (v->rule->types & akis_type_of(v->value))
        return true;
    if (v->rule->types & AKIS_INTEGERS && yyjson_is_raw(v->value)) {
        akis_decimal number = akis_decimal_of(v->value);
        if (akis_decimal_is_whole(&number))
            return true;
    }
    return !v->quiet && fail_type(v);
}

static bool fail_choice(const akis_visit *v)
{
    bool is_const = v->rule->keyword == AKIS_KEYWORD_CONST;
    aw_buf *allowed = fresh_scratch(v);
    if (v->rule->index.count < MAX_QUOTED_BYTES)
        akis_put_value(allowed, nullptr, v->rule->source);
    akis_visit_spend(v, akis_steps_over(allowed->size));
    if (allowed->size && allowed->size <= MAX_QUOTED_BYTES)
        return akis_visit_fail(v, "must be %s%s", is_const ? "" : "one of ", allowed->data);
    return akis_visit_fail(v, "must be %s that the schema gives",
                           is_const ? "the value" : "one of the values");
}

bool akis_fits_choice(const akis_visit *v)
{
    if (v->rule->types & akis_type_of(v->value)) {
        aw_buf *identity = fresh_scratch(v);
        akis_put_identity(identity, v->value, &v->inspection->budget);
        if (aw_map_get(&v->rule->index, aw_buf_str(identity)))
            return true;
    }
    return !v->quiet && fail_choice(v);
}

static bool fail_number(const akis_visit *v, const char *relation)
{
    return akis_visit_fail(v, "must be %s %.*s", relation, MAX_QUOTED_BYTES,
                           yyjson_get_raw(v->rule->source));
}

bool akis_fits_bound(const akis_visit *v)
{
    akis_decimal number = akis_decimal_of(v->value);
    int order = akis_decimal_compare(&number, &v->rule->number);
    switch (v->rule->keyword) {
    case AKIS_KEYWORD_MINIMUM:
        return order >= 0 || fail_number(v, "at least");
    case AKIS_KEYWORD_MAXIMUM:
        return order <= 0 || fail_number(v, "at most");
    case AKIS_KEYWORD_EXCLUSIVE_MINIMUM:
        return order > 0 || fail_number(v, "more than");
    default:
        return order < 0 || fail_number(v, "less than");
    }
}

bool akis_fits_multiple(const akis_visit *v)
{
    akis_decimal number = akis_decimal_of(v->value);
    akis_visit_spend(v, number.digits.size);
    return akis_decimal_is_multiple(&number, &v->rule->number) || fail_number(v, "a multiple of");
}

/* In items, members or code points. */
static size_t size_of(akis_value *value)
{
    aw_str text = akis_value_str(value);
    size_t size = yyjson_get_len(value);
    for (size_t i = 0; i < text.size; i++)
        size -= (text.data[i] & 0xc0) == 0x80;
    return size;
}

static bool fail_size(const akis_visit *v, const char *relation)
{
    const char *unit = yyjson_is_str(v->value)   ? "character"
                       : yyjson_is_arr(v->value) ? "item"
                                                 : "member";
    return akis_visit_fail(v, "must have %s %zu %s%s", relation, v->rule->size, unit,
                           v->rule->size == 1 ? "" : "s");
}

bool akis_fits_least(const akis_visit *v)
{
    return size_of(v->value) >= v->rule->size || fail_size(v, "at least");
}

bool akis_fits_most(const akis_visit *v)
{
    return size_of(v->value) <= v->rule->size || fail_size(v, "at most");
}

bool akis_fits_format(const akis_visit *v)
{
    const akis_format *format = v->rule->format;
    aw_str text = akis_value_str(v->value);
    return !format || (akis_visit_spend(v, text.size / 4) && format->fits(text)) ||
           akis_visit_fail(v, "must be %s", format->description);
}

bool akis_visit_matches(const akis_visit *v, const akis_pattern *pattern, akis_value *text)
{
    akis_inspection *inspection = v->inspection;
    inspection->matcher = inspection->matcher ?: akis_matcher_new(&inspection->budget);
    return akis_matcher_finds(inspection->matcher, pattern, akis_value_str(text));
}

bool akis_fits_pattern(const akis_visit *v)
{
    return akis_visit_matches(v, v->rule->pattern, v->value) ||
           akis_visit_fail(v, "must match the pattern %.*s", MAX_QUOTED_BYTES,
                           yyjson_get_str(v->rule->source));
}

bool akis_fits_unique(const akis_visit *v)
{
    size_t twins[2];
    return yyjson_is_false(v->rule->source) ||
           !akis_find_twins(v->value, &v->inspection->budget, twins) ||
           akis_visit_fail(v, "must have no item twice, but %zu and %zu are equal", twins[0],
                           twins[1]);
}

static bool has_all(const akis_visit *v, akis_value *names, akis_value *because_of)
{
    if (!akis_visit_spend(v, yyjson_arr_size(names) + yyjson_obj_size(v->value)))
        return false;
    akis_members members = akis_members_of(v->value, yyjson_arr_size(names));
    bool fits = true;
    AKIS_JSON_EACH_ITEM(name, names) {
        if (akis_visit_goes_on(v, fits) && !akis_members_get(&members, name))
            fits = akis_visit_lacks(v, name, because_of);
    }
    akis_members_free(&members);
    return fits;
}

bool akis_fits_required(const akis_visit *v)
{
    return has_all(v, v->rule->source, nullptr);
}

bool akis_fits_dependent_required(const akis_visit *v)
{
    size_t count = yyjson_obj_size(v->rule->source);
    akis_visit_spend(v, count);
    akis_members members = akis_members_of(v->value, count);
    bool fits = true;
    AKIS_JSON_EACH_MEMBER(name, names, v->rule->source) {
        if (akis_visit_goes_on(v, fits) && akis_members_get(&members, name))
            fits &= has_all(v, names, name);
    }
    akis_members_free(&members);
    return fits;
}
