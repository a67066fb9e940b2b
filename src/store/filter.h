/* A question about the instances of one workflow, as a tree of tests. Every test is true or false:
 * what is absent equals null, and nothing else. */
#pragma once

#include <aw/db.h>

typedef enum {
    AKIS_COLUMN_DATA,
    AKIS_COLUMN_DATA_TEXT, /* These two are the record's documents, as JSON text. */
    AKIS_COLUMN_DETAILS,
    AKIS_COLUMN_DEFINITION,
    AKIS_COLUMN_ID,
    AKIS_COLUMN_KEY,
    AKIS_COLUMN_STAGE,
    AKIS_COLUMN_CREATED,
    AKIS_COLUMN_MODIFIED,
    AKIS_COLUMN_COMPLETED,

    /* The rest are an instance's *standing*. A workflow has few standings, however many instances.
     */
    AKIS_COLUMN_FLOW,
    AKIS_COLUMN_STATUS,
    AKIS_COLUMN_STATE,
    AKIS_COLUMN_TYPE,
    AKIS_COLUMN_EFFECTIVE_STATUS,
    AKIS_COLUMN_EFFECTIVE_STATE,
    AKIS_COLUMN_EFFECTIVE_TYPE,
    AKIS_COLUMN_EFFECTIVE_SUBTYPE,
    AKIS_COLUMN_COUNT
} akis_column;

/* Stands between the names of a path. No UTF-8 has it, so a name may hold any character. */
#define AKIS_PATH_SEPARATOR '\xff'

/* The value of a field in the data is its key, as in json/key.h, in a blob. Times are in ms. */
typedef struct akis_list_field {
    akis_column column;
    aw_str path; /* For AKIS_COLUMN_DATA. */
} akis_list_field;

typedef enum {
    AKIS_ALL,
    AKIS_ANY,
    AKIS_NONE,
    AKIS_AMONG,    /* The field equals one of the values. */
    AKIS_WITHIN,   /* It is at least the first value, and less than the second. */
    AKIS_CONTAINS, /* These three take text, which has been folded. */
    AKIS_STARTS_WITH,
    AKIS_ENDS_WITH,
    AKIS_MENTIONS, /* It is text that has the value somewhere, byte for byte. */
    AKIS_INCLUDES, /* It is an array, and some item holds all of the value, which is JSON text. */
} akis_test;

typedef struct akis_condition {
    akis_test test;
    struct akis_condition *first, *next; /* The parts of the first three tests. */
    akis_list_field field;
    const aw_value *values;
    size_t value_count;
} akis_condition;

static inline bool akis_has_parts(const akis_condition *filter)
{
    return filter->test <= AKIS_NONE;
}

static inline bool akis_same_field(const akis_list_field *a, const akis_list_field *b)
{
    return a->column == b->column && aw_str_equal(a->path, b->path);
}

/* Adds a part with that test to `whole`, which may be null, and gives it. */
akis_condition *akis_condition_add(akis_condition *whole, akis_test test, aw_arena *arena);

/* The same for a test of a field. Copies `values`, but not their bytes. */
void akis_condition_add_test(akis_condition *whole, akis_test test, akis_list_field field,
                             aw_params values, aw_arena *arena);

/* The order of a field's values: null first, and text by its bytes. */
int akis_compare_values(const aw_value *a, const aw_value *b);
