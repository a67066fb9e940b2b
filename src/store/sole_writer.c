#include "store/sole_writer.h"

#include <aw/retry.h>

enum { RETRY_MS = 250 };

typedef struct {
    akis_commit_route route;
    aw_db *db;
    aw_batch *counting;
    int64_t commits;
} sole_writer;

/* After a failed sync the transaction may be on disk or not. Its writers must not be told either
 * until the database has been opened again and has said which. */
static int find_out(const sole_writer *w, akis_committer *committer, const aw_error *cause)
{
    akis_committer_fail(committer, cause);
    aw_retry retry = {.limit = AW_FOREVER};
    aw_rows rows;
    while (aw_db_reopen(w->db, nullptr) != AW_OK ||
           aw_db_query(w->db, "SELECT commits FROM meta", AW_NO_PARAMS, &rows, nullptr) != AW_OK) {
        akis_committer_fail(committer, cause);
        if (aw_retry_wait(&retry, RETRY_MS) != AW_OK)
            return AW_UNKNOWN;
    }
    bool landed = rows.count && aw_row(&rows, 0)->integer > w->commits;
    aw_rows_free(&rows);
    return landed ? AW_OK : AW_IO;
}

static int send_group(akis_commit_route *route, akis_committer *committer, akis_group *group,
                      aw_error *cause)
{
    sole_writer *w = (sole_writer *)route;
    int rc = aw_db_transact_all(w->db, (aw_batch *[]){w->counting, group->guarded}, 2, cause);
    if (rc == AW_UNKNOWN)
        rc = find_out(w, committer, cause);
    w->commits += rc == AW_OK;
    return rc;
}

static void free_writer(akis_commit_route *route)
{
    aw_batch_free(((sole_writer *)route)->counting);
    free(route);
}

akis_commit_route *akis_sole_writer_new(aw_db *db, int64_t commits)
{
    sole_writer *w = aw_alloc(sizeof *w);
    *w = (sole_writer){{.send = send_group, .free = free_writer}, db, aw_batch_new(), commits};
    aw_batch_add(w->counting, "UPDATE meta SET commits = commits + 1", AW_NO_PARAMS);
    return &w->route;
}
