#include "engine/relay.h"

#include "base/log.h"
#include "engine/run.h"

enum {
    MOST_UNDER_WAY = 256,
    PAUSE_MS = 1000, /* After a failure. Then one message at a time tries the broker. */
};

bool akis_relay_is_open(const akis_engine *engine)
{
    const akis_relay *relay = &engine->relay;
    if (!engine->env.broker || engine->stopping)
        return false;
    return relay->is_down ? !relay->under_way && aw_ms_since(relay->failed_ns) >= PAUSE_MS
                          : relay->under_way < MOST_UNDER_WAY;
}

static bool awaits_messages(const akis_relay *relay)
{
    return aw_timer_due_ns(&relay->grace) != AW_FOREVER;
}

/* One sweep serves for all that was sent during the grace, so no message needs to be remembered. It
 * may overtake the last few, which then find nothing to do. */
static void end_grace(aw_timer *timer)
{
    akis_engine *engine = AW_CONTAINER(timer, akis_engine, relay.grace);
    akis_sweep_note(engine, AKIS_QUEUED, (akis_place){.time_ms = engine->relay.oldest_ms});
}

void akis_relay_recall(akis_engine *engine)
{
    if (!awaits_messages(&engine->relay))
        return;
    aw_timer_stop(&engine->relay.grace);
    end_grace(&engine->relay.grace);
}

static void note_outcome(akis_relay *relay, const aw_error *failure)
{
    if (failure && !relay->is_down)
        akis_log("warning", "continuations run from the store until they can be published: %s",
                 failure->message);
    else if (!failure && relay->is_down)
        akis_log("info", "continuations are published again");
    relay->is_down = failure != nullptr;
    if (failure)
        relay->failed_ns = aw_now_ns();
}

typedef struct {
    akis_engine *engine;
    akis_id id;
} continuation;

static int publish(void *arg)
{
    continuation sent = *(continuation *)arg; /* That is gone once this suspends. */
    akis_relay *relay = &sent.engine->relay;
    akis_broker *broker = sent.engine->env.broker;
    aw_error err;
    bool is_probe = relay->is_down; /* The success of an earlier message is no sign of recovery. */
    relay->under_way++;
    int rc = broker->publish(broker, &sent.id, &err);
    relay->under_way--;
    if (!aw_canceled() && (rc != AW_OK || is_probe))
        note_outcome(relay, rc == AW_OK ? nullptr : &err);
    if (rc != AW_OK)
        akis_relay_recall(sent.engine);
    return AW_OK;
}

void akis_relay_send(akis_engine *engine, akis_place place)
{
    akis_relay *relay = &engine->relay;
    if (!akis_relay_is_open(engine)) {
        akis_sweep_note(engine, AKIS_QUEUED, place);
        return;
    }
    if (!awaits_messages(relay)) {
        relay->oldest_ms = place.time_ms;
        aw_timer_start(&relay->grace, engine->env.broker->grace_ms, end_grace);
    } else if (place.time_ms < relay->oldest_ms) {
        relay->oldest_ms = place.time_ms;
    }
    if (aw_spawn(engine->chores_scope, "continuation", publish,
                 &(continuation){engine, place.id}) != AW_OK)
        akis_relay_recall(engine);
}

/* AW_NOT_FOUND unless the instance has work that this server could run. */
static int find_place(akis_store *store, akis_place *place, aw_error *err)
{
    aw_arena arena = {};
    akis_record record;
    int rc = store->load(store, &place->id, false, &arena, &record, err);
    aw_arena_free(&arena);
    if (rc != AW_OK)
        return rc;
    place->time_ms = record.queued_ms;
    return record.queued_ms && record.owner != AKIS_ANOTHERS ? AW_OK : AW_NOT_FOUND;
}

int akis_engine_continue(akis_engine *engine, const akis_id *id, aw_error *err)
{
    akis_place place = {.id = *id};
    int rc = find_place(engine->env.store, &place, err) ?: akis_engine_health(engine, err);
    if (rc != AW_OK)
        return rc == AW_NOT_FOUND ? AW_OK : rc;
    if (!akis_has_room_to_load(&engine->room, AKIS_FOR_QUEUED) || !akis_writer_wake(engine, id))
        akis_sweep_note(engine, AKIS_QUEUED, place);
    return AW_OK;
}
