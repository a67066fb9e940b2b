/* The order of things: straight code, then microtasks, then timers. Prints 1 4 3 2. */
#include <aw/aw.h>

#include <stdio.h>

static aw_promise *print(void *, void *text)
{
    fputs(text, stdout);
    return nullptr;
}

static int run(void *)
{
    aw_promise *timer = aw_after(0), *resolved = aw_promise_new();
    aw_promise_resolve(resolved, nullptr, nullptr);

    fputs("1 ", stdout);
    aw_promise_unref(aw_then(timer, print, "2\n"));
    aw_promise_unref(aw_then(resolved, print, "3 "));
    fputs("4 ", stdout);

    aw_promise_unref(timer);
    aw_promise_unref(resolved);
    return AW_OK;
}

int main()
{
    return aw_run(run, nullptr);
}
