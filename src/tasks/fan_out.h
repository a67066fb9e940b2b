/* What the config of a fan-out says. The engine runs the items: see engine/tasks/batch.c. */
#pragma once

#include "tasks/task.h"

typedef enum {
    AKIS_JOIN_ALL_SETTLED,
    AKIS_JOIN_ALL,
    AKIS_JOIN_QUORUM,
    AKIS_JOIN_FIRST_SUCCESS
} akis_join;
#define AKIS_JOINS "allSettled all quorum firstSuccess"

enum { AKIS_MAX_ITEMS = 100000 };

/* Its text is borrowed from the config. */
typedef struct akis_fan_out {
    const char *items_path; /* null when a script selects the items. */
    const char *result_key;
    int64_t parallelism, item_ms, batch_ms;
    akis_join join;
    int64_t least_successes;
} akis_fan_out;

/* AW_INVALID names the member. */
int akis_fan_out_read(akis_value *config, akis_fan_out *plan, aw_error *err);

/* What the plan's path leads to in `data`, or null. */
akis_value *akis_fan_out_find(const akis_fan_out *plan, akis_value *data);
