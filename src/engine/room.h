/* How many writers there may be.
 *
 * Each has a seat, which weighs one, and one more for each 64 KiB of its instance's documents.
 * Queued work and timers have `limits->runs` each, so that neither holds up the other. Callers who
 * wait may fill up to four times that, since a writer of the backlog may itself be such a caller.
 */
#pragma once

#include "engine/instance.h"

#include <aw/task.h>

typedef enum { AKIS_FOR_QUEUED, AKIS_FOR_DUE, AKIS_FOR_CALLERS, AKIS_SECTION_COUNT } akis_section;

static_assert(+AKIS_FOR_QUEUED == +AKIS_QUEUED && +AKIS_FOR_DUE == +AKIS_DUE,
              "a line of the store is a section too");

/* Ready when zeroed, but for `limit`. */
typedef struct akis_room {
    size_t limit;
    size_t writers;
    size_t weights[AKIS_SECTION_COUNT];
    size_t loading;    /* The weight of the seats whose instance is still being read. */
    size_t last_heavy; /* Follows the weights of those that were read: up at once, down slowly. */
    aw_cond freed;
} akis_room;

typedef struct akis_seat {
    akis_room *room;
    akis_section section;
    size_t weight;
} akis_seat;

/* Of its documents, in bytes; and of its seat. `instance` may be null. */
size_t akis_size_of(const akis_instance *instance);
size_t akis_weight_of(const akis_instance *instance);

bool akis_has_room(const akis_room *room, akis_section section);

/* The same for an instance that has yet to be read, and so may be of any size. */
bool akis_has_room_to_load(const akis_room *room, akis_section section);

/* For how many of those there is room, from 1 to AKIS_MOST_LOADING. */
enum { AKIS_MOST_LOADING = 128 };
size_t akis_seats_to_load(const akis_room *room, akis_section section);

/* Both succeed past the limit too. */
akis_seat akis_take_seat(akis_room *room, akis_section section, const akis_instance *instance);
akis_seat akis_take_seat_to_load(akis_room *room, akis_section section);

/* Must follow the second. `instance` is null if it could not be read. */
void akis_seat_loaded(akis_seat *seat, const akis_instance *instance);

void akis_leave_seat(akis_seat *seat);
