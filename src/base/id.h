/* Sixteen bytes that name something: a new UUID, or the digest of what they stand for. */
#pragma once

#include <aw/memory.h>

typedef struct akis_id {
    unsigned char bytes[16];
} akis_id;

typedef struct akis_id_chars {
    char chars[37];
} akis_id_chars;

/* Makes UUIDs of version 7. Each is greater than the last, so that indexes grow at one end. */
typedef struct akis_id_source {
    void (*randomize)(void *bytes, size_t size);
    uint64_t last_tick;
    uint64_t random[32]; /* Drawn together, since each draw is a system call. */
    size_t random_left;
} akis_id_source;

akis_id akis_id_next(akis_id_source *source, int64_t now_ms);

/* A UUID of version 4. */
akis_id akis_id_random();

/* A UUID of version 8 from the SHA-256 of the parts. Where one part ends counts too. */
#define AKIS_DIGEST(...) akis_digest((aw_str[]){__VA_ARGS__}, AW_COUNT(((aw_str[]){__VA_ARGS__})))
akis_id akis_digest(const aw_str *parts, size_t count);

akis_id_chars akis_id_text(const akis_id *id);
bool akis_id_parse(aw_str text, akis_id *id);

static inline aw_str akis_id_bytes(const akis_id *id)
{
    return (aw_str){(const char *)id->bytes, sizeof id->bytes};
}

static inline int akis_id_compare(const akis_id *a, const akis_id *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

/* No id is all zeros, so that stands for "none". */
static inline bool akis_id_is_set(const akis_id *id)
{
    return akis_id_compare(id, &(akis_id){}) != 0;
}
