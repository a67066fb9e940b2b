#include "engine/detached.h"

int akis_run_detached(const akis_scene *scene, akis_task_list tasks, akis_progress *progress,
                      aw_error *err)
{
    (void)scene, (void)tasks, (void)progress;
    return aw_fail(err, AKIS_FUNCTION_FAILED, "PLACEHOLDER");
}
