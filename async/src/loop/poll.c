#include "internal.h"

#include <aw/poll.h>

static_assert(+AW_READABLE == +UV_READABLE && +AW_WRITABLE == +UV_WRITABLE, "passed as is");

struct aw_poll {
    uv_poll_t handle;
    int wanted;
    void (*ready)(int events, void *arg);
    void *arg;
};

aw_poll *aw_poll_new(int fd, void (*ready)(int events, void *arg), void *arg)
{
    aw_poll *poll = aw_alloc(sizeof *poll);
    if (uv_poll_init(&aw_loop_current()->uv, &poll->handle, fd) != 0) {
        free(poll);
        return nullptr;
    }
    poll->ready = ready;
    poll->arg = arg;
    return poll;
}

static void on_ready(uv_poll_t *handle, int status, int events)
{
    aw_poll *poll = (aw_poll *)handle;
    if (status != 0)
        poll->wanted = 0; /* libuv has stopped watching. */
    poll->ready(status == 0 ? events : AW_BROKEN, poll->arg);
    aw__run_microtasks(aw_loop_current());
}

void aw_poll_want(aw_poll *poll, int events)
{
    if (events != poll->wanted)
        uv_poll_start(&poll->handle, events, on_ready);
    poll->wanted = events;
}

void aw_poll_free(aw_poll *poll)
{
    if (poll)
        uv_close((uv_handle_t *)&poll->handle, aw__free_handle);
}
