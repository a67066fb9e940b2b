#include "base/log.h"
#include "engine/family/letters.h"
#include "engine/fields.h"
#include "engine/notifications/notification.h"
#include "store/cluster.h"
#include "tasks/notification.h"
#include "json/merge.h"

enum {
    MOST_AT_ONCE = 32,
    MAX_TRIES = 10,
    FIRST_DELAY_MS = 1000,    /* Each is four times the last, which makes a day in all. */
    LONGEST_SLEEP_MS = 60000, /* The wall clock may step meanwhile. */
};

typedef struct {
    akis_engine *engine;
    const akis_message *next; /* For the task that is being spawned. */
    int64_t now_ms, first_due_ms;
    size_t early; /* Letters that are not due yet. */
    int rc;
} delivery_round;

akis_id akis_queue_id(const char *channel, int64_t tries)
{
    akis_id id = AKIS_DIGEST(aw_str_of(channel), (aw_str){&(char){(char)tries}, 1});
    id.bytes[6] = (unsigned char)(AKIS_QUEUE_VERSION << 4 | (id.bytes[6] & 0x0f));
    return id;
}

static int remove_letter(akis_engine *engine, int64_t number)
{
    akis_store *store = engine->env.store;
    return store->post(store, &(akis_id){}, nullptr, nullptr, number, &(aw_error){});
}

static int postpone(akis_engine *engine, akis_doc *letter, int64_t number, int64_t tries)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_int(&out, "tries", tries);
    akis_put_int(&out, "dueAt", aw_wall_ms() + ((int64_t)FIRST_DELAY_MS << 2 * (tries - 1)));
    akis_end_object(&out);
    akis_doc *delta = akis_doc_take(&out);
    aw_scope *aside = akis_step_aside(akis_doc_size(letter));
    akis_doc *changed = akis_merge_docs(letter, delta, AKIS_NULL_IS_STORED);
    akis_step_back(aside);

    akis_store *store = engine->env.store;
    akis_letter moved = {akis_queue_id(akis_get_string(akis_doc_root(letter), "channel"), tries),
                         akis_doc_text(changed), number};
    int rc = store->readdress(store, &moved, &(aw_error){});
    if (rc == AW_OK)
        akis_send_courier(engine, &moved.target);
    akis_doc_unref(changed);
    akis_doc_unref(delta);
    return rc;
}

static int try_once(akis_engine *engine, akis_doc *letter, int64_t number)
{
    akis_cluster *cluster = engine->env.store->cluster;
    if (cluster && !cluster->holds_lease(cluster))
        return AKIS_STORE_FAILED;
    aw_error err;
    if (akis_send_notification(engine->env.tasks, letter, &err) == AW_OK)
        return remove_letter(engine, number);
    if (aw_canceled() || engine->stopping)
        return AW_CANCELED;

    akis_value *root = akis_doc_root(letter);
    int64_t tries = akis_get_int(root, "tries") + 1;
    bool gives_up = tries < 1 || tries >= MAX_TRIES;
    if (tries == 1 || gives_up)
        akis_log(gives_up ? "error" : "warning",
                 "instance %s: the notification %s to the channel \"%s\" %s: %s",
                 akis_get_string(root, "from") ?: "", akis_get_string(root, "id"),
                 akis_get_string(root, "channel"),
                 gives_up ? "is given up" : "has failed, and will be tried for a day", err.message);
    return gives_up ? remove_letter(engine, number) : postpone(engine, letter, number, tries);
}

static int attend_to_one(void *arg)
{
    delivery_round *round = arg;
    akis_message stored = *round->next;
    akis_doc *letter = akis_doc_of(stored.text);
    akis_value *root = akis_doc_await_root(letter);
    int64_t due_ms = akis_get_int(root, "dueAt");
    int rc = AW_OK;
    if (!akis_get_string(root, "id") || !akis_get_string(root, "channel")) {
        akis_log("error", "a notification in the outbox is damaged, and is dropped");
        rc = remove_letter(round->engine, stored.number);
    } else if (due_ms <= round->now_ms) {
        rc = try_once(round->engine, letter, stored.number);
    } else {
        round->early++;
        round->first_due_ms = due_ms < round->first_due_ms ? due_ms : round->first_due_ms;
    }
    round->rc = round->rc ?: rc;
    akis_doc_unref(letter);
    return AW_OK;
}

/* Side by side, so that they share their commits. Gives how many letters it has read. */
static size_t attend_to_page(delivery_round *round, const akis_id *queue)
{
    akis_store *store = round->engine->env.store;
    aw_arena arena = {};
    akis_messages page = {};
    round->rc = store->letters(store, queue, MOST_AT_ONCE, &arena, &page, &(aw_error){});
    round->now_ms = aw_wall_ms();
    round->first_due_ms = round->now_ms + LONGEST_SLEEP_MS;
    aw_scope *scope = aw_scope_enter(AW_FOREVER);
    for (size_t i = 0; i < page.count && !round->engine->stopping; i++) {
        round->next = &page.items[i];
        if (aw_spawn(scope, "notification", attend_to_one, round) != AW_OK)
            attend_to_one(round);
    }
    aw_scope_close(scope);
    aw_arena_free(&arena);
    return page.count;
}

/* Another node may hold the lock for as long as a receiver hangs. A wait for it could not be
 * cancelled, so the courier comes back instead. */
int akis_serve_queue(akis_engine *engine, const akis_id *queue, bool *has_more)
{
    akis_cluster *cluster = engine->env.store->cluster;
    int rc = cluster ? cluster->lock(cluster, queue, 0, &(aw_error){}) : AW_OK;
    if (rc != AW_OK)
        return rc;
    delivery_round round = {.engine = engine};
    size_t count = attend_to_page(&round, queue);
    if (cluster)
        cluster->unlock(cluster, queue);

    *has_more |= round.early || count == MOST_AT_ONCE || engine->stopping;
    int64_t wait_ms = count && round.early == count ? round.first_due_ms - aw_wall_ms() : 0;
    return round.rc ?: wait_ms > 0 ? aw_sleep(wait_ms) : AW_OK;
}
