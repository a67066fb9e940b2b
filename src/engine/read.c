/* Finds instances in the store, and the definitions that they are tied to. */
#include "engine/codec.h"
#include "engine/core.h"
#include "engine/lists/list.h"

int akis_store_revision(akis_engine *engine, const akis_workflow *workflow, aw_error *err)
{
    aw_str name = akis_id_bytes(&workflow->revision);
    if (aw_map_get(&engine->stored_revisions, name))
        return AW_OK;
    akis_definition definition = {workflow->revision, workflow->domain, workflow->key,
                                  akis_doc_text(workflow->bundle)};
    int rc = engine->env.store->put_definition(engine->env.store, &definition, err);
    if (rc != AW_OK || aw_map_get(&engine->stored_revisions, name))
        return rc;
    aw_map_put(&engine->stored_revisions, name, (void *)workflow);
    akis_index_workflow(engine, workflow->domain, workflow->key);
    return AW_OK;
}

int akis_find_revision(akis_engine *engine, const akis_id *revision, const akis_workflow **workflow,
                       aw_error *err)
{
    *workflow = akis_catalog_revision(engine->env.catalog, revision);
    if (*workflow)
        return AW_OK;
    aw_arena arena = {};
    aw_str text;
    int rc = engine->env.store->definition(engine->env.store, revision, &arena, &text, err);
    if (rc == AW_NOT_FOUND)
        rc = aw_fail(err, AKIS_DAMAGED, "the instance's definition is missing from the store");
    if (rc == AW_OK) {
        akis_doc *bundle = akis_doc_of(text);
        rc = akis_catalog_restore(engine->env.catalog, revision, bundle, workflow, err);
        akis_doc_unref(bundle);
    }
    aw_arena_free(&arena);
    return rc;
}

int akis_revive(akis_engine *engine, const akis_record *record, akis_instance **instance,
                aw_error *err)
{
    const akis_workflow *workflow;
    int rc = akis_find_revision(engine, &record->definition, &workflow, err);
    if (rc != AW_OK)
        return rc;
    aw_scope *aside = akis_step_aside(record->data.size + record->work.size);
    *instance = akis_decode(record, workflow);
    akis_step_back(aside);
    return AW_OK;
}

int akis_load(akis_engine *engine, const akis_id *id, bool with_data, akis_instance **instance,
              aw_error *err)
{
    aw_arena arena = {};
    akis_record record;
    const akis_workflow *workflow;
    akis_store *store = engine->env.store;
    int rc = store->load(store, id, with_data, &arena, &record, err)
                 ?: akis_find_revision(engine, &record.definition, &workflow, err);
    if (rc == AW_OK && !with_data && workflow->guards_by_data)
        rc = store->load(store, id, true, &arena, &record, err);
    rc = rc ?: akis_revive(engine, &record, instance, err);
    aw_arena_free(&arena);
    return rc;
}

int akis_load_family(akis_engine *engine, akis_instance *instance, aw_error *err)
{
    for (; instance && akis_awaits_child(instance); instance = instance->child) {
        akis_instance *child = nullptr;
        int rc = akis_load(engine, &instance->branch.id, false, &child, err);
        if (rc != AW_OK)
            return rc == AW_NOT_FOUND ? AW_OK : rc;
        if (akis_is_terminal(child))
            akis_instance_unref(child);
        else
            instance->child = child;
    }
    return AW_OK;
}

int akis_load_guardians(akis_engine *engine, akis_instance *instance, aw_error *err)
{
    for (; instance->workflow->inherits_readers && instance->kin.type;
         instance = instance->parent) {
        akis_instance *parent = nullptr;
        int rc = akis_load(engine, &instance->kin.ancestors[0], false, &parent, err);
        if (rc != AW_OK)
            return rc;
        akis_instance_unref(instance->parent);
        instance->parent = parent;
    }
    return AW_OK;
}

int akis_engine_read_id(akis_engine *engine, const akis_id *id, akis_extent extent,
                        akis_instance **found, aw_error *err)
{
    akis_instance *instance = nullptr;
    int rc = akis_load(engine, id, extent == AKIS_WITH_DATA, &instance, err)
                 ?: akis_load_family(engine, instance, err) ?: akis_load_guardians(engine, instance, err);
    if (rc == AW_OK)
        *found = instance;
    else
        akis_instance_unref(instance);
    return rc;
}

int akis_locate(akis_engine *engine, const akis_address *address, int if_unknown,
                akis_visit_fn *visit, void *arg, aw_error *err)
{
    int rc = akis_catalog_knows(engine->env.catalog, address->domain, address->flow, err);
    if (rc != AW_OK)
        return rc;
    akis_id id;
    rc = akis_id_parse(aw_str_of(address->instance), &id) ? visit(arg, &id, err) : AW_NOT_FOUND;
    if (rc == AW_NOT_FOUND) {
        akis_store *store = engine->env.store;
        rc = store->find(store, address->domain, address->flow, address->instance, false, &id, err)
                 ?: visit(arg, &id, err);
    }
    if (rc == AW_NOT_FOUND)
        rc = aw_fail(err, if_unknown,
                     "the workflow \"%s\" has no instance with the id or key \"%s\"", address->flow,
                     address->instance);
    return rc;
}

bool akis_lives_at(const akis_instance *instance, const akis_address *address)
{
    return strcmp(instance->workflow->key, address->flow) == 0 &&
           strcmp(instance->workflow->domain, address->domain) == 0;
}

typedef struct {
    akis_engine *engine;
    const akis_address *address;
    akis_extent extent;
    akis_instance **found;
} reading;

static int read_one(void *arg, const akis_id *id, aw_error *err)
{
    const reading *r = arg;
    akis_instance *instance = nullptr;
    int rc = akis_engine_read_id(r->engine, id, r->extent, &instance, err);
    if (rc == AW_OK && !akis_lives_at(instance, r->address))
        rc = AW_NOT_FOUND;
    if (rc == AW_OK)
        *r->found = akis_instance_ref(instance);
    akis_instance_unref(instance);
    return rc;
}

int akis_engine_read(akis_engine *engine, const akis_address *address, akis_extent extent,
                     akis_instance **instance, aw_error *err)
{
    return akis_locate(engine, address, AKIS_UNKNOWN_INSTANCE, read_one,
                       &(reading){engine, address, extent, instance}, err);
}
