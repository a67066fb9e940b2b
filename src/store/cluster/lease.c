/* Taking a lease, fencing within it, and giving it up. All go over the committer's connection. */
#include "store/cluster/internal.h"
#include "store/sql_schema.h"

#include <aw/crypto.h>

#include <unistd.h>

const aw_error akis_lease_ended = {AKIS_STORE_FAILED, "this node's lease has been ended"};

static int execute(akis_node *n, const char *sql, aw_params params, aw_rows *rows, aw_error *err)
{
    return akis_link_execute(&n->writing, n->options.lease_ms + AKIS_SLACK_MS, sql, params, rows,
                             err);
}

/* The database began to count no sooner than it was asked. A tenth is left for the clocks' rates,
 * and for a call to get going. */
void akis_lease_renewed(akis_node *n, int64_t asked_ns)
{
    int64_t until_ns = asked_ns + n->options.lease_ms * AKIS_NS_PER_MS / 10 * 9;
    if (until_ns > n->lasts_until_ns)
        n->lasts_until_ns = until_ns;
}

bool akis_lease_holds(akis_cluster *cluster)
{
    const akis_node *n = akis_node_of(cluster);
    return n->state != AKIS_LAPSED && aw_now_ns() < n->lasts_until_ns;
}

static void note_answer(akis_node *n, bool lasts, int64_t asked_ns)
{
    n->state = lasts ? AKIS_SOUND : AKIS_LAPSED;
    n->unsound_renewals = 0;
    akis_lease_renewed(n, asked_ns);
}

/* Not from a sequence, which a failover could set back. */
static int64_t new_id()
{
    uint64_t bits;
    aw_randomize(&bits, sizeof bits);
    return (int64_t)((bits >> 3) + 1) * 2;
}

int akis_lease_take(akis_node *n, aw_error *err)
{
    int64_t id = new_id(), asked_ns = aw_now_ns();
    int rc = execute(n, "SELECT akis_join($1, $2, $3, $4, $5)",
                     AW_PARAMS(aw_int(id), aw_int(n->options.lease_ms), aw_text(aw_str_of(n->host)),
                               aw_int(getpid()), aw_int(AKIS_SQL_FORMAT)),
                     nullptr, err);
    if (rc != AW_OK)
        return rc;
    *n->options.id = n->id = id;
    n->epoch = n->commits = 0;
    note_answer(n, true, asked_ns);
    aw_cond_signal(&n->wanted);
    return AW_OK;
}

int akis_lease_give_up(akis_node *n, aw_error *err)
{
    return execute(n, "SELECT akis_end($1, 'left')", AW_PARAMS(aw_int(n->id)), nullptr, err);
}

int akis_lease_fence(akis_node *n, akis_group *doubtful, aw_error *err)
{
    int64_t asked_ns = aw_now_ns();
    aw_rows rows;
    int rc = execute(n, "SELECT * FROM akis_fence($1, $2, $3, $4)",
                     AW_PARAMS(aw_int(n->id), aw_int(++n->epoch), aw_int(n->commits),
                               aw_int(n->options.lease_ms)),
                     &rows, err);
    if (rc != AW_OK)
        return rc;
    const aw_value *row = aw_row(&rows, 0);
    bool lasts = row[0].integer, landed = doubtful && row[1].integer > n->commits;
    if (landed) {
        n->commits++;
        akis_commits_note_refused(doubtful, row[2].bytes);
    }
    /* The locks and claims that the node counts on may be among what was lost. */
    bool has_lost = row[1].type == AW_VALUE_NULL || row[1].integer != n->commits;
    aw_rows_free(&rows);

    if (has_lost)
        akis_log("warning", "the database has lost this node's latest transactions");
    note_answer(n, lasts && !has_lost, asked_ns);
    return doubtful && !landed ? AW_NOT_FOUND : AW_OK;
}
