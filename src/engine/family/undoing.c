/* A parent that undoes its work lets its subflow go first, since that has the newest debts. It
 * sleeps meanwhile. The child's notice only wakes it: what has become of the child is read from the
 * store, so a crash or a late notice changes nothing. */
#include "engine/family/letters.h"

/* No notice follows a letter that is dropped. The second is only a safeguard. */
enum { LETTER_WAIT_MS = 200, NOTICE_WAIT_MS = 60 * 1000 };

/* Whether the subflow, or one below it, may have debts. One that is yet to start is waited for only
 * if the order can matter. */
static bool may_owe(const akis_run *run)
{
    for (akis_id id = run->instance->branch.id; akis_id_is_set(&id);) {
        akis_instance *child = nullptr;
        int rc = akis_load(run->engine, &id, false, &child, nullptr);
        if (rc != AW_OK)
            return rc != AW_NOT_FOUND || run->instance->workflow->compensates;
        bool unfinished = child->status != AKIS_COMPLETED, owes = child->workflow->compensates;
        id = child->branch.id;
        akis_instance_unref(child);
        if (!unfinished || owes)
            return unfinished;
    }
    return false;
}

bool akis_call_subflow_debts(akis_run *run)
{
    akis_debts *debts = &run->instance->debts;
    bool owes = may_owe(run);
    debts->awaits_subflow |= owes;
    debts->called |= owes;
    return owes;
}

/* The letters are read first. If there are none, the child has taken the one that ends it. */
static int look_at_child(akis_run *run, bool *has_letters, akis_instance **child, aw_error *err)
{
    akis_store *store = run->engine->env.store;
    const akis_id *id = &run->instance->branch.id;
    aw_arena arena = {};
    akis_messages letters = {};
    int rc = run->pending.letter_count ? akis_commit(run) : AW_OK;
    rc = rc ?: store->letters(store, id, AKIS_LETTERS_PAGE, &arena, &letters, err);
    *has_letters = letters.count > 0;
    aw_arena_free(&arena);
    rc = rc ?: akis_load(run->engine, id, false, child, err);
    return rc == AW_NOT_FOUND ? AW_OK : rc;
}

static int share_fault(akis_run *run, const akis_hop *hop, const akis_instance *child)
{
    akis_doc *notice = akis_write_end_notice(child, child->revision, nullptr);
    akis_incident incident;
    char *message = akis_relay_fault(run->instance, akis_get(akis_doc_root(notice), "incident"),
                                     "cannot be undone", &incident);
    run->instance->branch.heard = child->revision;
    int rc = akis_fault_with(run, hop, &incident);
    free(message);
    akis_doc_unref(notice);
    return rc;
}

int akis_await_subflow(akis_run *run, akis_hop *hop)
{
    int64_t last_arrival = run->last_arrival;
    akis_instance *child = nullptr;
    bool has_letters;
    aw_error err;
    int rc = look_at_child(run, &has_letters, &child, &err);
    if (rc != AW_OK)
        return akis_fail_hop(run, hop, rc, &err);

    bool rests = !child || akis_is_terminal(child);
    hop->wake_ms = 0;
    if (child ? child->status == AKIS_COMPLETED : !has_letters) {
        run->instance->debts.awaits_subflow = false;
    } else if (rests && !has_letters) {
        rc = share_fault(run, hop, child);
    } else if (last_arrival == run->last_arrival) { /* Or the notice may have come meanwhile. */
        hop->wake_ms = aw_wall_ms() + (rests ? LETTER_WAIT_MS : NOTICE_WAIT_MS);
        rc = AKIS_HOP_SLEEPS;
    }
    akis_instance_unref(child);
    return rc;
}
