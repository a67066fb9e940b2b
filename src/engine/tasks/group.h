/* What group.c, which runs the tasks of one order, shares with group_end.c. */
#pragma once

#include "engine/tasks/tries.h"

typedef struct akis_group {
    akis_run *run;
    akis_hop *hop;
    size_t held_bytes;
    bool doomed; /* One of its tasks has failed for good. */
    bool doubts; /* One whose outcome is unknown has, which outranks any other failure. */
} akis_group;

akis_scene akis_member_scene(akis_group *group, size_t index);

/* Merges and records a try that failed, and schedules the next. May suspend. */
void akis_set_back(const akis_scene *scene, const akis_ruling *ruling);

/* Merges and records the results. `rc` says how the waiting ended, and the same is returned unless
 * a task's failure decides. After AW_OK the hop may still be at this group, for a retry. */
int akis_end_group(akis_group *group, int rc);

/* arrivals.c. Whether something is there to overtake the hop. */
bool akis_must_give_way(const akis_run *run);

/* Faults if one of its tasks has yet to be settled. */
int akis_require_settled(akis_group *group);
