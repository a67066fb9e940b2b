#include "engine/core.h"

/* The watches of one instance. */
typedef struct akis_audience {
    akis_id id;
    aw_list watches;
    size_t at_work; /* How many of them want every commit. */
} akis_audience;

void akis_watch_start(akis_engine *engine, const akis_id *id, akis_watch *watch)
{
    if (!watch)
        return;
    akis_audience *audience = aw_map_get(&engine->audiences, akis_id_bytes(id));
    if (!audience) {
        audience = aw_alloc(sizeof *audience);
        audience->id = *id;
        aw_map_put(&engine->audiences, akis_id_bytes(&audience->id), audience);
    }
    aw_list_append(&audience->watches, &watch->link);
    audience->at_work += !watch->rest_only;
    watch->audience = audience;
}

void akis_watch_stop(akis_engine *engine, akis_watch *watch)
{
    akis_audience *audience = watch->audience;
    if (!audience)
        return;
    watch->audience = NULL;
    aw_list_remove(&audience->watches, &watch->link);
    audience->at_work -= !watch->rest_only;
    if (!audience->watches.first)
        free(aw_map_remove(&engine->audiences, akis_id_bytes(&audience->id)));
}

bool akis_is_watched_at_work(const akis_engine *engine, const akis_id *id)
{
    const akis_audience *audience = aw_map_get(&engine->audiences, akis_id_bytes(id));
    return audience && audience->at_work;
}

static void tell(akis_watch *watch, akis_instance *instance)
{
    if (!watch->rest_only || !instance->working)
        watch->notify(watch, instance);
}

void akis_notify(akis_engine *engine, akis_instance *instance)
{
    akis_audience *audience = aw_map_get(&engine->audiences, akis_id_bytes(&instance->id));
    if (!audience)
        return;
    AW_LIST_EACH(link, &audience->watches) {
        tell(AW_CONTAINER(link, akis_watch, link), instance);
    }
}

typedef struct {
    akis_engine *engine;
    const akis_address *address; /* NULL if the id is certain. */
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
    if (s->latest && s->latest->revision >= instance->revision)
        return;
    akis_instance_unref(s->latest);
    s->latest = akis_instance_ref(instance);
}

static int load_for(const following *f, const akis_id *id, akis_instance **instance, aw_error *err)
{
    int rc = akis_load(f->engine, id, f->watch->rest_only, instance, err);
    const akis_long_poll *poll = rc == AW_OK ? (*instance)->state->long_poll : NULL;
    if (f->watch->rest_only || !poll || !poll->rule)
        return rc;
    akis_instance_unref(*instance);
    *instance = NULL;
    return akis_load(f->engine, id, true, instance, err);
}

static int follow(void *arg, const akis_id *id, aw_error *err)
{
    const following *f = arg;
    scout s = {.watch.notify = keep_latest};
    akis_instance *read = NULL;
    akis_watch_start(f->engine, id, &s.watch);
    int rc = load_for(f, id, &read, err);
    akis_watch_stop(f->engine, &s.watch);

    if (rc == AW_OK && f->address && !akis_lives_at(read, f->address))
        rc = AW_NOT_FOUND;
    if (rc == AW_OK) {
        keep_latest(&s.watch, read);
        akis_watch_start(f->engine, id, f->watch);
        tell(f->watch, s.latest);
    }
    akis_instance_unref(read);
    akis_instance_unref(s.latest);
    return rc;
}

int akis_follow(akis_engine *engine, const akis_id *id, akis_watch *watch, aw_error *err)
{
    return watch ? follow(&(following){engine, NULL, watch}, id, err) : AW_OK;
}

int akis_engine_watch(akis_engine *engine, const akis_address *address, akis_watch *watch,
                      aw_error *err)
{
    return akis_locate(engine, address, AKIS_UNKNOWN_INSTANCE, follow,
                       &(following){engine, address, watch}, err);
}
