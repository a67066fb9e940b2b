#include "internal.h"

aw_stats aw_loop_stats()
{
    const aw_loop *loop = aw__loop();
    aw_stats stats = loop->stats;
    stats.slow_callbacks += aw__watchdog_reports(loop->watchdog);
    stats.tasks = loop->task_count;
    return stats;
}

void aw_dump(aw_buf *out)
{
    AW_LIST_EACH(link, &aw__loop()->tasks) {
        const aw_task *task = AW_CONTAINER(link, aw_task, known);
        if (!task->name)
            continue;
        aw_buf_printf(out, "task %s ", task->name);
        if (task->trip)
            aw_buf_printf(out, "has left the loop for a thread");
        else if (!task->waiting)
            aw_buf_printf(out, task == aw__thread.task ? "is running" : "is ready to run");
        else if (task->waits_at)
            aw_buf_printf(out, "waits for %s (%s)", task->waits_for, task->waits_at);
        else
            aw_buf_printf(out, "waits for %s", task->waits_for);
        if (aw__task_status(task) != AW_OK)
            aw_buf_printf(out, ", and is %s", aw_status_text(aw__task_status(task)));
        aw_buf_add_char(out, '\n');
    }
}
