/* A link that drops packets answers neither a statement nor the request to cancel it. */
#include "store/cluster/internal.h"

void akis_link_break(akis_link *link)
{
    aw_db_sever(link->db);
    link->is_broken_off = true;
    if (link->call)
        aw_scope_cancel(link->call);
}

static void run_out(aw_timer *limit)
{
    akis_link_break(AW_CONTAINER(limit, akis_link, limit));
}

static void begin_call(akis_link *link, int64_t limit_ms)
{
    link->is_broken_off = false;
    link->call = aw_scope_enter(AW_FOREVER);
    aw_timer_start(&link->limit, limit_ms, run_out);
}

static int end_call(akis_link *link, int rc, aw_error *err)
{
    aw_timer_stop(&link->limit);
    aw_scope *call = link->call;
    link->call = nullptr;
    aw_scope_close(call);
    if (rc == AW_OK || !link->is_broken_off)
        return rc;
    return aw_fail(err, rc == AW_UNKNOWN ? rc : AW_NETWORK, "the database does not answer");
}

int akis_link_execute(akis_link *link, int64_t limit_ms, const char *sql, aw_params params,
                      aw_rows *rows, aw_error *err)
{
    begin_call(link, limit_ms);
    return end_call(link, aw_db_execute(link->db, sql, params, rows, err), err);
}

int akis_link_transact(akis_link *link, aw_batch *const *batches, size_t count, aw_error *err)
{
    begin_call(link, AW_FOREVER);
    return end_call(link, aw_db_transact_all(link->db, batches, count, err), err);
}
