/* What workflows have in common is compiled once: a script or a schema is found again by a digest
 * of all that it was made from, and lasts while any workflow has it. */
#pragma once

#include "base/id.h"
#include "model/node.h"

#include <aw/map.h>

/* Ready when zeroed. Workflows that use it are built and freed one at a time. */
typedef struct akis_commons {
    aw_map by_digest;
} akis_commons;

/* The thing with that digest, or null. */
void *akis_commons_find(const akis_builder *b, const akis_id *digest);

/* Makes the workflow one of the owners of the thing that has been found. */
void akis_commons_join(akis_builder *b, const akis_id *digest);

/* Makes the workflow the first owner of `thing`, which replaces any other with that digest. */
void akis_commons_add(akis_builder *b, const akis_id *digest, void (*release)(void *thing),
                      void *thing);

/* After the last of the workflows. */
void akis_commons_free(akis_commons *commons);
