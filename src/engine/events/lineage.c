/* The events that a subflow may take: its own, and those that wait for its ancestors. */
#include "engine/events/event.h"

static int by_arrival(const void *a, const void *b)
{
    int64_t left = ((const akis_event_record *)a)->number;
    int64_t right = ((const akis_event_record *)b)->number;
    return (left > right) - (left < right);
}

static int add_events_of(akis_store *store, const akis_event_record *like, aw_arena *arena,
                         akis_event_records *all, aw_error *err)
{
    akis_event_records found = {};
    int rc = store->waiting_events(store, like, arena, &found, err);
    for (size_t i = 0; i < found.count; i++)
        *AW_PUSH(all->items, all->count) = found.items[i];
    return rc;
}

int akis_gather_events(const akis_run *run, bool inherited, aw_arena *arena,
                       akis_event_records *all, aw_error *err)
{
    const akis_instance *instance = run->instance;
    akis_store *store = run->engine->env.store;
    akis_event_record own = {.domain = instance->workflow->domain,
                             .flow = instance->workflow->key,
                             .instance = run->id,
                             .key = instance->key};
    int rc = add_events_of(store, &own, arena, all, err);
    size_t own_count = all->count;
    size_t above = inherited && instance->kin.type == 'S' ? instance->kin.ancestor_count : 0;
    for (size_t i = 0; rc == AW_OK && i < above; i++)
        rc = add_events_of(store, &(akis_event_record){.instance = instance->kin.ancestors[i]},
                           arena, all, err);
    if (all->count > own_count)
        qsort(all->items, all->count, sizeof *all->items, by_arrival);
    return rc;
}

bool akis_is_inherited(const akis_run *run, const akis_event_record *record)
{
    return akis_id_is_set(&record->instance) && akis_id_compare(&record->instance, &run->id) != 0;
}

int akis_check_descent(const akis_run *run, const akis_event_record *record, aw_error *err)
{
    const akis_id *below = &run->id, *next = run->instance->kin.ancestors;
    int rc = AW_OK;
    for (; rc == AW_OK && akis_id_compare(below, &record->instance) != 0; below = next++) {
        akis_instance *ancestor = nullptr;
        rc = akis_load(run->engine, next, false, &ancestor, err);
        if (rc == AW_OK &&
            (!ancestor->branch.open || akis_id_compare(&ancestor->branch.id, below) != 0 ||
             akis_offered_event(ancestor, record->transition)))
            rc = AW_NOT_FOUND;
        akis_instance_unref(ancestor);
    }
    return rc;
}
