#pragma once

#include "tasks/task.h"

/* Starts an instance or fires a transition for a task. The task's scope limits its time. */
akis_order_fn akis_engine_order;
