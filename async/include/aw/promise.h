/* Promises: pending, then fulfilled or rejected, once. They are counted and hold no stack. */
#pragma once

#include <aw/task.h>

#define AW_QUOTE_(text) #text
#define AW_QUOTE(text) AW_QUOTE_(text)

/* A pending promise with one reference. It remembers the place where it was made. */
#define aw_promise_new() aw_promise_new_at(__FILE__ ":" AW_QUOTE(__LINE__))
aw_promise *aw_promise_new_at(const char *place);

aw_promise *aw_promise_ref(aw_promise *promise);
void aw_promise_unref(aw_promise *promise);

/* The promise owns `value`, and gives it to `release` (if not NULL) with its last reference.
 * Settling twice aborts. */
void aw_promise_resolve(aw_promise *promise, void *value, void (*release)(void *value));
void aw_promise_reject(aw_promise *promise, const aw_error *reason);

/* Suspends until the promise is settled. Cancellable, which leaves the promise as it is.
 * `*value` (if asked for) is borrowed from the promise. A rejection returns its status. */
int aw_await(aw_promise *promise, void **value, aw_error *err);

/* Reactions run as microtasks. Each call returns a new promise, to be released by the caller. It
 * follows the promise that the handler returns (and gives up), or is fulfilled with NULL when the
 * handler returns NULL. With no handler for the outcome, and after aw_finally, it follows
 * `promise`. */
aw_promise *aw_then(aw_promise *promise, aw_promise *(*fn)(void *value, void *arg), void *arg);
aw_promise *aw_catch(aw_promise *promise, aw_promise *(*fn)(const aw_error *reason, void *arg),
                     void *arg);
aw_promise *aw_finally(aw_promise *promise, void (*fn)(void *arg), void *arg);

/* Called when a rejected promise goes away without having been awaited or reacted to. The default
 * prints to stderr. */
typedef void (*aw_rejection_hook)(const aw_error *reason, const char *place, void *arg);
void aw_on_unhandled_rejection(aw_loop *loop, aw_rejection_hook hook, void *arg);
