/* Randomness, digests and HMAC for `crypto`. */
#include "base/id.h"
#include "script/js_natives.h"

#include <aw/crypto.h>

#include <openssl/crypto.h>
#include <openssl/evp.h>

enum { MAX_RANDOM_BYTES = 256 }; /* That aw_randomize fills at once. */

JSValue akis_js_random_uuid(js_runtime *runtime, JSValueConst *)
{
    akis_id id = akis_id_random();
    return JS_NewString(runtime->context, akis_id_text(&id).chars);
}

/* (bytes) */
JSValue akis_js_randomize(js_runtime *runtime, JSValueConst *args)
{
    size_t size;
    uint8_t *bytes = JS_GetUint8Array(runtime->context, &size, args[0]);
    for (size_t at = 0; at < size; at += MAX_RANDOM_BYTES)
        aw_randomize(bytes + at, size - at < MAX_RANDOM_BYTES ? size - at : MAX_RANDOM_BYTES);
    return bytes ? JS_UNDEFINED : JS_EXCEPTION;
}

/* A plain digest if `key` is absent. OpenSSL knows the hashes by the web's names. */
static JSValue compute(js_runtime *runtime, JSValueConst hash, aw_str key, JSValueConst array)
{
    aw_str data, name = akis_js_text_of(runtime, hash);
    JSValue result = JS_EXCEPTION;
    if (name.data && akis_js_bytes_of(runtime, array, &data) &&
        akis_js_before_work(runtime, data.size)) {
        unsigned char sum[EVP_MAX_MD_SIZE];
        size_t size = 0;
        bool ok =
            key.data
                ? EVP_Q_mac(nullptr, "HMAC", nullptr, name.data, nullptr, key.data, key.size,
                            (const void *)data.data, data.size, sum, sizeof sum, &size) != nullptr
                : EVP_Q_digest(nullptr, name.data, nullptr, data.data, data.size, sum, &size);
        result = ok ? akis_js_new_bytes(runtime, (aw_str){(const char *)sum, size})
                    : JS_ThrowDOMException(runtime->context, "OperationError",
                                           "OpenSSL could not compute %s", name.data);
    }
    JS_FreeCString(runtime->context, name.data);
    return result;
}

/* (hash, data) */
JSValue akis_js_digest(js_runtime *runtime, JSValueConst *args)
{
    return compute(runtime, args[0], (aw_str){}, args[1]);
}

/* (hash, key, data) */
JSValue akis_js_hmac(js_runtime *runtime, JSValueConst *args)
{
    aw_str key;
    return akis_js_bytes_of(runtime, args[1], &key) ? compute(runtime, args[0], key, args[2])
                                                    : JS_EXCEPTION;
}

/* (bytes, bytes) */
JSValue akis_js_equal_in_constant_time(js_runtime *runtime, JSValueConst *args)
{
    aw_str a, b;
    if (!akis_js_bytes_of(runtime, args[0], &a) || !akis_js_bytes_of(runtime, args[1], &b))
        return JS_EXCEPTION;
    return JS_NewBool(runtime->context,
                      a.size == b.size && CRYPTO_memcmp(a.data, b.data, a.size) == 0);
}
