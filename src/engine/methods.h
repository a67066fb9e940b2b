/* The methods of a script's `context`: reading related instances, and setting the stage. */
#pragma once

#include "engine/scene.h"

/* What one call of a script has done through them. Ready when zeroed. */
typedef struct akis_dealings {
    size_t reads;
    char *stage;
} akis_dealings;

/* See akis_method_fn. May suspend. */
int akis_scene_method(const akis_scene *scene, akis_dealings *dealings, akis_context_method method,
                      aw_str argument, aw_buf *out, aw_error *err);

/* Frees them, having applied them to the instance if the script has `succeeded`. */
void akis_dealings_end(const akis_scene *scene, akis_dealings *dealings, bool succeeded);
