/* Tells watches of commits. An instance that stands alone is shown as its writer committed it. A
 * family has several writers, so it is read from the store, once for all who watch it; and so is
 * whatever another node has committed. */
#include "engine/core.h"

enum { RETRY_MS = 250 };

/* The watches of one instance. */
typedef struct akis_audience {
    akis_engine *engine;
    akis_id id;
    aw_list watches;
    size_t at_work, at_rest; /* How many of them want every commit, and how many an outcome. */

    uint64_t changes, readings; /* Of the family. */
    bool reading;
} akis_audience;

static akis_audience *audience_of(const akis_engine *engine, const akis_id *id)
{
    return aw_map_get(&engine->audiences, akis_id_bytes(id));
}

static void free_if_unused(akis_audience *audience)
{
    if (!audience->watches.first && !audience->reading)
        free(aw_map_remove(&audience->engine->audiences, akis_id_bytes(&audience->id)));
}

void akis_watch_start(akis_engine *engine, const akis_id *id, int64_t since, akis_watch *watch)
{
    akis_audience *audience = audience_of(engine, id);
    if (!audience) {
        audience = aw_alloc(sizeof *audience);
        *audience = (akis_audience){engine, .id = *id};
        aw_map_put(&engine->audiences, akis_id_bytes(&audience->id), audience);
    }
    aw_list_append(&audience->watches, &watch->link);
    ++*(watch->rest_only ? &audience->at_rest : &audience->at_work);
    watch->audience = audience;
    watch->since = since;
    watch->born = audience->readings;
}

void akis_watch_stop(akis_engine *, akis_watch *watch)
{
    akis_audience *audience = watch->audience;
    if (!audience)
        return;
    watch->audience = nullptr;
    aw_list_remove(&audience->watches, &watch->link);
    --*(watch->rest_only ? &audience->at_rest : &audience->at_work);
    free_if_unused(audience);
}

bool akis_is_watched_at_work(const akis_engine *engine, const akis_id *id)
{
    const akis_audience *audience = audience_of(engine, id);
    return audience && audience->at_work;
}

static void tell(akis_watch *watch, akis_instance *instance)
{
    if (instance->revision < watch->since)
        return;
    watch->since = instance->revision;
    if (!watch->rest_only ||
        (watch->own_rest ? !akis_is_at_work(instance) : akis_family_rests(instance)))
        watch->notify(watch, instance);
}

static void tell_those_before(akis_audience *audience, uint64_t reading, akis_instance *instance)
{
    AW_LIST_EACH(link, &audience->watches) {
        akis_watch *watch = AW_CONTAINER(link, akis_watch, link);
        if (watch->born < reading)
            tell(watch, instance);
    }
}

static int read_until_current(void *arg)
{
    akis_audience *audience = arg;
    akis_engine *engine = audience->engine;
    for (uint64_t shown = 0; shown != audience->changes && audience->watches.first;) {
        uint64_t changes = audience->changes, reading = ++audience->readings;
        akis_extent extent = audience->at_rest ? AKIS_WITH_DATA : AKIS_WITHOUT_DATA;
        akis_instance *family = nullptr;
        int rc = akis_engine_read_id(engine, &audience->id, extent, &family, nullptr);
        if (rc == AW_OK)
            tell_those_before(audience, reading, family);
        if (rc == AKIS_STORE_FAILED)
            aw_sleep(RETRY_MS);
        else
            shown = changes;
        akis_instance_unref(family);
    }
    audience->reading = false;
    free_if_unused(audience);
    return AW_OK;
}

static void read_in(aw_scope *scope, akis_audience *audience)
{
    audience->changes++;
    if (audience->reading)
        return;
    audience->reading = true;
    if (aw_spawn(scope, "family", read_until_current, audience) != AW_OK)
        audience->reading = false; /* Each watch has a window, at whose end it looks itself. */
}

static void note_change(akis_audience *audience)
{
    read_in(audience->engine->readers_scope, audience);
}

void akis_notify(akis_engine *engine, akis_instance *instance)
{
    akis_audience *audience = audience_of(engine, &instance->id);
    if (audience && (akis_awaits_child(instance) || instance->workflow->inherits_readers))
        note_change(audience);
    else if (audience)
        tell_those_before(audience, UINT64_MAX, instance);
}

void akis_notify_ancestors(akis_engine *engine, const akis_kin *kin, bool at_work)
{
    for (size_t i = 0; i < kin->ancestor_count; i++) {
        const akis_id *id = &kin->ancestors[i];
        akis_notify_unseen(engine, id, at_work || kin->type != 'S', engine->readers_scope);
        akis_tell_commit(engine, id, at_work || kin->type != 'S');
    }
}

void akis_tell_commit(akis_engine *engine, const akis_id *id, bool at_work)
{
    akis_tell(engine, (akis_news){AKIS_NEWS_COMMIT, *id, at_work});
}

void akis_notify_unseen(akis_engine *engine, const akis_id *id, bool at_work, aw_scope *scope)
{
    akis_audience *audience = audience_of(engine, id);
    if (audience && (audience->at_work || !at_work))
        read_in(scope, audience);
}

void akis_add_watched(const akis_engine *engine, akis_id **ids, size_t *count)
{
    size_t cursor = 0;
    for (const akis_audience *audience; (audience = aw_map_next(&engine->audiences, &cursor));)
        *AW_PUSH(*ids, *count) = audience->id;
}

typedef struct {
    akis_engine *engine;
    const akis_address *address; /* null if the id is certain. */
    akis_watch *watch;
} following;

/* Stands in for the real watch until the instance is known to be the one that was asked for. */
typedef struct {
    akis_watch watch;
    akis_instance *latest;
} scout;

static void keep_latest(akis_watch *watch, akis_instance *instance)
{
    scout *s = AW_CONTAINER(watch, scout, watch);
    akis_instance_unref(s->latest);
    s->latest = akis_instance_ref(instance);
}

static int follow(void *arg, const akis_id *id, aw_error *err)
{
    const following *f = arg;
    akis_instance *read = nullptr;
    scout s = {.watch.notify = keep_latest};
    akis_watch_start(f->engine, id, 0, &s.watch);
    s.watch.born = UINT64_MAX - 1; /* It hears from the writer alone. */
    akis_audience *audience = s.watch.audience;
    uint64_t changes = audience->changes;

    akis_extent extent = f->watch->rest_only ? AKIS_WITH_DATA : AKIS_WITHOUT_DATA;
    int rc = akis_engine_read_id(f->engine, id, extent, &read, err);
    if (rc == AW_OK && f->address && !akis_lives_at(read, f->address))
        rc = AW_NOT_FOUND;
    if (rc == AW_OK) {
        akis_watch_start(f->engine, id, 0, f->watch);
        if (audience->changes != changes)
            note_change(audience);
        tell(f->watch, s.latest && s.latest->revision > read->revision ? s.latest : read);
    }
    akis_watch_stop(f->engine, &s.watch);
    akis_instance_unref(read);
    akis_instance_unref(s.latest);
    return rc;
}

int akis_follow(akis_engine *engine, const akis_id *id, akis_watch *watch, aw_error *err)
{
    return follow(&(following){engine, nullptr, watch}, id, err);
}

int akis_engine_watch(akis_engine *engine, const akis_address *address, akis_watch *watch,
                      aw_error *err)
{
    return akis_locate(engine, address, AKIS_UNKNOWN_INSTANCE, follow,
                       &(following){engine, address, watch}, err);
}
