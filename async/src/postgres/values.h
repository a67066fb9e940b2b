/* Between libaw's values and PostgreSQL's. Bytes are sent as they are, and all else as text. */
#pragma once

#include <aw/db_driver.h>

#include <libpq-fe.h>

typedef struct aw__pg_params {
    const char **values;
    int *sizes, *formats;
} aw__pg_params;

/* Refuses what the protocol cannot carry. */
int aw__pg_check_params(aw_params params, aw_error *err);

/* The result borrows from `params` and from `arena`. */
aw__pg_params aw__pg_encode(aw_params params, aw_arena *arena);

int64_t aw__pg_changed(PGresult *result);

/* Suspends now and then while it copies a large result, but always finishes. */
void aw__pg_decode(PGresult *result, aw_rows *rows);
