/* The values that a domain's instances share, as the state store and cache-aside tasks keep them.
 */
#pragma once

#include "store/store.h"
#include "tasks/task.h"

int akis_check_shared_key(akis_value *key, aw_error *err);

/* Writes `value`, which may be null, under the key of `kept` for the request's ttlInSeconds, and
 * sets the etag of `kept`. `expected` is as for the store's put_value. Suspends. */
int akis_put_shared_value(const akis_task_call *call, akis_value *value, size_t about_bytes,
                          const akis_id *expected, akis_kept *kept, aw_error *err);
