/* A subflow state may override parts of its child, and passes on its readers. They are written into
 * a copy of the child's definition, which is then a revision like any other. */
#pragma once

#include "model/catalog.h"

/* The revision that a child of `state` starts on now. May suspend. */
int akis_resolve_subflow(akis_catalog *catalog, const akis_workflow *parent,
                         const akis_state *state, const akis_workflow **child, aw_error *err);
