/* Turns a fault in the guard below a task's stack into a message that names the task. */
#include "internal.h"

#include <signal.h>

enum { HANDLER_STACK_BYTES = 128 * 1024 };

static struct sigaction previous;

static void on_fault(int number, siginfo_t *info, void *context)
{
    const aw_task *task = aw__thread.task;
    if (task && aw__fiber_guards(&task->fiber, info->si_addr))
        aw_panic("task %s overflowed its stack of %zu bytes; see stack_bytes in aw_loop_options",
                 task->name, task->fiber.stack_bytes);
    if (previous.sa_flags & SA_SIGINFO) {
        previous.sa_sigaction(number, info, context);
    } else {
        sigaction(number, &previous, nullptr);
        raise(number);
    }
}

static void install()
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, &previous);
}

void *aw__catch_overflows()
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    stack_t stack;
    if (sigaltstack(nullptr, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return nullptr;
    stack = (stack_t){.ss_sp = aw_realloc(nullptr, HANDLER_STACK_BYTES),
                      .ss_size = HANDLER_STACK_BYTES};
    sigaltstack(&stack, nullptr);
    return stack.ss_sp;
}

void aw__end_catching_overflows(void *catcher)
{
    if (catcher)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, nullptr);
    free(catcher);
}
