#include "fiber.h"

#include <stdint.h>
#include <sys/mman.h>

#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define WITH_ASAN(statement) statement
#else
#define WITH_ASAN(statement)
#endif

#if __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define WITH_TSAN(statement) statement
#else
#define WITH_TSAN(statement)
#endif

/* A multiple of every page size. A larger frame would leap it, but for -fstack-clash-protection. */
enum { GUARD_BYTES = 64 * 1024 };

static void run_entry(aw_fiber *fiber)
{
    WITH_ASAN(
        __sanitizer_finish_switch_fiber(nullptr, &fiber->caller_stack, &fiber->caller_stack_bytes));
    fiber->entry(fiber);
    WITH_ASAN(
        __sanitizer_start_switch_fiber(nullptr, fiber->caller_stack, fiber->caller_stack_bytes));
}

#ifdef AW_UCONTEXT

static thread_local aw_fiber *starting; /* makecontext cannot pass a pointer. */

static void run_starting()
{
    run_entry(starting);
}

static void aw__switch(aw_context *from, aw_context *to)
{
    swapcontext(from, to);
}

static void call_on_stack(aw_fiber *fiber)
{
    getcontext(&fiber->own);
    fiber->own.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = fiber->stack_bytes};
    fiber->own.uc_link = &fiber->caller;
    makecontext(&fiber->own, run_starting, 0);
    starting = fiber;
    aw__switch(&fiber->caller, &fiber->own);
}

#else

/* Pushes the callee-saved registers, stores the stack pointer in `*from`, and pops those of `*to`.
 */
void aw__switch(aw_context *from, aw_context *to);

/* Saves itself in `*caller`, calls `fn` on the stack below `top`, and goes back to whoever is in
 * `*caller` by then. A task that never waits is thus a plain call to the return predictor. */
void aw__call(aw_fiber *fiber, aw_context *caller, void *top, void (*fn)(aw_fiber *fiber));

/* The return address is declared unknown, which is where a backtrace ends. */
#define FUNCTION(name, body)                                                                       \
    __asm__(".pushsection .text\n.globl " name "\n.hidden " name "\n.type " name ", %function\n"   \
            ".p2align 4\n" name ":\n.cfi_startproc\n.cfi_undefined " RETURN_ADDRESS "\n" body      \
            ".cfi_endproc\n.size " name ", . - " name "\n.popsection")

#ifdef __x86_64__
#define RETURN_ADDRESS "rip"
#define SAVE "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
#define RESTORE "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"

FUNCTION("aw__switch", SAVE "mov %rsp, (%rdi)\n"
                            "mov (%rsi), %rsp\n" RESTORE "pop %rax; jmp *%rax\n");
FUNCTION("aw__call", SAVE "mov %rsp, (%rsi)\n"
                          "mov %rdx, %rsp; mov %rsi, %rbx; xor %ebp, %ebp\n"
                          "call *%rcx\n"
                          "mov (%rbx), %rsp\n" RESTORE "ret\n");
#else
#define RETURN_ADDRESS "x30"
#define EACH_PAIR(op)                                                                              \
    op " x19, x20, [sp, #0];" op " x21, x22, [sp, #16];" op " x23, x24, [sp, #32];" op             \
       " x25, x26, [sp, #48];" op " x27, x28, [sp, #64];" op " x29, x30, [sp, #80];" op            \
       " d8, d9, [sp, #96];" op " d10, d11, [sp, #112];" op " d12, d13, [sp, #128];" op            \
       " d14, d15, [sp, #144]\n"
#define SAVE "sub sp, sp, #160\n" EACH_PAIR("stp")
#define RESTORE EACH_PAIR("ldp") "add sp, sp, #160\n"

FUNCTION("aw__switch", SAVE "mov x9, sp; str x9, [x0]\n"
                            "ldr x9, [x1]; mov sp, x9\n" RESTORE "ret\n");
FUNCTION("aw__call", SAVE "mov x9, sp; str x9, [x1]\n"
                          "mov sp, x2; mov x19, x1; mov x29, xzr\n"
                          "blr x3\n"
                          "ldr x9, [x19]; mov sp, x9\n" RESTORE "ret\n");
#endif

static void call_on_stack(aw_fiber *fiber)
{
    aw__call(fiber, &fiber->caller, fiber->stack + fiber->stack_bytes, run_entry);
}

#endif

bool aw__fiber_init(aw_fiber *fiber, size_t stack_bytes, void (*entry)(aw_fiber *fiber))
{
    if (stack_bytes > SIZE_MAX / 2)
        return false;
    stack_bytes = (stack_bytes + GUARD_BYTES - 1) / GUARD_BYTES * GUARD_BYTES;
    char *memory = mmap(nullptr, GUARD_BYTES + stack_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    if (mprotect(memory, GUARD_BYTES, PROT_NONE) != 0) {
        munmap(memory, GUARD_BYTES + stack_bytes);
        return false;
    }
    *fiber = (aw_fiber){.stack = memory + GUARD_BYTES, .stack_bytes = stack_bytes, .entry = entry};
    WITH_TSAN(fiber->tsan = __tsan_create_fiber(0));
    return true;
}

void aw__fiber_destroy(aw_fiber *fiber)
{
    WITH_TSAN(__tsan_destroy_fiber(fiber->tsan));
    WITH_ASAN(ASAN_UNPOISON_MEMORY_REGION(fiber->stack, fiber->stack_bytes));
    munmap(fiber->stack - GUARD_BYTES, GUARD_BYTES + fiber->stack_bytes);
}

bool aw__fiber_guards(const aw_fiber *fiber, const void *address)
{
    return (uintptr_t)fiber->stack - (uintptr_t)address - 1 < GUARD_BYTES;
}

static inline void enter(aw_fiber *fiber, bool from_top)
{
    WITH_ASAN(void *saved);
    WITH_ASAN(__sanitizer_start_switch_fiber(&saved, fiber->stack, fiber->stack_bytes));
    WITH_TSAN(void *self = __tsan_get_current_fiber());
    WITH_TSAN(__tsan_switch_to_fiber(fiber->tsan, 0));
    if (from_top)
        call_on_stack(fiber);
    else
        aw__switch(&fiber->caller, &fiber->own);
    WITH_TSAN(__tsan_switch_to_fiber(self, 0));
    WITH_ASAN(__sanitizer_finish_switch_fiber(saved, nullptr, nullptr));
}

void aw__fiber_start(aw_fiber *fiber)
{
    enter(fiber, true);
}

void aw__fiber_resume(aw_fiber *fiber)
{
    enter(fiber, false);
}

void aw__fiber_leave(aw_fiber *fiber)
{
    WITH_ASAN(void *saved);
    WITH_ASAN(
        __sanitizer_start_switch_fiber(&saved, fiber->caller_stack, fiber->caller_stack_bytes));
    aw__switch(&fiber->own, &fiber->caller);
    WITH_ASAN(
        __sanitizer_finish_switch_fiber(saved, &fiber->caller_stack, &fiber->caller_stack_bytes));
}
