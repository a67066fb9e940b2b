#include "base/id.h"

#include <aw/crypto.h>

#include <endian.h>
#include <openssl/crypto.h>

static void mark_version(akis_id *id, unsigned version)
{
    id->bytes[6] = (unsigned char)(version << 4 | (id->bytes[6] & 0x0fU));
    id->bytes[8] = (unsigned char)(0x80U | (id->bytes[8] & 0x3fU));
}

akis_id akis_id_next(akis_id_source *source, int64_t now_ms)
{
    /* 48 bits of time and a 12-bit counter, as in RFC 9562. */
    uint64_t tick = (uint64_t)now_ms << 12;
    source->last_tick = tick = tick > source->last_tick ? tick : source->last_tick + 1;
    uint64_t head = htobe64((tick >> 12) << 16 | (tick & 0xfff));

    akis_id id;
    memcpy(id.bytes, &head, sizeof head);
    if (!source->random_left) {
        source->randomize(source->random, sizeof source->random);
        source->random_left = AW_COUNT(source->random);
    }
    memcpy(id.bytes + sizeof head, &source->random[--source->random_left], sizeof *source->random);
    mark_version(&id, 7);
    return id;
}

akis_id akis_id_random()
{
    akis_id id;
    aw_randomize(id.bytes, sizeof id.bytes);
    mark_version(&id, 4);
    return id;
}

akis_id akis_digest(const aw_str *parts, size_t count)
{
    aw_buf framed = {};
    for (size_t i = 0; i < count; i++) {
        uint64_t size = htobe64(parts[i].size);
        aw_buf_add(&framed, (aw_str){(const char *)&size, sizeof size});
        aw_buf_add(&framed, parts[i]);
    }
    unsigned char sum[AW_SHA256_BYTES];
    aw_sha256(aw_buf_str(&framed), sum);
    aw_buf_free(&framed);

    akis_id id;
    memcpy(id.bytes, sum, sizeof id.bytes);
    mark_version(&id, 8);
    return id;
}

static bool dash_before(size_t byte)
{
    return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

akis_id_chars akis_id_text(const akis_id *id)
{
    static const char hex[] = "0123456789abcdef";
    akis_id_chars text;
    char *at = text.chars;
#pragma GCC unroll 16
    for (size_t i = 0; i < sizeof id->bytes; i++) {
        if (dash_before(i))
            *at++ = '-';
        *at++ = hex[id->bytes[i] >> 4];
        *at++ = hex[id->bytes[i] & 0x0f];
    }
    *at = '\0';
    return text;
}

bool akis_id_parse(aw_str text, akis_id *id)
{
    if (text.size != sizeof(akis_id_chars) - 1)
        return false;
    akis_id parsed;
    const char *at = text.data;
    for (size_t i = 0; i < sizeof parsed.bytes; i++) {
        if (dash_before(i) && *at++ != '-')
            return false;
        int high = OPENSSL_hexchar2int((unsigned char)*at++);
        int low = OPENSSL_hexchar2int((unsigned char)*at++);
        if (high < 0 || low < 0)
            return false;
        parsed.bytes[i] = (unsigned char)(high << 4 | low);
    }
    *id = parsed;
    return true;
}
