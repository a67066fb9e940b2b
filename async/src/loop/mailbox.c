#include "internal.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

void aw__mailbox_init(aw_mailbox *mailbox)
{
    *mailbox = (aw_mailbox){PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                            .doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (mailbox->doorbell < 0)
        aw_panic("cannot make an event loop: %s", strerror(errno));
}

void aw__mailbox_destroy(aw_mailbox *mailbox)
{
    close(mailbox->doorbell);
    pthread_mutex_destroy(&mailbox->lock);
}

void aw__post(aw_loop *loop, aw_job *job)
{
    /* Ringing under the lock keeps the loop from running the job, ending and being freed first. */
    aw_mailbox *mailbox = &loop->mailbox;
    pthread_mutex_lock(&mailbox->lock);
    aw_list_append(&mailbox->jobs, &job->link);
    if (mailbox->asleep)
        eventfd_write(mailbox->doorbell, 1);
    mailbox->asleep = false;
    atomic_store_explicit(&mailbox->has_jobs, true, memory_order_relaxed);
    pthread_mutex_unlock(&mailbox->lock);
}

aw_list aw__mailbox_take(aw_mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    aw_list jobs = mailbox->jobs;
    mailbox->jobs = (aw_list){};
    atomic_store_explicit(&mailbox->has_jobs, false, memory_order_relaxed);
    pthread_mutex_unlock(&mailbox->lock);
    return jobs;
}

/* Returns whether the mailbox is empty. */
static bool set_asleep(aw_mailbox *mailbox, bool asleep)
{
    pthread_mutex_lock(&mailbox->lock);
    bool empty = !mailbox->jobs.first;
    mailbox->asleep = asleep && empty;
    pthread_mutex_unlock(&mailbox->lock);
    return empty;
}

void aw__mailbox_wait(aw_mailbox *mailbox, int fd, int64_t wait_ns)
{
    if (!set_asleep(mailbox, true))
        return;
    struct pollfd fds[] = {{.fd = mailbox->doorbell, .events = POLLIN},
                           {.fd = fd, .events = POLLIN}};
    struct timespec wait = {wait_ns / 1000000000, wait_ns % 1000000000};
    ppoll(fds, AW_COUNT(fds), wait_ns == AW_FOREVER ? nullptr : &wait, nullptr);
    if (!set_asleep(mailbox, false))
        eventfd_read(mailbox->doorbell, &(eventfd_t){});
}
