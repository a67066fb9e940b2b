#include "promise.h"

#include <aw/remote.h>

#include <semaphore.h>

struct aw_remote {
    aw_loop *loop;
    aw_job closing;
};

/* Lives on the stack of the thread that waits for it. */
typedef struct {
    aw_job job;
    aw_task_fn fn;
    void *arg;
    int result;
    sem_t over;
} call;

/* The promise comes first, so that freeing it frees the whole. */
struct aw_callback {
    aw_promise promise;
    aw_loop *loop;
    aw_job job;
    atomic_bool called;
    aw_error *reason;
    void *value;
    void (*release)(void *value);
};

static void close_on_loop(aw_job *job)
{
    aw_remote *remote = AW_CONTAINER(job, aw_remote, closing);
    remote->loop->holds--;
    remote->loop->remotes--;
    free(remote);
}

aw_remote *aw_remote_open()
{
    aw_remote *remote = aw_alloc(sizeof *remote);
    *remote = (aw_remote){aw__loop(), .closing.run = close_on_loop};
    remote->loop->holds++;
    remote->loop->remotes++;
    return remote;
}

void aw_remote_close(aw_remote *remote)
{
    if (remote)
        aw__post(remote->loop, &remote->closing);
}

void aw_remote_post(aw_remote *remote, aw_job *job)
{
    aw__post(remote->loop, job);
}

static int run_call(void *arg)
{
    call *c = arg;
    c->result = c->fn(c->arg);
    return sem_post(&c->over);
}

static void begin_call(aw_job *job)
{
    call *c = AW_CONTAINER(job, call, job);
    if (aw_spawn(nullptr, "remote call", run_call, c) != AW_OK)
        sem_post(&c->over);
}

int aw_remote_call(aw_remote *remote, aw_task_fn fn, void *arg)
{
    if (aw_on_loop())
        return AW_DEADLOCK;
    call c = {.job.run = begin_call, .fn = fn, .arg = arg, .result = AW_FULL};
    sem_init(&c.over, 0, 0);
    aw__post(remote->loop, &c.job);
    while (sem_wait(&c.over) != 0)
        continue;
    sem_destroy(&c.over);
    return c.result;
}

static void settle_on_loop(aw_job *job)
{
    aw_callback *callback = AW_CONTAINER(job, aw_callback, job);
    if (callback->reason)
        aw_promise_reject(&callback->promise, callback->reason);
    else
        aw_promise_resolve(&callback->promise, callback->value, callback->release);
    free(callback->reason);
    callback->loop->holds--;
    callback->loop->outside_work--;
    aw_promise_unref(&callback->promise);
}

aw_promise *aw_promisify_at(const char *place, void (*release)(void *value), aw_callback **callback)
{
    aw_callback *made = *callback = aw_alloc(sizeof *made);
    *made = (aw_callback){AW__PROMISE(place), aw__loop(), .job.run = settle_on_loop,
                          .release = release};
    made->loop->holds++;
    made->loop->outside_work++;
    return aw_promise_ref(&made->promise);
}

void aw_call_back(const aw_error *err, void *value, void *arg)
{
    aw_callback *callback = arg;
    if (atomic_exchange(&callback->called, true))
        aw_panic("the callback made at %s was called twice", callback->promise.place);
    if (err && err->status != AW_OK)
        callback->reason = memcpy(aw_alloc(sizeof *err), err, sizeof *err);
    callback->value = value;
    aw__post(callback->loop, &callback->job);
}
