#include "internal.h"

typedef struct {
    uv_signal_t handle;
    aw_job closing;
} listener;

static void stop_listening(aw_job *job)
{
    uv_close((uv_handle_t *)&AW_CONTAINER(job, listener, closing)->handle, aw__free_handle);
}

static void on_signal(uv_signal_t *handle, int)
{
    aw_cond_signal(handle->data);
    aw__run_microtasks(aw_loop_current());
}

int aw_signal_wait(const int *signals, size_t count)
{
    listener *listeners[NSIG];
    aw_cond arrived = {.what = "a signal"};
    int rc = count < NSIG ? AW_OK : AW_INVALID;
    size_t opened = 0;
    for (; opened < count && rc == AW_OK; opened++) {
        listener *l = listeners[opened] = aw_alloc(sizeof *l);
        uv_signal_init(&aw_loop_current()->uv, &l->handle);
        l->handle.data = &arrived;
        l->closing.run = stop_listening;
        if (uv_signal_start(&l->handle, on_signal, signals[opened]) != 0)
            rc = AW_INVALID;
    }
    if (rc == AW_OK)
        rc = aw_cond_wait(&arrived, AW_FOREVER);
    /* Only once the task suspends again: between two waits, a signal would kill the process. */
    while (opened)
        aw_microtask(&listeners[--opened]->closing);
    return rc;
}
