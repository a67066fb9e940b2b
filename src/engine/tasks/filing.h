/* A hop keeps the response of each of its tasks, for the scripts that follow. Once they amount to
 * something they are *filed*: written to the journal, so that no later commit writes them again. */
#pragma once

#include "engine/run.h"

/* For the next commit, if the hop's next `count` tasks are going to ask for one. May suspend. */
void akis_file_responses(akis_run *run, akis_hop *hop, size_t count);

/* A step for a hop that was read from the store, and lacks those that were filed. */
int akis_recall_responses(akis_run *run, akis_hop *hop);
