/* Makes a publication count on every node by the time that it is answered, whatever becomes of the
 * news. A node trusts its catalog for TRUST_MS from when it began to read the store, and a
 * publisher waits that long after its commit. */
#include "engine/cluster/membership.h"
#include "engine/lists/list.h"
#include "engine/publishing.h"

enum { TRUST_MS = 20 };

static int refresh(void *arg)
{
    akis_membership *membership = arg;
    akis_engine *engine = membership->engine;
    bool has_grown = false;
    membership->refreshing = true;
    while (membership->must_refresh) {
        membership->must_refresh = false;
        int64_t began_ns = aw_now_ns();
        int64_t last = engine->last_component;
        aw_error err;
        if (akis_read_published(engine, &err) == AW_OK) {
            membership->fresh_ns = began_ns;
        } else {
            membership->failed_ns = began_ns;
            membership->failure = err;
        }
        aw_cond_broadcast(&membership->refreshed);
        has_grown |= engine->last_component != last;
    }
    membership->refreshing = false;
    if (has_grown)
        akis_engine_index(engine);
    return AW_OK;
}

void akis_refresh_catalog(akis_engine *engine)
{
    akis_membership *membership = engine->membership;
    membership->must_refresh = true;
    if (!membership->refreshing)
        aw_spawn(engine->readers_scope, "catalog", refresh, membership);
}

void akis_announce_publication(akis_engine *engine)
{
    akis_tell(engine, (akis_news){.kind = AKIS_NEWS_PUBLISHED});
    for (int64_t since_ns = aw_now_ns(); aw_ms_since(since_ns) <= TRUST_MS;) {
        if (aw_sleep(TRUST_MS + 1 - aw_ms_since(since_ns)) != AW_OK)
            return;
    }
}

/* A busy node reads ahead, so that its requests need not wait. While the store is known to be
 * failing they go on with what is known, since none of them can write. */
static int await_fresh_catalog(akis_engine *engine, aw_error *err)
{
    akis_membership *membership = engine->membership;
    int64_t asked_ns = aw_now_ns(), needed_ns = asked_ns - TRUST_MS * INT64_C(1000000);
    if (!membership->refreshing && aw_ms_since(membership->fresh_ns) >= TRUST_MS / 2)
        akis_refresh_catalog(engine);
    while (membership->fresh_ns < needed_ns && !engine->env.store->health.status) {
        if (membership->failed_ns >= asked_ns)
            return aw_fail(err, AKIS_STORE_FAILED, "%s", membership->failure.message);
        if (!membership->refreshing)
            akis_refresh_catalog(engine);
        int rc = membership->refreshing ? aw_cond_wait(&membership->refreshed, AW_FOREVER)
                                        : AKIS_STORE_FAILED;
        if (rc != AW_OK)
            return aw_fail(err, rc, "the published definitions could not be read");
    }
    return AW_OK;
}

int akis_engine_catch_up(akis_engine *engine, const char *domain, const char *flow, aw_error *err)
{
    if (!engine->cluster)
        return AW_OK;
    int rc = await_fresh_catalog(engine, err);

    /* Another node may have it in its folder, and have started instances. */
    if (rc == AW_OK && domain && flow &&
        akis_catalog_knows(engine->env.catalog, domain, flow, nullptr) != AW_OK)
        rc = akis_remember_workflows(engine, err);
    return rc;
}
