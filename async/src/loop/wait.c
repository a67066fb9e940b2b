/* Condition queues, and the waits that are built on them. */
#include "internal.h"

struct waiter {
    aw_link link;
    aw_cond *cond; /* null once it is out of the queue, which may then be freed. */
    aw_task *task;
    aw_timer timer;
};

static void time_out(aw_timer *timer)
{
    aw__resume(AW_CONTAINER(timer, struct waiter, timer)->task, AW_TIMEOUT);
}

static int wait_on(aw_cond *cond, int64_t timeout_ms, bool cancellable)
{
    struct waiter waiter = {.cond = cond, .task = aw__task()};
    aw_list_append(&cond->waiters, &waiter.link);
    aw_timer_start(&waiter.timer, timeout_ms, time_out);
    bool outside = cond->outside;
    aw_loop *loop = aw__loop();
    loop->outside_work += outside;
    int status = aw__suspend(waiter.task, cancellable, cond->what ?: "a condition", nullptr);
    loop->outside_work -= outside;
    aw_timer_stop(&waiter.timer);
    if (waiter.cond)
        aw_list_remove(&cond->waiters, &waiter.link);
    return status;
}

int aw_cond_wait(aw_cond *cond, int64_t timeout_ms)
{
    return wait_on(cond, timeout_ms, true);
}

void aw_cond_wait_shielded(aw_cond *cond)
{
    wait_on(cond, AW_FOREVER, false);
}

bool aw_cond_signal(aw_cond *cond)
{
    /* A waiter that was just cancelled must not swallow the signal. */
    for (aw_link *link; (link = aw_list_shift(&cond->waiters));) {
        struct waiter *waiter = AW_CONTAINER(link, struct waiter, link);
        waiter->cond = nullptr;
        if (aw__resume(waiter->task, AW_OK))
            return true;
    }
    return false;
}

void aw_cond_broadcast(aw_cond *cond)
{
    while (aw_cond_signal(cond))
        continue;
}

int aw_sleep(int64_t delay_ms)
{
    aw_cond never = {.what = "a timer"};
    aw_cond_wait(&never, delay_ms);
    return aw_canceled();
}

int aw_yield()
{
    return aw_sleep(0);
}

static int acquire(aw_semaphore *semaphore, bool cancellable)
{
    if (semaphore->permits) {
        semaphore->permits--;
        return AW_OK;
    }
    semaphore->queue.what = semaphore->queue.what ?: "a semaphore";
    return wait_on(&semaphore->queue, AW_FOREVER, cancellable);
}

int aw_semaphore_acquire(aw_semaphore *semaphore)
{
    return aw_canceled() ?: acquire(semaphore, true);
}

void aw_semaphore_acquire_shielded(aw_semaphore *semaphore)
{
    acquire(semaphore, false);
}

void aw_semaphore_release(aw_semaphore *semaphore)
{
    /* The permit goes straight to the first waiter, so that a newcomer cannot overtake it. */
    if (!aw_cond_signal(&semaphore->queue))
        semaphore->permits++;
}
