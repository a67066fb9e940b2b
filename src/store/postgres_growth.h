/* A plan that suits a table of a few rows may go through all of some index, and it is kept until
 * the table is next analysed. Autovacuum can take a minute to get there, by when a busy table has
 * half a million rows. So each node analyses a small table as soon as that has grown. */
#pragma once

/* A task, whose argument is the aw_db. It runs until it is cancelled. */
int akis_postgres_watch_growth(void *db);
