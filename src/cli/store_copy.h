#pragma once

#include "cli/options.h"

/* `akis store copy`. Tells of its progress on stdout. */
int akis_copy_store(const akis_options *options, aw_error *err);
