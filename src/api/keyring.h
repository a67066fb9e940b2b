/* The keys of the tokens' issuer: read once from a file, or kept up to date from a URL. */
#pragma once

#include "api/jwt_keys.h"

typedef struct akis_keyring akis_keyring;

int akis_keyring_read(const char *path, akis_keyring **ring, aw_error *err);

/* Fetches now and every `refresh_ms`, without waiting for it. A fetch that fails is logged, and
 * leaves the keys as they were. `url` is borrowed. */
akis_keyring *akis_keyring_follow(const char *url, int64_t refresh_ms);

/* Suspends. Accepts null. */
void akis_keyring_close(akis_keyring *ring);

/* Changes whenever the keys may have. */
int64_t akis_keyring_edition(const akis_keyring *ring);

/* A signature that no key explains may come from a new one, so this may suspend for a fetch.
 * Returns AKIS_UNAUTHENTICATED, or AKIS_OVERLOADED while there are no keys to judge by. */
int akis_keyring_verify(akis_keyring *ring, const akis_signature *signature, aw_error *err);
