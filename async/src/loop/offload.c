/* A task's two ways to use a pool: sending a function there, and going there itself. */
#include "pool.h"

/* Lives on the stack of the task that waits for it. */
typedef struct {
    aw_work work;
    aw_task *task;
    bool finished;
} visit;

/* Lives on the heap, since it outlasts the call that begins it. */
typedef struct {
    aw_work work;
    aw_task *task;
    aw_pool *pool;
} trip;

int aw_cancel_status(const aw_cancel *cancel)
{
    return cancel ? atomic_load_explicit(&cancel->status, memory_order_relaxed) : AW_OK;
}

int aw__work_status(const aw_work *work)
{
    return aw_cancel_status(&work->cancel);
}

static void finish_visit(aw_job *job)
{
    visit *v = AW_CONTAINER(job, visit, work.job);
    v->finished = true;
    aw__resume(v->task, AW_OK);
}

int aw_offload(aw_pool *pool, aw_work_fn fn, void *arg, int *result)
{
    visit v = {{.job.run = finish_visit, .fn = fn, .arg = arg}, .task = aw__task()};
    int rc = aw__task_status(v.task);
    if (rc != AW_OK || !aw__pool_admit(pool, &v.work))
        return rc ?: AW_FULL;

    bool submitted = aw__pool_submit(pool, &v.work);
    rc = submitted ? aw__suspend(v.task, true, "offloaded work", nullptr) : AW_FULL;
    if (submitted && rc != AW_OK && !aw__pool_withdraw(pool, &v.work)) {
        atomic_store_explicit(&v.work.cancel.status, rc, memory_order_relaxed);
        if (!v.finished)
            aw__suspend(v.task, false, "offloaded work to stop", nullptr);
        rc = AW_OK;
    }
    aw__pool_finish(pool, &v.work);
    if (rc == AW_OK && result)
        *result = v.work.result;
    return rc;
}

static int carry_task(void *task, const aw_cancel *)
{
    aw__thread.task = task;
    aw__fiber_resume(&aw__thread.task->fiber);
    aw__thread.task = nullptr;
    return AW_OK;
}

static void wake_on_loop(trip *t, int status)
{
    aw__pool_finish(t->pool, &t->work);
    t->task->trip = nullptr;
    aw__resume(t->task, status);
    free(t);
}

static void arrive(aw_job *job)
{
    wake_on_loop(AW_CONTAINER(job, trip, work.job), AW_OK);
}

/* A microtask, because a thread may take up the task's stack only once the loop is off it. */
static void depart(aw_job *job)
{
    trip *t = AW_CONTAINER(job, trip, work.job);
    int rc = aw__task_status(t->task);
    t->task->trip = &t->work;
    t->task->wake_status = AW_OK;
    job->run = arrive;
    if (rc != AW_OK || !aw__pool_submit(t->pool, &t->work))
        wake_on_loop(t, rc ?: AW_FULL);
}

void aw__cancel_work(aw_work *work, int status)
{
    trip *t = AW_CONTAINER(work, trip, work);
    atomic_store_explicit(&work->cancel.status, status, memory_order_relaxed);
    if (aw__pool_withdraw(t->pool, work))
        wake_on_loop(t, status);
}

int aw_leave_loop(aw_pool *pool)
{
    aw_task *task = aw__task();
    trip *t = aw_alloc(sizeof *t);
    *t = (trip){{.job.run = depart, .fn = carry_task, .arg = task}, task, pool};
    if (!aw__pool_admit(pool, &t->work)) {
        free(t);
        return aw__task_status(task) ?: AW_FULL;
    }
    aw_microtask(&t->work.job);
    return aw__suspend(task, false, "a thread", nullptr);
}

bool aw_on_loop()
{
    return aw__thread.loop != nullptr;
}

void aw_return_to_loop()
{
    if (aw_on_loop())
        return;
    if (!aw__thread.task)
        aw_panic("aw_return_to_loop was called outside a task");
    aw__fiber_leave(&aw__thread.task->fiber);
}
