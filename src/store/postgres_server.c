#include "store/postgres_server.h"

#include "base/log.h"

enum { OLDEST_VERSION = 15 };

/* A statement is planned once, perhaps while its tables are empty, so the planner must be kept from
 * reading whole tables. That makes some plans look costly enough to compile, which they are not.
 * The default compression is several times slower than lz4, and a batch waits for it. A setting
 * that the server does not have is left out.
 *
 * During a failover the address may lead to a standby for a while, and no connection must stay
 * there. The keepalives free the sessions of a node that has vanished. */
const char akis_postgres_setup[] =
    "DO $$ BEGIN IF pg_is_in_recovery() THEN"
    " RAISE 'the server is a read-only standby; name its primary'; END IF;"
    " PERFORM set_config(name, value, false) FROM (VALUES"
    " ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'),"
    " ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),"
    " ('default_transaction_isolation', 'read committed'), ('standard_conforming_strings', 'on'),"
    " ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),"
    " ('idle_session_timeout', '0'), ('plan_cache_mode', 'force_generic_plan'),"
    " ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('jit', 'off'),"
    " ('default_statistics_target', '10'),"
    " ('default_toast_compression', (SELECT 'lz4' FROM pg_settings"
    " WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)))"
    ") AS wanted (name, value) WHERE value IS NOT NULL AND current_setting(name, true) IS NOT NULL;"
    " END $$";

enum { VERSION, ENCODING, IS_READ_ONLY, HAS_SCHEMA, SYNCS };

static int judge(const aw_value *facts, aw_error *err)
{
    if (facts[VERSION].integer < OLDEST_VERSION)
        return aw_fail(err, AW_INVALID, "the server is PostgreSQL %d, and Akis needs %d or later",
                       (int)facts[VERSION].integer, OLDEST_VERSION);
    if (!aw_str_is(facts[ENCODING].bytes, "UTF8"))
        return aw_fail(err, AW_INVALID, "the database has the encoding %s, and Akis needs UTF8",
                       facts[ENCODING].bytes.data);
    if (facts[IS_READ_ONLY].integer)
        return aw_fail(err, AW_INVALID, "it is read-only: default_transaction_read_only is on");
    if (!facts[HAS_SCHEMA].integer)
        return aw_fail(err, AW_INVALID, "the search_path names no schema that the role may use");
    if (!facts[SYNCS].integer)
        akis_log("warning", "PostgreSQL has fsync off, so a power cut can lose accepted work");
    return AW_OK;
}

int akis_postgres_check_server(aw_db *db, aw_error *err)
{
    aw_rows rows;
    int rc = aw_db_query(db,
                         "SELECT current_setting('server_version_num')::int / 10000,"
                         " current_setting('server_encoding'),"
                         " current_setting('default_transaction_read_only')::boolean,"
                         " current_schema() IS NOT NULL, current_setting('fsync')::boolean",
                         AW_NO_PARAMS, &rows, err);
    if (rc != AW_OK)
        return rc;
    rc = judge(aw_row(&rows, 0), err);
    aw_rows_free(&rows);
    return rc;
}
