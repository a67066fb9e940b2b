/* Tells whether the asker of a search is shown a row, and reads the instance only if it must. */
#pragma once

#include "engine/lists/search.h"

/* How far into an instance grants look for the caller. */
typedef enum {
    AKIS_LOOKS_NOWHERE,
    AKIS_LOOKS_AT_PEOPLE, /* For the caller's name, among those who have acted on it. */
    AKIS_LOOKS_AT_DATA,   /* For that name in the data too. */
    AKIS_LOOKS_FURTHER,
} akis_reach;

/* Zeroed but for the first two members. */
typedef struct akis_judge {
    const akis_seeker *seeker;
    akis_search *search; /* Whose probe and sieve it sets. */

    aw_map revisions, rulings;
    const akis_condition *probes[AKIS_LOOKS_FURTHER];
    akis_condition *sieve;
    size_t sieved; /* How many rulings that stands for. */
    aw_arena arena;
} akis_judge;

/* May suspend. */
int akis_judge_row(akis_judge *judge, const akis_row *row, bool *admitted, aw_error *err);
void akis_judge_free(akis_judge *judge);
