#pragma once

#include "cli/options.h"
#include "tasks/connection.h"
#include "json/settings.h"

/* Reads --connections and each connections.json in the folders, blocking. Faults are logged, and a
 * connection that has one is kept as broken. Fails only if --connections cannot be read at all: to
 * go on would send calls to the connections that it was meant to replace. */
int akis_connections_load(const akis_options *options, const akis_settings *settings,
                          aw_client *sibling, akis_connections *connections, aw_error *err);
