/* The stack switch alone, with no other library, so that it can be built for any processor. */
#undef NDEBUG
#include "loop/fiber.h"

#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { TURNS = 1000 };

static aw_fiber inner, outer;
static volatile long seed = 3;
static int ended;

/* Holds more values across `step` than there are callee-saved registers, of either kind. */
static void keep_registers(long salt, void (*step)(aw_fiber *fiber), aw_fiber *fiber)
{
#define TWELVE(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define DECLARE(n)                                                                                 \
    long whole##n = seed * salt + (n);                                                             \
    double real##n = (double)(seed * salt) + (n) / 4.0;
#define CHECK(n)                                                                                   \
    assert(whole##n == seed * salt + (n) && real##n == (double)(seed * salt) + (n) / 4.0);
    TWELVE(DECLARE)
    step(fiber);
    TWELVE(CHECK)
}

static void check_stack(const aw_fiber *fiber)
{
    char *frame = __builtin_frame_address(0), text[16];
    assert(frame > fiber->stack && frame < fiber->stack + fiber->stack_bytes);
    assert((uintptr_t)frame % 16 == 0);
    snprintf(text, sizeof text, "%.2f", 0.25); /* It faults on a stack that is not aligned. */
    assert(strcmp(text, "0.25") == 0);
}

static void run_inner(aw_fiber *self)
{
    check_stack(self);
    for (long turn = 0; turn < TURNS; turn++)
        keep_registers(turn + 100000, aw__fiber_leave, self);
    ended++;
}

static void run_outer(aw_fiber *self)
{
    check_stack(self);
    keep_registers(7, aw__fiber_start, &inner);
    for (long turn = 0; turn < TURNS; turn++) {
        keep_registers(turn + 200000, aw__fiber_leave, self);
        keep_registers(turn + 300000, aw__fiber_resume, &inner);
    }
    ended++;
}

static void *resume_half(void *arg)
{
    for (long turn = 0; turn < TURNS / 2; turn++)
        keep_registers(turn, aw__fiber_resume, &outer);
    return arg;
}

int main()
{
    bool made = aw__fiber_init(&inner, 1 << 18, run_inner);
    made = made && aw__fiber_init(&outer, 1 << 18, run_outer);
    assert(made);
    assert(aw__fiber_guards(&inner, inner.stack - 1) && !aw__fiber_guards(&inner, inner.stack));

    /* Twice, since stacks are reused; and each time it ends on another thread than it began on. */
    for (int round = 1; round <= 2; round++) {
        keep_registers(5, aw__fiber_start, &outer);
        resume_half(nullptr);
        assert(ended == 2 * round - 2);
        pthread_t thread;
        pthread_create(&thread, nullptr, resume_half, nullptr);
        pthread_join(thread, nullptr);
        assert(ended == 2 * round);
    }
    aw__fiber_destroy(&inner);
    aw__fiber_destroy(&outer);
    puts("switched");
    return 0;
}
