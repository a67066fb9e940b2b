/* The part of a node that runs in the database. These are functions because each statement in one
 * sees what was committed while the statement before it waited for a lock, with no round trip.
 *
 * A node's id is random and even. Each of its batches holds the advisory lock of that number, and
 * its keeper holds the next one, which is how their backends are found. */
#include "store/cluster/node.h"
#include "store/postgres_schema.h"

#define FUNCTION(head, settings, body)                                                             \
    "CREATE FUNCTION " head " LANGUAGE plpgsql " settings " AS $$ " body " $$"

/* The locks come and go faster than their statistics are gathered. */
#define BY_INDEX "SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off"

/* Under deadlock_timeout, so that it is never a batch that has to give way. */
#define IMPATIENT "SET lock_timeout = 900"

#define EXPIRY "clock_timestamp() + lease_ms * interval '1 ms'"
#define UNSYNCED "PERFORM set_config('synchronous_commit', 'off', true);"
#define CHANNEL "'akis_' || 'nodes'::regclass::oid"

/* Machines restored from one snapshot have the same name, but not the same address. */
#define AND_ADDRESS " || concat(' ', inet_client_addr())"

const char *const akis_node_schema[] = {
    /* A row for each lease that has not been ended. */
    "CREATE TABLE nodes (id bigint PRIMARY KEY, expires_at timestamptz NOT NULL, host text,"
    " process integer NOT NULL)",

    /* Apart from `nodes`, because a batch keeps this row locked. It outlives a lease that another
     * has ended, since the node may yet come to ask how its last batch went. */
    "CREATE TABLE epochs (node bigint PRIMARY KEY, epoch bigint NOT NULL, commits bigint NOT NULL,"
    " refused integer[], claimed bytea[])",

    /* The first in the queue holds the lock. */
    "CREATE TABLE locks (name bytea PRIMARY KEY, queue bigint[] NOT NULL)",

    "CREATE INDEX owners ON instances (owner) WHERE owner IS NOT NULL",

    "CREATE FUNCTION akis_holders(key bigint) RETURNS SETOF integer LANGUAGE sql AS $$"
    " SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1"
    " AND (classid::bigint << 32 | objid::bigint) = key AND pid <> pg_backend_pid()"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) $$",

    /* No timeout of PostgreSQL 15 ends a backend that waits for the rest of a pipeline. */
    FUNCTION("akis_evict(key bigint) RETURNS void", "",
             "BEGIN PERFORM pg_terminate_backend(pid) FROM akis_holders(key) AS pid; END"),

    FUNCTION("akis_join(me bigint, lease_ms bigint, host text, process integer,"
             " known_format bigint) RETURNS void",
             "",
             "BEGIN"
             " IF to_regclass('" AKIS_COPY_MARK "') IS NOT NULL THEN"
             "  RAISE 'a copy into it has not finished; wait for akis store copy, or run it again';"
             " END IF;"
             " IF (SELECT version FROM akis_format FOR SHARE) <> known_format THEN"
             "  RAISE 'a newer Akis has changed the format of the store';"
             " END IF;"
             " INSERT INTO nodes VALUES (me, " EXPIRY ", host" AND_ADDRESS ", process);"
             " INSERT INTO epochs VALUES (me, 0, 0);"
             " END"),

    FUNCTION("akis_listen(me bigint) RETURNS text", "",
             "BEGIN"
             " PERFORM pg_advisory_unlock_all();" /* That of an earlier lease. */
             " PERFORM akis_evict(me + 1), pg_advisory_lock_shared(me + 1);"
             " EXECUTE format('LISTEN %I', " CHANNEL ");"
             " RETURN " CHANNEL ";"
             " END"),

    /* Gives all nodes, or none if the lease has been ended. After a restart of the database the
     * others get the time to come back. */
    FUNCTION("akis_renew(me bigint, lease_ms bigint, here text)"
             " RETURNS TABLE (node bigint, has_expired boolean, local_process integer)",
             "",
             "BEGIN " UNSYNCED " UPDATE nodes SET expires_at = " EXPIRY " WHERE id = me;"
             " IF FOUND THEN RETURN QUERY SELECT id, greatest(expires_at,"
             "  pg_postmaster_start_time() + lease_ms * interval '1 ms') <= clock_timestamp(),"
             "  CASE host WHEN here" AND_ADDRESS " THEN process END FROM nodes;"
             " END IF;"
             " END"),

    /* The first statement of every batch. */
    FUNCTION("akis_begin(me bigint, my_epoch bigint, my_commits bigint, is_synced boolean,"
             " is_serial boolean) RETURNS void",
             "",
             "BEGIN"
             " PERFORM pg_advisory_xact_lock(me);"
             " UPDATE epochs SET commits = commits + 1, refused = NULL, claimed = NULL"
             "  WHERE node = me AND epoch = my_epoch AND commits = my_commits"
             "  AND EXISTS (SELECT FROM nodes WHERE id = me AND expires_at > clock_timestamp());"
             " IF NOT FOUND THEN"
             "  RAISE serialization_failure USING MESSAGE = 'the lease does not cover this batch';"
             " END IF;"
             " IF NOT is_synced THEN " UNSYNCED " END IF;"
             " IF is_serial THEN PERFORM pg_advisory_xact_lock('nodes'::regclass::integer, 0);"
             " END IF;"
             " END"),

    FUNCTION("akis_refuse(me bigint, tickets integer[]) RETURNS void", "",
             "BEGIN IF tickets IS NOT NULL THEN"
             " UPDATE epochs SET refused = refused || tickets WHERE node = me;"
             " END IF; END"),

    /* What a batch claimed is given back if the node never got the answer. */
    FUNCTION("akis_fence(me bigint, new_epoch bigint, my_commits bigint, lease_ms bigint,"
             " OUT lasts boolean, OUT stored_commits bigint, OUT tickets text)",
             IMPATIENT,
             "DECLARE unheard bytea[]; BEGIN"
             " UPDATE nodes SET expires_at = " EXPIRY " WHERE id = me;"
             " lasts := FOUND;"
             " PERFORM akis_evict(me) FROM epochs WHERE node = me AND epoch < new_epoch;"
             " PERFORM pg_advisory_xact_lock(me);"
             " UPDATE epochs SET epoch = new_epoch WHERE node = me AND epoch < new_epoch"
             "  RETURNING commits, array_to_string(refused, ' '), claimed"
             "  INTO stored_commits, tickets, unheard;"
             " IF stored_commits > my_commits THEN"
             "  UPDATE instances SET owner = NULL WHERE id = ANY (unheard) AND owner = me;"
             " END IF;"
             " END"),

    /* Joins and leaves queues. It comes last in a batch and goes in the order of the names, so it
     * is in no deadlock. Gives a row for each lock that is now held, or has passed to another. */
    FUNCTION("akis_turns(me bigint, names bytea, moves bytea)"
             " RETURNS TABLE (turn integer, last_revision bigint, last_arrival bigint)",
             BY_INDEX,
             "DECLARE its_name bytea; its_move text; holder bigint; BEGIN"
             " FOR its_name, turn, its_move IN SELECT substr(names, i * 16 + 1, 16), i,"
             "  chr(get_byte(moves, i))"
             "  FROM generate_series(0, length(names) / 16 - 1) AS i ORDER BY 1, 2"
             " LOOP"
             "  IF its_move = '-' THEN"
             "   DELETE FROM locks WHERE name = its_name AND queue = ARRAY[me];"
             "   CONTINUE WHEN FOUND;"
             "   UPDATE locks SET queue = array_remove(queue, me) WHERE name = its_name"
             "    RETURNING queue[1] INTO holder;"
             "   IF holder IS NULL THEN DELETE FROM locks WHERE name = its_name AND queue = '{}';"
             "   ELSE RETURN NEXT; END IF;"
             "  ELSE"
             "   INSERT INTO locks AS l VALUES (its_name, ARRAY[me]) ON CONFLICT (name) DO UPDATE"
             "    SET queue = CASE WHEN me = ANY (l.queue) THEN l.queue ELSE l.queue || me END"
             "    RETURNING queue[1] INTO holder;"
             "   CONTINUE WHEN holder <> me;"
             "   IF its_move = 'g' THEN"
             "    SELECT (SELECT revision FROM instances WHERE id = its_name),"
             "     (SELECT max(number) FROM inbox WHERE instance = its_name)"
             "     INTO last_revision, last_arrival;"
             "   END IF;"
             "   RETURN NEXT;"
             "  END IF;"
             " END LOOP; END"),

    /* Ends a lease that has 'expired', or whose process is 'gone', or whose node has 'left'. With
     * any other reason it ends the lease come what may, as a change of the format must. */
    FUNCTION(
        "akis_end(node_id bigint, reason text) RETURNS boolean", IMPATIENT,
        "BEGIN"
        " DELETE FROM nodes WHERE id = node_id AND CASE reason"
        "  WHEN 'expired' THEN expires_at <= clock_timestamp()"
        "  WHEN 'gone' THEN pg_try_advisory_xact_lock(node_id + 1) ELSE true END;"
        " IF reason <> 'left' THEN"
        "  IF NOT FOUND THEN RETURN false; END IF;"
        "  PERFORM akis_evict(node_id + 1);"
        " END IF;"
        " PERFORM akis_evict(node_id);"
        " PERFORM pg_advisory_xact_lock(node_id);"
        " UPDATE instances SET owner = NULL,"
        "  orphaned = CASE reason WHEN 'left' THEN orphaned ELSE 1 END WHERE owner = node_id;"
        " PERFORM akis_turns(node_id, names, moves) FROM (SELECT string_agg(name, '') AS names,"
        "  string_agg('-'::bytea, '') AS moves FROM locks WHERE node_id = ANY (queue)) AS its;"
        " DELETE FROM epochs WHERE node = node_id AND reason = 'left';"
        " PERFORM pg_notify(" CHANNEL ", CASE reason WHEN 'left' THEN '0 m' ELSE '0 c' END);"
        " RETURN true;"
        " END"),
    nullptr,
};
