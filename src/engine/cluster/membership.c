/* What a node does about news, about having missed some, and about the end of its lease. */
#include "engine/cluster/membership.h"

#include "engine/events/event.h"
#include "engine/family/letters.h"
#include "engine/tasks/waits.h"

enum { READINGS_AT_ONCE = 16, LOOK_MS = 20 };

static akis_engine *engine_of(akis_cluster_listener *listener)
{
    return AW_CONTAINER(listener, akis_membership, listener)->engine;
}

static void hear(akis_cluster_listener *listener, const akis_news *news)
{
    akis_engine *engine = engine_of(listener);
    switch (news->kind) {
    case AKIS_NEWS_COMMIT:
        akis_notify_unseen(engine, &news->id, news->number != 0, engine->readers_scope);
        break;
    case AKIS_NEWS_ARRIVAL:
        akis_fetch_arrivals(engine, &news->id, engine->readers_scope);
        break;
    case AKIS_NEWS_QUEUED:
        akis_sweep_prompt(engine, AKIS_QUEUED, (akis_place){.time_ms = news->number});
        break;
    case AKIS_NEWS_DUE:
        akis_sweep_prompt(engine, AKIS_DUE, (akis_place){.time_ms = news->number});
        break;
    case AKIS_NEWS_LETTERS:
        akis_send_courier(engine, &news->id);
        break;
    case AKIS_NEWS_EXPIRY:
        akis_note_expiry(engine, news->number);
        break;
    case AKIS_NEWS_PUBLISHED:
        akis_refresh_catalog(engine);
        break;
    case AKIS_NEWS_PROBE:
        akis_pass_probe(engine, &news->id, news->number);
        break;
    }
}

/* A few at a time, so that the reads of requests do not wait behind them all. */
static int reread(void *arg)
{
    akis_membership *membership = arg;
    akis_engine *engine = membership->engine;
    membership->rereading = true;
    while (membership->must_reread) {
        membership->must_reread = false;
        akis_id *ids = nullptr;
        size_t count = 0, cursor = 0;
        for (const akis_run *run; (run = aw_map_next(&engine->runs, &cursor));)
            *AW_PUSH(ids, count) = run->id;
        size_t runs = count;
        akis_add_watched(engine, &ids, &count);
        for (size_t i = 0; i < count;) {
            aw_scope *few = aw_scope_enter(AW_FOREVER);
            for (size_t end = i + READINGS_AT_ONCE; i < end && i < count; i++) {
                if (i < runs)
                    akis_fetch_arrivals(engine, &ids[i], few);
                else
                    akis_notify_unseen(engine, &ids[i], false, few);
            }
            aw_scope_close(few);
        }
        free(ids);
    }
    membership->rereading = false;
    return AW_OK;
}

static void missed(akis_cluster_listener *listener, bool after_crash)
{
    akis_engine *engine = engine_of(listener);
    akis_membership *membership = engine->membership;
    akis_take_up_store(engine, after_crash);
    akis_refresh_catalog(engine);
    membership->must_reread = true;
    if (!membership->rereading)
        aw_spawn(engine->readers_scope, "rereading", reread, membership);
}

/* No write succeeds meanwhile, so whatever the tasks make of their cancellation is lost with them.
 * Watches stay, and hear from the nodes that take the work over. */
static void lapsed(akis_cluster_listener *listener)
{
    akis_engine *engine = engine_of(listener);
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    engine->lapsed = true;
    if (!engine->halted) {
        aw_scope_cancel(engine->writers_scope);
        aw_scope_close(engine->writers_scope);
        engine->writers_scope = aw_scope_new();
    }
    while (engine->runs.count || engine->locks.count)
        aw_sleep(LOOK_MS);
    engine->lapsed = false;
    aw_cond_broadcast(&engine->membership->lapse_over);
    aw_scope_close(shield);
}

void akis_await_end_of_lapse(akis_engine *engine)
{
    while (engine->lapsed)
        aw_cond_wait_shielded(&engine->membership->lapse_over);
}

bool akis_await_lease(akis_engine *engine)
{
    while (engine->cluster && (engine->lapsed || !engine->cluster->holds_lease(engine->cluster))) {
        if (engine->stopping || engine->lapsed || aw_sleep(LOOK_MS) != AW_OK)
            return false;
    }
    return true;
}

int akis_await_lease_to_send(const akis_task_call *call)
{
    akis_cluster *cluster = call->run ? call->engine->cluster : nullptr;
    int rc = AW_OK;
    while (rc == AW_OK && cluster && !cluster->holds_lease(cluster))
        rc = aw_sleep(LOOK_MS);
    return rc;
}

void akis_join_cluster(akis_engine *engine)
{
    if (!engine->cluster)
        return;
    akis_membership *membership = engine->membership = aw_alloc(sizeof *membership);
    *membership = (akis_membership){
        .listener = {hear, missed, lapsed},
        .engine = engine,
        .lapse_over.what = "the work of a lapsed lease to end",
        .refreshed.what = "what other nodes have published",
    };
    engine->cluster->listener = &membership->listener;
    akis_refresh_catalog(engine);
}

void akis_hand_over_chores(akis_engine *engine)
{
    akis_tell(engine, (akis_news){.kind = AKIS_NEWS_QUEUED});
    akis_tell(engine, (akis_news){.kind = AKIS_NEWS_DUE});
    akis_tell(engine, (akis_news){.kind = AKIS_NEWS_EXPIRY});
}

void akis_leave_cluster(akis_engine *engine)
{
    if (!engine->cluster)
        return;
    engine->cluster->listener = nullptr;
    akis_await_end_of_lapse(engine);
}

void akis_membership_free(akis_membership *membership)
{
    if (membership)
        free(membership->strays);
    free(membership);
}
