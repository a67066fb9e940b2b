#include "engine/room.h"

#include "base/aside.h"

enum {
    CALLERS_FACTOR = 4,
    FIRST_GUESS = 16,
};

bool akis_has_room(const akis_room *room, akis_section section)
{
    const size_t *weights = room->weights;
    if (section != AKIS_FOR_CALLERS)
        return weights[section] < room->limit;
    /* A guess only delays the backlog, and is no reason to refuse a caller. */
    size_t all = weights[AKIS_FOR_QUEUED] + weights[AKIS_FOR_DUE] + weights[AKIS_FOR_CALLERS];
    return all - room->loading < room->limit * CALLERS_FACTOR;
}

bool akis_has_room_to_load(const akis_room *room, akis_section section)
{
    return akis_has_room(room, section) && room->loading < AKIS_MOST_LOADING;
}

size_t akis_seats_to_load(const akis_room *room, akis_section section)
{
    if (!akis_has_room_to_load(room, section))
        return 1;
    size_t unused = room->limit - room->weights[section], quota = AKIS_MOST_LOADING - room->loading;
    return 1 + ((unused < quota ? unused : quota) - 1) / (room->last_heavy ?: FIRST_GUESS);
}

/* A payload ends up in the data, so the larger of the two stands for both. */
size_t akis_size_of(const akis_instance *instance)
{
    size_t data = instance ? akis_doc_size(instance->data) : 0;
    size_t payload = instance && instance->hop ? akis_doc_size(instance->hop->command.payload) : 0;
    return data > payload ? data : payload;
}

size_t akis_weight_of(const akis_instance *instance)
{
    return 1 + akis_size_of(instance) / AKIS_LARGE_BYTES;
}

static akis_seat take(akis_room *room, akis_section section, size_t weight)
{
    room->writers++;
    room->weights[section] += weight;
    return (akis_seat){room, section, weight};
}

akis_seat akis_take_seat(akis_room *room, akis_section section, const akis_instance *instance)
{
    return take(room, section, akis_weight_of(instance));
}

akis_seat akis_take_seat_to_load(akis_room *room, akis_section section)
{
    size_t guess = room->last_heavy ?: FIRST_GUESS;
    room->loading += guess;
    return take(room, section, guess);
}

void akis_seat_loaded(akis_seat *seat, const akis_instance *instance)
{
    akis_room *room = seat->room;
    size_t weight = akis_weight_of(instance), faded = (room->last_heavy ?: FIRST_GUESS) * 7 / 8;
    room->last_heavy = weight > faded ? weight : faded;
    room->loading -= seat->weight;
    room->weights[seat->section] += weight - seat->weight;
    seat->weight = weight;
    aw_cond_broadcast(&room->freed);
}

void akis_leave_seat(akis_seat *seat)
{
    seat->room->writers--;
    seat->room->weights[seat->section] -= seat->weight;
    aw_cond_broadcast(&seat->room->freed);
}
