/* A JSON value as bytes that sort as it should, and are equal only if the values are. The order is
 * null, false, true, numbers by their exact value, dates by their instant, other strings by code
 * point, and last all arrays and objects alike. Keys are part of the store's format. Any thread. */
#pragma once

#include "json/doc.h"

/* A key's first byte. */
typedef enum {
    AKIS_KEY_NULL = 1,
    AKIS_KEY_FALSE,
    AKIS_KEY_TRUE,
    AKIS_KEY_NEGATIVE,
    AKIS_KEY_ZERO,
    AKIS_KEY_POSITIVE,
    AKIS_KEY_DATE,
    AKIS_KEY_STRING,
    AKIS_KEY_CONTAINER,
    AKIS_KEY_END,
} akis_key_tag;

/* A key is cut at this size. It still compares rightly with any that is shorter. */
enum { AKIS_MAX_KEY_BYTES = 4096 };

/* An absent value has the key of null. */
void akis_key_add(aw_buf *key, akis_value *value);

/* `number` must be spelt as in JSON. */
void akis_key_add_number(aw_buf *key, aw_str number);

/* What the key of every date at that instant begins with. */
void akis_key_add_instant(aw_buf *key, int64_t instant_ms);

/* "2027-01-05", which means midnight in UTC, or that with a time. `text` ends in a NUL. */
bool akis_date_parse(aw_str text, int64_t *instant_ms);

/* A number other than zero: 0.DIGITS times ten to the power of `exponent`. */
typedef struct akis_key_number {
    bool negative;
    int64_t exponent;
    aw_str digits; /* Read them with akis_key_digit. */
} akis_key_number;

/* False for zero, and for what is no number. */
bool akis_key_read_number(aw_str key, akis_key_number *number);
int akis_key_digit(const akis_key_number *number, size_t index);

static inline bool akis_key_is_number(aw_str key)
{
    return *key.data >= AKIS_KEY_NEGATIVE && *key.data <= AKIS_KEY_POSITIVE;
}

/* The string that the key stands for, or absent. */
aw_str akis_key_string(aw_str key);

/* Writes the value as json/write.h does: a number in its shortest form, a container as null. */
void akis_put_key(aw_buf *out, const char *name, aw_str key);
