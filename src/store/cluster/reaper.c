/* Ending the leases of other nodes. One need not have expired if its process is known to be gone:
 * it ran beside this one, and the database has seen it hang up. */
#include "store/cluster/internal.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

struct akis_suspect {
    int64_t id;
    const char *reason; /* As akis_end takes it. */
};

char *akis_reaper_host()
{
    char boot[64];
    struct stat processes;
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    bool is_known = file && fscanf(file, "%63s", boot) == 1;
    if (file)
        fclose(file);
    if (!is_known || stat("/proc/self/ns/pid", &processes) != 0)
        return nullptr;
    return aw_format("%s/%ju", boot, (uintmax_t)processes.st_ino);
}

static void end_lease(akis_node *n, const struct akis_suspect *suspect)
{
    aw_rows rows;
    aw_error cause;
    int rc = aw_db_execute(n->options.pool, "SELECT akis_end($1, $2)",
                           AW_PARAMS(aw_int(suspect->id), aw_text(aw_str_of(suspect->reason))),
                           &rows, &cause);
    if (rc != AW_OK) {
        if (rc != AW_BUSY && aw_canceled() == AW_OK)
            akis_log("warning", "cannot end the lease of another node: %s", cause.message);
        return;
    }
    if (aw_row(&rows, 0)->integer) {
        akis_log("warning", "node %" PRId64 " is gone, and its work is taken over", suspect->id);
        akis_news_missed(n, true);
    }
    aw_rows_free(&rows);
}

/* One that fails is tried again after the next renewal. */
static int reap(void *arg)
{
    akis_node *n = arg;
    for (size_t i = 0; i < n->suspect_count; i++)
        end_lease(n, &n->suspects[i]);
    n->suspect_count = 0;
    return AW_OK;
}

static const char *reason_to_end(const akis_node *n, const aw_value *row)
{
    if (row[0].integer == n->id)
        return nullptr;
    if (row[1].integer && aw_now_ns() >= n->reaps_from_ns)
        return "expired";
    pid_t process = (pid_t)row[2].integer;
    return process > 0 && kill(process, 0) != 0 && errno == ESRCH ? "gone" : nullptr;
}

void akis_reaper_review(akis_node *n, const aw_rows *nodes, bool waits)
{
    if (n->suspect_count)
        return;
    for (size_t i = 0; i < nodes->count; i++) {
        const aw_value *row = aw_row(nodes, i);
        const char *reason = reason_to_end(n, row);
        if (reason)
            *AW_PUSH(n->suspects, n->suspect_count) = (struct akis_suspect){row[0].integer, reason};
    }
    if (waits)
        reap(n);
    else if (n->suspect_count && aw_spawn(n->tasks, "reaper", reap, n) != AW_OK)
        n->suspect_count = 0;
}
