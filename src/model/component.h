/* One definition as it was written: a workflow, a task, a schema and so on. */
#pragma once

#include "model/report.h"
#include "json/doc.h"

typedef enum {
    AKIS_FLOWS,
    AKIS_TASKS,
    AKIS_SCHEMAS,
    AKIS_VIEWS,
    AKIS_MAPPINGS,
    AKIS_FUNCTIONS,
    AKIS_EXTENSIONS
} akis_component_kind;
#define AKIS_COMPONENT_KINDS                                                                       \
    "sys-flows sys-tasks sys-schemas sys-views sys-mappings sys-functions sys-extensions"

typedef struct akis_component {
    akis_component_kind kind;
    const char *domain, *key, *version; /* These point into `doc`. */
    akis_doc *doc;
    char *path; /* Below its project's root: where its scripts' paths start from. */
    char *file; /* For messages. */
} akis_component;

typedef struct akis_reference {
    const char *domain, *key, *version; /* The last may be null. */
} akis_reference;

/* Reads the envelope. null, with the reasons in `report`, if it does not identify a component.
 * `path` and `file` are null for one that came from no file. */
akis_component *akis_component_new(akis_doc *doc, const char *path, const char *file,
                                   akis_report *report);
void akis_component_free(akis_component *component);
