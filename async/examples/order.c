/* The order of things: straight code, then microtasks, then timers. Prints 1 4 3 2. */
#include <aw/aw.h>

#include <stdio.h>

static aw_promise *print(void *value, void *text)
{
    (void)value;
    fputs(text, stdout);
    return NULL;
}

static int run(void *arg)
{
    (void)arg;
    aw_promise *timer = aw_after(0), *resolved = aw_promise_new();
    aw_promise_resolve(resolved, NULL, NULL);

    fputs("1 ", stdout);
    aw_promise_unref(aw_then(timer, print, "2\n"));
    aw_promise_unref(aw_then(resolved, print, "3 "));
    fputs("4 ", stdout);

    aw_promise_unref(timer);
    aw_promise_unref(resolved);
    return AW_OK;
}

int main(void)
{
    return aw_run(run, NULL);
}
