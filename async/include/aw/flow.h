/* Common shapes of concurrent work. All suspend and are cancellable, and when they return, none of
 * what they started is still running. */
#pragma once

#include <aw/task.h>

typedef int (*aw_item_fn)(size_t index, void *arg, aw_error *err);

/* Calls `fn` in a task for each index below `count`, in order, with at most `limit` under way.
 * Results go where `fn` puts them. The first failure cancels the rest, and is returned. */
int aw_concurrent_map(size_t count, size_t limit, aw_item_fn fn, void *arg, aw_error *err);

/* Calls of which only the newest counts. Ready when zeroed; it must outlive them. */
typedef struct aw_latest {
    aw_scope *current;
} aw_latest;

/* Cancels the older call on `latest`, and calls `fn`. If a newer call has come by the time that
 * `fn` returns, the result is AW_CANCELED whatever `fn` said: drop what it made. */
int aw_latest_run(aw_latest *latest, aw_task_fn fn, void *arg);

/* Returns AW_OK after `quiet_ms`, or AW_CANCELED as soon as there is a newer call on `latest`. */
int aw_debounce(aw_latest *latest, int64_t quiet_ms);
