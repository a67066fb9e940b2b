/* Checks payloads and data against their JSON Schemas. Both may suspend, and fail with
 * AKIS_INVALID_DATA; then `*failures`, unless that is NULL, gets the reasons for the API to send.
 */
#pragma once

#include "engine/scene.h"

/* Against the first of `shapes` whose rule holds in `scene`. `payload` may be NULL. */
int akis_check_payload(const akis_scene *scene, akis_shapes shapes, akis_doc *payload,
                       akis_doc **failures, aw_error *err);

/* Against the master schema, which the workflow must have. */
int akis_check_data(const akis_workflow *workflow, akis_doc *data, akis_doc **failures,
                    aw_error *err);
