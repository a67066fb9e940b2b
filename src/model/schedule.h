/* When a workflow starts by itself. */
#pragma once

#include "base/id.h"
#include "model/cron.h"
#include "model/node.h"

#define AKIS_OVERLAPS "skip allow queue"
typedef enum { AKIS_OVERLAP_SKIP, AKIS_OVERLAP_ALLOW, AKIS_OVERLAP_QUEUE } akis_overlap;

#define AKIS_CATCH_UPS "none latest all"
typedef enum { AKIS_CATCH_NONE, AKIS_CATCH_LATEST, AKIS_CATCH_ALL } akis_catch_up;

typedef struct akis_schedule {
    const char *line, *zone_name;
    akis_cron cron;
    akis_id timing; /* A digest of what those two mean, however the line is spelt. */
    akis_overlap overlap;
    akis_catch_up catch_up;
    akis_doc *data; /* An object, or null. */
} akis_schedule;

/* Blocks, to read the zone. null if the node is absent. */
const akis_schedule *akis_build_schedule(akis_builder *b, akis_node node);
