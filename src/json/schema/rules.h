/* The compiled form of a schema: each subschema is a list of rules, one for each keyword. */
#pragma once

#include "json/schema.h"
#include "json/schema/decimal.h"
#include "json/schema/format.h"
#include "json/schema/pattern.h"

#include <aw/map.h>

/* A set of types has these bits, in the order of their names. */
#define AKIS_TYPE_NAMES "null boolean object array string integer number"
enum {
    AKIS_NULLS = 1,
    AKIS_BOOLEANS = 2,
    AKIS_OBJECTS = 4,
    AKIS_ARRAYS = 8,
    AKIS_STRINGS = 16,
    AKIS_INTEGERS = 32,
    AKIS_NUMBERS = 64,
    AKIS_ANYTHING = 127,
};

/* Each keyword, in the order in which they are checked: what its value is read as, the types that
 * it applies to, and its check. One that applies to no type is only looked at by another. */
#define AKIS_KEYWORDS(X)                                                                           \
    X(TYPE, "type", types, AKIS_ANYTHING, type)                                                    \
    X(CONST, "const", constant, AKIS_ANYTHING, choice)                                             \
    X(ENUM, "enum", constants, AKIS_ANYTHING, choice)                                              \
    X(MINIMUM, "minimum", number, AKIS_NUMBERS, bound)                                             \
    X(MAXIMUM, "maximum", number, AKIS_NUMBERS, bound)                                             \
    X(EXCLUSIVE_MINIMUM, "exclusiveMinimum", number, AKIS_NUMBERS, bound)                          \
    X(EXCLUSIVE_MAXIMUM, "exclusiveMaximum", number, AKIS_NUMBERS, bound)                          \
    X(MULTIPLE_OF, "multipleOf", divisor, AKIS_NUMBERS, multiple)                                  \
    X(MIN_LENGTH, "minLength", size, AKIS_STRINGS, least)                                          \
    X(MAX_LENGTH, "maxLength", size, AKIS_STRINGS, most)                                           \
    X(FORMAT, "format", format, AKIS_STRINGS, format)                                              \
    X(PATTERN, "pattern", pattern, AKIS_STRINGS, pattern)                                          \
    X(MIN_ITEMS, "minItems", size, AKIS_ARRAYS, least)                                             \
    X(MAX_ITEMS, "maxItems", size, AKIS_ARRAYS, most)                                              \
    X(UNIQUE_ITEMS, "uniqueItems", flag, AKIS_ARRAYS, unique)                                      \
    X(PREFIX_ITEMS, "prefixItems", schemas, AKIS_ARRAYS, prefix_items)                             \
    X(ITEMS, "items", schema, AKIS_ARRAYS, items)                                                  \
    X(CONTAINS, "contains", schema, AKIS_ARRAYS, contains)                                         \
    X(MIN_CONTAINS, "minContains", size, 0, nothing)                                               \
    X(MAX_CONTAINS, "maxContains", size, 0, nothing)                                               \
    X(MIN_PROPERTIES, "minProperties", size, AKIS_OBJECTS, least)                                  \
    X(MAX_PROPERTIES, "maxProperties", size, AKIS_OBJECTS, most)                                   \
    X(REQUIRED, "required", names, AKIS_OBJECTS, required)                                         \
    X(DEPENDENT_REQUIRED, "dependentRequired", named_names, AKIS_OBJECTS, dependent_required)      \
    X(PROPERTY_NAMES, "propertyNames", schema, AKIS_OBJECTS, property_names)                       \
    X(PROPERTIES, "properties", named_schemas, AKIS_OBJECTS, properties)                           \
    X(PATTERN_PROPERTIES, "patternProperties", pattern_schemas, AKIS_OBJECTS, pattern_properties)  \
    X(ADDITIONAL_PROPERTIES, "additionalProperties", schema, AKIS_OBJECTS, additional_properties)  \
    X(DEPENDENT_SCHEMAS, "dependentSchemas", named_schemas, AKIS_OBJECTS, dependent_schemas)       \
    X(REF, "$ref", reference, AKIS_ANYTHING, reference)                                            \
    X(DYNAMIC_REF, "$dynamicRef", reference, AKIS_ANYTHING, reference)                             \
    X(ALL_OF, "allOf", schemas, AKIS_ANYTHING, all_of)                                             \
    X(ANY_OF, "anyOf", schemas, AKIS_ANYTHING, alternatives)                                       \
    X(ONE_OF, "oneOf", schemas, AKIS_ANYTHING, alternatives)                                       \
    X(NOT, "not", schema, AKIS_ANYTHING, negation)                                                 \
    X(IF, "if", schema, AKIS_ANYTHING, condition)                                                  \
    X(THEN, "then", schema, 0, nothing)                                                            \
    X(ELSE, "else", schema, 0, nothing)                                                            \
    X(UNEVALUATED_ITEMS, "unevaluatedItems", schema, AKIS_ARRAYS, unevaluated)                     \
    X(UNEVALUATED_PROPERTIES, "unevaluatedProperties", schema, AKIS_OBJECTS, unevaluated)          \
    X(DEFS, "$defs", named_schemas, 0, nothing)                                                    \
    X(DEFINITIONS, "definitions", named_schemas, 0, nothing)

typedef enum {
#define X(id, name, form, types, check) AKIS_KEYWORD_##id,
    AKIS_KEYWORDS(X)
#undef X
        AKIS_KEYWORD_COUNT
} akis_keyword;

extern const char *const akis_keyword_names[AKIS_KEYWORD_COUNT];

typedef struct akis_subschema akis_subschema;

/* A subschema with an $id, or the top one, together with all below it that have none. */
typedef struct akis_resource {
    aw_str uri;
    akis_subschema *top;
    aw_map anchors, dynamic_anchors; /* Subschemas by name. */
} akis_resource;

typedef struct akis_schema_branch {
    akis_subschema *schema;
    akis_value *name;      /* Where the keyword holds an object. */
    akis_pattern *pattern; /* What the name is, in patternProperties. */
} akis_schema_branch;

typedef struct akis_schema_rule {
    akis_keyword keyword;
    akis_value *source; /* The keyword's value. */
    akis_schema_branch *branches;
    size_t branch_count;
    aw_map index; /* Subschemas by name, or constants by their identity. */
    union {
        unsigned types; /* Also those of the constants. */
        akis_decimal number;
        size_t size;
        const akis_format *format;
        akis_pattern *pattern;
        aw_str dynamic_anchor; /* Absent if a reference always leads to its one branch. */
    };
} akis_schema_rule;

struct akis_subschema {
    akis_value *source;
    akis_resource *resource;
    akis_schema_rule *rules;
    size_t rule_count;
    bool asks_unevaluated;

    /* For the compiler alone. */
    const struct akis_schema_place *place;
    enum { AKIS_UNWALKED, AKIS_WALKING, AKIS_WALKED } walk;
};

struct akis_schema {
    akis_subschema *top;
    aw_arena arena;

    /* What lies outside the arena. */
    aw_map **maps;
    akis_pattern **patterns;
    size_t map_count, pattern_count;
};

/* null if the subschema does not have the keyword. */
static inline const akis_schema_rule *akis_rule_of(const akis_subschema *schema,
                                                   akis_keyword keyword)
{
    for (size_t i = 0; i < schema->rule_count; i++) {
        if (schema->rules[i].keyword == keyword)
            return &schema->rules[i];
    }
    return nullptr;
}

/* Any number is AKIS_NUMBERS. */
static inline unsigned akis_type_of(akis_value *value)
{
    static const unsigned types[YYJSON_TYPE_MASK + 1] = {
        [YYJSON_TYPE_NULL] = AKIS_NULLS,  [YYJSON_TYPE_BOOL] = AKIS_BOOLEANS,
        [YYJSON_TYPE_OBJ] = AKIS_OBJECTS, [YYJSON_TYPE_ARR] = AKIS_ARRAYS,
        [YYJSON_TYPE_STR] = AKIS_STRINGS, [YYJSON_TYPE_RAW] = AKIS_NUMBERS,
    };
    return types[yyjson_get_type(value)];
}
