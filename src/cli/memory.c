#include "cli/memory.h"

#include <aw/offload.h>

#include <malloc.h>
#include <sys/resource.h>

/* Each page that is touched for the first time counts as a fault. */
enum { LOOK_MS = 1000, FAULTS_OF_A_BURST = 2000, FAULTS_OF_A_LULL = 100 };

static long count_faults(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_minflt : 0;
}

static int trim(void *unused, const aw_cancel *cancel)
{
    (void)unused, (void)cancel;
    malloc_trim(0);
    return AW_OK;
}

int akis_return_memory(void *unused)
{
    (void)unused;
    long trimmed_at = count_faults(), last = trimmed_at;
    while (aw_sleep(LOOK_MS) == AW_OK) {
        long now = count_faults();
        if (now - trimmed_at >= FAULTS_OF_A_BURST && now - last < FAULTS_OF_A_LULL) {
            aw_offload(aw_compute_pool(), trim, NULL, NULL);
            trimmed_at = now;
        }
        last = now;
    }
    return AW_OK;
}
