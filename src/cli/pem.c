#include "cli/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

/* Without a callback OpenSSL would ask on the terminal. */
static int give_password(char *buffer, int size, int, void *arg)
{
    aw_str password = aw_str_of(arg);
    if (!password.data || password.size > (size_t)size)
        return -1;
    memcpy(buffer, password.data, password.size);
    return (int)password.size;
}

static BIO *reader_of(aw_str text)
{
    return BIO_new_mem_buf(text.data, (int)text.size);
}

static const char *text_of(BIO *written, aw_arena *arena)
{
    char *data = nullptr;
    long size = BIO_get_mem_data(written, &data);
    return aw_arena_dup(arena, (aw_str){data, (size_t)size});
}

int akis_pem_certificates(aw_str text, aw_arena *arena, const char **pem, aw_error *err)
{
    BIO *in = reader_of(text), *out = BIO_new(BIO_s_mem());
    size_t count = 0;
    for (X509 *one; (one = PEM_read_bio_X509(in, nullptr, give_password, nullptr)); count++) {
        PEM_write_bio_X509(out, one);
        X509_free(one);
    }
    int rc = AW_OK;
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        rc = aw_fail(err, AW_INVALID, "its certificate number %zu is damaged", count + 1);
    else if (!count)
        rc = aw_fail(err, AW_INVALID, "holds no certificate in PEM form");
    else
        *pem = text_of(out, arena);
    ERR_clear_error();
    BIO_free(in);
    BIO_free(out);
    return rc;
}

static bool belongs_to(const EVP_PKEY *key, const char *certificates)
{
    BIO *in = reader_of(aw_str_of(certificates));
    X509 *first = PEM_read_bio_X509(in, nullptr, give_password, nullptr);
    bool belongs = first && X509_check_private_key(first, key) == 1;
    X509_free(first);
    BIO_free(in);
    return belongs;
}

static const char *why_unreadable(aw_str text, const char *password)
{
    if (!memmem(text.data, text.size, "ENCRYPTED", strlen("ENCRYPTED")))
        return "holds no private key in PEM form";
    return password ? "cannot be decrypted with clientKeyPassword"
                    : "is encrypted, and needs a clientKeyPassword";
}

int akis_pem_key(aw_str text, const char *password, const char *certificates, aw_arena *arena,
                 const char **pem, aw_error *err)
{
    BIO *in = reader_of(text), *out = BIO_new(BIO_s_mem());
    EVP_PKEY *key = PEM_read_bio_PrivateKey(in, nullptr, give_password, (char *)password);
    int rc = AW_OK;
    if (!key || !PEM_write_bio_PrivateKey(out, key, nullptr, nullptr, 0, nullptr, nullptr))
        rc = aw_fail(err, AW_INVALID, "%s", why_unreadable(text, password));
    else if (certificates && !belongs_to(key, certificates))
        rc = aw_fail(err, AW_INVALID,
                     "is not the key of the first certificate in clientCertificate");
    else
        *pem = text_of(out, arena);
    ERR_clear_error();
    EVP_PKEY_free(key);
    BIO_free(in);
    BIO_free(out);
    return rc;
}
