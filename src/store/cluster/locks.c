/* Locks between nodes. Each is a queue of nodes in the database, so they are served in turn however
 * hot it is. Joining a queue and leaving it can both be repeated, which settles every doubt. */
#include "store/cluster/internal.h"

/* News tells a waiter that its turn has come. This is for when that is lost. */
enum { LOOK_AGAIN_MS = 250 };

typedef struct {
    akis_ask ask;
    akis_id name;
    enum move : char { LEAVE = '-', JOIN = '+', JOIN_GATE = 'g' } move; /* As in akis_turns. */
    akis_standing standing;
} turn;

typedef struct {
    aw_cond cond;
    bool is_called;
} lock_wait;

static turn *turn_aboard(aw_link *link)
{
    turn *t = link ? AW_CONTAINER(link, turn, ask.link) : nullptr;
    return t && t->ask.is_aboard ? t : nullptr;
}

const aw_rows *akis_locks_add(akis_node *n, aw_batch *batch)
{
    size_t count = 0;
    for (turn *t = turn_aboard(n->turns.first); t; t = turn_aboard(t->ask.link.next))
        count++;
    if (!count)
        return nullptr;

    akis_id *names = aw_arena_alloc(aw_batch_arena(batch), count * sizeof *names);
    char *moves = aw_arena_alloc(aw_batch_arena(batch), count);
    size_t at = 0;
    for (turn *t = turn_aboard(n->turns.first); t; t = turn_aboard(t->ask.link.next), at++) {
        names[at] = t->name;
        moves[at] = t->move;
    }
    return aw_batch_add_query(
        batch, "SELECT * FROM akis_turns($1, $2, $3) ORDER BY turn",
        AW_PARAMS(aw_int(n->id), aw_blob(names, count * sizeof *names), aw_blob(moves, count)));
}

void akis_locks_settle(akis_node *n, const aw_rows *rows)
{
    size_t next = 0;
    int64_t at = 0;
    for (turn *t; (t = turn_aboard(n->turns.first)); at++) {
        bool is_listed = next < rows->count && aw_row(rows, next)->integer == at;
        const aw_value *row = is_listed ? aw_row(rows, next++) : nullptr;
        if (row)
            t->standing = (akis_standing){row[1].integer, row[2].integer};
        akis_ask_settle(&n->turns, &t->ask, row ? AW_OK : AKIS_BUSY);
        if (t->move != LEAVE)
            continue;
        if (row)
            akis_news_tell_turn(n, &t->name);
        free(t);
    }
}

void akis_locks_forget(akis_node *n)
{
    for (aw_link *link; (link = aw_list_shift(&n->turns));)
        free(AW_CONTAINER(link, turn, ask.link));
}

static void call(lock_wait *wait)
{
    if (!wait)
        return;
    wait->is_called = true;
    aw_cond_signal(&wait->cond);
}

void akis_locks_wake(akis_node *n, const akis_id *name)
{
    if (name) {
        call(aw_map_get(&n->lock_waits, akis_id_bytes(name)));
        return;
    }
    size_t cursor = 0;
    for (lock_wait *wait; (wait = aw_map_next(&n->lock_waits, &cursor));)
        call(wait);
}

static void unlock(akis_cluster *cluster, const akis_id *name)
{
    akis_node *n = akis_node_of(cluster);
    turn *t = aw_alloc(sizeof *t);
    *t = (turn){.name = *name, .move = LEAVE};
    aw_list_append(&n->turns, &t->ask.link);
    if (n->store->health.status == AW_OK)
        akis_committer_prompt(n->committer);
}

static int await_turn(akis_node *n, turn *t, lock_wait *wait, int64_t patience_ms, aw_error *err)
{
    for (int64_t began_ns = aw_now_ns();;) {
        wait->is_called = false;
        int rc = akis_ask_await(n, &n->turns, &t->ask, err);
        if (rc != AKIS_BUSY)
            return rc;
        int64_t left_ms = patience_ms - aw_ms_since(began_ns);
        if (left_ms <= 0)
            return aw_fail(err, rc, "another node is busy with it");
        if (!wait->is_called)
            aw_cond_wait(&wait->cond, left_ms < LOOK_AGAIN_MS ? left_ms : LOOK_AGAIN_MS);
    }
}

static int take(akis_node *n, turn *t, int64_t patience_ms, aw_error *err)
{
    const aw_error *health = &n->store->health;
    if (health->status != AW_OK)
        return aw_fail(err, health->status, "%s", health->message);

    lock_wait wait = {.cond = {.what = "a lock of another node's", .outside = true}};
    aw_map_put(&n->lock_waits, akis_id_bytes(&t->name), &wait);
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    int rc = await_turn(n, t, &wait, patience_ms, err);
    aw_scope_close(shield);
    aw_map_remove(&n->lock_waits, akis_id_bytes(&t->name));
    if (rc != AW_OK)
        unlock(&n->cluster, &t->name);
    return rc;
}

static int lock(akis_cluster *cluster, const akis_id *name, int64_t patience_ms, aw_error *err)
{
    return take(akis_node_of(cluster), &(turn){.name = *name, .move = JOIN}, patience_ms, err);
}

static int lock_gate(akis_cluster *cluster, const akis_id *id, int64_t patience_ms,
                     akis_standing *standing, aw_error *err)
{
    turn t = {.name = *id, .move = JOIN_GATE};
    int rc = take(akis_node_of(cluster), &t, patience_ms, err);
    if (rc == AW_OK)
        *standing = t.standing;
    return rc;
}

void akis_locks_offer(akis_cluster *cluster)
{
    cluster->lock = lock;
    cluster->lock_gate = lock_gate;
    cluster->unlock = unlock;
}
