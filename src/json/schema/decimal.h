/* Exact arithmetic on the text of JSON numbers. The cost follows the text, never the magnitude. */
#pragma once

#include "json/doc.h"

/* The value is sign × 0.digits × 10^exponent. */
typedef struct akis_decimal {
    int sign;      /* -1, 0 or 1. */
    aw_str digits; /* No zero first or last. The number's point may stand among them. */
    int64_t count; /* Of digits, without the point. */
    int64_t exponent;
} akis_decimal;

enum { AKIS_MAX_DIVISOR_DIGITS = 36 };

akis_decimal akis_decimal_of(akis_value *number);

/* An exponent beyond ±10^15 may have been cut short. Such a number still compares exactly with any
 * that is not extreme. */
bool akis_decimal_is_extreme(const akis_decimal *number);

static inline bool akis_decimal_is_whole(const akis_decimal *number)
{
    return number->exponent >= number->count;
}

int akis_decimal_compare(const akis_decimal *a, const akis_decimal *b);

/* `divisor` is above zero, and has at most AKIS_MAX_DIVISOR_DIGITS. */
bool akis_decimal_is_multiple(const akis_decimal *number, const akis_decimal *divisor);

/* Of a whole number that is not negative. Saturates. */
size_t akis_decimal_to_size(const akis_decimal *number);

/* Adds a text that equal numbers share, and no others. */
void akis_decimal_spell(aw_buf *out, akis_value *number);
