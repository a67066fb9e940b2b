#include "internal.h"

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    aw_cond_signal(handle->data);
    aw__run_microtasks(aw_loop_current());
}

int aw_signal_wait(const int *signals, size_t count)
{
    uv_signal_t *handles[NSIG];
    aw_cond arrived = {.what = "a signal"};
    int rc = count < NSIG ? AW_OK : AW_INVALID;
    size_t opened = 0;
    for (; opened < count && rc == AW_OK; opened++) {
        uv_signal_t *handle = handles[opened] = aw_alloc(sizeof *handle);
        uv_signal_init(&aw_loop_current()->uv, handle);
        handle->data = &arrived;
        if (uv_signal_start(handle, on_signal, signals[opened]) != 0)
            rc = AW_INVALID;
    }
    if (rc == AW_OK)
        rc = aw_cond_wait(&arrived, AW_FOREVER);
    while (opened)
        uv_close((uv_handle_t *)handles[--opened], aw__free_handle);
    return rc;
}
