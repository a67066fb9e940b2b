/* What has been built from the catalog's components. */
#include "base/aside.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "model/listing.h"

static int read_source(void *arg, const char *path, aw_str *text, aw_error *err)
{
    const akis_listing *from = arg;
    if (!from->project)
        return aw_fail(err, AW_NOT_FOUND,
                       "a published definition must carry its scripts in \"code\"");
    return akis_project_read(from->project, path, text, err);
}

static const akis_component *look_up(const akis_catalog *catalog, akis_component_kind kind,
                                     const akis_reference *to)
{
    const akis_listing *best = akis_best_listing(catalog, kind, to);
    return best ? best->component : nullptr;
}

static const akis_component *find_component(void *arg, akis_component_kind kind,
                                            const akis_reference *to)
{
    akis_listing *from = arg;
    const akis_component *found = look_up(from->catalog, kind, to);
    *AW_PUSH(from->needs, from->need_count) = (akis_need){
        kind, {aw_strdup(to->domain), aw_strdup(to->key), aw_strdup(to->version)}, found};
    return found;
}

void akis_listing_clear(akis_listing *at)
{
    for (const akis_need *need = at->needs; need < at->needs + at->need_count; need++) {
        free((char *)need->reference.domain);
        free((char *)need->reference.key);
        free((char *)need->reference.version);
    }
    free(at->needs);
    free(at->refusal);
    at->needs = nullptr;
    at->need_count = 0;
    at->refusal = nullptr;
}

/* The caller holds `building`. */
static akis_workflow *build(akis_listing *from, akis_report *report)
{
    akis_catalog *catalog = from->catalog;
    akis_sources sources = {read_source,      find_component,    from,
                            catalog->scripts, &catalog->commons, catalog->settings};
    aw_scope *aside = akis_step_aside(AKIS_LARGE_BYTES); /* What it refers to may be any size. */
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

/* The caller holds `building`. */
static void refresh(akis_listing *at, bool logged)
{
    akis_report report = {};
    akis_listing_clear(at);
    akis_workflow *built = build(at, &report);
    at->workflow = built ? keep(at->catalog, built) : nullptr;
    at->checked_at = at->catalog->additions;
    if (akis_report_count(&report, AKIS_UNRESOLVED)) {
        at->refusal = aw_alloc(sizeof *at->refusal);
        akis_report_verdict(&report, AKIS_UNRESOLVED, at->refusal);
    }
    if (logged)
        akis_report_log(&report, AKIS_FAULT);
    akis_report_free(&report);
}

static bool is_stale(const akis_listing *at)
{
    for (size_t i = 0; i < at->need_count; i++) {
        const akis_need *need = &at->needs[i];
        if (look_up(at->catalog, need->kind, &need->reference) != need->found)
            return true;
    }
    return !at->checked_at;
}

/* null if it is refused. May suspend. */
static const akis_workflow *current_build(akis_listing *at)
{
    akis_catalog *catalog = at->catalog;
    if (at->checked_at != catalog->additions) {
        aw_semaphore_acquire_shielded(&catalog->building);
        if (is_stale(at))
            refresh(at, false);
        at->checked_at = catalog->additions;
        aw_semaphore_release(&catalog->building);
    }
    return at->workflow;
}

static void warn_of_missing(const akis_listing *at, akis_component_kind kind, akis_references list)
{
    for (size_t i = 0; i < list.count; i++) {
        const akis_component *found;
        aw_error err;
        if (akis_catalog_find(at->catalog, kind, &list.items[i], &found, &err) != AW_OK)
            akis_log("warning", "%s: %s", at->component->file, err.message);
    }
}

const akis_workflow **akis_catalog_build_all(akis_catalog *catalog, size_t *count)
{
    const akis_workflow **served = nullptr;
    *count = 0;
    aw_semaphore_acquire_shielded(&catalog->building);
    for (size_t i = 0; i < catalog->listing_count; i++) {
        akis_listing *at = catalog->listings[i];
        akis_component_kind kind = at->component->kind;
        refresh(at, true);
        if (at->workflow && kind == AKIS_FLOWS) {
            *AW_PUSH(served, *count) = at->workflow;
            warn_of_missing(at, AKIS_FUNCTIONS, at->workflow->functions);
            warn_of_missing(at, AKIS_EXTENSIONS, at->workflow->extensions);
        } else if (!at->workflow && (kind == AKIS_FLOWS || kind >= AKIS_FUNCTIONS)) {
            akis_log("error", "%s: the %.*s \"%s\" is not served", at->component->file,
                     AW_STR_ARG(akis_word_at(AKIS_COMPONENT_NOUNS, kind)), at->component->key);
        }
    }
    aw_semaphore_release(&catalog->building);
    return served;
}

int akis_catalog_vet(akis_catalog *catalog, const akis_component *component, akis_report *report,
                     bool *known, aw_error *err)
{
    const akis_component *twin = akis_find_twin(catalog, component);
    *known = twin != nullptr;
    if (twin && akis_same_content(twin, component))
        return AW_OK;
    if (twin)
        return aw_fail(err, AKIS_VERSION_TAKEN,
                       "version %s of \"%s\" exists with other content; publish a new version",
                       component->version, component->key);

    akis_listing trial = {.catalog = catalog, .component = (akis_component *)component};
    aw_semaphore_acquire_shielded(&catalog->building);
    akis_workflow_free(build(&trial, report));
    aw_semaphore_release(&catalog->building);
    akis_listing_clear(&trial);
    return akis_report_verdict(report, AKIS_FAULT, err);
}

int akis_catalog_resolve_any(akis_catalog *catalog, akis_component_kind kind,
                             const akis_reference *to, const akis_workflow **built, aw_error *err)
{
    akis_listing *best = akis_best_listing(catalog, kind, to);
    if (!best)
        return akis_catalog_find(catalog, kind, to, &(const akis_component *){}, err);
    if (!current_build(best))
        return aw_fail(err, AKIS_BAD_DEFINITION, "version %s of the %.*s \"%s\" is refused: %s",
                       best->component->version,
                       AW_STR_ARG(akis_word_at(AKIS_COMPONENT_NOUNS, kind)), to->key,
                       best->refusal->message);
    *built = best->workflow;
    return AW_OK;
}

int akis_catalog_resolve(akis_catalog *catalog, const char *domain, const char *key,
                         const char *version, const akis_workflow **workflow, aw_error *err)
{
    return akis_catalog_resolve_any(catalog, AKIS_FLOWS, &(akis_reference){domain, key, version},
                                    workflow, err);
}

void akis_catalog_served(akis_catalog *catalog, akis_component_kind kind, const char *domain,
                         akis_workflows *served)
{
    for (const akis_family *at = akis_first_family(catalog, kind, domain); at; at = at->next) {
        const akis_workflow *built = at->highest ? current_build(at->highest) : nullptr;
        if (built)
            *AW_PUSH(served->items, served->count) = built;
    }
}

bool akis_catalog_any_version(akis_catalog *catalog, const char *domain, const char *key,
                              bool (*suits)(void *arg, const akis_workflow *workflow), void *arg)
{
    const akis_reference latest = {domain, .key = key};
    for (akis_listing *at = akis_best_listing(catalog, AKIS_FLOWS, &latest); at; at = at->lower) {
        const akis_workflow *built = current_build(at);
        if (built && suits(arg, built))
            return true;
    }
    return false;
}

const akis_workflow *akis_catalog_revision(const akis_catalog *catalog, const akis_id *revision)
{
    return aw_map_get(&catalog->revisions, akis_id_bytes(revision));
}

int akis_catalog_restore(akis_catalog *catalog, const akis_id *revision, akis_doc *bundle,
                         const akis_workflow **workflow, aw_error *err)
{
    akis_workflow *built = nullptr;
    aw_semaphore_acquire_shielded(&catalog->building);
    *workflow = akis_catalog_revision(catalog, revision); /* Another may have built it meanwhile. */
    aw_scope *aside = akis_step_aside(*workflow ? 0 : AKIS_LARGE_BYTES); /* It may read a zone. */
    int rc =
        *workflow ? AW_OK : akis_rebuild(bundle, catalog->scripts, &catalog->commons, &built, err);
    akis_step_back(aside);
    if (built) {
        /* It keeps the name that its instances know, even if a bundle is written otherwise. */
        built->revision = *revision;
        *workflow = keep(catalog, built);
    }
    aw_semaphore_release(&catalog->building);
    return rc;
}
