/* Every component that the server knows, by domain, kind, key and version, and every revision of a
 * workflow that it has built. Workflows live as long as the catalog. What builds a workflow, or
 * adds a published component, may suspend. */
#pragma once

#include "model/build.h"

#define AKIS_COMPONENT_NOUNS "workflow task schema view mapping function extension"

typedef struct akis_catalog akis_catalog;

/* The arguments are borrowed for the catalog's life. */
akis_catalog *akis_catalog_new(akis_scripts *scripts, const akis_settings *settings,
                               const akis_limits *limits);
void akis_catalog_free(akis_catalog *catalog);

/* Blocks. Logs the files that it cannot use; fails only if the folder cannot be read. */
int akis_catalog_add_folder(akis_catalog *catalog, const char *folder, aw_error *err);

/* Takes the component over. It is dropped if a folder holds the same version. */
void akis_catalog_add_published(akis_catalog *catalog, akis_component *component);

/* Whether a component may be published: AKIS_BAD_DEFINITION with the reasons in `report`, or
 * AKIS_VERSION_TAKEN. `*known` is set if this very component is here already. */
int akis_catalog_vet(akis_catalog *catalog, const akis_component *component, akis_report *report,
                     bool *known, aw_error *err);

/* Builds everything, and logs what is wrong. Gives the workflows that can run, in the order in
 * which they were added, as an array for the caller to free. */
const akis_workflow **akis_catalog_build_all(akis_catalog *catalog, size_t *count);

/* The best match for `version`. If that is refused, so is the call: an older one never stands in.
 */
int akis_catalog_resolve(akis_catalog *catalog, const char *domain, const char *key,
                         const char *version, const akis_workflow **workflow, aw_error *err);

/* The same for a function or an extension. */
int akis_catalog_resolve_any(akis_catalog *catalog, akis_component_kind kind,
                             const akis_reference *to, const akis_workflow **built, aw_error *err);

/* The best match as it was written. */
int akis_catalog_find(const akis_catalog *catalog, akis_component_kind kind,
                      const akis_reference *to, const akis_component **component, aw_error *err);

/* Both are ready when zeroed, and the caller frees `items`. */
typedef struct akis_components {
    const akis_component **items;
    size_t count;
} akis_components;

typedef struct akis_workflows {
    const akis_workflow **items;
    size_t count;
} akis_workflows;

/* Adds every version of `key`, highest first; or for null the highest of each key. */
void akis_catalog_list(const akis_catalog *catalog, akis_component_kind kind, const char *domain,
                       const char *key, akis_components *found);

/* Adds the highest version of each key in every domain. */
void akis_catalog_list_all(const akis_catalog *catalog, akis_component_kind kind,
                           akis_components *found);

/* Adds the highest version of each key, unless that is refused. */
void akis_catalog_served(akis_catalog *catalog, akis_component_kind kind, const char *domain,
                         akis_workflows *served);

/* Whether `suits` holds of a version of the workflow. It is shown those that are served, highest
 * first, until it does. May suspend. */
bool akis_catalog_any_version(akis_catalog *catalog, const char *domain, const char *key,
                              bool (*suits)(void *arg, const akis_workflow *workflow), void *arg);

/* Notes a workflow that may have instances, although no definition of it may be loaded. */
void akis_catalog_remember(akis_catalog *catalog, const char *domain, const char *key);

/* AKIS_UNKNOWN_DOMAIN, unless it has a component or a remembered workflow. */
int akis_catalog_hosts(const akis_catalog *catalog, const char *domain, aw_error *err);

/* AKIS_UNKNOWN_DOMAIN or AKIS_UNKNOWN_WORKFLOW, unless it is loaded or remembered. */
int akis_catalog_knows(const akis_catalog *catalog, const char *domain, const char *key,
                       aw_error *err);

/* The domain that was seen first, or null. */
const char *akis_catalog_first_domain(const akis_catalog *catalog);

const akis_workflow *akis_catalog_revision(const akis_catalog *catalog, const akis_id *revision);

/* Builds a revision from the bundle that was stored under its name. */
int akis_catalog_restore(akis_catalog *catalog, const akis_id *revision, akis_doc *bundle,
                         const akis_workflow **workflow, aw_error *err);
