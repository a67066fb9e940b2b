/* Timers in a heap of our own, so that they can follow a virtual clock and need no closing.
 * `position` is a timer's index plus one, and zero when it is stopped. */
#include "internal.h"

static bool earlier(const aw_timer *a, const aw_timer *b)
{
    return a->due_ns != b->due_ns ? a->due_ns < b->due_ns : a->order < b->order;
}

static void place(aw_loop *loop, aw_timer *timer, size_t at)
{
    loop->timers[at] = timer;
    timer->position = at + 1;
}

/* Moves `timer` from the hole at `at`, up or down, to where it belongs. */
static void settle(aw_loop *loop, aw_timer *timer, size_t at)
{
    aw_timer **heap = loop->timers;
    for (; at > 0 && earlier(timer, heap[(at - 1) / 2]); at = (at - 1) / 2)
        place(loop, heap[(at - 1) / 2], at);
    for (size_t child; (child = 2 * at + 1) < loop->timer_count; at = child) {
        if (child + 1 < loop->timer_count && earlier(heap[child + 1], heap[child]))
            child++;
        if (!earlier(heap[child], timer))
            break;
        place(loop, heap[child], at);
    }
    place(loop, timer, at);
}

void aw_timer_stop(aw_timer *timer)
{
    if (!timer->position)
        return;
    aw_loop *loop = aw_loop_current();
    aw_timer *last = loop->timers[--loop->timer_count];
    if (last != timer)
        settle(loop, last, timer->position - 1);
    timer->position = 0;
}

void aw_timer_start(aw_timer *timer, int64_t delay_ms, void (*fire)(aw_timer *timer))
{
    aw_timer_stop(timer);
    int64_t delay_ns;
    if (__builtin_mul_overflow(delay_ms > 0 ? delay_ms : 0, 1000000, &delay_ns) ||
        __builtin_add_overflow(aw_now_ns(), delay_ns, &timer->due_ns))
        return;

    aw_loop *loop = aw_loop_current();
    if (loop->timer_count == loop->timer_capacity) {
        loop->timer_capacity = loop->timer_capacity * 2 ?: 64;
        loop->timers = aw_realloc(loop->timers, loop->timer_capacity * sizeof(aw_timer *));
    }
    timer->fire = fire;
    timer->order = loop->timer_order++;
    settle(loop, timer, loop->timer_count++);
}

void aw__run_timers(aw_loop *loop)
{
    /* Timers that these ones start wait for the next turn, so that I/O gets its share. */
    uint64_t started_before = loop->timer_order;
    int64_t now_ns = aw_now_ns();
    while (loop->timer_count) {
        aw_timer *timer = loop->timers[0];
        if (timer->due_ns > now_ns || timer->order >= started_before)
            break;
        aw_timer_stop(timer);
        timer->fire(timer);
        aw__run_microtasks(loop);
    }
}
