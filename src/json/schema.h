/* JSON Schema 2020-12, with formats enforced and numbers compared as exact decimals. */
#pragma once

#include "json/doc.h"

typedef struct akis_schema akis_schema; /* Immutable: threads may share it. */

typedef struct akis_schema_reader {
    const char *refused; /* Space-separated extension keywords that are faults. May be null. */

    /* Hears of each fault and warning. `path` leads from the top of the schema, which is "". */
    void (*note)(void *arg, bool is_fault, const char *path, const char *message);
    void *arg;

    /* Extension keywords whose misspellings get a warning, likewise separated. May be null. */
    const char *known;
} akis_schema_reader;

/* null if there was a fault. `source` must outlive the schema. Any thread. */
akis_schema *akis_schema_compile(akis_value *source, const akis_schema_reader *reader);
void akis_schema_free(akis_schema *schema);

enum { AKIS_MAX_VIOLATIONS = 100 };

/* A message may quote the schema, but never a value of the data. */
typedef struct akis_violation {
    const char *path; /* "lines.0.sku", or "root". */
    const char *keyword, *message;
    akis_value *translations; /* Of the message, from x-errorMessages. May be null. */
} akis_violation;

/* Ready when zeroed. */
typedef struct akis_violations {
    akis_violation *items;
    size_t count;
    bool has_more; /* Than AKIS_MAX_VIOLATIONS. */
    aw_arena arena;
} akis_violations;

/* Whether `data` fits; null is checked as {}. If not, `failures` gains at least one.
 *
 * Call from a task. May suspend: a check that is not quick moves off the loop, and one that takes
 * too long is given up, which is a failure that says so. */
bool akis_schema_check(const akis_schema *schema, akis_doc *data, akis_violations *failures);

void akis_violations_free(akis_violations *failures);

/* From an object of texts by language, the one that suits an Accept-Language best, or null. */
const char *akis_translation(akis_value *translations, const char *languages);
