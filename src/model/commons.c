#include "model/builder.h"

typedef struct {
    akis_id digest;
    akis_commons *commons;
    akis_possession possession;
    size_t owners;
} common;

static common *find(const akis_commons *commons, const akis_id *digest)
{
    return aw_map_get(&commons->by_digest, akis_id_bytes(digest));
}

static void leave(void *arg)
{
    common *c = arg;
    if (--c->owners)
        return;
    if (find(c->commons, &c->digest) == c)
        aw_map_remove(&c->commons->by_digest, akis_id_bytes(&c->digest));
    c->possession.release(c->possession.thing);
    free(c);
}

void *akis_commons_find(const akis_builder *b, const akis_id *digest)
{
    const common *c = find(b->sources->commons, digest);
    return c ? c->possession.thing : nullptr;
}

void akis_commons_join(akis_builder *b, const akis_id *digest)
{
    common *c = find(b->sources->commons, digest);
    c->owners++;
    akis_builder_own(b, leave, c);
}

void akis_commons_add(akis_builder *b, const akis_id *digest, void (*release)(void *thing),
                      void *thing)
{
    common *c = aw_alloc(sizeof *c);
    *c = (common){*digest, b->sources->commons, .possession = {release, thing}};
    aw_map_remove(&c->commons->by_digest, akis_id_bytes(digest)); /* It borrows the other's key. */
    aw_map_put(&c->commons->by_digest, akis_id_bytes(&c->digest), c);
    akis_commons_join(b, digest);
}

void akis_commons_free(akis_commons *commons)
{
    aw_map_free(&commons->by_digest);
}
