/* The keeper renews the lease, listens, and sends news. One connection does all three, so each
 * renewal also proves that the node can still hear. */
#include "store/cluster/internal.h"

enum { RENEWALS_PER_LEASE = 5, RETRY_MS = 100, FAILURES_TO_BE_AWAY = 2 };

/* A node that cannot commit must not keep its work from those that can. */
enum { MOST_UNSOUND_RENEWALS = 2 };

static int64_t interval_ms(const akis_node *n)
{
    return n->options.lease_ms / RENEWALS_PER_LEASE;
}

/* It leaves as long again to renew over a new connection. */
static int64_t limit_ms(const akis_node *n)
{
    return 2 * interval_ms(n);
}

void akis_keeper_disconnected(aw_db_observer *observer)
{
    akis_node *n = AW_CONTAINER(observer, akis_node, observer);
    n->disconnections++;
    n->listens_as = 0;
    aw_cond_signal(&n->wanted);
}

static int start_listening(akis_node *n, int64_t within_ms, aw_error *err)
{
    int64_t id = n->id, disconnections = n->disconnections;
    aw_rows rows;
    int rc = akis_link_execute(&n->keeping, within_ms, "SELECT akis_listen($1)",
                               AW_PARAMS(aw_int(id)), &rows, err);
    if (rc != AW_OK)
        return rc;
    free(n->channel);
    n->channel = aw_str_dup(aw_row(&rows, 0)->bytes);
    aw_rows_free(&rows);
    if (n->disconnections == disconnections) {
        n->listens_as = id;
        akis_news_note_company(n, false);
        akis_news_greet(n);
        akis_news_missed(n, false);
    }
    return AW_OK;
}

/* What kept this node from renewing may have kept the others too. They get the time to catch up. */
static void note_renewal(akis_node *n, int64_t asked_ns)
{
    int64_t now_ns = aw_now_ns(), lease_ns = n->options.lease_ms * AKIS_NS_PER_MS;
    if (n->renewed_ns && now_ns - n->renewed_ns > lease_ns / 4 * 3)
        n->reaps_from_ns = now_ns + lease_ns / 2;
    n->renewed_ns = now_ns;
    n->unsound_renewals += n->state != AKIS_SOUND;
    akis_lease_renewed(n, asked_ns);
}

static void report(akis_node *n, const aw_error *cause)
{
    if (n->state == AKIS_SOUND)
        n->state = AKIS_UNSURE;
    akis_committer_fail(n->committer, cause);
    akis_link_break(&n->writing);
}

static int renew(akis_node *n, int64_t within_ms, aw_error *err)
{
    int64_t id = n->id, heard = n->heard, asked_ns = aw_now_ns();
    n->renews_at_ns = asked_ns + interval_ms(n) * AKIS_NS_PER_MS;
    if (n->unsound_renewals >= MOST_UNSOUND_RENEWALS)
        return AW_OK;

    aw_rows nodes;
    int rc = akis_link_execute(
        &n->keeping, within_ms, "SELECT * FROM akis_renew($1, $2, $3)",
        AW_PARAMS(aw_int(id), aw_int(n->options.lease_ms), aw_text(aw_str_of(n->host))), &nodes,
        err);
    if (rc != AW_OK)
        return rc;
    if (id == n->id && nodes.count) {
        bool is_first = !n->renewed_ns;
        note_renewal(n, asked_ns);
        akis_news_note_company(n, nodes.count == 1 && n->heard == heard);
        akis_reaper_review(n, &nodes, is_first);
    } else if (id == n->id) {
        n->lasts_until_ns = 0;
        if (n->store->health.status == AW_OK)
            report(n, &akis_lease_ended);
    }
    aw_rows_free(&nodes);
    return AW_OK;
}

/* Only the database can tell a slow batch from one whose connection has gone silent. Patience
 * grows, so that a large one gets through a thin link in the end. */
static int check_batch(akis_node *n, aw_error *err)
{
    int64_t progress_ns = n->progress_ns;
    if (!progress_ns || aw_ms_since(progress_ns) < interval_ms(n))
        return AW_OK;
    aw_rows at_work;
    int rc = akis_link_execute(&n->keeping, limit_ms(n),
                               "SELECT 1 FROM akis_holders($1) AS holder, pg_stat_activity"
                               " WHERE pid = holder AND wait_event_type IS DISTINCT FROM 'Client'",
                               AW_PARAMS(aw_int(n->id)), &at_work, err);
    if (rc != AW_OK)
        return rc;
    if (n->progress_ns == progress_ns && at_work.count) {
        n->progress_ns = aw_now_ns();
    } else if (n->progress_ns == progress_ns && aw_ms_since(progress_ns) > n->patience_ms) {
        akis_log("warning", "a connection to the database has gone silent, and is replaced");
        n->patience_ms *= 2;
        akis_link_break(&n->writing);
    }
    aw_rows_free(&at_work);
    return AW_OK;
}

static int make_round(akis_node *n, aw_error *err)
{
    if (n->has_recovered) {
        n->has_recovered = false;
        akis_news_missed(n, false);
    }
    int rc = n->listens_as == n->id ? AW_OK : start_listening(n, limit_ms(n), err);
    if (rc == AW_OK && (n->failures || aw_now_ns() >= n->renews_at_ns))
        rc = renew(n, limit_ms(n), err) ?: check_batch(n, err);
    return rc ?: akis_news_send(n, limit_ms(n), err);
}

static void note_failure(akis_node *n, const aw_error *cause)
{
    /* The other connections are likely to be silent too, and would each take long to show it. */
    if (n->keeping.is_broken_off) {
        aw_db_sever(n->options.pool);
        if (!n->writing.call)
            aw_db_sever(n->writing.db);
    }
    if (++n->failures < FAILURES_TO_BE_AWAY)
        return;
    n->absence = *cause;
    if (n->store->health.status == AW_OK)
        report(n, cause);
    aw_sleep(RETRY_MS);
}

static int keep_watch(void *arg)
{
    akis_node *n = arg;
    while (aw_canceled() == AW_OK) {
        int64_t left_ms = (n->renews_at_ns - aw_now_ns()) / AKIS_NS_PER_MS + 1;
        if (left_ms > 0 && !n->failures && !n->outgoing.size && !n->has_recovered &&
            n->listens_as == n->id)
            aw_cond_wait(&n->wanted, left_ms);

        aw_error cause;
        if (make_round(n, &cause) == AW_OK) {
            n->failures = 0;
            n->absence.status = AW_OK;
        } else if (aw_canceled() == AW_OK) {
            note_failure(n, &cause);
        }
    }
    return AW_OK;
}

int akis_keeper_start(akis_node *n, aw_error *err)
{
    int64_t within_ms = n->options.lease_ms + AKIS_SLACK_MS;
    int rc = start_listening(n, within_ms, err) ?: renew(n, within_ms, err);
    if (rc == AW_OK && aw_spawn(n->tasks, "keeper", keep_watch, n) != AW_OK)
        return aw_fail(err, AW_FULL, "there is no stack for the keeper");
    return rc;
}
