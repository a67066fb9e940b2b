/* Checks bearer tokens (RFC 7519), and tells whom they name. */
#pragma once

#include <aw/memory.h>

typedef struct akis_jwt akis_jwt;

/* Borrowed for the verifier's life. A claim's name may be a dotted path. */
typedef struct akis_jwt_options {
    const char *key_file, *jwks_url; /* One of the two. */
    int64_t refresh_ms;
    const char *issuer, *audience;
    const char *user_claim, *subject_claim, *roles_claim;
} akis_jwt_options;

typedef enum {
    AKIS_USER,
    AKIS_SUBJECT,
    AKIS_ROLES,
    AKIS_POSITION,
    AKIS_CLIENT,
    AKIS_TRAIT_COUNT
} akis_trait;

typedef struct akis_identity {
    char *traits[AKIS_TRAIT_COUNT]; /* Each as its header would say it, or null. */
    int64_t expires_ms;
} akis_identity;

int akis_jwt_open(const akis_jwt_options *options, akis_jwt **jwt, aw_error *err);

/* Suspends. Accepts null. */
void akis_jwt_close(akis_jwt *jwt);

/* May suspend. `*identity` is borrowed until the task next does. Fails as akis_keyring_verify does,
 * and no message quotes the token. */
int akis_jwt_verify(akis_jwt *jwt, aw_str token, const akis_identity **identity, aw_error *err);
