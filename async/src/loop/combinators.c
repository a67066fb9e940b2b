/* The four differ only in which outcome of an input decides at once, and in what it means when
 * none has. */
#include "promise.h"

enum { BY_VALUE = 1, BY_REASON = 2 };

typedef struct {
    aw_job job;
    struct combination *whole; /* null once it has been heard from. */
    aw_promise *promise;
} input;

typedef struct combination {
    aw_promise result;
    int decided_by;
    aw_losers losers;
    size_t count, unheard;
    input inputs[];
} combination;

/* What aw_all and aw_all_settled are fulfilled with. The promises keep the values alive. */
typedef struct {
    size_t count;
    aw_promise **promises;
    void *values[];
} collection;

static void release_collection(void *values)
{
    collection *all = AW_CONTAINER(values, collection, values);
    aw_promise_unref_all(all->promises, all->count);
    free(all);
}

static void collect(combination *c)
{
    collection *all = aw_realloc(nullptr, sizeof *all + 2 * c->count * sizeof(void *));
    *all = (collection){c->count, (aw_promise **)(all->values + c->count)};
    for (size_t i = 0; i < c->count; i++) {
        all->promises[i] = aw_promise_ref(c->inputs[i].promise);
        all->values[i] = aw_promise_value(all->promises[i]);
    }
    aw_promise_resolve(&c->result, all->values, release_collection);
}

static void reject_with_all(combination *c)
{
    aw_buf causes = {};
    for (size_t i = 0; i < c->count && causes.size < sizeof(aw_error); i++)
        aw_buf_printf(&causes, "%s %s", i ? ";" : ":",
                      aw_promise_reason(c->inputs[i].promise)->message);
    aw_promise_fail(&c->result, AW_ALL_FAILED, "all %zu failed%s", c->count,
                    aw_buf_str(&causes).data);
    aw_buf_free(&causes);
}

/* Letting go of the losers keeps one that lives long from holding on to every race. */
static void let_go(combination *c)
{
    for (input *in = c->inputs; in < c->inputs + c->count; in++) {
        if (in->whole)
            aw__unobserve(in->promise, &in->job);
        if (c->losers == AW_CANCEL_LOSERS)
            aw_promise_cancel(in->promise);
        aw_promise_unref(in->promise);
    }
    aw_promise_unref(&c->result);
}

/* `decider` is null if every input has been heard from, and none decided. */
static void conclude(combination *c, aw_promise *decider)
{
    if (decider)
        aw__promise_follow(&c->result, decider);
    else if (c->decided_by == BY_VALUE)
        reject_with_all(c);
    else if (c->decided_by & BY_VALUE)
        aw_promise_fail(&c->result, AW_INVALID, "a race of no promises has no winner");
    else
        collect(c);
    let_go(c);
}

static void hear(aw_job *job)
{
    input *in = AW_CONTAINER(job, input, job);
    combination *c = in->whole;
    in->whole = nullptr;
    in->promise->references--; /* The job's. The combination has its own. */
    if (c->decided_by & (in->promise->state == AW__REJECTED ? BY_REASON : BY_VALUE))
        conclude(c, in->promise);
    else if (--c->unheard == 0)
        conclude(c, nullptr);
}

static void cancel_inputs(void *arg)
{
    const combination *c = arg;
    for (size_t i = 0; i < c->count; i++)
        aw_promise_cancel(c->inputs[i].promise);
}

void aw__give_up(aw_promise *promise)
{
    if (promise->fn != cancel_inputs)
        return;
    combination *c = promise->data;
    aw_promise_fail(promise, AW_CANCELED, "cancelled");
    let_go(c);
}

static aw_promise *combine(const char *name, int decided_by, aw_promise *const *promises,
                           size_t count, aw_losers losers)
{
    combination *c = aw_realloc(nullptr, sizeof *c + count * sizeof(input));
    *c = (combination){AW__PROMISE(name), decided_by, losers, count, .unheard = count};
    aw_promise *result = aw_promise_ref(&c->result);
    aw_promise_on_cancel(result, cancel_inputs, c);
    for (size_t i = 0; i < count; i++) {
        c->inputs[i] = (input){{.run = hear}, c, aw_promise_ref(promises[i])};
        aw__observe(promises[i], &c->inputs[i].job);
    }
    if (count == 0)
        conclude(c, nullptr);
    return result;
}

aw_promise *aw_all(aw_promise *const *promises, size_t count, aw_losers losers)
{
    return combine("aw_all", BY_REASON, promises, count, losers);
}

aw_promise *aw_all_settled(aw_promise *const *promises, size_t count)
{
    return combine("aw_all_settled", 0, promises, count, AW_KEEP_LOSERS);
}

aw_promise *aw_race(aw_promise *const *promises, size_t count, aw_losers losers)
{
    return combine("aw_race", BY_VALUE | BY_REASON, promises, count, losers);
}

aw_promise *aw_any(aw_promise *const *promises, size_t count, aw_losers losers)
{
    return combine("aw_any", BY_VALUE, promises, count, losers);
}
