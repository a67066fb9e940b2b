/* Runs the function or the extension that a scene names, and chooses views. All may suspend. */
#pragma once

#include "engine/scene.h"

/* `*answer` is { data, statusCode, headers }, each of which may be missing. */
int akis_run_function(const akis_scene *scene, akis_doc **answer, aw_error *err);

/* function_cache.c. The same through the function's cache, if it has one. */
int akis_call_function(const akis_scene *scene, const char *verb, akis_doc **answer, aw_error *err);

/* Gives `status`, and names the function in `err`. The cause could quote any field, and so is only
 * logged if some are hidden from the caller. */
int akis_explain_failure(const akis_scene *scene, int status, aw_error *err);

/* The first whose rule holds, or null. A rule that fails is logged and passed over. */
const akis_view *akis_choose_view(const akis_scene *scene, akis_views views);
