#include "store/committer.h"

#include "base/error.h"
#include "base/log.h"

#include <aw/promise.h>
#include <aw/retry.h>

enum { RETRY_MS = 250 };

struct akis_committer {
    aw_db *db;
    aw_error *health;
    int64_t commits;
    aw_scope *scope;
    aw_cond wanted;

    /* The batch that is being gathered, and the promise that gets it once it is on disk. */
    aw_batch *batch;
    aw_promise *committed;
    size_t last_guard;
};

static void free_batch(void *batch)
{
    aw_batch_free(batch);
}

aw_batch *akis_committer_join(akis_committer *c)
{
    if (!c->batch) {
        c->batch = aw_batch_new();
        c->committed = aw_promise_new();
        aw_batch_add(c->batch, "UPDATE meta SET commits = commits + 1", AW_NO_PARAMS);
        aw_cond_signal(&c->wanted);
    }
    c->last_guard = aw_batch_guard(c->batch);
    return c->batch;
}

int akis_committer_wait(akis_committer *c, aw_error *err)
{
    size_t guard = c->last_guard;
    aw_promise *committed = aw_promise_ref(c->committed);
    void *batch;
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    int rc = aw_await(committed, &batch, err);
    aw_scope_close(shield);
    if (rc == AW_OK && !aw_batch_passed(batch, guard))
        rc = aw_fail(err, AKIS_STALE, "another writer came first");
    aw_promise_unref(committed);
    return rc;
}

static void note_health(akis_committer *c, int rc, const aw_error *cause)
{
    if (rc != AW_OK && c->health->status == AW_OK)
        akis_log("error", "the store is failing: %s", cause->message);
    if (rc == AW_OK && c->health->status != AW_OK)
        akis_log("info", "the store works again");
    c->health->status = AW_OK;
    if (rc != AW_OK)
        aw_error_set(c->health, AKIS_STORE_FAILED, "the store is failing: %s", cause->message);
}

static void refuse_gathered(akis_committer *c)
{
    if (!c->batch)
        return;
    aw_batch_free(c->batch);
    c->batch = nullptr;
    aw_promise_reject(c->committed, c->health);
    aw_promise_unref(c->committed);
}

/* After a failed sync the transaction may be on disk or not. Its writers must not be told either
 * until the database has been opened again and has said which. */
static int find_out(akis_committer *c, const aw_error *cause)
{
    note_health(c, AW_UNKNOWN, cause);
    aw_retry retry = {.limit = AW_FOREVER};
    aw_rows rows;
    while (aw_db_reopen(c->db, nullptr) != AW_OK ||
           aw_db_query(c->db, "SELECT commits FROM meta", AW_NO_PARAMS, &rows, nullptr) != AW_OK) {
        refuse_gathered(c);
        if (aw_retry_wait(&retry, RETRY_MS) != AW_OK)
            return AW_UNKNOWN;
    }
    bool landed = rows.count && aw_row(&rows, 0)->integer > c->commits;
    aw_rows_free(&rows);
    return landed ? AW_OK : AW_IO;
}

static void commit_gathered(akis_committer *c)
{
    aw_batch *batch = c->batch;
    aw_promise *committed = c->committed;
    c->batch = nullptr;

    aw_error cause;
    int rc = aw_db_transact(c->db, batch, &cause);
    if (rc == AW_UNKNOWN)
        rc = find_out(c, &cause);
    note_health(c, rc, &cause);
    if (rc == AW_OK) {
        c->commits++;
        aw_promise_resolve(committed, batch, free_batch);
    } else {
        aw_batch_free(batch);
        aw_promise_reject(committed, c->health);
    }
    aw_promise_unref(committed);
}

/* A failing store may get no more writes, once /ready has sent the callers elsewhere. */
static int probe(void *arg)
{
    aw_batch_add(akis_committer_join(arg), "UPDATE meta SET running = running", AW_NO_PARAMS);
    return akis_committer_wait(arg, nullptr);
}

static int commit_all(void *arg)
{
    akis_committer *c = arg;
    while (aw_canceled() == AW_OK) {
        if (c->batch)
            commit_gathered(c);
        else if (aw_cond_wait(&c->wanted, c->health->status ? RETRY_MS : AW_FOREVER) == AW_TIMEOUT)
            aw_spawn(c->scope, "store probe", probe, c);
    }
    aw_error_set(c->health, AKIS_STORE_FAILED, "the store is closed");
    refuse_gathered(c);
    return AW_OK;
}

akis_committer *akis_committer_new(aw_db *db, int64_t commits, aw_error *health)
{
    akis_committer *c = aw_alloc(sizeof *c);
    *c = (akis_committer){db, health, commits, .scope = aw_scope_new(), .wanted.what = "a write"};
    if (aw_spawn(c->scope, "committer", commit_all, c) != AW_OK)
        aw_panic("there is no stack for the committer");
    return c;
}

void akis_committer_free(akis_committer *c)
{
    if (!c)
        return;
    aw_scope_cancel(c->scope);
    aw_scope_close(c->scope);
    free(c);
}
