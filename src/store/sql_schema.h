/* The tables and indexes that every store has. They are written in SQLite's words for types. */
#pragma once

#include <aw/task.h>

/* The format that this program reads and writes. An empty store has format 0. */
enum { AKIS_SQL_FORMAT = 1 };

/* The statements that lead to format 1, ended by null. */
extern const char *const akis_sql_first_format[];

/* Fails unless a store of that format can be used, or brought up to date. */
int akis_sql_check_format(int64_t format, aw_error *err);
