#include "promise.h"

#include <stdio.h>

/* Reuse would hide a use after release from AddressSanitizer. */
#ifdef __SANITIZE_ADDRESS__
enum { KEEPS_SPARES = false };
#else
enum { KEEPS_SPARES = true };
#endif

/* An observer that is a suspended task. */
typedef struct {
    aw_job job; /* With no `run`. */
    aw_task *task;
} awaiter;

aw_promise *aw_promise_new_at(const char *place)
{
    aw_loop *loop = aw__thread.loop;
    aw_promise *promise = loop && loop->spare_promise_count
                              ? loop->spare_promises[--loop->spare_promise_count]
                              : aw_realloc(nullptr, sizeof *promise);
    *promise = AW__PROMISE(place);
    promise->plain = true;
    return promise;
}

aw_promise *aw_promise_ref(aw_promise *promise)
{
    promise->references++;
    return promise;
}

void aw_on_unhandled_rejection(aw_loop *loop, aw_rejection_hook hook, void *arg)
{
    loop->on_rejection = hook;
    loop->on_rejection_arg = arg;
}

static void report_unhandled(const aw_error *reason, const char *place)
{
    const aw_loop *loop = aw__thread.loop;
    if (loop && loop->on_rejection)
        loop->on_rejection(reason, place, loop->on_rejection_arg);
    else
        fprintf(stderr, "unhandled rejection (%s): %s\n", place, reason->message);
}

static void destroy(aw_promise *promise)
{
    if (promise->state == AW__REJECTED && !promise->handled)
        report_unhandled(promise->data, promise->place);
    if (promise->state == AW__PENDING)
        aw__abandon_reactions(&promise->observers);
    else if (promise->fn)
        promise->fn(promise->data);

    aw_loop *loop = aw__thread.loop;
    if (loop && KEEPS_SPARES && promise->plain &&
        loop->spare_promise_count < AW_COUNT(loop->spare_promises))
        loop->spare_promises[loop->spare_promise_count++] = promise;
    else
        free(promise);
}

void aw_promise_unref(aw_promise *promise)
{
    if (!promise)
        return;
    if (promise->timed && promise->references == 2 && !promise->observers.first)
        aw_promise_cancel(promise);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the caller's reference outlasts the cancel.
    if (--promise->references == 0)
        destroy(promise);
}

void aw_promise_unref_all(aw_promise *const *promises, size_t count)
{
    for (size_t i = 0; i < count; i++)
        aw_promise_unref(promises[i]);
}

static void notify(aw_promise *promise, aw_job *job)
{
    if (!job->run) {
        aw__resume(AW_CONTAINER(job, awaiter, job)->task, AW_OK);
        return;
    }
    aw_promise_ref(promise); /* The job gives this one up. */
    aw_microtask(job);
}

static inline void settle(aw_promise *promise, aw_promise_state state, void (*release)(void *data),
                          void *data)
{
    if (promise->state != AW__PENDING || promise->timed)
        aw_panic("the promise made at %s was settled twice", promise->place);
    promise->state = state;
    promise->fn = release;
    promise->data = data;
    for (aw_link *link; (link = aw_list_shift(&promise->observers));)
        notify(promise, AW_CONTAINER(link, aw_job, link));
}

void aw_promise_resolve(aw_promise *promise, void *value, void (*release)(void *value))
{
    settle(promise, AW__FULFILLED, release, value);
}

void aw_promise_reject(aw_promise *promise, const aw_error *reason)
{
    if (!reason || reason->status == AW_OK)
        aw_panic("the promise made at %s was rejected with no failure", promise->place);
    aw_error *copy = aw_realloc(nullptr, sizeof *copy);
    settle(promise, AW__REJECTED, free, memcpy(copy, reason, sizeof *copy));
}

static void release_owner(void *owner)
{
    aw_promise_unref(owner);
}

void aw__promise_follow(aw_promise *promise, aw_promise *source)
{
    if (source->state == AW__REJECTED) {
        aw_promise_reject(promise, source->data);
        promise->place = source->place;
    } else {
        settle(promise, AW__FOLLOWING, release_owner,
               aw_promise_ref(source->state == AW__FOLLOWING ? source->data : source));
    }
}

bool aw_promise_is_pending(const aw_promise *promise)
{
    return promise->state == AW__PENDING;
}

void *aw_promise_value(const aw_promise *promise)
{
    if (promise->state == AW__FOLLOWING)
        promise = promise->data;
    return promise->state == AW__FULFILLED ? promise->data : nullptr;
}

const aw_error *aw_promise_reason(aw_promise *promise)
{
    promise->handled |= promise->state == AW__REJECTED;
    return promise->state == AW__REJECTED ? promise->data : nullptr;
}

static void end_timer(aw_promise *promise, int status)
{
    static const aw_error canceled = {AW_CANCELED, "cancelled"};
    aw_timer_stop(&promise->timer);
    aw__loop()->holds--;
    promise->timed = false;
    if (status == AW_OK)
        aw_promise_resolve(promise, nullptr, nullptr);
    else
        aw_promise_reject(promise, &canceled);
    aw_promise_unref(promise);
}

void aw_promise_on_cancel(aw_promise *promise, void (*fn)(void *arg), void *arg)
{
    if (promise->state == AW__PENDING && !promise->timed) {
        promise->fn = fn;
        promise->data = arg;
    }
}

void aw_promise_cancel(aw_promise *promise)
{
    promise->handled = true;
    if (promise->timed) {
        end_timer(promise, AW_CANCELED);
    } else if (promise->state == AW__PENDING && promise->fn) {
        void (*cancel)(void *arg) = promise->fn;
        promise->fn = nullptr;
        cancel(promise->data);
    }
}

void aw__observe(aw_promise *promise, aw_job *job)
{
    promise->handled = true;
    if (promise->state == AW__PENDING)
        aw_list_append(&promise->observers, &job->link);
    else
        notify(promise, job);
}

void aw__unobserve(aw_promise *promise, aw_job *job)
{
    bool notified = promise->state != AW__PENDING;
    aw_list_remove(notified ? &aw__loop()->microtasks : &promise->observers, &job->link);
    promise->references -= notified;
}

static inline int await_settling(aw_promise *promise, aw_task *task)
{
    awaiter self = {.task = task};
    aw__observe(promise, &self.job);
    int rc = aw__suspend(task, true, "a promise", promise->place);
    if (promise->state == AW__PENDING)
        aw__unobserve(promise, &self.job);
    if (rc != AW_OK && promise->references == 2 && !promise->observers.first)
        aw__give_up(promise); /* The other reference is the combination's own. */
    return rc;
}

/* Gives up a reference. */
static inline int await(aw_promise *promise, void **value, aw_error *err)
{
    aw_task *task = aw__task();
    promise->handled = true;
    int rc = promise->state == AW__PENDING ? await_settling(promise, task) : aw__task_status(task);
    const aw_error *reason = aw_promise_reason(promise);
    if (rc != AW_OK)
        aw_error_set(err, rc, "%s", aw_status_text(rc));
    else if (reason)
        rc = aw_fail(err, reason->status, "%s", reason->message);
    else if (value)
        *value = aw_promise_value(promise);
    aw_promise_unref(promise);
    return rc;
}

int aw_await(aw_promise *promise, void **value, aw_error *err)
{
    return await(aw_promise_ref(promise), value, err);
}

int aw_join(aw_promise *promise, aw_error *err)
{
    return await(promise, nullptr, err);
}

static void fire(aw_timer *timer)
{
    end_timer(AW_CONTAINER(timer, aw_promise, timer), AW_OK);
}

aw_promise *aw_after(int64_t delay_ms)
{
    aw_promise *promise = aw_promise_new_at("aw_after");
    promise->timed = true;
    aw_timer_start(&promise->timer, delay_ms, fire);
    aw__loop()->holds++;
    return aw_promise_ref(promise);
}
