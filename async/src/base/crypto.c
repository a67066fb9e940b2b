#include <aw/crypto.h>

/* EVP looks the algorithm up under a lock on every call, which costs more than a short digest. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>
#include <unistd.h>

void aw_randomize(void *bytes, size_t size)
{
    if (getentropy(bytes, size) != 0)
        aw_panic("the system would not give %zu random bytes (256 is the most)", size);
}

void aw_sha256(aw_str bytes, unsigned char sum[AW_SHA256_BYTES])
{
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, bytes.data, bytes.size);
    SHA256_Final(sum, &context);
}
