#pragma once

#include "tasks/task.h"

/* Stands for the `perform` of a cache-aside task, whose request holds that of its source. */
int akis_read_through(const akis_task_call *call, const akis_task_type *source,
                      akis_doc **response);
