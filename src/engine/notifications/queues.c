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
    LOOK_MS = 250,            /* For what nobody announces, such as another node's letters. */
    PARTING_MS = 2000,        /* For the calls that a stop finds under way. */
};

typedef struct delivery_round delivery_round;

/* One letter on its way. It keeps its number until a read is sure to miss the letter. */
typedef struct {
    delivery_round *round;
    int64_t number;   /* Zero if the slot is free. */
    akis_doc *letter; /* null once it is done with. */
} slot;

struct delivery_round {
    akis_engine *engine;
    const akis_id *queue;
    bool *has_more;
    aw_cond *stirred;
    aw_scope *scope;
    slot slots[MOST_AT_ONCE];
    size_t under_way;
    int64_t first_due_ms; /* Of the letters that the last read found early, or AW_FOREVER. */
};

akis_id akis_queue_id(const char *channel, int64_t tries)
{
    akis_id id = AKIS_DIGEST(aw_str_of(channel), (aw_str){&(char){(char)tries}, 1});
    id.bytes[6] = (unsigned char)(AKIS_QUEUE_VERSION << 4 | (id.bytes[6] & 0x0f));
    return id;
}

static int64_t delay_after(int64_t tries)
{
    return (int64_t)FIRST_DELAY_MS << 2 * (tries - 1);
}

/* All in a queue wait equally long, so a longer wait is had by leaving tries out. */
static int64_t skip_early_tries(int64_t tries, int64_t retry_after_ms)
{
    while (tries < MAX_TRIES - 1 && delay_after(tries) < retry_after_ms)
        tries++;
    return tries;
}

static akis_doc *postponed(akis_doc *letter, int64_t tries)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_int(&out, "tries", tries);
    akis_put_int(&out, "dueAt", aw_wall_ms() + delay_after(tries));
    akis_end_object(&out);
    akis_doc *delta = akis_doc_take(&out);
    aw_scope *aside = akis_step_aside(akis_doc_size(letter));
    akis_doc *changed = akis_merge_docs(letter, delta, AKIS_NULL_IS_STORED);
    akis_step_back(aside);
    akis_doc_unref(delta);
    return changed;
}

/* Removes the letter, unless it has `moved`. It insists, since a letter that stays is sent again.
 */
static void record_outcome(const slot *s, const akis_letter *moved)
{
    akis_engine *engine = s->round->engine;
    akis_store *store = engine->env.store;
    aw_error err;
    int rc;
    do {
        rc = moved ? store->readdress(store, moved, &err)
                   : store->post(store, &(akis_id){}, nullptr, nullptr, s->number, &err);
    } while (rc != AW_OK && aw_sleep(LOOK_MS) == AW_OK);
    if (rc == AW_OK && moved)
        akis_send_courier(engine, &moved->target);
}

static void record_failure(const slot *s, int64_t retry_after_ms, const aw_error *cause)
{
    akis_value *root = akis_doc_root(s->letter);
    const char *channel = akis_get_string(root, "channel");
    int64_t failures = akis_get_int(root, "tries");
    bool gives_up = failures < 0 || failures >= MAX_TRIES - 1;
    if (!failures || gives_up)
        akis_log(gives_up ? "error" : "warning",
                 "instance %s: the notification %s to the channel \"%s\" %s: %s",
                 akis_get_string(root, "from") ?: "", akis_get_string(root, "id"), channel,
                 gives_up ? "is given up" : "has failed, and will be tried for a day",
                 cause->message);
    if (gives_up) {
        record_outcome(s, nullptr);
        return;
    }
    int64_t tries = skip_early_tries(failures + 1, retry_after_ms);
    akis_doc *changed = postponed(s->letter, tries);
    record_outcome(
        s, &(akis_letter){akis_queue_id(channel, tries), akis_doc_text(changed), s->number});
    akis_doc_unref(changed);
}

static int try_once(void *arg)
{
    slot *s = arg;
    delivery_round *round = s->round;
    akis_value *root = akis_doc_root(s->letter);
    int64_t retry_after_ms = 0;
    aw_error err;
    round->under_way++;
    if (!akis_get_string(root, "id") || !akis_get_string(root, "channel")) {
        akis_log("error", "a notification in the outbox is damaged, and is dropped");
        record_outcome(s, nullptr);
    } else if (akis_send_notification(round->engine->env.tasks, s->letter, &retry_after_ms, &err) ==
               AW_OK) {
        record_outcome(s, nullptr);
    } else if (!aw_canceled()) {
        record_failure(s, retry_after_ms, &err);
    }
    akis_doc_replace(&s->letter, nullptr);
    round->under_way--;
    *round->has_more = true;
    aw_cond_signal(round->stirred);
    return AW_OK;
}

static slot *slot_with(delivery_round *round, int64_t number)
{
    for (slot *s = round->slots; s < round->slots + MOST_AT_ONCE; s++) {
        if (s->number == number)
            return s;
    }
    return nullptr;
}

static bool may_send(const akis_engine *engine)
{
    akis_cluster *cluster = engine->env.store->cluster;
    return !engine->stopping && !aw_canceled() && (!cluster || cluster->holds_lease(cluster));
}

static int start_if_due(delivery_round *round, slot *vacant, const akis_message *stored)
{
    akis_doc *letter = akis_doc_of(stored->text);
    int64_t due_ms = akis_get_int(akis_doc_await_root(letter), "dueAt");
    int rc = AW_OK;
    if (due_ms > aw_wall_ms()) {
        round->first_due_ms = due_ms < round->first_due_ms ? due_ms : round->first_due_ms;
    } else {
        *vacant = (slot){round, stored->number, letter};
        rc = may_send(round->engine) ? aw_spawn(round->scope, "notification", try_once, vacant)
                                     : AW_CANCELED;
        if (rc == AW_OK)
            return rc;
        *vacant = (slot){};
    }
    akis_doc_unref(letter);
    return rc;
}

static int fill_slots(delivery_round *round)
{
    *round->has_more = false;
    round->first_due_ms = AW_FOREVER;
    if (round->under_way == MOST_AT_ONCE)
        return AW_OK;
    for (slot *s = round->slots; s < round->slots + MOST_AT_ONCE; s++) {
        if (!s->letter)
            s->number = 0;
    }
    akis_store *store = round->engine->env.store;
    aw_arena arena = {};
    akis_messages page = {};
    int rc = store->letters(store, round->queue, MOST_AT_ONCE, &arena, &page, &(aw_error){});
    for (size_t i = 0; rc == AW_OK && i < page.count; i++) {
        slot *vacant = slot_with(round, 0);
        if (vacant && !slot_with(round, page.items[i].number))
            rc = start_if_due(round, vacant, &page.items[i]);
    }
    aw_arena_free(&arena);
    return rc;
}

/* Each call that ends makes room for the next, so a slow one takes up no more than its own slot. */
static int send_all_due(delivery_round *round)
{
    const akis_engine *engine = round->engine;
    int rc = AW_OK;
    round->scope = aw_scope_new();
    while (!engine->stopping && !aw_canceled()) {
        rc = fill_slots(round);
        if (!round->under_way && (rc != AW_OK || !*round->has_more))
            break;
        if (!*round->has_more)
            aw_cond_wait(round->stirred, LOOK_MS);
    }
    /* A call that is cut short is made again, though the receiver may have acted on it. */
    if (engine->stopping)
        aw_scope_set_timeout(round->scope, PARTING_MS);
    else
        aw_scope_cancel(round->scope);
    aw_scope_close(round->scope);
    return rc ?: engine->stopping ? AW_CANCELED : aw_canceled();
}

/* Another node may hold the lock for as long as it has letters to send. A wait for it could not be
 * cancelled, so the courier comes back instead. */
int akis_serve_queue(akis_engine *engine, const akis_id *queue, bool *has_more, aw_cond *stirred)
{
    akis_cluster *cluster = engine->env.store->cluster;
    int rc = cluster ? cluster->lock(cluster, queue, 0, &(aw_error){}) : AW_OK;
    if (rc != AW_OK)
        return rc;
    delivery_round round = {engine, queue, has_more, .stirred = stirred};
    rc = send_all_due(&round);
    if (cluster)
        cluster->unlock(cluster, queue);
    if (rc != AW_OK || round.first_due_ms == AW_FOREVER)
        return rc;

    *has_more = true;
    int64_t wait_ms = round.first_due_ms - aw_wall_ms();
    return wait_ms > 0 ? aw_sleep(wait_ms < LONGEST_SLEEP_MS ? wait_ms : LONGEST_SLEEP_MS) : AW_OK;
}
