/* Tasks that run for a function or an extension: with no run, no journal and no history. */
#pragma once

#include "engine/scene.h"

/* Runs the list, and gathers its responses and outputs in `progress`, which the caller frees after
 * a failure too. AKIS_FUNCTION_FAILED names the task that failed. Suspends. */
int akis_run_detached(const akis_scene *scene, akis_task_list tasks, akis_progress *progress,
                      aw_error *err);
