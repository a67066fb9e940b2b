/* Becoming the owner of instances that have none. */
#include "store/cluster/internal.h"
#include "store/sql.h"

/* What is taken is noted beside the epoch, for a fence to give back if the answer is lost. */
#define TAKE(time, condition)                                                                      \
    "WITH taken AS (UPDATE instances SET owner = $1 WHERE " condition " RETURNING " time ", id),"  \
    " noted AS (UPDATE epochs SET claimed = claimed || ARRAY(SELECT id FROM taken)"                \
    " WHERE node = $1 AND EXISTS (SELECT FROM taken)) "

#define LINE(time)                                                                                 \
    {                                                                                              \
        TAKE(time,                                                                                 \
             "id = ANY (ARRAY(SELECT id FROM instances WHERE owner IS NULL AND " time              \
             " <= $2 ORDER BY " time                                                               \
             ", id LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED))") "SELECT * FROM taken ORDER BY 1, 2", \
        "SELECT " time " FROM instances WHERE owner IS NULL AND " time " IS NOT NULL"              \
        " ORDER BY " time " LIMIT 1",                                                              \
    }

static const struct {
    const char *take, *next;
} lines[AKIS_LINE_COUNT] = {[AKIS_QUEUED] = LINE("queued_at"), [AKIS_DUE] = LINE("due_at")};

/* Worded so that no index but the primary key can serve, however small the others once were. */
#define QUEUED "id = $2 AND coalesce(queued_at, 0) <> 0"
static const char adoption[] = TAKE("queued_at", QUEUED " AND owner IS NULL") //
    "SELECT * FROM taken UNION ALL SELECT queued_at, id FROM instances"
    " WHERE " QUEUED " AND coalesce(owner, 0) = $1";

typedef struct {
    akis_ask ask;
    const akis_id *id; /* For an adoption. */
    akis_line line;
    int64_t until_ms, next_ms;
    akis_place *places;
    size_t count;
    const aw_rows *taken, *next;
} claim;

static claim *claim_aboard(aw_link *link)
{
    claim *c = link ? AW_CONTAINER(link, claim, ask.link) : nullptr;
    return c && c->ask.is_aboard ? c : nullptr;
}

void akis_claims_add(akis_node *n, aw_batch *batch)
{
    aw_value node = aw_int(n->id);
    for (claim *c = claim_aboard(n->claims.first); c; c = claim_aboard(c->ask.link.next)) {
        if (c->id) {
            c->taken = aw_batch_add_query(batch, adoption, AW_PARAMS(node, akis_sql_id(c->id)));
            continue;
        }
        c->taken =
            aw_batch_add_query(batch, lines[c->line].take,
                               AW_PARAMS(node, aw_int(c->until_ms), aw_int((int64_t)c->count)));
        c->next = aw_batch_add_query(batch, lines[c->line].next, AW_NO_PARAMS);
    }
}

void akis_claims_settle(akis_node *n)
{
    for (claim *c; (c = claim_aboard(n->claims.first));) {
        c->count = c->taken->count;
        for (size_t i = 0; i < c->count; i++) {
            const aw_value *row = aw_row(c->taken, i);
            c->places[i] = (akis_place){row[0].integer, akis_sql_id_of(&row[1])};
        }
        c->next_ms = c->next && c->next->count ? aw_row(c->next, 0)->integer : AW_FOREVER;
        akis_ask_settle(&n->claims, &c->ask, AW_OK);
    }
}

static int claim_line(akis_cluster *cluster, akis_line line, int64_t until_ms, akis_place *places,
                      size_t *count, int64_t *next_ms, aw_error *err)
{
    akis_node *n = akis_node_of(cluster);
    claim c = {.line = line, .until_ms = until_ms, .places = places, .count = *count};
    int rc = akis_ask_await(n, &n->claims, &c.ask, err);
    if (rc == AW_OK) {
        *count = c.count;
        *next_ms = c.next_ms;
    }
    return rc;
}

static int adopt(akis_cluster *cluster, const akis_id *id, aw_error *err)
{
    akis_node *n = akis_node_of(cluster);
    claim c = {.id = id, .places = &(akis_place){}};
    int rc = akis_ask_await(n, &n->claims, &c.ask, err);
    if (rc == AW_OK && !c.count)
        return aw_fail(err, AKIS_STALE, "it has no work that is free to take");
    return rc;
}

void akis_claims_offer(akis_cluster *cluster)
{
    cluster->claim = claim_line;
    cluster->adopt = adopt;
}
