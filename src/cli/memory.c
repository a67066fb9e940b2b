#include "cli/memory.h"

#include <aw/task.h>

#include <mimalloc.h>
#include <sys/resource.h>

#pragma weak mi_collect /* The sanitizers bring their own allocator. */

/* Each page that is touched for the first time counts as a fault. */
enum { LOOK_MS = 1000, FAULTS_OF_A_BURST = 2000, FAULTS_OF_A_LULL = 100 };

static long count_faults()
{
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_minflt : 0;
}

void akis_return_memory()
{
    if (mi_collect)
        mi_collect(true);
}

int akis_return_memory_in_lulls(void *)
{
    long trimmed_at = count_faults(), last = trimmed_at;
    while (aw_sleep(LOOK_MS) == AW_OK) {
        long now = count_faults();
        if (now - trimmed_at >= FAULTS_OF_A_BURST && now - last < FAULTS_OF_A_LULL) {
            akis_return_memory();
            trimmed_at = now;
        }
        last = now;
    }
    return AW_OK;
}
