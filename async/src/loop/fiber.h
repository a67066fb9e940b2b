/* A stack, and switching to and from it. All that depends on the processor is here. */
#pragma once

#include <stddef.h>

#if !defined(__x86_64__) && !defined(__aarch64__)
#define AW_UCONTEXT
#endif

#ifdef AW_UCONTEXT
#include <ucontext.h>
typedef ucontext_t aw_context;
#else
typedef void *aw_context; /* A stack pointer, with the registers saved above it. */
#endif

typedef struct aw_fiber {
    char *stack; /* Its lowest usable byte. */
    size_t stack_bytes;
    void (*entry)(struct aw_fiber *fiber);
    aw_context own, caller;

    /* For the sanitizers, which must be told of each switch. */
    const void *caller_stack;
    size_t caller_stack_bytes;
    void *tsan;
} aw_fiber;

/* False when the kernel refuses the memory. */
bool aw__fiber_init(aw_fiber *fiber, size_t stack_bytes, void (*entry)(aw_fiber *fiber));
void aw__fiber_destroy(aw_fiber *fiber);

/* Both run the fiber until it leaves or `entry` returns: the first from the top, the second from
 * where it left, on any thread. Fibers may run one another. */
void aw__fiber_start(aw_fiber *fiber);
void aw__fiber_resume(aw_fiber *fiber);
void aw__fiber_leave(aw_fiber *fiber);

/* Whether `address` is in the guard below the stack. */
bool aw__fiber_guards(const aw_fiber *fiber, const void *address);
