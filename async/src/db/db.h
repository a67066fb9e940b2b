/* What the files of the database layer share. */
#pragma once

#include <aw/db_driver.h>

struct aw_db {
    const aw_db_driver *driver;
    void *source;
    aw_db_options options;

    aw_semaphore slots; /* A permit for each connection that may still be lent. */
    void **idle;        /* A stack, so that the warmest is used first. */
    size_t idle_count;

    size_t users;     /* Calls under way, and transactions between their calls. */
    size_t held_back; /* Calls that wait for a reopening to be over. */
    size_t unclosed_txns;
    bool reopening, closed;
    aw_cond changed; /* For whoever waits on the members above. */
};

/* pool.c. A user enters, and may then hold one connection in `*conn`, which starts as null. */
int aw__db_enter(aw_db *db, aw_error *err);

/* Takes a connection and runs `request` on it. */
int aw__db_start(aw_db *db, void **conn, const aw_db_request *request, aw_error *err);

/* Rolls back what is open, and gives the connection back. Not cancellable. */
void aw__db_leave(aw_db *db, void **conn);

/* call.c. Runs `request` within the timeout. `*conn` is the connection of the open transaction, or
 * null, both before and after; a failure ends the transaction. */
int aw__db_call(aw_db *db, void **conn, aw_db_request request, aw_error *err);
