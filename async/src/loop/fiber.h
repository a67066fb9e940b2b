/* A stack, and switching to and from it. All that depends on the processor is here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct aw_fiber {
    void (*entry)(struct aw_fiber *fiber);
    char *stack; /* Its lowest usable byte. */
    size_t stack_bytes;
    void *own_sp, *caller_sp;

    /* For the sanitizers, which must be told of each switch. */
    const void *caller_stack;
    size_t caller_stack_bytes;
    void *own_tsan, *caller_tsan;
} aw_fiber;

/* `entry` must never return. False when the kernel refuses the memory. */
bool aw__fiber_init(aw_fiber *fiber, size_t stack_bytes, void (*entry)(aw_fiber *fiber));
void aw__fiber_destroy(aw_fiber *fiber);

/* Runs the fiber until it calls aw__fiber_leave. Fibers may enter one another. */
void aw__fiber_enter(aw_fiber *fiber);
void aw__fiber_leave(aw_fiber *fiber);
