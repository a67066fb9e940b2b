/* Checks payloads and data against their JSON Schemas. All of it may suspend.
 *
 * A check fails with AKIS_INVALID_DATA, whose message holds the first reasons. Then `*failures`,
 * unless that is null, gets them all, for the API to send:
 * {"message", "errors": [{"path", "keyword", "message", "translations"}]} */
#pragma once

#include "engine/scene.h"

/* The first of `shapes` whose rule holds in `scene`, or null. AKIS_RULE_FAILED if a rule throws. */
int akis_choose_shape(const akis_scene *scene, akis_shapes shapes, const akis_shape **shape,
                      aw_error *err);

/* Against the chosen one of `shapes`; AKIS_NO_SCHEMA_RULE if there is none. `payload` may be null.
 */
int akis_check_payload(const akis_scene *scene, akis_shapes shapes, akis_doc *payload,
                       akis_doc **failures, aw_error *err);

/* Against the master schema, which the workflow must have. */
int akis_check_data(const akis_workflow *workflow, akis_doc *data, akis_doc **failures,
                    aw_error *err);
