/* Names subschemas ($id and anchors), follows references to them, and refuses endless ones. */
#include "json/schema/compiler.h"
#include "json/schema/uri.h"

#include <ctype.h>

enum { MAX_CHAIN = 512 };

static aw_str resolve(akis_compiler *c, const akis_resource *base, aw_str reference)
{
    aw_buf uri = {};
    akis_uri_resolve(&uri, base ? base->uri : AW_STR(""), reference);
    aw_str kept = {aw_arena_dup(&c->schema->arena, aw_buf_str(&uri)), uri.size};
    aw_buf_free(&uri);
    return kept;
}

static aw_str read_name(akis_compiler *c, const akis_subschema *schema,
                        const akis_schema_place *place)
{
    akis_value *name = akis_get(schema->source, place->name);
    if (name && !yyjson_is_null(name) && !yyjson_is_str(name))
        akis_compiler_fault(c, place, "must be a string, not %s", akis_value_kind(name));
    return akis_value_str(name);
}

static void read_id(akis_compiler *c, akis_subschema *schema)
{
    const akis_schema_place place = {schema->place, "$id", 0};
    aw_str id = read_name(c, schema, &place);
    if (!id.data && schema->resource)
        return;
    id = id.data ? id : AW_STR("");
    akis_resource *resource = akis_compiler_alloc(c, 1, sizeof *resource);
    *resource = (akis_resource){.uri = resolve(c, schema->resource, id), .top = schema};
    schema->resource = resource;
    if (akis_uri_split(id).fragment.size)
        akis_compiler_fault(c, &place, "must have no fragment; for a local name write $anchor");
    else if (aw_map_get(&c->resources, resource->uri))
        akis_compiler_fault(c, &place, "another part of the schema has the same $id");
    else
        aw_map_put(&c->resources, resource->uri, resource);
}

static aw_str read_anchor(akis_compiler *c, akis_subschema *schema, const char *keyword)
{
    const akis_schema_place place = {schema->place, keyword, 0};
    aw_str name = read_name(c, schema, &place);
    if (!name.data)
        return name;
    const akis_subschema *holder = aw_map_get(&schema->resource->anchors, name);
    if (holder && holder != schema)
        akis_compiler_fault(c, &place, "another part of the schema has the same anchor");
    akis_compiler_index(c, &schema->resource->anchors, name, schema);
    return name;
}

void akis_name_subschema(akis_compiler *c, akis_subschema *schema)
{
    read_id(c, schema);
    read_anchor(c, schema, "$anchor");
    aw_str dynamic = read_anchor(c, schema, "$dynamicAnchor");
    if (dynamic.data)
        akis_compiler_index(c, &schema->resource->dynamic_anchors, dynamic, schema);
}

/* A copy in the arena with %41 undone, or else a pointer's ~0 and ~1. */
static aw_str unescape(akis_compiler *c, aw_str text, char mark)
{
    char *plain = aw_arena_dup(&c->schema->arena, text), *to = plain;
    for (const char *at = plain; at < plain + text.size; to++) {
        if (*at == '%' && mark == '%' && isxdigit((unsigned char)at[1]) &&
            isxdigit((unsigned char)at[2])) {
            *to = (char)strtol((char[]){at[1], at[2], '\0'}, nullptr, 16);
            at += 3;
        } else if (*at == '~' && mark == '~' && (at[1] == '0' || at[1] == '1')) {
            *to = at[1] == '0' ? '~' : '/';
            at += 2;
        } else {
            *to = *at++;
        }
    }
    *to = '\0';
    return (aw_str){plain, (size_t)(to - plain)};
}

/* Goes through a rule's index where there is one, since $defs may be long. */
static akis_value *step_into(akis_value *value, const akis_schema_rule *rule, aw_str token)
{
    int64_t index;
    if (yyjson_is_arr(value))
        return aw_str_to_int(token, &index) ? yyjson_arr_get(value, (size_t)index) : nullptr;
    if (!rule || !rule->branch_count || !rule->branches->name)
        return yyjson_obj_getn(value, token.data, token.size);
    const akis_subschema *found = aw_map_get(&rule->index, token);
    return found ? found->source : nullptr;
}

static const akis_schema_rule *rule_with_source(const akis_subschema *schema,
                                                const akis_value *source)
{
    for (size_t i = 0; i < schema->rule_count; i++) {
        if (schema->rules[i].source == source)
            return &schema->rules[i];
    }
    return nullptr;
}

/* It may lead into an unknown keyword, whose value is then compiled. */
static akis_subschema *follow_pointer(akis_compiler *c, akis_subschema *last, aw_str pointer)
{
    akis_value *value = last->source;
    const akis_schema_place *place = last->place;
    aw_str token;
    aw_str_next(&pointer, '/', &token);
    while (value && aw_str_next(&pointer, '/', &token)) {
        token = unescape(c, token, '~');
        value = step_into(value, rule_with_source(last, value), token);
        place = akis_place_in(c, place, token.data, 0);
        last = aw_map_get(&c->subschemas, akis_address_key(&value)) ?: last;
    }
    return value ? akis_compile_subschema(c, value, last->resource, place) : nullptr;
}

static void link_reference(akis_site site)
{
    akis_compiler *c = site.compiler;
    aw_str text = akis_value_str(site.rule->source);
    akis_resource *resource = site.schema->resource;
    if (text.size && *text.data != '#')
        resource = aw_map_get(&c->resources, resolve(c, resource, text));
    if (!resource) {
        akis_site_fault(&site,
                        "\"%.200s\" is outside this schema, and remote references are not "
                        "supported; copy it into $defs",
                        text.data);
        return;
    }
    aw_str fragment = unescape(c, akis_uri_split(text).fragment, '%');
    akis_subschema *target = !fragment.size || *fragment.data == '/'
                                 ? follow_pointer(c, resource->top, fragment)
                                 : aw_map_get(&resource->anchors, fragment);
    if (!target) {
        akis_site_fault(&site, "\"%.200s\" leads to nothing in this schema", text.data);
        return;
    }
    site.rule->branches[site.rule->branch_count++].schema = target;
    if (site.rule->keyword == AKIS_KEYWORD_DYNAMIC_REF &&
        aw_map_get(&resource->dynamic_anchors, fragment))
        site.rule->dynamic_anchor = fragment;
}

/* Whether the rule's branches are applied to the very value that the rule is. Where a dynamic
 * reference leads is not known yet. */
static bool applies_in_place(const akis_schema_rule *rule)
{
    if (rule->keyword == AKIS_KEYWORD_DYNAMIC_REF)
        return !rule->dynamic_anchor.data;
    return rule->keyword >= AKIS_KEYWORD_DEPENDENT_SCHEMAS && rule->keyword <= AKIS_KEYWORD_ELSE;
}

static void refuse_loops(akis_compiler *c, akis_subschema *schema, int depth)
{
    if (schema->walk == AKIS_WALKING)
        akis_compiler_fault(c, schema->place, "refers to itself without going into the data");
    else if (depth > MAX_CHAIN)
        akis_compiler_fault(c, schema->place, "lies behind more than %d references", MAX_CHAIN);
    if (schema->walk != AKIS_UNWALKED || depth > MAX_CHAIN)
        return;
    schema->walk = AKIS_WALKING;
    for (const akis_schema_rule *rule = schema->rules; rule < schema->rules + schema->rule_count;
         rule++) {
        for (size_t i = 0; applies_in_place(rule) && i < rule->branch_count; i++)
            refuse_loops(c, rule->branches[i].schema, depth + 1);
    }
    schema->walk = AKIS_WALKED;
}

void akis_link_references(akis_compiler *c)
{
    for (size_t i = 0; i < c->reference_count; i++) /* Linking one may add more. */
        link_reference(c->references[i]);
    for (size_t i = 0; i < c->reference_count; i++)
        refuse_loops(c, c->references[i].schema, 0);
}
