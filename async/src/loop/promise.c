#include "internal.h"

#include <stdio.h>

struct aw_promise {
    size_t references;
    const char *place;
    bool settled, handled;
    void *value;
    void (*release)(void *value);
    aw_promise *lender; /* The promise that owns `value`, when this one follows it. */
    aw_error *reason;   /* NULL unless rejected. */
    aw_cond waiters;
    aw_list reactions;
};

/* Settles `result` from `source`, through the handler that fits if there is one. */
struct reaction {
    aw_job job;
    aw_promise *source, *result;
    aw_promise *(*on_value)(void *value, void *arg);
    aw_promise *(*on_reason)(const aw_error *reason, void *arg);
    void (*on_either)(void *arg);
    void *arg;
};

aw_promise *aw_promise_new_at(const char *place)
{
    aw_promise *promise = aw_alloc(sizeof *promise);
    promise->references = 1;
    promise->place = place;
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

static void report_unhandled(const aw_promise *promise)
{
    aw_loop *loop = aw_loop_current();
    if (loop->on_rejection)
        loop->on_rejection(promise->reason, promise->place, loop->on_rejection_arg);
    else
        fprintf(stderr, "unhandled rejection (%s): %s\n", promise->place, promise->reason->message);
}

void aw_promise_unref(aw_promise *promise)
{
    if (!promise || --promise->references)
        return;
    if (promise->reason && !promise->handled)
        report_unhandled(promise);
    if (promise->release)
        promise->release(promise->value);
    /* Nobody is left who could settle it, so these can never run. */
    for (aw_link *link; (link = aw_list_shift(&promise->reactions));) {
        struct reaction *reaction = AW_CONTAINER(link, struct reaction, job.link);
        aw_promise_unref(reaction->result);
        free(reaction);
    }
    aw_promise_unref(promise->lender);
    free(promise->reason);
    free(promise);
}

static void schedule_reactions(aw_promise *promise)
{
    for (aw_link *link; (link = aw_list_shift(&promise->reactions));) {
        struct reaction *reaction = AW_CONTAINER(link, struct reaction, job.link);
        reaction->source = aw_promise_ref(promise);
        aw_microtask(&reaction->job);
    }
}

static void settle(aw_promise *promise)
{
    if (promise->settled)
        aw_panic("the promise made at %s was settled twice", promise->place);
    promise->settled = true;
    aw_cond_broadcast(&promise->waiters);
    schedule_reactions(promise);
}

void aw_promise_resolve(aw_promise *promise, void *value, void (*release)(void *value))
{
    settle(promise);
    promise->value = value;
    promise->release = release;
}

void aw_promise_reject(aw_promise *promise, const aw_error *reason)
{
    settle(promise);
    promise->reason = aw_alloc(sizeof *reason);
    *promise->reason = *reason;
}

int aw_await(aw_promise *promise, void **value, aw_error *err)
{
    promise->handled = true;
    aw_promise_ref(promise);
    int rc = promise->settled ? aw_canceled() : aw_cond_wait(&promise->waiters, AW_FOREVER);
    if (rc != AW_OK)
        aw_error_set(err, rc, "%s", aw_status_text(rc));
    else if (promise->reason)
        rc = aw_fail(err, promise->reason->status, "%s", promise->reason->message);
    else if (value)
        *value = promise->value;
    aw_promise_unref(promise);
    return rc;
}

static void react(aw_job *job);

/* Takes over the reference in `wanted.result`. */
static void subscribe(aw_promise *promise, struct reaction wanted)
{
    struct reaction *reaction = aw_alloc(sizeof *reaction);
    *reaction = wanted;
    reaction->job.run = react;
    promise->handled = true;
    aw_list_append(&promise->reactions, &reaction->job.link);
    if (promise->settled)
        schedule_reactions(promise);
}

static void copy_outcome(aw_promise *result, aw_promise *source)
{
    if (source->reason) {
        aw_promise_reject(result, source->reason);
        return;
    }
    result->lender = aw_promise_ref(source->lender ?: source);
    aw_promise_resolve(result, source->value, NULL);
}

static void react(aw_job *job)
{
    struct reaction *reaction = AW_CONTAINER(job, struct reaction, job);
    aw_promise *source = reaction->source, *result = reaction->result, *next = NULL;

    if (reaction->on_either)
        reaction->on_either(reaction->arg);
    bool handled = source->reason ? reaction->on_reason != NULL : reaction->on_value != NULL;
    if (handled)
        next = source->reason ? reaction->on_reason(source->reason, reaction->arg)
                              : reaction->on_value(source->value, reaction->arg);
    if (next) {
        subscribe(next, (struct reaction){.result = result});
        result = NULL;
    } else if (handled) {
        aw_promise_resolve(result, NULL, NULL);
    } else {
        copy_outcome(result, source);
    }
    aw_promise_unref(next);
    aw_promise_unref(result);
    aw_promise_unref(source); // NOLINT(clang-analyzer-unix.Malloc): it cannot follow the counts.
    free(reaction);
}

static aw_promise *derive(aw_promise *promise, struct reaction wanted)
{
    aw_promise *result = aw_promise_new_at(promise->place);
    wanted.result = aw_promise_ref(result);
    subscribe(promise, wanted);
    return result;
}

aw_promise *aw_then(aw_promise *promise, aw_promise *(*fn)(void *value, void *arg), void *arg)
{
    return derive(promise, (struct reaction){.on_value = fn, .arg = arg});
}

aw_promise *aw_catch(aw_promise *promise, aw_promise *(*fn)(const aw_error *reason, void *arg),
                     void *arg)
{
    return derive(promise, (struct reaction){.on_reason = fn, .arg = arg});
}

aw_promise *aw_finally(aw_promise *promise, void (*fn)(void *arg), void *arg)
{
    return derive(promise, (struct reaction){.on_either = fn, .arg = arg});
}
