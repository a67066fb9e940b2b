/* An instance's first delta is usually the payload of its start. Members are added at the end of
 * the data, so that tends to begin with it; for as long as it does, the store needs no other copy.
 */
#pragma once

#include "json/doc.h"

typedef struct akis_first_delta {
    akis_doc *data; /* A version that begins with it. null if the data was not read. */
    size_t bytes;   /* All but its closing brace. Zero if the data does not hold it. */
} akis_first_delta;

bool akis_is_first_delta(const akis_doc *doc, akis_first_delta first);

/* A copy, or null if there is no data to take it from. Any thread. */
akis_doc *akis_first_delta_doc(akis_first_delta first);

/* Before `data` is committed. Gives the version that `*first` was in, for the caller to release;
 * and if `data` does not hold the delta any more, its bytes too, and `*first` is then cleared. */
akis_first_delta akis_review_first_delta(akis_first_delta *first, akis_doc *data);
