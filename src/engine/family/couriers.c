/* Carries letters out of the outbox. Each addressee has at most one courier, which is sent right
 * after the commit. The postmaster looks for the rest: what a crash left, and a backlog. */
#include "engine/family/letters.h"

enum { MAX_COURIERS = 512, PAGE = 128, RETRY_MS = 250 };

typedef struct {
    akis_engine *engine;
    akis_id target;
    bool has_more, after_crash;
} courier;

static int deliver_page(courier *c, aw_error *err)
{
    akis_store *store = c->engine->env.store;
    aw_arena arena = {0};
    akis_messages page = {0};
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    int rc = store->letters(store, &c->target, &arena, &page, err);
    for (size_t i = 0; rc == AW_OK && i < page.count && !c->engine->stopping; i++)
        rc = akis_deliver(c->engine, &c->target, &page.items[i], c->after_crash, err);
    aw_scope_close(shield);
    aw_arena_free(&arena);
    c->has_more |= rc != AW_OK || page.count == AKIS_LETTERS_PAGE;
    return rc;
}

static int carry(void *arg)
{
    courier *c = arg;
    akis_engine *engine = c->engine;
    while (c->has_more && !engine->stopping) {
        aw_error err;
        c->has_more = false;
        if (deliver_page(c, &err) != AW_OK)
            aw_sleep(RETRY_MS);
    }
    free(aw_map_remove(&engine->couriers, akis_id_bytes(&c->target)));
    if (engine->couriers.count < MAX_COURIERS / 2)
        aw_cond_signal(&engine->courier_wanted);
    return AW_OK;
}

void akis_send_courier(akis_engine *engine, const akis_id *target)
{
    courier *c = aw_map_get(&engine->couriers, akis_id_bytes(target));
    if (c) {
        c->has_more = true;
        return;
    }
    if (engine->stopping)
        return;
    if (engine->couriers.count < MAX_COURIERS) {
        c = aw_alloc(sizeof *c);
        *c = (courier){engine, *target, true, engine->letters_are_suspect};
        aw_map_put(&engine->couriers, akis_id_bytes(&c->target), c);
        /* It may be waiting for a writer, so it cannot be stopped before those are. */
        if (aw_spawn(engine->writers_scope, "courier", carry, c) == AW_OK)
            return;
        free(aw_map_remove(&engine->couriers, akis_id_bytes(target)));
    }
    engine->letters_wait = true;
    aw_cond_signal(&engine->courier_wanted);
}

static int send_to_all(akis_engine *engine)
{
    akis_store *store = engine->env.store;
    akis_id after = {0}, targets[PAGE];
    for (size_t count = PAGE;; after = targets[PAGE - 1]) {
        int rc = AW_OK;
        while (rc == AW_OK && engine->couriers.count > MAX_COURIERS - PAGE)
            rc = aw_cond_wait(&engine->courier_wanted, AW_FOREVER);
        rc = rc ?: store->addressees(store, &after, targets, &count, NULL);
        if (rc != AW_OK)
            return rc;
        for (size_t i = 0; i < count; i++)
            akis_send_courier(engine, &targets[i]);
        if (count < PAGE)
            return AW_OK;
    }
}

int akis_postmaster(void *arg)
{
    akis_engine *engine = arg;
    while (!aw_canceled()) {
        if (!engine->letters_wait) {
            aw_cond_wait(&engine->courier_wanted, AW_FOREVER);
            continue;
        }
        engine->letters_wait = false;
        if (send_to_all(engine) != AW_OK) {
            engine->letters_wait = true;
            aw_sleep(RETRY_MS);
        }
        engine->letters_are_suspect &= engine->letters_wait;
    }
    return AW_OK;
}
