/* The table `fields`, as this node last read it. Only the files of the indexes include this.
 *
 * An index of a data field is rows in `field_values`, one for each instance of its workflow. A real
 * index on an expression would hold up every commit while it was built, and be looked at by the
 * commits of every workflow. These are filled and emptied a little in each commit.
 *
 * Akis works out the entries, so a commit keeps up only the indexes that its node has heard of. It
 * *spoils* any other, which then starts afresh. An index's `turn` rises when it is spoilt, retired,
 * or taken in hand by a node. Whoever fills it or reads from it checks that the turn is the same.
 *
 * A row is never removed, and takes the number after the highest. So a node that has read one has
 * read all before it. */
#pragma once

#include "store/sql_indexes.h"

#include <aw/map.h>

/* `filled_to` is the time of creation that filling has come to, or one of these. */
#define AKIS_INDEX_SPOILT INT64_C(-2)   /* Or new. Nobody is at work on it. */
#define AKIS_INDEX_CLEARING INT64_C(-1) /* Its old entries are being removed. */
#define AKIS_INDEX_DONE INT64_MAX       /* Stored as null. */

/* Nodes read the table this often. One that has not acted within the patience is taken as gone. */
enum { AKIS_FIELDS_TICK_MS = 500, AKIS_FIELDS_PATIENCE_MS = 3000 };

typedef struct akis_index {
    int64_t number, turn, filled_ms;
    aw_str path;   /* Absent once it is retired. */
    int64_t votes; /* Odd while its retirement is proposed. */

    int64_t moved_ns, voted_ns; /* When this node saw its progress and its votes change. */
    int64_t our_turn;           /* The last that this node took. */
} akis_index;

typedef struct akis_wish {
    aw_str path;
    bool stands;
} akis_wish;

/* Both arrays only grow, but may move while a task is suspended. */
typedef struct akis_indexed_flow {
    const char *domain, *flow;
    struct akis_indexed_flow *namesake; /* In another domain. */
    akis_index *indexes;
    size_t index_count;
    bool is_known; /* This node has its definition, and so a say in its indexes. */
    akis_wish *wishes;
    size_t wish_count;
} akis_indexed_flow;

struct akis_indexes {
    akis_sql_store *sql;
    akis_indexed_flow **flows;
    size_t flow_count;
    aw_map by_name;
    int64_t last_known; /* The highest number. */
    aw_arena arena;

    aw_scope *scope;
    bool is_stirred; /* There is reason to read the table again. */
    aw_cond stirred, refreshed;
};

static inline bool akis_indexes_are_shared(const akis_indexes *all)
{
    return all->sql->dialect->is_postgres;
}

/* Both give null for none. */
akis_indexed_flow *akis_find_indexed_flow(const akis_indexes *all, const char *domain,
                                          const char *flow);
const akis_index *akis_find_index(const akis_indexed_flow *flow, aw_str path);

int akis_refresh_indexes(akis_indexes *all, aw_error *err);
void akis_stir_indexes(akis_indexes *all);

/* sql_filling.c. The task that fills and empties indexes, until it is cancelled. */
int akis_fill_indexes(void *all);
