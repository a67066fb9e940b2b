/* Finds instances by what they hold. */
#pragma once

#include "engine/engine.h"

/* Called when the engine has opened, and after each publication. May suspend. */
void akis_engine_index(akis_engine *engine);

/* The oldest unfinished instance of the workflow that `filter` matches, or with `last` the newest.
 * AW_NOT_FOUND if there is none. Suspends. */
int akis_engine_select(akis_engine *engine, const akis_workflow *workflow, akis_value *filter,
                       bool last, akis_id *id, aw_error *err);
