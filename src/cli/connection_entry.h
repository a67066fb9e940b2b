#pragma once

#include "model/node.h"
#include "tasks/connection.h"
#include "json/settings.h"

/* Fills in a connection that has only its name, from its entry in a file, and reports all that is
 * wrong with that. Blocks on files. Has its credentials hidden from then on. */
void akis_read_connection(akis_node entry, const akis_settings *settings, aw_client *sibling,
                          akis_connection *connection);
