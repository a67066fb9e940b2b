/* Reaching a loop from other threads. */
#pragma once

#include <aw/promise.h>

typedef struct aw_remote aw_remote;
typedef struct aw_callback aw_callback;

/* A handle on the current loop for any thread to use. The loop runs at least until it is closed. */
aw_remote *aw_remote_open();

/* Any thread. Frees it; the jobs posted so far still run. */
void aw_remote_close(aw_remote *remote);

/* Any thread. Runs `job` on the loop, soon, outside any task. */
void aw_remote_post(aw_remote *remote, aw_job *job);

/* Runs `fn` as a task of the loop, and blocks this thread until it has returned. Gives its result,
 * AW_FULL if there is no stack for it, or AW_DEADLOCK at once on the thread of any loop. */
int aw_remote_call(aw_remote *remote, aw_task_fn fn, void *arg);

/* A promise, to be released by the caller, for work that ends in an error-first callback:
 *
 *     aw_callback *callback;
 *     aw_promise *promise = aw_promisify(free, &callback);
 *     look_up(name, aw_call_back, callback);
 *
 * `release` (or null) is for the value. The loop runs at least until the call back. Cancelling the
 * promise does nothing unless aw_promise_on_cancel says how. */
#define aw_promisify(release, callback) aw_promisify_at(AW_HERE, release, callback)
aw_promise *aw_promisify_at(const char *place, void (*release)(void *value),
                            aw_callback **callback);

/* Any thread, exactly once. Rejects with a copy of `err` unless that is null or AW_OK, and else
 * fulfils with `value`. Only then does the promise own `value`. */
void aw_call_back(const aw_error *err, void *value, void *callback);
