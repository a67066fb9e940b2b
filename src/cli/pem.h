/* Certificates and keys, checked and written out afresh, so that no handshake is the first to find
 * a fault in one, or has to decrypt a key. Results live in `arena`. Failures are AW_INVALID. */
#pragma once

#include <aw/memory.h>

/* All the certificates in `text`, of which there must be one. */
int akis_pem_certificates(aw_str text, aw_arena *arena, const char **pem, aw_error *err);

/* The private key in `text`, which must be that of the first of `certificates`, unless that is
 * null. `password` may be null. */
int akis_pem_key(aw_str text, const char *password, const char *certificates, aw_arena *arena,
                 const char **pem, aw_error *err);
