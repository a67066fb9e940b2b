/* Finds in the store the instances that have work or a due timer, and no writer. Each line has a
 * task of its own, which reads only when it has been told that there is something to find, so an
 * idle server does nothing. */
#include "base/log.h"
#include "engine/cluster/membership.h"

enum {
    PAGE = 256,
    RETRY_MS = 500,
    CLOCK_CHECK_MS = 10000, /* Timers follow the wall clock, which may be set while we sleep. */
    EXPIRY_PERIOD_MS = 60000,
};

static bool comes_before(const akis_place *a, const akis_place *b)
{
    return a->time_ms != b->time_ms ? a->time_ms < b->time_ms : akis_id_compare(&a->id, &b->id) < 0;
}

bool akis_sweep_prompt(akis_engine *engine, akis_line line, akis_place place)
{
    if (!comes_before(&place, &engine->next[line]))
        return false;
    engine->next[line] = place;
    aw_cond_signal(&engine->sweep_wanted[line]);
    return true;
}

/* Of timers, the other nodes need only the first, since each claim tells of the next. */
void akis_sweep_note(akis_engine *engine, akis_line line, akis_place place)
{
    engine->backlog |= line == AKIS_QUEUED;
    bool is_first = akis_sweep_prompt(engine, line, place);
    if (line == AKIS_QUEUED)
        akis_tell(engine, (akis_news){.kind = AKIS_NEWS_QUEUED});
    else if (is_first || engine->stopping)
        akis_tell(engine, (akis_news){AKIS_NEWS_DUE, .number = place.time_ms});
}

/* Queued work is due whatever the clock says. */
static bool is_due(akis_line line, const akis_place *place)
{
    return line == AKIS_QUEUED ? place->time_ms != AW_FOREVER : place->time_ms <= aw_wall_ms();
}

int akis_await_room(akis_engine *engine, akis_section section)
{
    int rc = AW_OK;
    engine->wants_room++;
    while (rc == AW_OK && !akis_has_room_to_load(&engine->room, section))
        rc = aw_cond_wait(&engine->room.freed, AW_FOREVER);
    engine->wants_room--;
    return rc;
}

int akis_wake_in_turn(akis_engine *engine, akis_section section, const akis_id *id)
{
    return akis_await_room(engine, section)
               ?: akis_writer_wake_in(engine, section, id) ? AW_OK
                                                           : AW_FULL;
}

static int sweep_page(akis_engine *engine, akis_line line)
{
    akis_store *store = engine->env.store;
    akis_place from = engine->next[line], places[PAGE + 1];
    engine->next[line] = AKIS_NOWHERE;

    /* One more than is taken, to learn where to go on from. */
    size_t count = PAGE + 1, taken = 0;
    aw_error err;
    int rc = store->waiting(store, line, &from, places, &count, &err);
    if (rc != AW_OK) {
        if (!aw_canceled())
            akis_log("error", "%s", err.message);
        akis_sweep_note(engine, line, from);
        return rc;
    }
    engine->backlog |= line == AKIS_QUEUED && count;
    while (rc == AW_OK && taken < count && taken < PAGE && is_due(line, &places[taken])) {
        rc = akis_wake_in_turn(engine, (akis_section)line, &places[taken].id);
        taken += rc == AW_OK;
    }
    /* New work may pass the few that came during the read, or a steady stream of it would all go
     * by way of the disk, for ever. */
    if (line == AKIS_QUEUED)
        engine->backlog = false;
    if (taken < count)
        akis_sweep_note(engine, line, places[taken]);
    return rc;
}

static int64_t idle_ms(const akis_place *next)
{
    if (next->time_ms == AW_FOREVER)
        return AW_FOREVER;
    int64_t left_ms = next->time_ms - aw_wall_ms();
    return left_ms < CLOCK_CHECK_MS ? left_ms : CLOCK_CHECK_MS;
}

static int sweep(akis_engine *engine, akis_line line)
{
    while (!aw_canceled()) {
        if (!is_due(line, &engine->next[line]))
            aw_cond_wait(&engine->sweep_wanted[line], idle_ms(&engine->next[line]));
        else if ((engine->cluster ? akis_claim_page : sweep_page)(engine, line) != AW_OK)
            aw_sleep(RETRY_MS);
    }
    return AW_OK;
}

int akis_sweep_queued(void *engine)
{
    return sweep(engine, AKIS_QUEUED);
}

int akis_sweep_due(void *engine)
{
    return sweep(engine, AKIS_DUE);
}

int akis_expire_receipts(void *arg)
{
    akis_store *store = ((akis_engine *)arg)->env.store;
    while (aw_sleep(EXPIRY_PERIOD_MS) == AW_OK) {
        while (store->expire(store, aw_wall_ms(), nullptr) == AW_OK)
            continue;
    }
    return AW_OK;
}
