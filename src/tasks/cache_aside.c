#include "tasks/cache_aside.h"

const akis_task_type akis_cache_aside_task = {.number = 18, .name = "CacheAside"}; /* PLACEHOLDER */

int akis_read_through(const akis_task_call *call, const akis_task_type *source, akis_doc **response)
{
    return source->perform(call, response); /* PLACEHOLDER */
}
