#include "tasks/task.h"

const akis_task_type akis_cache_aside_task = {.number = 18, .name = "CacheAside"}; /* PLACEHOLDER */
