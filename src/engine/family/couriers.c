/* Carries letters out of the outbox. Each addressee has at most one courier, which is sent right
 * after the commit. The postmaster looks for the rest: what a crash left, and a backlog. */
#include "engine/family/letters.h"
#include "engine/notifications/notification.h"
#include "engine/tasks/partners.h"

enum { MAX_COURIERS = 512, PAGE = 128, RETRY_MS = 250 };

typedef struct {
    akis_engine *engine;
    akis_id target;
    bool has_more, after_crash;

    akis_doc *in_hand; /* A letter that need not be read from the outbox, or null. */
    int64_t number;
    aw_cond stirred; /* By a new letter. */
} courier;

/* A partner's line, or a queue of notifications. */
static bool is_line(const akis_id *target)
{
    return akis_is_partner(target) || akis_is_queue(target);
}

/* Those of lines are left out, or slow partners could keep all other letters waiting. */
static size_t count_couriers(const akis_engine *engine)
{
    return engine->couriers.count - engine->lines;
}

int akis_lock_letters(akis_engine *engine, const akis_id *target, akis_lock **lock, aw_error *err)
{
    if (!engine->cluster)
        return AW_OK;
    akis_id name = AKIS_DIGEST(AW_STR("letters"), akis_id_bytes(target));
    return akis_lock_take(engine, akis_id_bytes(&name), lock, err);
}

static int deliver_in_hand(courier *c, aw_error *err)
{
    int rc = akis_deliver(c->engine, &c->target, c->number, c->in_hand, c->after_crash, err);
    akis_doc_replace(&c->in_hand, nullptr);
    return rc;
}

static int deliver_page(courier *c, aw_error *err)
{
    akis_store *store = c->engine->env.store;
    aw_arena arena = {};
    akis_messages page = {};
    akis_lock *lock = nullptr;
    int rc = akis_lock_letters(c->engine, &c->target, &lock, err)
                 ?: store->letters(store, &c->target, AKIS_LETTERS_PAGE, &arena, &page, err);
    for (size_t i = 0; rc == AW_OK && i < page.count && !c->engine->stopping; i++) {
        aw_scope *aside = akis_step_aside(page.items[i].text.size);
        akis_doc *letter = akis_doc_of(page.items[i].text);
        akis_step_back(aside);
        c->in_hand = letter;
        c->number = page.items[i].number;
        rc = deliver_in_hand(c, err);
    }
    akis_lock_release(c->engine, lock);
    aw_arena_free(&arena);
    c->has_more |= page.count == AKIS_LETTERS_PAGE || c->engine->stopping;
    return rc;
}

static int make_round(courier *c)
{
    if (akis_is_queue(&c->target))
        return akis_serve_queue(c->engine, &c->target, &c->has_more, &c->stirred);
    if (akis_is_partner(&c->target)) {
        int rc = akis_serve_line(c->engine, &c->target, c->after_crash, &c->has_more);
        c->after_crash &= rc != AW_OK; /* Only the head of the line can have been at work. */
        return rc;
    }
    aw_error err;
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    int rc = c->in_hand ? deliver_in_hand(c, &err) : deliver_page(c, &err);
    aw_scope_close(shield);
    return rc;
}

static int carry(void *arg)
{
    courier *c = arg;
    akis_engine *engine = c->engine;
    engine->lines += is_line(&c->target);
    while (c->has_more && !engine->stopping && !aw_canceled()) {
        c->has_more = false;
        if (make_round(c) != AW_OK) {
            c->has_more = true;
            aw_sleep(RETRY_MS);
        }
    }
    if (c->has_more && engine->stopping)
        akis_tell(engine, (akis_news){AKIS_NEWS_LETTERS, .id = c->target});
    akis_doc_unref(c->in_hand);
    engine->lines -= is_line(&c->target);
    free(aw_map_remove(&engine->couriers, akis_id_bytes(&c->target)));
    if (count_couriers(engine) < MAX_COURIERS / 2)
        aw_cond_signal(&engine->courier_wanted);
    return AW_OK;
}

static void send_with(akis_engine *engine, const akis_id *target, akis_doc *letter, int64_t number)
{
    courier *c = aw_map_get(&engine->couriers, akis_id_bytes(target));
    if (c) {
        c->has_more = true;
        aw_cond_signal(&c->stirred);
        return;
    }
    if (engine->stopping)
        return;
    if (is_line(target) || count_couriers(engine) < MAX_COURIERS) {
        c = aw_alloc(sizeof *c);
        *c = (courier){engine,
                       *target,
                       true,
                       engine->letters_are_suspect,
                       akis_doc_ref(letter),
                       number,
                       .stirred.what = "a notification"};
        aw_map_put(&engine->couriers, akis_id_bytes(&c->target), c);
        /* It may be waiting for a writer, so it cannot be stopped before those are. */
        if (aw_spawn(engine->writers_scope, "courier", carry, c) == AW_OK)
            return;
        akis_doc_unref(letter);
        free(aw_map_remove(&engine->couriers, akis_id_bytes(target)));
    }
    engine->letters_wait = true;
    aw_cond_signal(&engine->courier_wanted);
}

void akis_send_courier(akis_engine *engine, const akis_id *target)
{
    send_with(engine, target, nullptr, 0);
}

void akis_send_letter(akis_engine *engine, const akis_draft_letter *letter, int64_t number)
{
    /* Each node has berths of its own for a partner's line. */
    if (engine->stopping || akis_is_partner(&letter->target))
        akis_tell(engine, (akis_news){AKIS_NEWS_LETTERS, .id = letter->target});
    send_with(engine, &letter->target, letter->passes_turn && number ? letter->doc : nullptr,
              number);
}

static int send_to_all(akis_engine *engine)
{
    akis_store *store = engine->env.store;
    akis_id after = {}, targets[PAGE];
    for (size_t count = PAGE;; after = targets[PAGE - 1]) {
        int rc = AW_OK;
        while (rc == AW_OK && count_couriers(engine) > MAX_COURIERS - PAGE)
            rc = aw_cond_wait(&engine->courier_wanted, AW_FOREVER);
        rc = rc ?: store->addressees(store, &after, targets, &count, nullptr);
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
