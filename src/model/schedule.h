/* When a workflow starts by itself. */
#pragma once

#include "model/node.h"

typedef struct akis_schedule akis_schedule;

/* NULL if the node is absent. */
const akis_schedule *akis_build_schedule(akis_builder *b, akis_node node);
