#include "engine/cluster/membership.h"
#include "engine/events/event.h"
#include "engine/family/letters.h"
#include "engine/lists/list.h"
#include "engine/publishing.h"
#include "engine/schedules.h"

void akis_take_up_store(akis_engine *engine, bool after_crash)
{
    engine->resumed_ms = aw_wall_ms();
    if (after_crash)
        engine->after_crash_ms = engine->resumed_ms;
    engine->resumptions++;
    aw_cond_broadcast(&engine->published);
    akis_sweep_prompt(engine, AKIS_QUEUED, (akis_place){});
    akis_sweep_prompt(engine, AKIS_DUE, (akis_place){});
    akis_note_expiry(engine, 0);
    engine->letters_wait = true;
    engine->letters_are_suspect |= after_crash;
    aw_cond_signal(&engine->courier_wanted);
}

int akis_engine_open(const akis_engine_env *env, akis_engine **opened, aw_error *err)
{
    akis_engine *engine = aw_alloc(sizeof *engine);
    engine->env = *env;
    engine->ids.randomize = env->randomize;
    engine->cluster = env->store->cluster;
    engine->room = (akis_room){(size_t)env->limits->runs, .freed.what = "a writer to end"};
    engine->sweep_wanted[AKIS_QUEUED].what = "a backlog";
    engine->sweep_wanted[AKIS_DUE].what = "work that is due";
    engine->publishing.permits = 1;
    engine->published.what = "a tick, or a publication";
    int rc = akis_read_published(engine, err) ?: akis_remember_workflows(engine, err);
    if (rc != AW_OK) {
        free(engine);
        return rc;
    }

    engine->suspects_turn.permits = 1;
    engine->writers_scope = aw_scope_new();
    engine->chores_scope = aw_scope_new();
    engine->readers_scope = aw_scope_new();
    engine->expiry_wanted.what = "an event to expire";
    engine->courier_wanted.what = "letters";
    akis_take_up_store(engine, env->store->crashed);
    akis_join_cluster(engine);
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
    akis_hand_over_chores(engine);
    aw_scope_cancel(engine->chores_scope);
    aw_scope_close(engine->chores_scope);

    aw_scope *grace = aw_scope_enter_shielded(grace_ms);
    while (engine->room.writers && aw_cond_wait(&engine->room.freed, AW_FOREVER) == AW_OK)
        continue;
    aw_scope_close(grace);
    akis_await_end_of_lapse(engine);
    engine->halted = true;
    aw_scope_cancel(engine->writers_scope);
    aw_scope_close(engine->writers_scope);
}

void akis_engine_close(akis_engine *engine)
{
    if (!engine)
        return;
    akis_engine_stop(engine, 0);
    akis_leave_cluster(engine);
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
    akis_membership_free(engine->membership);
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
    if (engine->lapsed)
        return aw_fail(err, AKIS_STORE_FAILED,
                       "this node's lease has run out; it is taking a new one");
    return store->status ? aw_fail(err, store->status, "%s", store->message) : AW_OK;
}
