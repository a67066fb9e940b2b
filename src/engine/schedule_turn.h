/* A turn does all that one workflow's schedule asks for just now. It goes by the store alone, so
 * one too many does no harm, and one that fails is simply taken again. */
#pragma once

#include "engine/core.h"

typedef struct akis_scheduled {
    akis_engine *engine;
    const char *domain, *flow;
    const akis_workflow *workflow; /* The newest version, or null if that has no schedule. */
    int64_t up_since_ns;           /* The ticks before this fell while the server was down. */
    bool follows_crash;            /* Until its first turn has been taken. */

    /* Nodes may have different versions for a while, and one of them has its way. Each
     * puts its timing in the ledger once, and again whenever `has_adopted` has been cleared. */
    bool has_adopted;
    akis_id adopted;

    /* The caller sets it up. A turn leaves it on the run that a tick waits for, if one does. */
    akis_watch watch;
} akis_scheduled;

/* Suspends, and must be shielded. `*next_ms` is when the next turn is due, or AW_FOREVER. */
int akis_take_turn(akis_scheduled *scheduled, int64_t *next_ms, aw_error *err);
