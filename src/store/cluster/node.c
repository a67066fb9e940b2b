/* Joining the cluster, and leaving it. */
#include "store/cluster/internal.h"

enum { LEAST_LEASE_MS = 500, GRACE_MS = 500, LEAVING_MS = 2000 };

static int open_links(akis_node *n, aw_error *err)
{
    aw_db_options options = {.connections = 1,
                             .timeout_ms = AW_FOREVER,
                             .grace_ms = GRACE_MS,
                             .setup = n->options.setup};
    int rc = aw_postgres_open(n->options.url, &options, &n->writing.db, err);
    options.observer = &n->observer;
    return rc ?: aw_postgres_open(n->options.url, &options, &n->keeping.db, err);
}

/* Behind a pooler that lends a session for each transaction, two connections share one or one has
 * several, and a node would go deaf without noticing. */
static int check_sessions(akis_node *n, aw_error *err)
{
    akis_link *links[] = {&n->writing, &n->keeping, &n->writing, &n->keeping};
    int64_t backends[AW_COUNT(links)];
    for (size_t i = 0; i < AW_COUNT(links); i++) {
        aw_rows rows;
        int rc = akis_link_execute(links[i], n->options.lease_ms + AKIS_SLACK_MS,
                                   "SELECT pg_backend_pid()", AW_NO_PARAMS, &rows, err);
        if (rc != AW_OK)
            return rc;
        backends[i] = aw_row(&rows, 0)->integer;
        aw_rows_free(&rows);
    }
    if (backends[0] != backends[1] && backends[0] == backends[2] && backends[1] == backends[3])
        return AW_OK;
    return aw_fail(err, AW_INVALID, "connections share sessions: a pooler must be in session mode");
}

static akis_node *new_node(const akis_node_options *options, akis_store *store)
{
    akis_node *n = aw_alloc(sizeof *n);
    *n = (akis_node){
        .cluster.holds_lease = akis_lease_holds,
        .options = *options,
        .store = store,
        .host = akis_reaper_host(),
        .route = {.send = akis_commits_send, .is_slow_to_fail = true},
        .patience_ms = options->lease_ms,
        .observer.disconnected = akis_keeper_disconnected,
        .tasks = aw_scope_new(),
        .wanted.what = "news to send",
    };
    akis_locks_offer(&n->cluster);
    akis_claims_offer(&n->cluster);
    akis_news_offer(n);
    n->committer = akis_committer_new(&n->route, &store->health);
    return n;
}

int akis_node_join(const akis_node_options *options, akis_store *store, akis_committer **committer,
                   aw_error *err)
{
    if (options->lease_ms < LEAST_LEASE_MS)
        return aw_fail(err, AW_INVALID, "--lease must be at least %dms", LEAST_LEASE_MS);
    akis_node *n = new_node(options, store);
    int rc = open_links(n, err) ?: check_sessions(n, err) ?: akis_lease_take(n, err) ?: akis_keeper_start(n, err);
    if (rc != AW_OK) {
        akis_node_leave(&n->cluster);
        return rc;
    }
    store->cluster = &n->cluster;
    *committer = n->committer;
    return AW_OK;
}

/* Unlocks and news that have not been sent need not be: leaving stands for them all. */
void akis_node_leave(akis_cluster *cluster)
{
    akis_node *n = akis_node_of(cluster);
    cluster->listener = nullptr;
    aw_scope_cancel(n->tasks);
    if (n->keeping.db)
        akis_link_break(&n->keeping);
    aw_scope_close(n->tasks);
    akis_committer_free(n->committer);

    aw_error cause;
    aw_scope *limit = aw_scope_enter_shielded(LEAVING_MS);
    if (n->id && akis_lease_give_up(n, &cause) != AW_OK)
        akis_log("warning", "the other nodes must wait for this one's lease to run out: %s",
                 cause.message);
    aw_scope_close(limit);

    aw_db_close(n->keeping.db);
    aw_db_close(n->writing.db);
    akis_locks_forget(n);
    aw_map_free(&n->lock_waits);
    aw_buf_free(&n->outgoing);
    free(n->suspects);
    free(n->channel);
    free(n->host);
    free(n);
}
