/* then, catch and finally. A reaction holds no reference to the promise that it waits for, so a
 * chain that nobody can settle any more goes away. */
#include "promise.h"

typedef struct {
    aw_promise *(*on_value)(void *value, void *arg);
    aw_promise *(*on_reason)(const aw_error *reason, void *arg);
    void (*on_either)(void *arg);
    void *arg;
} handlers;

/* Settles `result` from `source`, through the handler that fits if there is one. */
typedef struct {
    aw_promise result;
    aw_promise *source;
    aw_job job;
    handlers with;
    bool canceled;
} reaction;

static void cancel_reaction(void *arg);

static reaction *reaction_of(const aw_promise *promise)
{
    return promise->fn == cancel_reaction ? promise->data : nullptr;
}

/* In a loop, since a chain may be longer than a stack is deep. */
static void cancel_reaction(void *arg)
{
    aw_promise *source = nullptr;
    for (reaction *r = arg; r && !r->canceled; r = source ? reaction_of(source) : nullptr) {
        r->canceled = true;
        source = r->source;
    }
    if (source && !reaction_of(source))
        aw_promise_cancel(source);
}

void aw__abandon_reactions(aw_list *reactions)
{
    for (aw_link *link; (link = aw_list_shift(reactions));) {
        reaction *r = AW_CONTAINER(link, reaction, job.link);
        r->source = nullptr;
        for (aw_link *next;
             r->result.references == 1 && (next = aw_list_shift(&r->result.observers));)
            aw_list_append(reactions, next);
        aw_promise_unref(&r->result);
    }
}

/* The handler returned `next`, with a reference. */
static void chain(reaction *r, aw_promise *next)
{
    if (next == &r->result)
        aw_panic("the promise made at %s was chained to itself", next->place);
    r->source = next;
    r->with = (handlers){};
    aw__observe(next, &r->job);
    if (r->canceled)
        aw_promise_cancel(next);
    aw_promise_unref(next);
}

static void react(aw_job *job)
{
    reaction *r = AW_CONTAINER(job, reaction, job);
    aw_promise *source = r->source, *next = nullptr;
    const aw_error *reason = aw_promise_reason(source);
    bool handles = reason ? r->with.on_reason != nullptr : r->with.on_value != nullptr;

    if (r->with.on_either)
        r->with.on_either(r->with.arg);
    if (handles)
        next = reason ? r->with.on_reason(reason, r->with.arg)
                      : r->with.on_value(aw_promise_value(source), r->with.arg);
    if (next) {
        chain(r, next);
    } else {
        if (handles)
            aw_promise_resolve(&r->result, nullptr, nullptr);
        else
            aw__promise_follow(&r->result, source);
        aw_promise_unref(&r->result);
    }
    aw_promise_unref(source);
}

static aw_promise *derive(aw_promise *promise, handlers with)
{
    reaction *r = aw_realloc(nullptr, sizeof *r);
    *r = (reaction){AW__PROMISE(promise->place), promise, .job.run = react, .with = with};
    aw_promise_on_cancel(&r->result, cancel_reaction, r);
    aw__observe(promise, &r->job);
    return aw_promise_ref(&r->result);
}

aw_promise *aw_then(aw_promise *promise, aw_promise *(*fn)(void *value, void *arg), void *arg)
{
    return derive(promise, (handlers){.on_value = fn, .arg = arg});
}

aw_promise *aw_catch(aw_promise *promise, aw_promise *(*fn)(const aw_error *reason, void *arg),
                     void *arg)
{
    return derive(promise, (handlers){.on_reason = fn, .arg = arg});
}

aw_promise *aw_finally(aw_promise *promise, void (*fn)(void *arg), void *arg)
{
    return derive(promise, (handlers){.on_either = fn, .arg = arg});
}
