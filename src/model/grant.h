/* One grant, as build_grants.c makes it and grants.c judges it. */
#pragma once

#include "model/grants.h"

/* Into a member, an element, or with neither into every element. */
typedef struct akis_path_step {
    const char *member;
    int64_t index; /* Negative for none. */
} akis_path_step;

typedef enum { AKIS_BY_USER, AKIS_BY_SUBJECT, AKIS_BY_ROLE, AKIS_BY_NOTHING } akis_attribute;

/* Compares something of the caller's with the values found somewhere. */
typedef struct akis_term {
    akis_attribute by;
    enum { AKIS_IN_TEXT, AKIS_IN_FACT, AKIS_IN_DATA, AKIS_IN_TRANSITION, AKIS_IN_ORIGIN } in;
    const char *text; /* A role, or the member of the origin. */
    akis_fact fact;
    akis_path_step *steps;
    size_t step_count;
} akis_term;

typedef struct akis_grant {
    akis_term *terms;
    size_t count;
    bool needs_all, denies;
} akis_grant;
