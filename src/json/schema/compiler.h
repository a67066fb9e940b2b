/* What the files that compile a schema share. */
#pragma once

#include "json/schema/rules.h"

/* A place in the schema's source. null is the top. */
typedef struct akis_schema_place {
    const struct akis_schema_place *outer;
    const char *name; /* null in an array. */
    size_t index;
} akis_schema_place;

/* A keyword that is being read. */
typedef struct akis_site {
    struct akis_compiler *compiler;
    akis_subschema *schema;
    akis_schema_rule *rule;
    const akis_schema_place *place;
} akis_site;

typedef struct akis_compiler {
    akis_schema *schema;
    const akis_schema_reader *reader;
    size_t faults, warnings;
    aw_map subschemas; /* By the address of their source. */
    aw_map resources;  /* By URI. */
    akis_site *references;
    size_t reference_count;
} akis_compiler;

/* compile.c. A subschema is compiled once, and is never null. */
akis_subschema *akis_compile_subschema(akis_compiler *c, akis_value *source,
                                       akis_resource *resource, const akis_schema_place *place);
const akis_schema_place *akis_place_in(akis_compiler *c, const akis_schema_place *outer,
                                       const char *name, size_t index);
void akis_compiler_note(akis_compiler *c, bool is_fault, const akis_schema_place *place,
                        const char *format, ...) AW_PRINTF(4, 5);
#define akis_compiler_fault(c, ...) akis_compiler_note(c, true, __VA_ARGS__)
#define akis_site_fault(site, ...) akis_compiler_fault((site)->compiler, (site)->place, __VA_ARGS__)

/* aw_map_put for a map that the schema frees. */
void akis_compiler_index(akis_compiler *c, aw_map *map, aw_str key, void *value);

/* keywords.c: checks the keyword's value, and fills in its rule. */
void akis_read_keyword(const akis_site *site);

/* references.c. The first reads $id and the anchors; the second comes last of all. */
void akis_name_subschema(akis_compiler *c, akis_subschema *schema);
void akis_link_references(akis_compiler *c);

static inline void *akis_compiler_alloc(akis_compiler *c, size_t count, size_t size)
{
    return aw_arena_alloc(&c->schema->arena, count * size);
}

/* A key by which a map finds the value itself. It borrows `*value`. */
static inline aw_str akis_address_key(akis_value *const *value)
{
    return (aw_str){(const char *)value, sizeof(akis_value *)};
}
