#include "model/field_parts.h"

typedef enum { BESIDE, MEMBER, OTHERS, ITEMS, VAGUE, UNUSED } relation;

/* Every branch of a choice counts, whichever the data takes: that hides more, never less. */
static const struct keyword {
    const char *name;
    relation relation;
    bool by_name; /* It holds an object of schemas. */
} keywords[] = {
    {"properties", MEMBER, true},
    {"additionalProperties", OTHERS, false},
    {"items", ITEMS, false},
    {"allOf", BESIDE, false},
    {"anyOf", BESIDE, false},
    {"oneOf", BESIDE, false},
    {"then", BESIDE, false},
    {"else", BESIDE, false},
    {"dependentSchemas", BESIDE, true},
    {"dependencies", BESIDE, true},
    {"if", VAGUE, false},
    {"not", VAGUE, false},
    {"contains", VAGUE, false},
    {"prefixItems", VAGUE, false},
    {"additionalItems", VAGUE, false},
    {"patternProperties", VAGUE, true},
    {"propertyNames", VAGUE, false},
    {"unevaluatedItems", VAGUE, false},
    {"unevaluatedProperties", VAGUE, false},
    {"contentSchema", VAGUE, false},
    {"$defs", UNUSED, true},
    {"definitions", UNUSED, true},
};

typedef struct {
    akis_parts all;
    aw_map by_value;
    akis_builder *builder;
} reading;

/* Unlike the names of a definition, those of a schema are exact. */
static akis_node below(akis_node node, const char *name, akis_value *value)
{
    return (akis_node){node.reader, value,
                       aw_arena_printf(&node.reader->scratch, "%s.%.100s", node.path, name)};
}

static aw_str address_of(akis_value *const *value)
{
    return (aw_str){(const char *)value, sizeof(void *)};
}

static akis_part *read_part(reading *r, akis_node node);

static void relate(akis_part *parent, relation how, aw_str name, akis_part *part)
{
    if (how == UNUSED)
        return;
    akis_parts_add(&part->parents, parent);
    if (how == MEMBER)
        aw_map_put(&parent->members, part->name = name, part);
    else if (how == OTHERS || how == ITEMS)
        *(how == OTHERS ? &parent->others : &parent->items) = part;
    else
        akis_parts_add(how == BESIDE ? &parent->beside : &parent->vague, part);
}

static void read_keyword(reading *r, akis_part *part, const struct keyword *keyword, akis_node node)
{
    if (keyword->by_name) {
        AKIS_JSON_EACH_MEMBER(name, value, node.value) {
            relate(part, keyword->relation, akis_value_str(name),
                   read_part(r, below(node, yyjson_get_str(name) ?: "", value)));
        }
    } else if (yyjson_is_arr(node.value)) {
        size_t count;
        akis_node *list = akis_node_items(node, &count);
        for (size_t i = 0; i < count; i++)
            relate(part, keyword->relation == BESIDE ? BESIDE : VAGUE, (aw_str){},
                   read_part(r, list[i]));
    } else {
        relate(part, keyword->relation, (aw_str){}, read_part(r, node));
    }
}

static akis_part *read_part(reading *r, akis_node node)
{
    akis_part *part = aw_map_get(&r->by_value, address_of(&node.value));
    if (part)
        return part;
    part = aw_alloc(sizeof *part);
    *part = (akis_part){.node = node, .number = r->all.count};
    part->roles = akis_build_grants(r->builder, akis_member(node, "x-roles"));
    akis_parts_add(&r->all, part);
    aw_map_put(&r->by_value, address_of(&part->node.value), part);
    for (const struct keyword *k = keywords; k < keywords + AW_COUNT(keywords); k++) {
        akis_value *value = akis_get(node.value, k->name);
        if (value)
            read_keyword(r, part, k, below(node, k->name, value));
    }
    return part;
}

/* null unless `reference` is a JSON pointer into the schema itself. */
static akis_value *resolve(akis_value *root, aw_str reference)
{
    aw_str id = akis_value_str(akis_get(root, "$id")), base;
    if (!aw_str_next(&reference, '#', &base) || (base.size && !aw_str_equal(base, id)))
        return nullptr;
    return reference.size ? yyjson_ptr_getn(root, reference.data, reference.size) : root;
}

/* Gives the parts with a reference that cannot be followed here. */
static akis_parts follow_references(reading *r)
{
    akis_parts lost = {};
    for (size_t i = 0; i < r->all.count; i++) {
        akis_part *part = r->all.items[i];
        akis_value *schema = part->node.value, *reference = akis_get(schema, "$ref");
        akis_node root = r->all.items[0]->node;
        akis_value *target = resolve(root.value, akis_value_str(reference));
        if (target)
            relate(part, BESIDE, (aw_str){},
                   read_part(r, below(root, yyjson_get_str(reference) ?: "", target)));
        if ((reference && !target) || akis_get(schema, "$dynamicRef") ||
            (i && akis_get(schema, "$id")))
            akis_parts_add(&lost, part);
    }
    return lost;
}

/* Whether any part has x-roles. */
static bool mark_what_matters(const akis_parts *all)
{
    akis_parts found = {};
    for (size_t i = 0; i < all->count; i++) {
        all->items[i]->matters = all->items[i]->roles.count > 0;
        if (all->items[i]->matters)
            akis_parts_add(&found, all->items[i]);
    }
    for (size_t i = 0; i < found.count; i++) {
        const akis_parts *parents = &found.items[i]->parents;
        for (size_t p = 0; p < parents->count; p++) {
            if (!parents->items[p]->matters)
                akis_parts_add(&found, parents->items[p]);
            parents->items[p]->matters = true;
        }
    }
    free(found.items);
    return found.count > 0;
}

static void refuse_vague(const akis_part *part)
{
    for (size_t i = 0; i < part->vague.count; i++) {
        if (part->vague.items[i]->matters)
            akis_fault(part->vague.items[i]->node,
                       "x-roles cannot be enforced under this keyword; put the field under "
                       "properties, additionalProperties or items");
    }
}

akis_parts akis_parts_read(akis_builder *b, akis_node schema)
{
    reading r = {.builder = b};
    read_part(&r, schema);
    akis_parts lost = follow_references(&r);
    bool guarded = mark_what_matters(&r.all);
    for (size_t i = 0; guarded && i < lost.count; i++)
        akis_fault(lost.items[i]->node,
                   "x-roles cannot be enforced in a schema with an inner $id, a $dynamicRef, or a "
                   "$ref that is not a plain pointer like \"#/$defs/name\"");
    for (size_t i = 0; i < r.all.count; i++)
        refuse_vague(r.all.items[i]);
    free(lost.items);
    aw_map_free(&r.by_value);
    return r.all;
}

void akis_parts_free(akis_parts *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        akis_part *part = parts->items[i];
        free(part->beside.items);
        free(part->vague.items);
        free(part->parents.items);
        aw_map_free(&part->members);
        free(part);
    }
    free(parts->items);
}
