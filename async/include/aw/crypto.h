/* Randomness and digests. Any thread. */
#pragma once

#include <aw/memory.h>

enum { AW_SHA256_BYTES = 32 };

/* Fills up to 256 bytes from the system's secure source. */
void aw_randomize(void *bytes, size_t size);

/* `sum` may overlap `bytes`. */
void aw_sha256(aw_str bytes, unsigned char sum[AW_SHA256_BYTES]);
