/* Which components there are. */
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "model/listing.h"
#include "model/version.h"

#include <stdio.h>

typedef struct {
    const char *name;
    akis_family *first[AKIS_EXTENSIONS + 1], *last[AKIS_EXTENSIONS + 1];
} domain_shelves;

akis_catalog *akis_catalog_new(akis_scripts *scripts, const akis_settings *settings,
                               const akis_limits *limits)
{
    akis_catalog *catalog = aw_alloc(sizeof *catalog);
    *catalog = (akis_catalog){scripts, settings, limits, .additions = 1, .building.permits = 1};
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
        akis_listing_clear(catalog->listings[i]);
    }
    for (size_t i = 0; i < catalog->project_count; i++)
        akis_project_free(catalog->projects[i]);
    akis_commons_free(&catalog->commons);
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

static akis_family *find_family(const akis_catalog *catalog, akis_component_kind kind,
                                const char *domain, const char *key)
{
    return aw_map_get(&catalog->families, aw_str_of(name_family(kind, domain, key).chars));
}

static domain_shelves *make_domain(akis_catalog *catalog, const char *domain)
{
    domain_shelves *found = aw_map_get(&catalog->domains, aw_str_of(domain));
    if (found)
        return found;
    found = aw_arena_alloc(&catalog->arena, sizeof *found);
    found->name = aw_arena_dup(&catalog->arena, aw_str_of(domain));
    aw_map_put(&catalog->domains, aw_str_of(found->name), found);
    catalog->first_domain = catalog->first_domain ?: found->name;
    return found;
}

static akis_family *make_family(akis_catalog *catalog, akis_component_kind kind, const char *domain,
                                const char *key)
{
    akis_family *found = find_family(catalog, kind, domain, key);
    if (found)
        return found;
    found = aw_arena_alloc(&catalog->arena, sizeof *found);
    char *name = aw_arena_dup(&catalog->arena, aw_str_of(name_family(kind, domain, key).chars));
    aw_map_put(&catalog->families, aw_str_of(name), found);

    domain_shelves *shelves = make_domain(catalog, domain);
    *(shelves->last[kind] ? &shelves->last[kind]->next : &shelves->first[kind]) = found;
    shelves->last[kind] = found;
    return found;
}

akis_family *akis_first_family(const akis_catalog *catalog, akis_component_kind kind,
                               const char *domain)
{
    const domain_shelves *shelves = aw_map_get(&catalog->domains, aw_str_of(domain));
    return shelves ? shelves->first[kind] : nullptr;
}

akis_listing *akis_best_listing(const akis_catalog *catalog, akis_component_kind kind,
                                const akis_reference *to)
{
    const akis_family *versions = find_family(catalog, kind, to->domain, to->key);
    akis_listing *at = versions ? versions->highest : nullptr;
    while (at && !akis_version_matches(at->component->version, to->version))
        at = at->lower;
    return at;
}

const akis_component *akis_find_twin(const akis_catalog *catalog, const akis_component *component)
{
    const akis_family *versions =
        find_family(catalog, component->kind, component->domain, component->key);
    const akis_listing *at = versions ? versions->highest : nullptr;
    while (at && akis_version_compare(at->component->version, component->version) > 0)
        at = at->lower;
    bool same = at && akis_version_compare(at->component->version, component->version) == 0;
    return same ? at->component : nullptr;
}

static void add(void *arg, akis_project *project, akis_component *component)
{
    akis_catalog *catalog = arg;
    const akis_component *twin = akis_find_twin(catalog, component);
    if (twin) {
        if (project || !akis_same_content(twin, component))
            akis_log("error", "%s: ignored, because %s has the same key and version",
                     component->file, twin->file);
        akis_component_free(component);
        return;
    }

    akis_family *versions =
        make_family(catalog, component->kind, component->domain, component->key);
    akis_listing **place = &versions->highest;
    while (*place && akis_version_compare((*place)->component->version, component->version) > 0)
        place = &(*place)->lower;
    akis_listing *added = aw_arena_alloc(&catalog->arena, sizeof *added);
    *added = (akis_listing){*place, catalog, component, .project = project};
    *place = *AW_PUSH(catalog->listings, catalog->listing_count) = added;
    catalog->additions++;
}

int akis_catalog_add_folder(akis_catalog *catalog, const char *folder, aw_error *err)
{
    akis_report report = {};
    akis_project **project = AW_PUSH(catalog->projects, catalog->project_count);
    int rc = akis_project_open(folder, catalog->limits, add, catalog, &report, project, err);
    akis_report_log(&report, AKIS_FAULT);
    akis_report_free(&report);
    return rc;
}

void akis_catalog_add_published(akis_catalog *catalog, akis_component *component)
{
    aw_semaphore_acquire_shielded(&catalog->building);
    add(catalog, nullptr, component);
    aw_semaphore_release(&catalog->building);
}

int akis_catalog_hosts(const akis_catalog *catalog, const char *domain, aw_error *err)
{
    if (!aw_map_get(&catalog->domains, aw_str_of(domain)))
        return aw_fail(err, AKIS_UNKNOWN_DOMAIN, "this server hosts no domain \"%s\"", domain);
    return AW_OK;
}

int akis_catalog_knows(const akis_catalog *catalog, const char *domain, const char *key,
                       aw_error *err)
{
    if (find_family(catalog, AKIS_FLOWS, domain, key))
        return AW_OK;
    return akis_catalog_hosts(catalog, domain, err)
               ?: aw_fail(err, AKIS_UNKNOWN_WORKFLOW, "the domain \"%s\" has no workflow \"%s\"",
                          domain, key);
}

int akis_catalog_find(const akis_catalog *catalog, akis_component_kind kind,
                      const akis_reference *to, const akis_component **component, aw_error *err)
{
    const akis_listing *best = akis_best_listing(catalog, kind, to);
    if (best) {
        *component = best->component;
        return AW_OK;
    }
    int status = kind == AKIS_FLOWS ? AKIS_UNKNOWN_WORKFLOW : AKIS_UNKNOWN_COMPONENT;
    aw_str noun = akis_word_at(AKIS_COMPONENT_NOUNS, kind);
    if (find_family(catalog, kind, to->domain, to->key))
        return aw_fail(err, status, "the %.*s \"%s\" has no version that matches \"%s\"",
                       AW_STR_ARG(noun), to->key, to->version ?: "latest");
    return akis_catalog_hosts(catalog, to->domain, err)
               ?: aw_fail(err, status, "the domain \"%s\" has no %.*s \"%s\"", to->domain,
                          AW_STR_ARG(noun), to->key);
}

void akis_catalog_list(const akis_catalog *catalog, akis_component_kind kind, const char *domain,
                       const char *key, akis_components *found)
{
    if (key) {
        for (const akis_listing *at =
                 akis_best_listing(catalog, kind, &(akis_reference){domain, .key = key});
             at; at = at->lower)
            *AW_PUSH(found->items, found->count) = at->component;
        return;
    }
    for (const akis_family *at = akis_first_family(catalog, kind, domain); at; at = at->next) {
        if (at->highest)
            *AW_PUSH(found->items, found->count) = at->highest->component;
    }
}

void akis_catalog_list_all(const akis_catalog *catalog, akis_component_kind kind,
                           akis_components *found)
{
    size_t cursor = 0;
    for (const domain_shelves *domain; (domain = aw_map_next(&catalog->domains, &cursor));)
        akis_catalog_list(catalog, kind, domain->name, nullptr, found);
}

void akis_catalog_remember(akis_catalog *catalog, const char *domain, const char *key)
{
    make_family(catalog, AKIS_FLOWS, domain, key);
}

const char *akis_catalog_first_domain(const akis_catalog *catalog)
{
    return catalog->first_domain;
}
