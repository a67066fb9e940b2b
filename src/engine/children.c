/* The subflows and subprocesses of an instance. */
#include "engine/core.h"

static int visit_page(akis_engine *engine, const akis_record *records, size_t count,
                      akis_child_fn *visit, void *arg, aw_error *err)
{
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < count; i++) {
        akis_instance *child = nullptr;
        rc = akis_revive(engine, &records[i], &child, err) ?: visit(arg, child, err);
        akis_instance_unref(child);
        if (aw_running_ns() > AKIS_SLICE_NS)
            aw_yield();
    }
    return rc;
}

int akis_engine_each_child(akis_engine *engine, const akis_instance *parent, akis_child_fn *visit,
                           void *arg, aw_error *err)
{
    akis_store *store = engine->env.store;
    akis_id after = {};
    int rc = AW_OK;
    for (bool more = parent->workflow->has_children; rc == AW_OK && more;) {
        aw_arena arena = {};
        akis_record *records;
        size_t count = 0;
        rc = store->children(store, &parent->id, &after, &arena, &records, &count, err)
                 ?: visit_page(engine, records, count, visit, arg, err);
        more = count == AKIS_CHILDREN_PAGE;
        if (more)
            after = records[count - 1].id;
        aw_arena_free(&arena);
    }
    return rc;
}

static int gather(void *arg, akis_instance *child, aw_error *)
{
    akis_instances *children = arg;
    *AW_PUSH(children->items, children->count) = akis_instance_ref(child);
    return AW_OK;
}

int akis_engine_children(akis_engine *engine, const akis_instance *parent, akis_instances *children,
                         aw_error *err)
{
    *children = (akis_instances){};
    return akis_engine_each_child(engine, parent, gather, children, err);
}

void akis_instances_free(akis_instances *instances)
{
    for (size_t i = 0; i < instances->count; i++)
        akis_instance_unref(instances->items[i]);
    free(instances->items);
    *instances = (akis_instances){};
}
