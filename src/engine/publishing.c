#include "engine/publishing.h"

#include "base/log.h"
#include "engine/cluster/membership.h"
#include "engine/lists/list.h"

static void remember_workflow(void *catalog, const char *domain, const char *flow)
{
    akis_catalog_remember(catalog, domain, flow);
}

int akis_remember_workflows(akis_engine *engine, aw_error *err)
{
    akis_store *store = engine->env.store;
    return store->workflows(store, remember_workflow, engine->env.catalog, err);
}

static void count_publication(akis_engine *engine)
{
    engine->publications++;
    aw_cond_broadcast(&engine->published);
}

static void add_stored(akis_engine *engine, aw_str text)
{
    akis_report report = {};
    aw_scope *aside = akis_step_aside(text.size);
    akis_doc *doc = akis_doc_of(text);
    bool is_json = akis_doc_root(doc) != nullptr;
    akis_step_back(aside);
    akis_component *component =
        is_json ? akis_component_new(doc, nullptr, nullptr, &report) : nullptr;
    if (component)
        akis_catalog_add_published(engine->env.catalog, component);
    else
        akis_log("error", "a published definition in the store is damaged, and is not served");
    akis_doc_unref(doc);
    akis_report_free(&report);
}

int akis_read_published(akis_engine *engine, aw_error *err)
{
    akis_store *store = engine->env.store;
    aw_arena arena = {};
    akis_messages published = {};
    int rc = store->components(store, engine->last_component, &arena, &published, err);
    if (published.count && published.items[published.count - 1].number > engine->last_component) {
        aw_semaphore_acquire_shielded(&engine->publishing);
        for (size_t i = 0; i < published.count; i++) {
            if (published.items[i].number <= engine->last_component)
                continue;
            add_stored(engine, published.items[i].text);
            engine->last_component = published.items[i].number;
        }
        aw_semaphore_release(&engine->publishing);
        count_publication(engine);
    }
    aw_arena_free(&arena);
    return rc;
}

/* Takes the component over. */
static int add_new(akis_engine *engine, akis_component *component, akis_report *report, bool *known,
                   aw_error *err)
{
    akis_store *store = engine->env.store;
    aw_semaphore_acquire_shielded(&engine->publishing);
    int rc = akis_catalog_vet(engine->env.catalog, component, report, known, err);
    if (rc == AW_OK && !*known)
        rc = store->put_component(store, akis_doc_text(component->doc), err);
    if (rc == AW_OK && !*known)
        akis_catalog_add_published(engine->env.catalog, component);
    else
        akis_component_free(component);
    aw_semaphore_release(&engine->publishing);
    return rc;
}

int akis_engine_publish(akis_engine *engine, akis_doc *definition, akis_report *report,
                        aw_error *err)
{
    akis_component *component = akis_component_new(definition, nullptr, nullptr, report);
    if (!component)
        return akis_report_verdict(report, AKIS_FAULT, err);

    /* One at a time, so that two contents cannot both be taken for one version. */
    akis_lock *lock = nullptr;
    bool known = false;
    int rc = akis_lock_take(engine, AW_STR("$publishing"), &lock, err);
    if (rc == AW_OK && engine->cluster)
        rc = akis_read_published(engine, err);
    if (rc == AW_OK)
        rc = add_new(engine, component, report, &known, err);
    else
        akis_component_free(component);
    akis_lock_release(engine, lock);

    if (rc == AW_OK && !known) {
        count_publication(engine);
        akis_index_after(engine, component);
    }
    if (rc == AW_OK && engine->cluster)
        akis_announce_publication(engine);
    return rc;
}
