#pragma once

#include "trip.h"

/* Runs a batch with its guards. `*outdated` is as in a trip. Suspends; cancellable. */
int aw__pg_run_batch(aw__pg_conn *conn, const aw_db_request *request, bool *outdated,
                     aw_error *err);
