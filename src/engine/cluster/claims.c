/* The sweep of a node. It claims no more than it can begin at once, so a backlog goes to whichever
 * nodes have room. */
#include "engine/cluster/membership.h"

void akis_note_stray(akis_engine *engine, const akis_id *id)
{
    akis_membership *membership = engine->membership;
    *AW_PUSH(membership->strays, membership->stray_count) = *id;
    akis_sweep_prompt(engine, AKIS_QUEUED, (akis_place){});
}

static int wake_strays(akis_engine *engine)
{
    akis_membership *membership = engine->membership;
    akis_id *ids = membership->strays;
    size_t count = membership->stray_count;
    membership->strays = nullptr;
    membership->stray_count = 0;
    int rc = AW_OK;
    for (size_t i = 0; i < count; i++) {
        rc = rc ?: akis_wake_in_turn(engine, AKIS_FOR_QUEUED, &ids[i]);
        if (rc != AW_OK)
            akis_note_stray(engine, &ids[i]);
    }
    free(ids);
    return rc;
}

int akis_claim_page(akis_engine *engine, akis_line line)
{
    akis_section section = (akis_section)line;
    engine->next[line] = AKIS_NOWHERE;
    int rc = line == AKIS_QUEUED ? wake_strays(engine) : AW_OK;
    rc = rc ?: akis_await_room(engine, section);

    akis_place places[AKIS_MOST_LOADING];
    size_t wanted = akis_seats_to_load(&engine->room, section), count = wanted;
    int64_t until_ms = line == AKIS_QUEUED ? AW_FOREVER : aw_wall_ms(), next_ms = AW_FOREVER;
    aw_error err;
    rc = rc
             ?: engine->cluster->claim(engine->cluster, line, until_ms, places, &count, &next_ms,
                                       &err);
    if (rc != AW_OK) { /* A store that is failing has said so itself. */
        akis_sweep_prompt(engine, line, (akis_place){});
        return rc;
    }
    for (size_t i = 0; i < count; i++) {
        if (!akis_writer_wake_in(engine, section, &places[i].id)) {
            akis_note_stray(engine, &places[i].id);
            rc = AW_FULL;
        }
    }
    /* As on a single node, new work may pass the few that came meanwhile. */
    if (line == AKIS_QUEUED)
        engine->backlog = count == wanted && next_ms != AW_FOREVER;
    akis_sweep_prompt(engine, line, (akis_place){.time_ms = next_ms});
    return rc;
}
