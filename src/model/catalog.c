#include "model/catalog.h"

#include "base/aside.h"
#include "base/error.h"
#include "base/log.h"
#include "model/project.h"
#include "model/version.h"

#include <stdio.h>

/* Compiling a byte takes about this many times as long as parsing one. */
enum { BUILD_COST = 16 };

typedef struct listing {
    struct listing *lower; /* The next version down. */
    akis_catalog *catalog;
    akis_component *component;
    akis_project *project; /* NULL if it was published. */

    /* A new task may change what a workflow's references mean, so it is built again after one. */
    uint64_t built_at;
    const akis_workflow *workflow;
    aw_error *refusal;
} listing;

/* The versions of one component. */
typedef struct {
    listing *highest;
} family;

struct akis_catalog {
    akis_scripts *scripts;
    const akis_settings *settings;
    const akis_limits *limits;
    aw_map domains, families, revisions;
    const char *first_domain;
    uint64_t task_changes;
    listing **listings;
    akis_project **projects;
    size_t listing_count, project_count;
    aw_arena arena;
    aw_semaphore building; /* Held to build, which may be off the loop, and to add. */
};

akis_catalog *akis_catalog_new(akis_scripts *scripts, const akis_settings *settings,
                               const akis_limits *limits)
{
    akis_catalog *catalog = aw_alloc(sizeof *catalog);
    *catalog = (akis_catalog){scripts, settings, limits, .task_changes = 1, .building.permits = 1};
    return catalog;
}

void akis_catalog_free(akis_catalog *catalog)
{
    if (!catalog)
        return;
    size_t cursor = 0;
    for (akis_workflow *workflow; (workflow = aw_map_next(&catalog->revisions, &cursor));)
        akis_workflow_free(workflow);
    for (size_t i = 0; i < catalog->listing_count; i++) {
        akis_component_free(catalog->listings[i]->component);
        free(catalog->listings[i]->refusal);
    }
    for (size_t i = 0; i < catalog->project_count; i++)
        akis_project_free(catalog->projects[i]);
    aw_map_free(&catalog->domains);
    aw_map_free(&catalog->families);
    aw_map_free(&catalog->revisions);
    aw_arena_free(&catalog->arena);
    free(catalog->listings);
    free(catalog->projects);
    free(catalog);
}

/* Longer than any valid name, so that one which had to be cut matches nothing. */
typedef struct {
    char chars[256];
} family_name;

static family_name name_family(akis_component_kind kind, const char *domain, const char *key)
{
    family_name name;
    snprintf(name.chars, sizeof name.chars, "%c/%s/%s", '0' + (int)kind, domain, key);
    return name;
}

static family *find_family(const akis_catalog *catalog, akis_component_kind kind,
                           const char *domain, const char *key)
{
    return aw_map_get(&catalog->families, aw_str_of(name_family(kind, domain, key).chars));
}

static family *make_family(akis_catalog *catalog, akis_component_kind kind, const char *domain,
                           const char *key)
{
    family *found = find_family(catalog, kind, domain, key);
    if (found)
        return found;
    found = aw_arena_alloc(&catalog->arena, sizeof *found);
    char *name = aw_arena_dup(&catalog->arena, aw_str_of(name_family(kind, domain, key).chars));
    aw_map_put(&catalog->families, aw_str_of(name), found);

    char *kept = aw_arena_dup(&catalog->arena, aw_str_of(domain));
    aw_map_put(&catalog->domains, aw_str_of(kept), kept);
    catalog->first_domain = catalog->first_domain ?: kept;
    return found;
}

static listing *best_match(const family *versions, const char *wanted)
{
    listing *at = versions ? versions->highest : NULL;
    while (at && !akis_version_matches(at->component->version, wanted))
        at = at->lower;
    return at;
}

static const akis_component *find_twin(const akis_catalog *catalog, const akis_component *component)
{
    const family *versions =
        find_family(catalog, component->kind, component->domain, component->key);
    const listing *at = versions ? versions->highest : NULL;
    while (at && akis_version_compare(at->component->version, component->version) != 0)
        at = at->lower;
    return at ? at->component : NULL;
}

static bool same_content(const akis_component *a, const akis_component *b)
{
    return yyjson_equals(akis_doc_root(a->doc), akis_doc_root(b->doc));
}

static void add(void *arg, akis_project *project, akis_component *component)
{
    akis_catalog *catalog = arg;
    const akis_component *twin = find_twin(catalog, component);
    if (twin) {
        if (project || !same_content(twin, component))
            akis_log("error", "%s: ignored, because %s has the same key and version",
                     component->file, twin->file);
        akis_component_free(component);
        return;
    }

    family *versions = make_family(catalog, component->kind, component->domain, component->key);
    listing **place = &versions->highest;
    while (*place && akis_version_compare((*place)->component->version, component->version) > 0)
        place = &(*place)->lower;
    listing *added = aw_arena_alloc(&catalog->arena, sizeof *added);
    *added = (listing){*place, catalog, component, .project = project};
    *place = *AW_PUSH(catalog->listings, catalog->listing_count) = added;
    catalog->task_changes += component->kind != AKIS_FLOWS; /* PLACEHOLDER */
}

int akis_catalog_add_folder(akis_catalog *catalog, const char *folder, aw_error *err)
{
    akis_report report = {0};
    akis_project **project = AW_PUSH(catalog->projects, catalog->project_count);
    int rc = akis_project_open(folder, catalog->limits, add, catalog, &report, project, err);
    akis_report_log(&report, AKIS_FAULT);
    akis_report_free(&report);
    return rc;
}

void akis_catalog_add_published(akis_catalog *catalog, akis_component *component)
{
    aw_semaphore_acquire_shielded(&catalog->building);
    add(catalog, NULL, component);
    aw_semaphore_release(&catalog->building);
}

static int read_source(void *arg, const char *path, aw_str *text, aw_error *err)
{
    const listing *from = arg;
    if (!from->project)
        return aw_fail(err, AW_NOT_FOUND,
                       "a published definition must carry its scripts in \"code\"");
    return akis_project_read(from->project, path, text, err);
}

static const akis_component *find_component(void *arg, akis_component_kind kind,
                                            const akis_reference *to)
{
    const akis_catalog *catalog = ((const listing *)arg)->catalog;
    const listing *best = best_match(find_family(catalog, kind, to->domain, to->key), to->version);
    return best ? best->component : NULL;
}

/* The caller holds `building`. */
static akis_workflow *build(listing *from, akis_report *report)
{
    const akis_catalog *catalog = from->catalog;
    akis_sources sources = {read_source, find_component, from, catalog->scripts, catalog->settings};
    const akis_doc *last_time = from->workflow ? from->workflow->bundle : NULL;
    aw_scope *aside =
        akis_step_aside(BUILD_COST * akis_doc_size(last_time ?: from->component->doc));
    akis_workflow *built = akis_build(from->component, &sources, report);
    akis_step_back(aside);
    return built;
}

/* Takes the workflow over, and gives the one that stands for its revision. */
static const akis_workflow *keep(akis_catalog *catalog, akis_workflow *workflow)
{
    const akis_workflow *known = akis_catalog_revision(catalog, &workflow->revision);
    if (known) {
        akis_workflow_free(workflow);
        return known;
    }
    aw_map_put(&catalog->revisions, akis_id_bytes(&workflow->revision), workflow);
    return workflow;
}

static void refresh(listing *at, bool logged)
{
    akis_report report = {0};
    akis_workflow *built = build(at, &report);
    at->workflow = built ? keep(at->catalog, built) : NULL;
    at->built_at = at->catalog->task_changes;
    if (akis_report_count(&report, AKIS_UNRESOLVED)) {
        at->refusal = aw_realloc(at->refusal, sizeof *at->refusal);
        akis_report_verdict(&report, AKIS_UNRESOLVED, at->refusal);
    }
    if (logged)
        akis_report_log(&report, AKIS_FAULT);
    akis_report_free(&report);
}

const akis_workflow **akis_catalog_build_all(akis_catalog *catalog, size_t *count)
{
    const akis_workflow **served = NULL;
    *count = 0;
    aw_semaphore_acquire_shielded(&catalog->building);
    for (size_t i = 0; i < catalog->listing_count; i++) {
        listing *at = catalog->listings[i];
        refresh(at, true);
        if (at->workflow && !at->workflow->function)
            *AW_PUSH(served, *count) = at->workflow;
        else if (at->component->kind == AKIS_FLOWS)
            akis_log("error", "%s: the workflow \"%s\" is not served", at->component->file,
                     at->component->key);
    }
    aw_semaphore_release(&catalog->building);
    return served;
}

int akis_catalog_vet(akis_catalog *catalog, const akis_component *component, akis_report *report,
                     bool *known, aw_error *err)
{
    const akis_component *twin = find_twin(catalog, component);
    *known = twin != NULL;
    if (twin && same_content(twin, component))
        return AW_OK;
    if (twin)
        return aw_fail(err, AKIS_VERSION_TAKEN,
                       "version %s of \"%s\" exists with other content; publish a new version",
                       component->version, component->key);

    aw_semaphore_acquire_shielded(&catalog->building);
    akis_workflow_free(
        build(&(listing){.catalog = catalog, .component = (akis_component *)component}, report));
    aw_semaphore_release(&catalog->building);
    return akis_report_verdict(report, AKIS_FAULT, err);
}

int akis_catalog_knows(const akis_catalog *catalog, const char *domain, const char *key,
                       aw_error *err)
{
    if (!aw_map_get(&catalog->domains, aw_str_of(domain)))
        return aw_fail(err, AKIS_UNKNOWN_DOMAIN, "this server hosts no domain \"%s\"", domain);
    if (!find_family(catalog, AKIS_FLOWS, domain, key))
        return aw_fail(err, AKIS_UNKNOWN_WORKFLOW, "the domain \"%s\" has no workflow \"%s\"",
                       domain, key);
    return AW_OK;
}

int akis_catalog_resolve(akis_catalog *catalog, const char *domain, const char *key,
                         const char *version, const akis_workflow **workflow, aw_error *err)
{
    listing *best = best_match(find_family(catalog, AKIS_FLOWS, domain, key), version);
    if (!best)
        return akis_catalog_knows(catalog, domain, key, err)
                   ?: aw_fail(err, AKIS_UNKNOWN_WORKFLOW,
                              "the workflow \"%s\" has no version that matches \"%s\"", key,
                              version ?: "latest");
    if (best->built_at != catalog->task_changes) {
        aw_semaphore_acquire_shielded(&catalog->building);
        if (best->built_at != catalog->task_changes) /* Unless another has, meanwhile. */
            refresh(best, false);
        aw_semaphore_release(&catalog->building);
    }
    if (!best->workflow)
        return aw_fail(err, AKIS_BAD_DEFINITION, "version %s of the workflow \"%s\" is refused: %s",
                       best->component->version, key, best->refusal->message);
    *workflow = best->workflow;
    return AW_OK;
}

void akis_catalog_remember(akis_catalog *catalog, const char *domain, const char *key)
{
    make_family(catalog, AKIS_FLOWS, domain, key);
}

const char *akis_catalog_first_domain(const akis_catalog *catalog)
{
    return catalog->first_domain;
}

const akis_workflow *akis_catalog_revision(const akis_catalog *catalog, const akis_id *revision)
{
    return aw_map_get(&catalog->revisions, akis_id_bytes(revision));
}

int akis_catalog_restore(akis_catalog *catalog, const akis_id *revision, akis_doc *bundle,
                         const akis_workflow **workflow, aw_error *err)
{
    akis_workflow *built = NULL;
    aw_semaphore_acquire_shielded(&catalog->building);
    *workflow = akis_catalog_revision(catalog, revision); /* Another may have built it meanwhile. */
    aw_scope *aside = akis_step_aside(*workflow ? 0 : BUILD_COST * akis_doc_size(bundle));
    int rc = *workflow ? AW_OK : akis_rebuild(bundle, catalog->scripts, &built, err);
    akis_step_back(aside);
    aw_semaphore_release(&catalog->building);
    if (rc != AW_OK || *workflow)
        return rc;
    /* It keeps the name that its instances know, even if a bundle is by now written otherwise. */
    built->revision = *revision;
    *workflow = keep(catalog, built);
    return AW_OK;
}
