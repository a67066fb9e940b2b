/* An instance's row holds every attempt of its group, so to write it for each task of a wide group
 * would take time by the square. There, a commit only *amends* the row: it appends the attempts
 * that have changed to the journal, and whoever loads that revision of the row lays them over it.
 */
#pragma once

#include "engine/scene.h"

/* Around the run of a group. Neither does anything for a narrow one, or for a side hop. */
void akis_begin_amending(akis_run *run, const akis_hop *hop);
void akis_end_amending(akis_run *run, const akis_hop *hop);

/* Notes that the scene's attempt has changed. Returns whether akis_commit_journal covers that. */
bool akis_amend(const akis_scene *scene);

/* For commit.c: adds what has been noted to the pending journal. May suspend. */
void akis_write_amendments(akis_run *run);

/* For an instance that has just been loaded. Suspends. */
int akis_apply_amendments(akis_run *run, aw_error *err);
