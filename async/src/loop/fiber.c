#include "fiber.h"

#include <stdint.h>
#include <sys/mman.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define WITH_ASAN(statement) statement
#else
#define WITH_ASAN(statement)
#endif

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define WITH_TSAN(statement) statement
#else
#define WITH_TSAN(statement)
#endif

/* A multiple of every page size, and more than any one frame, so an overflow cannot leap it. */
enum { GUARD_BYTES = 64 * 1024 };

/* Pushes the callee-saved registers, stores the stack pointer in `*from`, and pops those of `to`.
 * `fiber` arrives as the first argument of the function that a new stack "returns" into. */
void aw__switch(aw_fiber *fiber, void **from, void *to);

#define SWITCH_PROLOGUE                                                                            \
    ".pushsection .text\n.globl aw__switch\n.hidden aw__switch\n"                                  \
    ".type aw__switch, %function\n.p2align 4\naw__switch:\n"

#if defined(__x86_64__)
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
__asm__(SWITCH_PROLOGUE "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
                        "mov %rsp, (%rsi)\n"
                        "mov %rdx, %rsp\n"
                        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
                        "ret\n"
                        ".popsection");
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, RETURN_WORD = 11 };
__asm__(SWITCH_PROLOGUE "sub sp, sp, #160\n"
                        "stp x19, x20, [sp, #0]; stp x21, x22, [sp, #16]\n"
                        "stp x23, x24, [sp, #32]; stp x25, x26, [sp, #48]\n"
                        "stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]\n"
                        "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]\n"
                        "stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]\n"
                        "mov x9, sp; str x9, [x1]\n"
                        "mov sp, x2\n"
                        "ldp x19, x20, [sp, #0]; ldp x21, x22, [sp, #16]\n"
                        "ldp x23, x24, [sp, #32]; ldp x25, x26, [sp, #48]\n"
                        "ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]\n"
                        "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]\n"
                        "ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]\n"
                        "add sp, sp, #160\n"
                        "ret\n"
                        ".popsection");
#else
#error "libaw switches stacks on x86-64 and arm64 only"
#endif

static void start(aw_fiber *fiber)
{
    WITH_ASAN(
        __sanitizer_finish_switch_fiber(NULL, &fiber->caller_stack, &fiber->caller_stack_bytes));
    fiber->entry(fiber);
}

bool aw__fiber_init(aw_fiber *fiber, size_t stack_bytes, void (*entry)(aw_fiber *fiber))
{
    stack_bytes = (stack_bytes + GUARD_BYTES - 1) / GUARD_BYTES * GUARD_BYTES;
    char *memory = mmap(NULL, GUARD_BYTES + stack_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    if (mprotect(memory, GUARD_BYTES, PROT_NONE) != 0) {
        munmap(memory, GUARD_BYTES + stack_bytes);
        return false;
    }

    *fiber = (aw_fiber){.entry = entry, .stack = memory + GUARD_BYTES, .stack_bytes = stack_bytes};
    uintptr_t *frame = (uintptr_t *)(void *)(fiber->stack + stack_bytes) - FRAME_WORDS;
    frame[RETURN_WORD] = (uintptr_t)start;
    fiber->own_sp = frame;
    WITH_TSAN(fiber->own_tsan = __tsan_create_fiber(0));
    return true;
}

void aw__fiber_destroy(aw_fiber *fiber)
{
    WITH_TSAN(__tsan_destroy_fiber(fiber->own_tsan));
    WITH_ASAN(ASAN_UNPOISON_MEMORY_REGION(fiber->stack, fiber->stack_bytes));
    munmap(fiber->stack - GUARD_BYTES, GUARD_BYTES + fiber->stack_bytes);
}

void aw__fiber_enter(aw_fiber *fiber)
{
    WITH_ASAN(void *saved);
    WITH_ASAN(__sanitizer_start_switch_fiber(&saved, fiber->stack, fiber->stack_bytes));
    WITH_TSAN(fiber->caller_tsan = __tsan_get_current_fiber());
    WITH_TSAN(__tsan_switch_to_fiber(fiber->own_tsan, 0));
    aw__switch(fiber, &fiber->caller_sp, fiber->own_sp);
    WITH_ASAN(__sanitizer_finish_switch_fiber(saved, NULL, NULL));
}

void aw__fiber_leave(aw_fiber *fiber)
{
    WITH_ASAN(void *saved);
    WITH_ASAN(
        __sanitizer_start_switch_fiber(&saved, fiber->caller_stack, fiber->caller_stack_bytes));
    WITH_TSAN(__tsan_switch_to_fiber(fiber->caller_tsan, 0));
    aw__switch(fiber, &fiber->own_sp, fiber->caller_sp);
    WITH_ASAN(
        __sanitizer_finish_switch_fiber(saved, &fiber->caller_stack, &fiber->caller_stack_bytes));
}
