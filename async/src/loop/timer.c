/* Timers in a heap of our own, so that they can follow a virtual clock and need no closing.
 * `position` is a timer's index plus one, and zero when it is stopped. */
#include "internal.h"

#include <stdckdint.h>

/* With the due time beside the pointer and four children to a node, a step down the heap reads
 * 64 adjacent bytes and no timer. */
enum { CHILDREN = 4 };

typedef struct aw_alarm {
    int64_t due_ns;
    aw_timer *timer;
} aw_alarm;

/* The count wraps, which is harmless among timers that are due in the same nanosecond. */
static bool started_before(uint32_t order, uint32_t other)
{
    return (int32_t)(order - other) < 0;
}

static bool earlier(aw_alarm a, aw_alarm b)
{
    return a.due_ns != b.due_ns ? a.due_ns < b.due_ns
                                : started_before(a.timer->order, b.timer->order);
}

static void place(aw_loop *loop, aw_alarm alarm, size_t at)
{
    loop->alarms[at] = alarm;
    alarm.timer->position = (uint32_t)at + 1;
}

/* Moves `alarm` from the hole at `at`, up or down, to where it belongs. */
static void settle(aw_loop *loop, aw_alarm alarm, size_t at)
{
    const aw_alarm *heap = loop->alarms;
    for (; at > 0 && earlier(alarm, heap[(at - 1) / CHILDREN]); at = (at - 1) / CHILDREN)
        place(loop, heap[(at - 1) / CHILDREN], at);
    for (size_t first; (first = CHILDREN * at + 1) < loop->timer_count;) {
        size_t least = first;
        for (size_t i = first + 1; i < first + CHILDREN && i < loop->timer_count; i++)
            least = earlier(heap[i], heap[least]) ? i : least;
        if (!earlier(heap[least], alarm))
            break;
        place(loop, heap[least], at);
        at = least;
    }
    place(loop, alarm, at);
}

/* Of a timer that is running. */
static size_t index_of(const aw_loop *loop, const aw_timer *timer)
{
    if (timer->position > loop->timer_count || loop->alarms[timer->position - 1].timer != timer)
        aw_panic("a timer was not zeroed, was moved while running, or belongs to another loop");
    return timer->position - 1;
}

void aw_timer_stop(aw_timer *timer)
{
    if (!timer->position)
        return;
    aw_loop *loop = aw__loop();
    size_t at = index_of(loop, timer);
    aw_alarm last = loop->alarms[--loop->timer_count];
    if (last.timer != timer)
        settle(loop, last, at);
    timer->position = 0;
}

void aw_timer_start(aw_timer *timer, int64_t delay_ms, void (*fire)(aw_timer *timer))
{
    aw_alarm alarm = {.timer = timer};
    int64_t delay_ns;
    if (ckd_mul(&delay_ns, delay_ms > 0 ? delay_ms : 0, AW__NS_PER_MS) ||
        ckd_add(&alarm.due_ns, aw_now_ns(), delay_ns)) {
        aw_timer_stop(timer);
        return;
    }
    aw_loop *loop = aw__loop();
    if (loop->timer_count == loop->timer_capacity) {
        loop->timer_capacity = loop->timer_capacity * 2 ?: 64;
        loop->alarms = aw_realloc(loop->alarms, loop->timer_capacity * sizeof alarm);
    }
    timer->fire = fire;
    timer->order = loop->timer_order++;
    settle(loop, alarm, timer->position ? index_of(loop, timer) : loop->timer_count++);
}

int64_t aw_timer_due_ns(const aw_timer *timer)
{
    return timer->position ? aw__loop()->alarms[index_of(aw__loop(), timer)].due_ns : AW_FOREVER;
}

int64_t aw__next_due_ns(const aw_loop *loop)
{
    return loop->timer_count ? loop->alarms[0].due_ns : AW_FOREVER;
}

void aw__run_timers(aw_loop *loop)
{
    if (!loop->timer_count)
        return;
    int64_t now_ns = aw_now_ns(), lag_ns = now_ns - aw__next_due_ns(loop);
    if (lag_ns >= 0)
        loop->stats.lag_ns = lag_ns;
    if (lag_ns > loop->stats.max_lag_ns)
        loop->stats.max_lag_ns = lag_ns;

    /* Timers that these ones start wait for the next turn, so that I/O gets its share. */
    aw_alarm end = {now_ns, &(aw_timer){.order = loop->timer_order}};
    while (loop->timer_count && earlier(loop->alarms[0], end)) {
        aw_timer *timer = loop->alarms[0].timer;
        aw_timer_stop(timer);
        timer->fire(timer);
        aw__run_microtasks(loop);
    }
}
