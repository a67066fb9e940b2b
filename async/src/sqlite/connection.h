/* One SQLite connection. Every function here blocks, and is for one thread at a time. */
#pragma once

#include <aw/db_driver.h>
#include <aw/map.h>
#include <aw/offload.h>

#include <sqlite3.h>

/* Closed when zeroed. */
typedef struct aw__sqlite_conn {
    sqlite3 *handle;
    aw_map prepared;
    sqlite3_stmt *pin;
    const aw_cancel *cancel; /* null while nothing may be stopped. */
    bool committing;
} aw__sqlite_conn;

/* What every connection to one database is made from. */
typedef struct aw__sqlite_source {
    char *path;
    const aw_db_function *functions;
} aw__sqlite_source;

/* Does nothing if it is open. */
int aw__sqlite_connect(aw__sqlite_conn *conn, const aw__sqlite_source *source, bool writes,
                       const aw_cancel *cancel, aw_error *err);
void aw__sqlite_disconnect(aw__sqlite_conn *conn);

int aw__sqlite_run(aw__sqlite_conn *conn, const aw_db_request *request, const aw_cancel *cancel,
                   aw_error *err);

/* functions.c. A value's bytes are borrowed. The second gives SQLite's status. */
aw_value aw__sqlite_value(sqlite3_value *value);
int aw__sqlite_add_functions(aw__sqlite_conn *conn, const aw_db_function *functions);

/* Between these two, all reads share the snapshot, and the file lock, that the first one takes. */
bool aw__sqlite_pin(aw__sqlite_conn *conn, const aw_cancel *cancel);
void aw__sqlite_unpin(aw__sqlite_conn *conn);
