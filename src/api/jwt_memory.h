/* The tokens that have passed, so that each is verified once. When room runs out, the oldest go. */
#pragma once

#include "api/jwt.h"

#include <aw/crypto.h>
#include <aw/list.h>
#include <aw/map.h>

typedef struct akis_token_digest {
    unsigned char bytes[AW_SHA256_BYTES];
} akis_token_digest;

/* Ready when zeroed. */
typedef struct akis_jwt_memory {
    aw_map by_digest;
    aw_list by_age;
    size_t bytes;
} akis_jwt_memory;

/* null unless the token passed under that edition of the keys, and has not expired. What these two
 * give lasts until the second is next called. */
const akis_identity *akis_jwt_recall(const akis_jwt_memory *memory, const akis_token_digest *token,
                                     int64_t edition);
const akis_identity *akis_jwt_remember(akis_jwt_memory *memory, const akis_token_digest *token,
                                       int64_t edition, const akis_identity *identity);

void akis_jwt_memory_free(akis_jwt_memory *memory);
