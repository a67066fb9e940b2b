/* The route of a node's commits. Each batch begins by checking the lease and counting itself, and
 * ends with the claims and locks that have been asked for. After any failure the node fences before
 * it sends again, so at most one batch is ever in doubt, and the count tells how that one went. */
#include "store/cluster/internal.h"

#include <aw/retry.h>

enum { MOST_RETRIES = 8, FIRST_RETRY_MS = 2, FENCE_AGAIN_MS = 100 };

void akis_commits_note_refused(akis_group *group, aw_str tickets)
{
    int64_t ticket;
    for (aw_str word; tickets.size && aw_str_next(&tickets, ' ', &word);) {
        if (!aw_str_to_int(word, &ticket) || (size_t)ticket >= group->ticket_count)
            aw_panic("a batch has refused a write that it did not hold");
        group->refused[ticket] = true;
    }
}

static int transact(akis_node *n, aw_batch *const *batches, size_t count, aw_error *cause)
{
    n->progress_ns = aw_now_ns();
    int rc = akis_link_transact(&n->writing, batches, count, cause);
    n->progress_ns = 0;
    if (rc != AW_OK) {
        n->state = AKIS_UNSURE;
        return rc;
    }
    n->commits++;
    n->patience_ms = n->options.lease_ms;
    return AW_OK;
}

/* Locks and claims need no sync: if a crash loses them, the count shows it. */
static int attempt(akis_node *n, akis_group *group, bool is_probe, aw_error *cause)
{
    aw_batch *head = aw_batch_new(), *tail = aw_batch_new();
    aw_batch_add(head, "SELECT akis_begin($1, $2, $3, $4, $5)",
                 AW_PARAMS(aw_int(n->id), aw_int(n->epoch), aw_int(n->commits),
                           aw_int(group->write_count || is_probe), aw_int(group->is_serial)));
    const aw_rows *refused = nullptr;
    if (group->ticket_count)
        refused = aw_batch_add_query(
            tail, "SELECT array_to_string(refused, ' ') FROM epochs WHERE node = $1",
            AW_PARAMS(aw_int(n->id)));
    akis_claims_add(n, tail);
    const aw_rows *turns = akis_locks_add(n, tail);

    aw_batch *const batches[] = {head, group->guarded, group->sets, tail};
    int rc = transact(n, batches, AW_COUNT(batches), cause);
    if (rc == AW_OK) {
        if (refused)
            akis_commits_note_refused(group, aw_row(refused, 0)->bytes);
        akis_claims_settle(n);
        akis_locks_settle(n, turns);
    }
    aw_batch_free(head);
    aw_batch_free(tail);
    return rc;
}

static void fail_asks(akis_node *n, const aw_error *cause)
{
    akis_committer_fail(n->committer, cause);
    akis_asks_fail(&n->turns);
    akis_asks_fail(&n->claims);
    akis_locks_wake(n, nullptr);
}

/* The group's writers wait for as long as it takes. Nobody else does. */
static int find_out(akis_node *n, akis_group *group, aw_error *cause)
{
    for (;;) {
        int rc = akis_lease_fence(n, group, cause);
        if (rc == AW_NOT_FOUND)
            return aw_fail(cause, AW_NETWORK, "the connection to the database was lost");
        if (rc == AW_OK)
            return rc;
        fail_asks(n, cause);
        if (aw_sleep(FENCE_AGAIN_MS) != AW_OK)
            return AW_UNKNOWN;
    }
}

static int make_sure(akis_node *n, aw_error *cause)
{
    int rc = n->state == AKIS_UNSURE ? akis_lease_fence(n, nullptr, cause) : AW_OK;
    if (rc == AW_OK && n->state == AKIS_LAPSED)
        return aw_fail(cause, akis_lease_ended.status, "%s", akis_lease_ended.message);
    return rc;
}

/* A unique violation is another node's row that a guard could not see yet, and now will. */
static bool may_pass(int status)
{
    return status == AW_BUSY || status == AW_CONSTRAINT || status == AW_NETWORK;
}

static int deliver(akis_node *n, akis_group *group, aw_error *cause)
{
    bool is_probe = n->store->health.status != AW_OK;
    aw_retry retry = {.limit = MOST_RETRIES, .first_ms = FIRST_RETRY_MS};
    akis_asks_board(&n->turns);
    akis_asks_board(&n->claims);
    for (;;) {
        int rc = make_sure(n, cause);
        if (rc != AW_OK)
            return rc;
        rc = attempt(n, group, is_probe, cause);
        if (rc == AW_UNKNOWN)
            rc = find_out(n, group, cause);
        if (!may_pass(rc) || aw_retry_wait(&retry, AW_BACKOFF) != AW_OK)
            return rc;
    }
}

static int rejoin(akis_node *n, aw_error *cause)
{
    /* The engine cannot drop its work while any of that waits for the committer. */
    fail_asks(n, &akis_lease_ended);
    if (n->cluster.listener)
        n->cluster.listener->lapsed(n->cluster.listener);
    akis_locks_forget(n);
    int rc = akis_lease_give_up(n, cause) ?: akis_lease_take(n, cause);
    if (rc == AW_OK)
        akis_log("warning", "this node's lease was ended, and it has taken a new one");
    return rc;
}

/* What comes before the probe of a failing store. A node that cannot hear does not even fence,
 * which would renew its lease. */
static int recover(akis_node *n, aw_error *cause)
{
    if (n->absence.status != AW_OK)
        return aw_fail(cause, n->absence.status, "%s", n->absence.message);
    return n->state == AKIS_LAPSED ? rejoin(n, cause) : AW_OK;
}

int akis_commits_send(akis_commit_route *route, akis_committer *, akis_group *group,
                      aw_error *cause)
{
    akis_node *n = AW_CONTAINER(route, akis_node, route);
    int rc = n->store->health.status == AW_OK ? AW_OK : recover(n, cause);
    rc = rc ?: deliver(n, group, cause);
    if (rc != AW_OK) {
        fail_asks(n, cause);
        return rc;
    }
    /* Their answers were lost, or the group that they had prompted was refused. */
    if (n->turns.first || n->claims.first)
        akis_committer_prompt(n->committer);
    if (n->store->health.status != AW_OK) {
        n->has_recovered = true;
        aw_cond_signal(&n->wanted);
    }
    return AW_OK;
}
