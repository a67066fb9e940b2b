/* Starts the workflows that have a schedule. */
#pragma once

#include "engine/core.h"

/* A chore. `engine->published` is signalled, and counted, when the catalog has grown. */
int akis_run_schedules(void *engine);
