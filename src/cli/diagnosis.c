#include "cli/diagnosis.h"

#include "base/log.h"
#include "cli/memory.h"

#include <aw/diagnosis.h>

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>

enum { BLOCKED_MS = 50, MAX_TASKS_LISTED = 1000 };

static atomic_bool serving;

static void log_lines(const char *level, aw_str text, size_t most)
{
    for (aw_str line; most-- && aw_str_next(&text, '\n', &line) && line.size;)
        akis_log(level, "  %.*s", AW_STR_ARG(aw_str_trim(line)));
}

static void log_blockage(const aw_blockage *blockage, void *)
{
    if (!serving)
        return;
    akis_log("warning", "the loop has been blocked for over %" PRId64 " ms, by %s%s",
             blockage->for_ms, blockage->task ? "the task " : "a callback", blockage->task ?: "");
    log_lines("warning", aw_str_of(blockage->backtrace), SIZE_MAX);
}

aw_loop *akis_loop_new()
{
    return aw_loop_new(&(aw_loop_options){
        .slow_ms = BLOCKED_MS, .on_blocked = log_blockage, .on_idle_thread = akis_return_memory});
}

int akis_diagnose(void *)
{
    serving = true;
    while (aw_signal_wait((const int[]){SIGUSR1}, 1) == AW_OK) {
        aw_stats stats = aw_loop_stats();
        akis_log("info",
                 "%zu tasks; lag %.1f ms, at worst %.1f ms; the loop was blocked %" PRIu64
                 " times; %" PRIu64 " slow queries; %" PRIu64 " long waits for a thread",
                 stats.tasks, (double)stats.lag_ns / 1e6, (double)stats.max_lag_ns / 1e6,
                 stats.slow_callbacks, stats.slow_queries, stats.starved_work);
        aw_buf tasks = {};
        aw_dump(&tasks);
        log_lines("info", aw_buf_str(&tasks), MAX_TASKS_LISTED);
        aw_buf_free(&tasks);
    }
    serving = false;
    return AW_OK;
}
