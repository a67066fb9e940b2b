/* Reads the value of each keyword into its rule. */
#include "base/text.h"
#include "json/schema/compiler.h"
#include "json/schema/identity.h"

static bool expect(const akis_site *site, bool fits, const char *kind)
{
    if (!fits)
        akis_site_fault(site, "must be %s, not %s", kind, akis_value_kind(site->rule->source));
    return fits;
}

static void add_type(const akis_site *site, akis_value *name)
{
    int index = akis_word_index(AKIS_TYPE_NAMES, akis_value_str(name));
    if (index < 0)
        akis_site_fault(site, "must be one or more of: " AKIS_TYPE_NAMES);
    else
        site->rule->types |= 1U << index;
}

static void read_types(const akis_site *site)
{
    if (!yyjson_arr_size(site->rule->source))
        add_type(site, site->rule->source);
    AKIS_JSON_EACH_ITEM(name, site->rule->source) {
        add_type(site, name);
    }
}

static void add_constant(const akis_site *site, akis_value *constant)
{
    aw_buf identity = {};
    akis_put_identity(&identity, constant, nullptr);
    aw_str key = {aw_arena_dup(&site->compiler->schema->arena, aw_buf_str(&identity)),
                  identity.size};
    akis_compiler_index(site->compiler, &site->rule->index, key, constant);
    site->rule->types |= akis_type_of(constant);
    aw_buf_free(&identity);
}

static void read_constant(const akis_site *site)
{
    add_constant(site, site->rule->source);
}

static void read_constants(const akis_site *site)
{
    expect(site, yyjson_is_arr(site->rule->source), "an array");
    AKIS_JSON_EACH_ITEM(constant, site->rule->source) {
        add_constant(site, constant);
    }
}

static void read_number(const akis_site *site)
{
    if (!expect(site, yyjson_is_raw(site->rule->source), "a number"))
        return;
    site->rule->number = akis_decimal_of(site->rule->source);
    if (akis_decimal_is_extreme(&site->rule->number))
        akis_site_fault(site, "must have an exponent of at most 15 digits");
}

static void read_divisor(const akis_site *site)
{
    read_number(site);
    const akis_decimal *divisor = &site->rule->number;
    if (yyjson_is_raw(site->rule->source) &&
        (divisor->sign <= 0 || divisor->count > AKIS_MAX_DIVISOR_DIGITS))
        akis_site_fault(site, "must be above 0, with at most %d significant digits",
                        AKIS_MAX_DIVISOR_DIGITS);
}

static void read_size(const akis_site *site)
{
    if (!expect(site, yyjson_is_raw(site->rule->source), "a number"))
        return;
    akis_decimal number = akis_decimal_of(site->rule->source);
    if (number.sign < 0 || !akis_decimal_is_whole(&number))
        akis_site_fault(site, "must be a whole number, 0 or more");
    else
        site->rule->size = akis_decimal_to_size(&number);
}

static void read_flag(const akis_site *site)
{
    expect(site, yyjson_is_bool(site->rule->source), "true or false");
}

static void read_format(const akis_site *site)
{
    if (!expect(site, yyjson_is_str(site->rule->source), "a string"))
        return;
    aw_str name = akis_value_str(site->rule->source);
    const akis_format *format = site->rule->format = akis_format_named(name);
    if (!format)
        akis_compiler_note(site->compiler, false, site->place,
                           "\"%.100s\" is not a standard format, and is not checked", name.data);
    else if (!format->fits)
        akis_site_fault(site, "the format \"%s\" is not supported", name.data);
}

static akis_pattern *compile_pattern(akis_compiler *c, akis_value *text,
                                     const akis_schema_place *place)
{
    akis_pattern *pattern = nullptr;
    aw_error err;
    if (akis_pattern_compile(akis_value_str(text), &pattern, &err) == AW_OK)
        *AW_PUSH(c->schema->patterns, c->schema->pattern_count) = pattern;
    else
        akis_compiler_fault(c, place, "cannot be used as a regular expression: %s", err.message);
    return pattern;
}

static void read_pattern(const akis_site *site)
{
    if (expect(site, yyjson_is_str(site->rule->source), "a string"))
        site->rule->pattern = compile_pattern(site->compiler, site->rule->source, site->place);
}

static void check_names(akis_compiler *c, akis_value *names, const akis_schema_place *place)
{
    bool fits = yyjson_is_arr(names);
    AKIS_JSON_EACH_ITEM(name, names) {
        fits = fits && yyjson_is_str(name);
    }
    if (!fits)
        akis_compiler_fault(c, place, "must be an array of the names of members");
}

static void read_names(const akis_site *site)
{
    check_names(site->compiler, site->rule->source, site->place);
}

static void read_named_names(const akis_site *site)
{
    expect(site, yyjson_is_obj(site->rule->source), "an object");
    AKIS_JSON_EACH_MEMBER(name, names, site->rule->source) {
        check_names(site->compiler, names,
                    &(akis_schema_place){site->place, yyjson_get_str(name), 0});
    }
}

static void reserve_branches(const akis_site *site, size_t count)
{
    site->rule->branches = akis_compiler_alloc(site->compiler, count, sizeof(akis_schema_branch));
}

static akis_schema_branch *add_branch(const akis_site *site, akis_value *source,
                                      const akis_schema_place *place)
{
    akis_schema_branch *branch = &site->rule->branches[site->rule->branch_count++];
    branch->schema = akis_compile_subschema(site->compiler, source, site->schema->resource, place);
    return branch;
}

static void read_schema(const akis_site *site)
{
    reserve_branches(site, 1);
    if (site->rule->keyword == AKIS_KEYWORD_ITEMS && yyjson_is_arr(site->rule->source))
        akis_site_fault(site, "must be one schema; for one at each position write prefixItems");
    else
        add_branch(site, site->rule->source, site->place);
}

static void read_schemas(const akis_site *site)
{
    akis_schema_rule *rule = site->rule;
    if (!yyjson_arr_size(rule->source))
        akis_site_fault(site, "must be an array of at least one schema");
    reserve_branches(site, yyjson_arr_size(rule->source));
    AKIS_JSON_EACH_ITEM(item, rule->source) {
        add_branch(site, item,
                   akis_place_in(site->compiler, site->place, nullptr, rule->branch_count));
    }
}

static void read_named_schemas(const akis_site *site)
{
    akis_compiler *c = site->compiler;
    expect(site, yyjson_is_obj(site->rule->source), "an object");
    reserve_branches(site, yyjson_obj_size(site->rule->source));
    AKIS_JSON_EACH_MEMBER(name, value, site->rule->source) {
        akis_schema_branch *branch =
            add_branch(site, value, akis_place_in(c, site->place, yyjson_get_str(name), 0));
        branch->name = name;
        akis_compiler_index(c, &site->rule->index, akis_value_str(name), branch->schema);
    }
}

static void read_pattern_schemas(const akis_site *site)
{
    read_named_schemas(site);
    for (size_t i = 0; i < site->rule->branch_count; i++) {
        akis_schema_branch *branch = &site->rule->branches[i];
        branch->pattern = compile_pattern(site->compiler, branch->name, branch->schema->place);
    }
}

/* It is followed later, when all that it may name is known. */
static void read_reference(const akis_site *site)
{
    reserve_branches(site, 1);
    if (expect(site, yyjson_is_str(site->rule->source), "a string"))
        *AW_PUSH(site->compiler->references, site->compiler->reference_count) = *site;
}

void akis_read_keyword(const akis_site *site)
{
    static void (*const readers[])(const akis_site *) = {
#define X(id, name, form, types, check) read_##form,
        AKIS_KEYWORDS(X)
#undef X
    };
    readers[site->rule->keyword](site);
}
