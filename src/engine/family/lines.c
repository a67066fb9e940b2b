/* The courier of a partner's line wakes as many instances as there are berths; see partners.h. */
#include "engine/family/letters.h"
#include "engine/fields.h"
#include "engine/tasks/partners.h"

enum {
    MOST_AT_ONCE = 256,
    HEAD_START_MS =
        500, /* For the calls that a restart has cut short, to take their berths again. */
};

typedef struct {
    akis_engine *engine;
    const akis_message *next; /* For the task that is being spawned. */
    int64_t berths;           /* That are left. */
    bool is_suspect;
    int rc;
} calling_up;

static int call_one(void *arg)
{
    calling_up *c = arg;
    aw_error err;
    int64_t number = c->next->number;
    akis_doc *letter = akis_doc_of(c->next->text);
    akis_id sleeper = akis_get_id(akis_doc_root(letter), "from");
    c->berths -= akis_get_int(akis_doc_root(letter), "berths");
    int rc = akis_deliver(c->engine, &sleeper, number, letter, c->is_suspect, &err);
    c->rc = c->rc ?: rc;
    akis_doc_unref(letter);
    return AW_OK;
}

/* Side by side, so that they share their commits. Each has its berth by the time it has made one.
 */
int akis_serve_line(akis_engine *engine, const akis_id *partner, bool is_suspect, bool *has_more)
{
    size_t berths = 0;
    int64_t early_ms = engine->resumed_ms + HEAD_START_MS - aw_wall_ms();
    int rc = early_ms > 0 && early_ms <= HEAD_START_MS ? aw_sleep(early_ms) : AW_OK;
    rc = rc ?: akis_await_berths(engine, partner, &berths);
    if (rc != AW_OK)
        return rc;
    size_t most = berths < MOST_AT_ONCE ? berths : MOST_AT_ONCE;
    akis_store *store = engine->env.store;
    aw_arena arena = {};
    akis_messages page = {};
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    akis_lock *lock = nullptr;
    calling_up c = {engine, .berths = (int64_t)berths, .is_suspect = is_suspect};
    c.rc = akis_lock_letters(engine, partner, &lock, nullptr)
               ?: store->letters(store, partner, (int64_t)most, &arena, &page, nullptr);
    for (size_t i = 0; i < page.count && c.berths > 0 && !engine->stopping; i++) {
        c.next = &page.items[i];
        if (aw_spawn(shield, "turn", call_one, &c) != AW_OK)
            call_one(&c);
    }
    aw_scope_close(shield);
    akis_lock_release(engine, lock);
    aw_arena_free(&arena);
    *has_more |= c.berths <= 0 || page.count == most;
    return c.rc;
}
