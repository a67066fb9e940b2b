/* The definitions that the catalog gets from the store. */
#pragma once

#include "engine/core.h"

/* Adds what has been published since it was last read. */
int akis_read_published(akis_engine *engine, aw_error *err);

/* Notes each workflow that has had instances. */
int akis_remember_workflows(akis_engine *engine, aw_error *err);
