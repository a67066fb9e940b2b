#pragma once

#include "cli/options.h"
#include "json/settings.h"

/* Reads --set and --secrets, blocking, and has the secrets hidden from then on. `settings` starts
 * zeroed, and is to be freed after a failure too. */
int akis_settings_load(const akis_options *options, akis_settings *settings, aw_error *err);
void akis_settings_free(akis_settings *settings);
