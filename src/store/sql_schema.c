#include "store/sql_schema.h"

#include "store/sql.h"

#include <inttypes.h>

/* Large columns come last, because SQLite reads a row from its start. The indexes on keys and
 * times are partial, so an instance that has neither costs them nothing.
 *
 * In a cluster, `owner` is the node that runs an instance's work, and `orphaned` is 1 from the
 * crash of that node until the next commit. Otherwise both are null. */
const char *const akis_sql_first_format[] = {
    "CREATE TABLE meta (running INTEGER NOT NULL, commits INTEGER NOT NULL)",
    "INSERT INTO meta VALUES (0, 0)",
    "CREATE TABLE components (number INTEGER PRIMARY KEY, component TEXT NOT NULL)",
    "CREATE TABLE definitions (revision BLOB PRIMARY KEY, domain TEXT NOT NULL,"
    " flow TEXT NOT NULL, bundle TEXT NOT NULL)",
    "CREATE TABLE instances (id BLOB PRIMARY KEY, domain TEXT NOT NULL, flow TEXT NOT NULL,"
    " definition BLOB NOT NULL, key TEXT, state TEXT NOT NULL, status TEXT NOT NULL,"
    " revision INTEGER NOT NULL, created_at INTEGER NOT NULL, modified_at INTEGER NOT NULL,"
    " queued_at INTEGER, due_at INTEGER, completed_at INTEGER, type TEXT NOT NULL, parent BLOB,"
    " branch BLOB, borrows_key INTEGER NOT NULL, keeps_key INTEGER NOT NULL, stage TEXT,"
    " effective_state TEXT NOT NULL,"
    " effective_status TEXT NOT NULL, effective_type INTEGER NOT NULL,"
    " effective_subtype INTEGER NOT NULL, owner INTEGER, orphaned INTEGER,"
    " details TEXT NOT NULL, work TEXT, data TEXT)",
    "CREATE TABLE documents (instance BLOB PRIMARY KEY, data TEXT NOT NULL)",
    "CREATE UNIQUE INDEX keys ON instances (domain, flow, key, " AKIS_SQL_KEY_RANK ")"
    " WHERE key IS NOT NULL",
    "CREATE INDEX children ON instances (parent, id) WHERE parent IS NOT NULL",
    "CREATE INDEX queued ON instances (queued_at, id) WHERE queued_at IS NOT NULL",
    "CREATE INDEX due ON instances (due_at, id) WHERE due_at IS NOT NULL",
    "CREATE INDEX standings ON instances (domain, flow, status, state, type, effective_status,"
    " effective_state, effective_type, effective_subtype, created_at, id)",
    "CREATE TABLE fields (number INTEGER PRIMARY KEY, domain TEXT NOT NULL, flow TEXT NOT NULL,"
    " path BLOB, filled_to INTEGER, turn INTEGER NOT NULL, votes INTEGER NOT NULL)",
    "CREATE INDEX workflow_fields ON fields (domain, flow)",
    "CREATE TABLE field_values (instance BLOB NOT NULL, field INTEGER NOT NULL,"
    " created_at INTEGER NOT NULL, value BLOB NOT NULL, PRIMARY KEY (instance, field))"
    " WITHOUT ROWID",
    "CREATE INDEX by_value ON field_values (field, value, created_at, instance)",
    "CREATE TABLE history (instance BLOB NOT NULL, revision INTEGER NOT NULL,"
    " events TEXT NOT NULL, PRIMARY KEY (instance, revision))",
    "CREATE TABLE journal (number INTEGER PRIMARY KEY, instance BLOB NOT NULL,"
    " entry TEXT NOT NULL)",
    "CREATE INDEX journals ON journal (instance, number)",
    "CREATE TABLE incidents (instance BLOB NOT NULL, number INTEGER NOT NULL,"
    " resolved_at INTEGER, incident TEXT NOT NULL, PRIMARY KEY (instance, number))",
    "CREATE TABLE outbox (number INTEGER PRIMARY KEY, target BLOB NOT NULL,"
    " letter TEXT NOT NULL)",
    "CREATE INDEX addressees ON outbox (target, number)",
    "CREATE TABLE leases (name TEXT PRIMARY KEY, owner BLOB NOT NULL,"
    " expires_at INTEGER NOT NULL)",
    "CREATE INDEX lease_owners ON leases (owner)",
    "CREATE INDEX lease_expiry ON leases (expires_at)",
    "CREATE TABLE kept (domain TEXT NOT NULL, key TEXT NOT NULL, etag BLOB NOT NULL,"
    " expires_at INTEGER, value TEXT NOT NULL, PRIMARY KEY (domain, key))",
    "CREATE INDEX kept_expiry ON kept (expires_at) WHERE expires_at IS NOT NULL",
    "CREATE TABLE inbox (instance BLOB NOT NULL, number INTEGER NOT NULL,"
    " message TEXT NOT NULL, PRIMARY KEY (instance, number))",
    "CREATE TABLE receipts (key BLOB PRIMARY KEY, request BLOB NOT NULL, instance BLOB NOT NULL,"
    " expires_at INTEGER NOT NULL, execution INTEGER NOT NULL, outcome TEXT)",
    "CREATE INDEX expiry ON receipts (expires_at)",
    "CREATE TABLE events (number INTEGER PRIMARY KEY AUTOINCREMENT, status TEXT NOT NULL,"
    " domain TEXT NOT NULL, flow TEXT NOT NULL, transition TEXT, instance BLOB, key TEXT, id TEXT,"
    " digest BLOB, fingerprint BLOB, reason TEXT, received_at INTEGER NOT NULL, due_at INTEGER,"
    " ended_at INTEGER, expires_at INTEGER, size INTEGER NOT NULL, message TEXT)",
    "CREATE INDEX workflow_events ON events (domain, flow, number)",
    "CREATE INDEX event_statuses ON events (domain, flow, status, number)",
    "CREATE INDEX event_keys ON events (domain, flow, key, status) WHERE key IS NOT NULL",
    "CREATE INDEX event_instances ON events (instance, status) WHERE instance IS NOT NULL",
    "CREATE INDEX event_digests ON events (digest) WHERE digest IS NOT NULL",
    "CREATE INDEX events_due ON events (due_at) WHERE due_at IS NOT NULL",
    "CREATE INDEX event_expiry ON events (expires_at) WHERE expires_at IS NOT NULL",
    "CREATE TABLE event_totals (domain TEXT NOT NULL, flow TEXT NOT NULL, count INTEGER NOT NULL,"
    " bytes INTEGER NOT NULL, PRIMARY KEY (domain, flow))",
    nullptr,
};

int akis_sql_check_format(int64_t format, aw_error *err)
{
    if (format >= 0 && format <= AKIS_SQL_FORMAT)
        return AW_OK;
    return aw_fail(err, AW_INVALID,
                   "it has format version %" PRId64 ", from a newer Akis; this one reads up to %d",
                   format, AKIS_SQL_FORMAT);
}
