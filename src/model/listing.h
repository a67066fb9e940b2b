/* What the catalog's files share. */
#pragma once

#include "model/catalog.h"
#include "model/project.h"

/* A reference that a build followed, and what it meant then, which may be nothing. */
typedef struct akis_need {
    akis_component_kind kind;
    akis_reference reference;
    const akis_component *found;
} akis_need;

typedef struct akis_listing {
    struct akis_listing *lower; /* The next version down. */
    akis_catalog *catalog;
    akis_component *component;
    akis_project *project; /* null if it was published. */

    /* It is built again once one of its references has come to mean another component. */
    uint64_t checked_at; /* The catalog's `additions` then. Zero until it has been built. */
    akis_need *needs;
    size_t need_count;
    const akis_workflow *workflow;
    aw_error *refusal;
} akis_listing;

/* The versions of one component. */
typedef struct akis_family {
    akis_listing *highest;    /* null for a workflow that is only remembered. */
    struct akis_family *next; /* Of its kind and domain, in the order in which they came. */
} akis_family;

struct akis_catalog {
    akis_scripts *scripts;
    const akis_settings *settings;
    const akis_limits *limits;
    akis_commons commons;
    aw_map domains, families, revisions;
    const char *first_domain;
    uint64_t additions;
    akis_listing **listings;
    akis_project **projects;
    size_t listing_count, project_count;
    aw_arena arena;
    aw_semaphore building; /* Held to build, which may be off the loop, and to add. */
};

/* Each gives null if there is none. */
akis_family *akis_first_family(const akis_catalog *catalog, akis_component_kind kind,
                               const char *domain);
akis_listing *akis_best_listing(const akis_catalog *catalog, akis_component_kind kind,
                                const akis_reference *to);
const akis_component *akis_find_twin(const akis_catalog *catalog, const akis_component *component);

/* Lets go of what its last build left, but for the workflow. */
void akis_listing_clear(akis_listing *listing);

static inline bool akis_same_content(const akis_component *a, const akis_component *b)
{
    return yyjson_equals(akis_doc_root(a->doc), akis_doc_root(b->doc));
}
