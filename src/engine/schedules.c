#include "engine/schedules.h"

int akis_run_schedules(void *engine)
{
    (void)engine;
    return AW_OK; /* PLACEHOLDER */
}
