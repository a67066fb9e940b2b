/* Finds in the store the instances that have work or a due timer, and no writer. It reads only when
 * it has been told that there is something to find, so an idle server does nothing. */
#include "base/log.h"
#include "engine/run.h"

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

void akis_sweep_note(akis_engine *engine, akis_line line, akis_place place)
{
    engine->backlog |= line == AKIS_QUEUED;
    if (!comes_before(&place, &engine->next[line]))
        return;
    engine->next[line] = place;
    aw_cond_signal(&engine->sweep_wanted);
}

/* Timers have writers of their own, so that a backlog of slow calls does not hold them up. */
static size_t room_in(const akis_engine *engine, akis_line line)
{
    size_t limit =
        (size_t)engine->env.limits->runs * (line == AKIS_DUE ? 2 : 1) + akis_extra_writers(engine);
    size_t room = limit > engine->background_writers ? limit - engine->background_writers : 0;
    return room < PAGE ? room : PAGE;
}

/* Queued work is due whatever the clock says. */
static bool is_due(akis_line line, const akis_place *place)
{
    return line == AKIS_QUEUED ? place->time_ms != AW_FOREVER : place->time_ms <= aw_wall_ms();
}

static int sweep_page(akis_engine *engine, akis_line line, size_t room)
{
    akis_store *store = engine->env.store;
    akis_place from = engine->next[line], places[PAGE + 1];
    engine->next[line] = AKIS_NOWHERE;

    /* One more than there is room for, to learn where to go on from. */
    size_t count = room + 1, taken = 0;
    aw_error err;
    int rc = store->waiting(store, line, &from, places, &count, &err);
    if (rc != AW_OK) {
        if (!aw_canceled())
            akis_log("error", "%s", err.message);
        akis_sweep_note(engine, line, from);
        return rc;
    }
    while (rc == AW_OK && taken < count && taken < room && is_due(line, &places[taken])) {
        if (akis_writer_wake(engine, &places[taken].id))
            taken++;
        else
            rc = AW_FULL;
    }
    if (line == AKIS_QUEUED)
        engine->backlog = false;
    if (taken < count)
        akis_sweep_note(engine, line, places[taken]);
    return rc;
}

static int64_t idle_ms(const akis_engine *engine)
{
    int64_t due_ms = engine->next[AKIS_DUE].time_ms;
    if (due_ms == AW_FOREVER || !room_in(engine, AKIS_DUE))
        return AW_FOREVER;
    int64_t left_ms = due_ms - aw_wall_ms();
    return left_ms < CLOCK_CHECK_MS ? left_ms : CLOCK_CHECK_MS;
}

int akis_sweep(void *arg)
{
    akis_engine *engine = arg;
    while (!aw_canceled()) {
        bool swept = false;
        for (akis_line line = 0; line < AKIS_LINE_COUNT; line++) {
            size_t room = room_in(engine, line);
            if (!room || !is_due(line, &engine->next[line]))
                continue;
            swept = true;
            if (sweep_page(engine, line, room) != AW_OK)
                aw_sleep(RETRY_MS);
        }
        engine->wants_room = !room_in(engine, AKIS_QUEUED);
        if (!swept)
            aw_cond_wait(&engine->sweep_wanted, idle_ms(engine));
    }
    return AW_OK;
}

int akis_expire_receipts(void *arg)
{
    akis_store *store = ((akis_engine *)arg)->env.store;
    while (aw_sleep(EXPIRY_PERIOD_MS) == AW_OK) {
        while (store->expire(store, aw_wall_ms(), NULL) == AW_OK)
            continue;
    }
    return AW_OK;
}
