#include "tasks/task.h"

const akis_task_type akis_fan_out_task = {.number = 21, .name = "FanOut"}; /* PLACEHOLDER */
