/* The items of a tracked fan-out whose outcome is unknown. Between its tries, all that there is of
 * them in memory is their rows in the response that its attempt has kept. All may suspend. */
#pragma once

#include "engine/scene.h"

/* Gives the attempt of a tracked fan-out the rows of `response` to keep, and the
 * effect that they add up to. */
void akis_take_stock(akis_attempt *attempt, akis_doc *response);

/* How many items of that key, or of any for null, are in doubt. Sets `*index` to the first's. */
size_t akis_find_doubted_item(const akis_attempt *attempt, const char *name, int64_t *index);
void akis_settle_row(akis_attempt *attempt, int64_t index, akis_doc *settlement);

/* batch_journal.c. Has that item of the scene's fan-out settled when the fan-out next opens. */
void akis_journal_settlement(const akis_scene *scene, int64_t index, akis_doc *settlement);
