/* Exact sums of JSON numbers, which are given as their keys. Any thread. */
#pragma once

#include "json/key.h"

/* A number may have this many digits on each side of the point. */
enum { AKIS_SUM_PLACES = 60 };

/* Ready when zeroed. */
typedef struct akis_sum {
    int64_t count;
    int64_t columns[2 * AKIS_SUM_PLACES]; /* The sum of each place's digits, from the right. */
} akis_sum;

/* Skips what is no number. False if it has digits outside the places. */
bool akis_sum_add(akis_sum *sum, aw_str key);

/* Both write null for a sum of no numbers. The mean has 16 more decimal places than the sum, and is
 * rounded half away from zero. */
void akis_put_sum(aw_buf *out, const char *name, const akis_sum *sum);
void akis_put_mean(aw_buf *out, const char *name, const akis_sum *sum);
