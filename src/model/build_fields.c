/* Several subschemas may describe one place in the data. Each such set becomes one field at load,
 * so that filtering is a plain walk. */
#include "model/builder.h"
#include "model/field_parts.h"
#include "model/fields.h"

enum { MAX_STEPS = 1000000 }; /* The number of sets can be exponential. */

typedef struct {
    akis_field *field;
    akis_parts parts;
} place;

typedef struct {
    aw_arena *arena;
    size_t *guard_of; /* By a part's number. */
    bool *gathered;   /* Likewise. */
    akis_parts set;   /* The one that is being gathered. */
    aw_map by_set;
    place *places;
    size_t place_count, steps;
} joining;

static void gather(joining *j, akis_part *part)
{
    j->steps++;
    if (part && part->matters && !j->gathered[part->number]) {
        j->gathered[part->number] = true;
        akis_parts_add(&j->set, part);
    }
}

static int by_number(const void *a, const void *b)
{
    size_t left = (*(akis_part *const *)a)->number, right = (*(akis_part *const *)b)->number;
    return (left > right) - (left < right);
}

/* The field for what has been gathered. A new one is filled in later. */
static const akis_field *close_set(joining *j)
{
    for (size_t i = 0; i < j->set.count; i++) {
        const akis_parts *beside = &j->set.items[i]->beside;
        for (size_t b = 0; b < beside->count; b++)
            gather(j, beside->items[b]);
    }
    akis_parts set = j->set;
    j->set = (akis_parts){};
    if (!set.count)
        return nullptr;
    for (size_t i = 0; i < set.count; i++)
        j->gathered[set.items[i]->number] = false;
    qsort(set.items, set.count, sizeof(akis_part *), by_number);

    aw_str key = {(const char *)set.items, set.count * sizeof(akis_part *)};
    akis_field *field = aw_map_get(&j->by_set, key);
    if (field) {
        free(set.items);
        return field;
    }
    field = aw_arena_alloc(j->arena, sizeof *field);
    field->number = j->place_count;
    aw_map_put(&j->by_set, key, field);
    *AW_PUSH(j->places, j->place_count) = (place){field, set};
    return field;
}

/* For an absent name: that of the members which no part names. */
static const akis_field *join_member(joining *j, akis_parts parts, aw_str name)
{
    for (size_t i = 0; i < parts.count; i++) {
        akis_part *member = name.data ? aw_map_get(&parts.items[i]->members, name) : nullptr;
        gather(j, member ?: parts.items[i]->others);
    }
    return close_set(j);
}

/* A name that two parts have is listed twice, with the same field. */
static void join_members(joining *j, akis_field *field, akis_parts parts)
{
    size_t most = 0;
    for (size_t i = 0; i < parts.count; i++)
        most += parts.items[i]->members.count;
    akis_named_field *members = aw_arena_alloc(j->arena, most * sizeof *members);
    field->others = join_member(j, parts, (aw_str){});
    for (size_t i = 0; i < parts.count; i++) {
        size_t cursor = 0;
        for (const akis_part *member;
             j->steps <= MAX_STEPS && (member = aw_map_next(&parts.items[i]->members, &cursor));) {
            const akis_field *joined = join_member(j, parts, member->name);
            if (joined != field->others)
                members[field->member_count++] = (akis_named_field){member->name, joined};
        }
    }
    qsort(members, field->member_count, sizeof *members, akis_compare_named_fields);
    field->members = members;
}

static void fill(joining *j, place p)
{
    size_t *guards = aw_arena_alloc(j->arena, p.parts.count * sizeof *guards);
    for (size_t i = 0; i < p.parts.count; i++) {
        if (p.parts.items[i]->roles.count)
            guards[p.field->guard_count++] = j->guard_of[p.parts.items[i]->number];
        gather(j, p.parts.items[i]->items);
    }
    p.field->guards = guards;
    p.field->items = close_set(j);
    join_members(j, p.field, p.parts);
}

static akis_field_rules join(akis_parts all, aw_arena *arena)
{
    joining j = {.arena = arena,
                 .guard_of = aw_alloc(all.count * sizeof(size_t)),
                 .gathered = aw_alloc(all.count)};
    akis_field_rules fields = {.guards = aw_arena_alloc(arena, all.count * sizeof(akis_grants))};
    for (size_t i = 0; i < all.count; i++) {
        j.guard_of[i] = fields.guard_count;
        if (all.items[i]->roles.count)
            fields.guards[fields.guard_count++] = all.items[i]->roles;
    }
    gather(&j, all.items[0]);
    fields.root = close_set(&j);
    for (size_t i = 0; i < j.place_count && j.steps <= MAX_STEPS; i++)
        fill(&j, j.places[i]);
    fields.field_count = j.place_count;
    if (j.steps > MAX_STEPS)
        akis_fault(all.items[0]->node, "the schema is too intricate for x-roles to be enforced");

    aw_map_free(&j.by_set);
    for (size_t i = 0; i < j.place_count; i++)
        free(j.places[i].parts.items);
    free(j.places);
    free(j.gathered);
    free(j.guard_of);
    return fields;
}

const akis_field_rules *akis_build_field_rules(akis_builder *b, akis_node node, akis_value *schema)
{
    node.value = schema;
    akis_parts all = akis_parts_read(b, node);
    akis_field_rules *rules = nullptr;
    if (all.items[0]->matters) {
        rules = akis_builder_alloc(b, 1, sizeof *rules);
        *rules = join(all, &b->workflow->arena);
        if (rules->root && rules->root->guard_count)
            akis_fault(node, "x-roles hides a field; to hide the whole instance, use queryRoles");
    }
    akis_parts_free(&all);
    return rules;
}
