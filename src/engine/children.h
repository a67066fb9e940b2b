/* The subflows and subprocesses of an instance, for those who need only one at a time. */
#pragma once

#include "engine/engine.h"

typedef int akis_child_fn(void *arg, akis_instance *child, aw_error *err);

/* Lends each to `visit`, as akis_engine_children would give them. That may suspend, and its failure
 * ends the round. They are read in pages, so not all as of one moment. */
int akis_engine_each_child(akis_engine *engine, const akis_instance *parent, akis_child_fn *visit,
                           void *arg, aw_error *err);
