/* Work that may be what crashes the server.
 *
 * After a crash, a recovery is counted on disk before the instance does anything, and progress
 * clears the count. So that bystanders are not blamed, the count is taken back while the instance
 * only waits for a call; and those who have been through several take turns, and are counted only
 * on their own. */
#include "engine/run.h"

enum {
    RECOVERIES_BEFORE_ALONE = 2,
    RECOVERIES_BEFORE_TURNS = 2,
    MAX_RECOVERIES = 5,
};

int akis_suspect_resume(akis_run *run)
{
    if (run->instance->recoveries < MAX_RECOVERIES)
        return akis_suspect_count(run);
    aw_error cause;
    aw_error_set(&cause, AKIS_POISONED,
                 "the server died %d times in a row while it ran this instance", MAX_RECOVERIES);
    return akis_fail_hop(run, run->instance->hop, cause.status, &cause);
}

static void end_turn(akis_run *run)
{
    if (run->has_turn)
        aw_semaphore_release(&run->engine->suspects_turn);
    run->has_turn = false;
}

int akis_suspect_count(akis_run *run)
{
    if (run->suspicion != AKIS_UNCOUNTED)
        return AW_OK;
    run->suspicion = AKIS_COUNTING;
    if (run->instance->recoveries >= RECOVERIES_BEFORE_TURNS) {
        int rc = aw_semaphore_acquire(&run->engine->suspects_turn);
        if (rc != AW_OK)
            return rc;
        run->has_turn = true;
    }
    if (run->suspicion != AKIS_COUNTING) { /* Another of its tasks has cleared it meanwhile. */
        end_turn(run);
        return AW_OK;
    }
    run->suspicion = AKIS_COUNTED;
    run->instance->recoveries++;
    return akis_commit(run);
}

int akis_suspect_waits(akis_run *run)
{
    if (run->suspicion != AKIS_COUNTED || run->scripts_running)
        return AW_OK;
    run->instance->recoveries--;
    run->suspicion = AKIS_UNCOUNTED;
    bool had_turn = run->has_turn;
    run->has_turn = false;
    int rc = akis_commit(run);
    if (had_turn)
        aw_semaphore_release(&run->engine->suspects_turn);
    return rc;
}

void akis_suspect_clear(akis_run *run)
{
    run->suspicion = AKIS_CLEAR;
    end_turn(run);
}

bool akis_suspect_runs_alone(const akis_run *run)
{
    return run && run->instance->recoveries >= RECOVERIES_BEFORE_ALONE;
}
