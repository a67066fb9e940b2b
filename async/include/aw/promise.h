/* Promises: pending, then fulfilled or rejected, once. They are counted and hold no stack.
 *
 * A function that returns a promise gives the caller one reference, and one that takes a promise
 * only borrows it, except for aw_join. */
#pragma once

#include <aw/task.h>

typedef struct aw_promise aw_promise;

#define AW_QUOTE_(text) #text
#define AW_QUOTE(text) AW_QUOTE_(text)
#define AW_HERE __FILE__ ":" AW_QUOTE(__LINE__)

/* A pending promise. It remembers the place where it was made, which must outlive it and the
 * promises that are made from it. */
#define aw_promise_new() aw_promise_new_at(AW_HERE)
aw_promise *aw_promise_new_at(const char *place);

aw_promise *aw_promise_ref(aw_promise *promise);
void aw_promise_unref(aw_promise *promise);
void aw_promise_unref_all(aw_promise *const *promises, size_t count);

/* Settling twice aborts. The promise owns `value`, and gives it to `release` (if not null) with its
 * last reference. `reason` is copied. */
void aw_promise_resolve(aw_promise *promise, void *value, void (*release)(void *value));
void aw_promise_reject(aw_promise *promise, const aw_error *reason);

/* Rejects with a status and a printf message. */
#define aw_promise_fail(promise, status, ...)                                                      \
    do {                                                                                           \
        aw_error aw_reason_;                                                                       \
        aw_error_set(&aw_reason_, status, __VA_ARGS__);                                            \
        aw_promise_reject(promise, &aw_reason_);                                                   \
    } while (0)

/* The last two are borrowed from the promise, and null unless it was settled that way. */
bool aw_promise_is_pending(const aw_promise *promise);
void *aw_promise_value(const aw_promise *promise);
const aw_error *aw_promise_reason(aw_promise *promise);

/* Asks the work behind a pending promise to stop. That work still settles it, as a rule with
 * AW_CANCELED, and the rejection counts as handled. */
void aw_promise_cancel(aw_promise *promise);

/* For the maker of a promise: `fn` is called at most once, by a cancel while it is pending. */
void aw_promise_on_cancel(aw_promise *promise, void (*fn)(void *arg), void *arg);

/* aw_spawn with a promise, which is fulfilled with `arg`, or rejected with the failure of `fn`
 * (AW_FULL if there is no stack). `name` is also its place. Cancelling it cancels the task. */
typedef int (*aw_async_fn)(void *arg, aw_error *err);
aw_promise *aw_async(aw_scope *scope, const char *name, aw_async_fn fn, void *arg);

/* Fulfilled after `delay_ms`. The timer keeps the loop running, and stops when the promise is
 * cancelled, or released with no reaction on it. */
aw_promise *aw_after(int64_t delay_ms);

/* Suspends unless the promise is settled. Cancellable, which leaves the promise as it is.
 * `*value` (if asked for) is borrowed from the promise. A rejection returns its status. */
int aw_await(aw_promise *promise, void **value, aw_error *err);

/* Awaits the promise and releases it, whatever the outcome. If the wait is cancelled, a combination
 * that nobody else wants is given up, and all its promises are losers. */
int aw_join(aw_promise *promise, aw_error *err);

/* Reactions run as microtasks, and must not suspend. The new promise follows the one that the
 * handler returns (and gives up), or is fulfilled with null when the handler returns null. With no
 * handler for the outcome, and after aw_finally, it follows `promise`. Cancelling it cancels the
 * promise that it waits for. */
aw_promise *aw_then(aw_promise *promise, aw_promise *(*fn)(void *value, void *arg), void *arg);
aw_promise *aw_catch(aw_promise *promise, aw_promise *(*fn)(const aw_error *reason, void *arg),
                     void *arg);
aw_promise *aw_finally(aw_promise *promise, void (*fn)(void *arg), void *arg);

/* What becomes of the promises that are still pending when a combination is decided. Cancelled
 * tasks end a little later; closing their scope waits for that. Cancelling a combination cancels
 * all of its promises. */
typedef enum aw_losers { AW_CANCEL_LOSERS, AW_KEEP_LOSERS } aw_losers;

/* Fulfilled with a `void *` array of the values, in order, or rejected with the first rejection. */
aw_promise *aw_all(aw_promise *const *promises, size_t count, aw_losers losers);

/* Fulfilled with the same array once all are settled. Ask each for its aw_promise_reason. */
aw_promise *aw_all_settled(aw_promise *const *promises, size_t count);

/* Follows the first to be settled. With none to follow, it is rejected with AW_INVALID. */
aw_promise *aw_race(aw_promise *const *promises, size_t count, aw_losers losers);

/* Follows the first to be fulfilled. Else AW_ALL_FAILED, with the reasons in its message. */
aw_promise *aw_any(aw_promise *const *promises, size_t count, aw_losers losers);

/* Called when a rejected promise goes away without having been awaited, reacted to or asked for its
 * reason. `place` is that of the promise where the rejection began. The default prints to stderr.
 */
typedef void (*aw_rejection_hook)(const aw_error *reason, const char *place, void *arg);
void aw_on_unhandled_rejection(aw_loop *loop, aw_rejection_hook hook, void *arg);
