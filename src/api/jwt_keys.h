/* The public keys that tokens are checked against: RSA for RS256, and P-256 for ES256. */
#pragma once

#include <aw/memory.h>

typedef enum { AKIS_RS256, AKIS_ES256 } akis_algorithm;

/* Ready when zeroed. */
typedef struct akis_keys {
    struct akis_key *items;
    size_t count;
} akis_keys;

typedef struct akis_signature {
    akis_algorithm algorithm;
    const char *key_id; /* May be null. */
    aw_str message, bytes;
} akis_signature;

/* Reads a JWK, a JWK set, or PEM public keys and certificates. Keys for other purposes are passed
 * over, but AW_INVALID says why if none is left. */
int akis_keys_parse(aw_str text, akis_keys *keys, aw_error *err);
void akis_keys_free(akis_keys *keys);

/* AW_NOT_FOUND if no key has the signature's id and algorithm, and AW_INVALID if none of those
 * that do has made it. A key or a signature without an id goes with any. */
int akis_keys_verify(const akis_keys *keys, const akis_signature *signature);

/* The URL-safe alphabet, with no padding and no blanks. */
bool akis_base64url_decode(aw_str text, aw_buf *bytes);
