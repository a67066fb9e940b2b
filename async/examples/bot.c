/* A bot must send a heartbeat every 20 ms, and also runs a query of about 5 s (or of as many as the
 * argument says). Called directly, the query stops the heartbeat, and the watchdog names it. */
#include <aw/aw.h>

#include <sqlite3.h>
#include <stdio.h>

static char *sql;

static void write_query(int64_t rows)
{
    free(sql);
    sql = aw_format("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT %lld) "
                    "SELECT sum(i) FROM n",
                    (long long)rows);
}

static int call_sqlite(void *, const aw_cancel *)
{
    sqlite3 *db;
    int failed = sqlite3_open(":memory:", &db) || sqlite3_exec(db, sql, nullptr, nullptr, nullptr);
    sqlite3_close(db);
    return failed ? AW_IO : AW_OK;
}

static int direct(void *arg, aw_error *)
{
    return call_sqlite(arg, nullptr);
}

static int offloaded(void *arg, aw_error *)
{
    int result;
    return aw_offload(aw_compute_pool(), call_sqlite, arg, &result) ?: result;
}

static int driver(void *, aw_error *err)
{
    aw_db *db = nullptr;
    int rc = aw_sqlite_open(":memory:", &(aw_db_options){.timeout_ms = AW_FOREVER}, &db, err);
    rc = rc ?: aw_db_query(db, sql, AW_NO_PARAMS, nullptr, err);
    aw_db_close(db);
    return rc;
}

static int heartbeat(void *worst_lag_ms)
{
    int *worst = worst_lag_ms;
    for (int64_t began_ns = aw_now_ns(); aw_sleep(20) == AW_OK; began_ns = aw_now_ns()) {
        int lag_ms = (int)aw_ms_since(began_ns) - 20;
        *worst = lag_ms > *worst ? lag_ms : *worst;
    }
    return AW_OK;
}

static int beside_heartbeat(const char *name, aw_async_fn query)
{
    int worst_lag_ms = 0;
    int64_t began_ns = aw_now_ns();
    aw_scope *scope = aw_scope_enter(AW_FOREVER);
    int rc = aw_spawn(scope, "heartbeat", heartbeat, &worst_lag_ms);
    rc = rc ?: aw_join(aw_async(scope, name, query, nullptr), nullptr) ?: aw_yield();
    aw_scope_cancel(scope);
    aw_scope_close(scope);
    printf("%s: query %d ms, lag %d ms\n", name, (int)aw_ms_since(began_ns), worst_lag_ms);
    return rc;
}

static int run(void *)
{
    return beside_heartbeat("direct", direct)
               ?: beside_heartbeat("offloaded", offloaded) ?: beside_heartbeat("driver", driver);
}

int main(int argc, char **argv)
{
    int64_t seconds = 5, sample = 500000, began_ns = aw_now_ns();
    if (argc > 1 && (!aw_str_to_int(aw_str_of(argv[1]), &seconds) || seconds > 3600))
        return fputs("usage: bot [SECONDS]\n", stderr), 2;
    write_query(sample); /* To learn how many rows take that long on this machine. */
    call_sqlite(nullptr, nullptr);
    write_query(sample * seconds * 1000 / ((int)aw_ms_since(began_ns) + 1));

    int rc = aw_run(run, nullptr);
    free(sql);
    return rc != AW_OK;
}
