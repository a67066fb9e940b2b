#pragma once

#include "cli/options.h"

/* Wires the parts together and serves until SIGTERM or SIGINT. */
int akis_serve(const akis_options *options, aw_error *err);
