#include "api/jwt_keys.h"

#include "base/text.h"
#include "json/doc.h"

#include <ctype.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

/* A token that names no key is tried against each, so their number bounds its cost. */
enum { MAX_KEYS = 64, MIN_RSA_BITS = 2048, P256_BYTES = 32, MAX_NESTING = 16 };

typedef struct akis_key {
    char *id;
    akis_algorithm algorithm;
    EVP_PKEY *key;
} akis_key;

bool akis_base64url_decode(aw_str text, aw_buf *bytes)
{
    aw_buf plain = {};
    aw_buf_add(&plain, text);
    bool ok = true;
    for (char *c = plain.data; c < plain.data + plain.size; c++) {
        if (*c == '-' || *c == '_')
            *c = *c == '-' ? '+' : '/';
        else
            ok &= isalnum((unsigned char)*c) != 0;
    }
    while (plain.size % 4)
        aw_buf_add_char(&plain, '=');
    ok = ok && akis_base64_decode(aw_buf_str(&plain), bytes);
    aw_buf_free(&plain);
    return ok;
}

static BIGNUM *number_of(aw_str bytes)
{
    return BN_bin2bn((const unsigned char *)bytes.data, (int)bytes.size, nullptr);
}

static bool is_p256(const EVP_PKEY *key)
{
    char curve[32];
    return EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_group_name(key, curve, sizeof curve, nullptr) &&
           strcmp(curve, SN_X9_62_prime256v1) == 0;
}

/* Takes over `key`, which may be null. */
static void add_if_fit(akis_keys *keys, const char *id, EVP_PKEY *key)
{
    bool rsa = key && EVP_PKEY_is_a(key, "RSA") && EVP_PKEY_get_bits(key) >= MIN_RSA_BITS;
    if (rsa || (key && is_p256(key)))
        *AW_PUSH(keys->items, keys->count) =
            (akis_key){aw_strdup(id), rsa ? AKIS_RS256 : AKIS_ES256, key};
    else
        EVP_PKEY_free(key);
}

static EVP_PKEY *key_of_der(const char *label, const unsigned char *der, long size)
{
    if (strcmp(label, PEM_STRING_PUBLIC) == 0)
        return d2i_PUBKEY(nullptr, &der, size);
    if (strcmp(label, PEM_STRING_RSA_PUBLIC) == 0)
        return d2i_PublicKey(EVP_PKEY_RSA, nullptr, &der, size);
    X509 *certificate = strcmp(label, PEM_STRING_X509) ? nullptr : d2i_X509(nullptr, &der, size);
    EVP_PKEY *key = X509_get_pubkey(certificate);
    X509_free(certificate);
    return key;
}

static int read_pem(aw_str text, akis_keys *keys, aw_error *err)
{
    BIO *in = BIO_new_mem_buf(text.data, (int)text.size);
    char *label, *header;
    unsigned char *der;
    long size;
    int rc = AW_OK;
    while (rc == AW_OK && PEM_read_bio(in, &label, &header, &der, &size)) {
        if (strstr(label, "PRIVATE"))
            rc = aw_fail(err, AW_INVALID, "it holds a private key; give the public one alone");
        add_if_fit(keys, nullptr, key_of_der(label, der, size));
        OPENSSL_free(label);
        OPENSSL_free(header);
        OPENSSL_clear_free(der, (size_t)size);
    }
    BIO_free(in);
    return rc;
}

/* Frees `parts`. null if they make no key, as for a point that is not on its curve. */
static EVP_PKEY *assemble(const char *type, OSSL_PARAM_BLD *parts)
{
    EVP_PKEY *key = nullptr;
    OSSL_PARAM *params = OSSL_PARAM_BLD_to_param(parts);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr);
    if (params && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, params);
    EVP_PKEY_CTX_free(context);
    OSSL_PARAM_free(params);
    OSSL_PARAM_BLD_free(parts);
    return key;
}

static bool add_member(aw_buf *bytes, akis_value *jwk, const char *name)
{
    aw_str text = akis_value_str(akis_get(jwk, name));
    return text.size && akis_base64url_decode(text, bytes);
}

static BIGNUM *number_member(akis_value *jwk, const char *name)
{
    aw_buf bytes = {};
    BIGNUM *number = add_member(&bytes, jwk, name) ? number_of(aw_buf_str(&bytes)) : nullptr;
    aw_buf_free(&bytes);
    return number;
}

static EVP_PKEY *rsa_key(akis_value *jwk)
{
    BIGNUM *modulus = number_member(jwk, "n"), *exponent = number_member(jwk, "e");
    EVP_PKEY *key = nullptr;
    if (modulus && exponent && !BN_is_one(exponent)) {
        OSSL_PARAM_BLD *parts = OSSL_PARAM_BLD_new();
        OSSL_PARAM_BLD_push_BN(parts, OSSL_PKEY_PARAM_RSA_N, modulus);
        OSSL_PARAM_BLD_push_BN(parts, OSSL_PKEY_PARAM_RSA_E, exponent);
        key = assemble("RSA", parts);
    }
    BN_free(modulus);
    BN_free(exponent);
    return key;
}

static EVP_PKEY *p256_key(akis_value *jwk)
{
    aw_buf point = {};
    EVP_PKEY *key = nullptr;
    aw_buf_add_char(&point, POINT_CONVERSION_UNCOMPRESSED);
    if (add_member(&point, jwk, "x") && add_member(&point, jwk, "y")) {
        OSSL_PARAM_BLD *parts = OSSL_PARAM_BLD_new();
        OSSL_PARAM_BLD_push_utf8_string(parts, OSSL_PKEY_PARAM_GROUP_NAME, SN_X9_62_prime256v1, 0);
        OSSL_PARAM_BLD_push_octet_string(parts, OSSL_PKEY_PARAM_PUB_KEY, point.data, point.size);
        key = assemble("EC", parts);
    }
    aw_buf_free(&point);
    return key;
}

static bool says(akis_value *jwk, const char *name, const char *value)
{
    return yyjson_equals_str(akis_get(jwk, name), value);
}

static bool allows(akis_value *jwk, const char *name, const char *value)
{
    return !akis_get(jwk, name) || says(jwk, name, value);
}

static void read_jwk(akis_value *jwk, akis_keys *keys)
{
    const char *id = akis_get_string(jwk, "kid");
    if (!allows(jwk, "use", "sig"))
        return;
    if (says(jwk, "kty", "RSA") && allows(jwk, "alg", "RS256"))
        add_if_fit(keys, id, rsa_key(jwk));
    else if (says(jwk, "kty", "EC") && says(jwk, "crv", "P-256") && allows(jwk, "alg", "ES256"))
        add_if_fit(keys, id, p256_key(jwk));
}

static int read_json(aw_str text, akis_keys *keys, aw_error *err)
{
    akis_doc *doc = nullptr;
    int rc = akis_doc_parse(text, MAX_NESTING, &doc, err);
    read_jwk(akis_doc_root(doc), keys);
    AKIS_JSON_EACH_ITEM(jwk, akis_get(akis_doc_root(doc), "keys")) {
        if (keys->count <= MAX_KEYS)
            read_jwk(jwk, keys);
    }
    akis_doc_unref(doc);
    return rc;
}

int akis_keys_parse(aw_str text, akis_keys *keys, aw_error *err)
{
    akis_keys found = {};
    int rc = akis_text_of_bytes(text, &text, err);
    text = aw_str_trim(text);
    if (rc == AW_OK && text.size)
        rc = *text.data == '{' ? read_json(text, &found, err) : read_pem(text, &found, err);
    ERR_clear_error();
    if (rc == AW_OK && !found.count)
        rc = aw_fail(err, AW_INVALID,
                     "it holds no key for RS256 (RSA, of %d bits or more) or ES256 (P-256), "
                     "as PEM or JWK",
                     MIN_RSA_BITS);
    if (rc == AW_OK && found.count > MAX_KEYS)
        rc = aw_fail(err, AW_INVALID, "it holds more than %d keys", MAX_KEYS);
    if (rc == AW_OK)
        *keys = found;
    else
        akis_keys_free(&found);
    return rc;
}

void akis_keys_free(akis_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        free(keys->items[i].id);
        EVP_PKEY_free(keys->items[i].key);
    }
    free(keys->items);
    *keys = (akis_keys){};
}

static bool has_signed(EVP_PKEY *key, aw_str message, aw_str signature)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok =
        EVP_DigestVerifyInit_ex(context, nullptr, "SHA256", nullptr, nullptr, key, nullptr) == 1 &&
        EVP_DigestVerify(context, (const void *)signature.data, signature.size,
                         (const void *)message.data, message.size) == 1;
    EVP_MD_CTX_free(context);
    ERR_clear_error(); /* Or libcurl, on the same thread, would take it for its own. */
    return ok;
}

/* A token has the two numbers side by side, and OpenSSL wants them in DER. */
static bool has_signed_pair(EVP_PKEY *key, aw_str message, aw_str pair)
{
    if (pair.size != (size_t)2 * P256_BYTES)
        return false;
    ECDSA_SIG *signature = ECDSA_SIG_new();
    ECDSA_SIG_set0(signature, number_of((aw_str){pair.data, P256_BYTES}),
                   number_of((aw_str){pair.data + P256_BYTES, P256_BYTES}));
    unsigned char *der = nullptr;
    int size = i2d_ECDSA_SIG(signature, &der);
    bool ok = size > 0 && has_signed(key, message, (aw_str){(const char *)der, (size_t)size});
    OPENSSL_free(der);
    ECDSA_SIG_free(signature);
    return ok;
}

int akis_keys_verify(const akis_keys *keys, const akis_signature *signature)
{
    int rc = AW_NOT_FOUND;
    for (size_t i = 0; rc != AW_OK && i < keys->count; i++) {
        const akis_key *key = &keys->items[i];
        if (key->algorithm != signature->algorithm ||
            (key->id && signature->key_id && strcmp(key->id, signature->key_id) != 0))
            continue;
        bool ok = key->algorithm == AKIS_RS256
                      ? has_signed(key->key, signature->message, signature->bytes)
                      : has_signed_pair(key->key, signature->message, signature->bytes);
        rc = ok ? AW_OK : AW_INVALID;
    }
    return rc;
}
