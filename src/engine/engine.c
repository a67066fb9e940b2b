#include "base/log.h"
#include "engine/events/event.h"
#include "engine/family/letters.h"
#include "engine/lists/list.h"
#include "engine/schedules.h"

static void remember_workflow(void *catalog, const char *domain, const char *flow)
{
    akis_catalog_remember(catalog, domain, flow);
}

static int load_published(const akis_engine_env *env, aw_error *err)
{
    aw_arena arena = {};
    akis_report report = {};
    akis_messages published = {};
    int rc = env->store->components(env->store, &arena, &published, err);
    for (size_t i = 0; i < published.count; i++) {
        akis_doc *doc = akis_doc_of(published.items[i].text);
        akis_component *component =
            akis_doc_root(doc) ? akis_component_new(doc, nullptr, nullptr, &report) : nullptr;
        if (component)
            akis_catalog_add_published(env->catalog, component);
        else
            akis_log("error", "a published definition in the store is damaged, and is not served");
        akis_doc_unref(doc);
    }
    akis_report_free(&report);
    aw_arena_free(&arena);
    return rc ?: env->store->workflows(env->store, remember_workflow, env->catalog, err);
}

int akis_engine_open(const akis_engine_env *env, akis_engine **opened, aw_error *err)
{
    int rc = load_published(env, err);
    if (rc != AW_OK)
        return rc;

    akis_engine *engine = aw_alloc(sizeof *engine);
    engine->env = *env;
    engine->ids.randomize = env->randomize;
    engine->opened_ms = aw_wall_ms();
    engine->room = (akis_room){(size_t)env->limits->runs, .freed.what = "a writer to end"};
    engine->sweep_wanted[AKIS_QUEUED].what = "a backlog";
    engine->sweep_wanted[AKIS_DUE].what = "work that is due";
    engine->publishing.permits = 1;
    engine->published.what = "a tick, or a publication";
    engine->suspects_turn.permits = 1;
    engine->writers_scope = aw_scope_new();
    engine->chores_scope = aw_scope_new();
    engine->readers_scope = aw_scope_new();
    engine->letters_wait = true;
    engine->letters_are_suspect = env->store->crashed;
    engine->expiry_wanted.what = "an event to expire";
    engine->courier_wanted.what = "letters";
    if (aw_spawn(engine->chores_scope, "sweep", akis_sweep_queued, engine) != AW_OK ||
        aw_spawn(engine->chores_scope, "timers", akis_sweep_due, engine) != AW_OK ||
        aw_spawn(engine->chores_scope, "postmaster", akis_postmaster, engine) != AW_OK ||
        aw_spawn(engine->chores_scope, "schedules", akis_run_schedules, engine) != AW_OK ||
        aw_spawn(engine->chores_scope, "events", akis_expire_events, engine) != AW_OK ||
        aw_spawn(engine->chores_scope, "expiry", akis_expire_receipts, engine) != AW_OK)
        aw_panic("there is no stack for the engine's own tasks");
    akis_engine_index(engine);
    *opened = engine;
    return AW_OK;
}

void akis_engine_stop(akis_engine *engine, int64_t grace_ms)
{
    if (engine->stopping)
        return;
    engine->stopping = true;
    akis_relay_recall(engine);
    aw_scope_cancel(engine->chores_scope);
    aw_scope_close(engine->chores_scope);

    aw_scope *grace = aw_scope_enter_shielded(grace_ms);
    while (engine->room.writers && aw_cond_wait(&engine->room.freed, AW_FOREVER) == AW_OK)
        continue;
    aw_scope_close(grace);
    engine->halted = true;
    aw_scope_cancel(engine->writers_scope);
    aw_scope_close(engine->writers_scope);
}

void akis_engine_close(akis_engine *engine)
{
    if (!engine)
        return;
    akis_engine_stop(engine, 0);
    aw_scope_close(engine->readers_scope);
    if (engine->runs.count || engine->audiences.count || engine->locks.count)
        aw_panic("the engine was closed while a request or a watch was still using it");
    aw_map_free(&engine->runs);
    aw_map_free(&engine->audiences);
    aw_map_free(&engine->locks);
    aw_map_free(&engine->couriers);
    aw_map_free(&engine->partners);
    akis_pacer_free(&engine->pacer);
    akis_calls_free(engine);
    aw_map_free(&engine->stored_revisions);
    free(engine);
}

const akis_engine_env *akis_engine_env_of(const akis_engine *engine)
{
    return &engine->env;
}

int akis_engine_health(const akis_engine *engine, aw_error *err)
{
    const aw_error *store = &engine->env.store->health;
    if (engine->stopping)
        return aw_fail(err, AKIS_OVERLOADED, "the server is stopping");
    return store->status ? aw_fail(err, store->status, "%s", store->message) : AW_OK;
}

int akis_engine_publish(akis_engine *engine, akis_doc *definition, akis_report *report,
                        aw_error *err)
{
    akis_component *component = akis_component_new(definition, nullptr, nullptr, report);
    if (!component)
        return akis_report_verdict(report, AKIS_FAULT, err);

    /* One at a time, so that two contents cannot both be taken for one version. */
    bool known = false;
    aw_semaphore_acquire_shielded(&engine->publishing);
    int rc = akis_catalog_vet(engine->env.catalog, component, report, &known, err);
    if (rc == AW_OK && !known)
        rc = engine->env.store->put_component(engine->env.store, akis_doc_text(definition), err);
    if (rc == AW_OK && !known)
        akis_catalog_add_published(engine->env.catalog, component);
    else
        akis_component_free(component);
    aw_semaphore_release(&engine->publishing);
    if (rc != AW_OK || known)
        return rc;
    engine->publications++;
    aw_cond_broadcast(&engine->published);
    akis_index_after(engine, component);
    return AW_OK;
}
