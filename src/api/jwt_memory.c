#include "api/jwt_memory.h"

#include <aw/loop.h>

enum { MAX_BYTES = 16 << 20, FORGOTTEN_AT_ONCE = 4 };

typedef struct {
    akis_token_digest token;
    int64_t edition;
    size_t bytes;
    aw_link link;
    akis_identity identity;
    char text[]; /* Of the traits. */
} verdict;

static aw_str key_of(const akis_token_digest *token)
{
    return (aw_str){(const char *)token->bytes, sizeof token->bytes};
}

static bool still_holds(const verdict *v, int64_t edition)
{
    return v->edition == edition && aw_wall_ms() < v->identity.expires_ms;
}

const akis_identity *akis_jwt_recall(const akis_jwt_memory *memory, const akis_token_digest *token,
                                     int64_t edition)
{
    const verdict *v = aw_map_get(&memory->by_digest, key_of(token));
    return v && still_holds(v, edition) ? &v->identity : nullptr;
}

static void forget(akis_jwt_memory *memory, verdict *v)
{
    aw_map_remove(&memory->by_digest, key_of(&v->token));
    aw_list_remove(&memory->by_age, &v->link);
    memory->bytes -= v->bytes;
    free(v);
}

/* A few that are of no more use go as well, so that the memory shrinks again. */
static void make_room(akis_jwt_memory *memory, size_t bytes, int64_t edition)
{
    size_t forgotten = 0;
    AW_LIST_EACH(link, &memory->by_age) {
        verdict *oldest = AW_CONTAINER(link, verdict, link);
        if (memory->bytes + bytes <= MAX_BYTES &&
            (forgotten >= FORGOTTEN_AT_ONCE || still_holds(oldest, edition)))
            return;
        forget(memory, oldest);
        forgotten++;
    }
}

static verdict *copy_identity(const akis_identity *identity)
{
    size_t bytes = sizeof(verdict);
    for (size_t i = 0; i < AKIS_TRAIT_COUNT; i++)
        bytes += aw_str_of(identity->traits[i]).size + 1;
    verdict *v = aw_alloc(bytes);
    v->bytes = bytes;
    v->identity.expires_ms = identity->expires_ms;
    char *text = v->text;
    for (size_t i = 0; i < AKIS_TRAIT_COUNT; i++) {
        aw_str trait = aw_str_of(identity->traits[i]);
        if (trait.data)
            v->identity.traits[i] = memcpy(text, trait.data, trait.size);
        text += trait.size + 1;
    }
    return v;
}

const akis_identity *akis_jwt_remember(akis_jwt_memory *memory, const akis_token_digest *token,
                                       int64_t edition, const akis_identity *identity)
{
    verdict *v = copy_identity(identity), *earlier = aw_map_get(&memory->by_digest, key_of(token));
    v->token = *token;
    v->edition = edition;
    if (earlier)
        forget(memory, earlier);
    make_room(memory, v->bytes, edition);
    aw_map_put(&memory->by_digest, key_of(&v->token), v);
    aw_list_append(&memory->by_age, &v->link);
    memory->bytes += v->bytes;
    return &v->identity;
}

void akis_jwt_memory_free(akis_jwt_memory *memory)
{
    for (aw_link *link; (link = aw_list_shift(&memory->by_age));)
        free(AW_CONTAINER(link, verdict, link));
    aw_map_free(&memory->by_digest);
}
