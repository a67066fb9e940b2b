/* What becomes of a request, by how much there is to do: its work begins at once, or it waits for a
 * turn, or it is stored for later, or it is refused. */
#include "engine/admission.h"
#include "engine/cluster/membership.h"

enum {
    MOST_ADMITTING = 10000, /* Half of the loop's stacks: writers must still find theirs. */

    /* How long a client's request waits for its turn. */
    QUEUE_AFTER_MS = 500,
    REFUSE_AFTER_MS = 2000,

    WARY_MS = 60000, /* After a crash. */
};

bool akis_caller_waits(const akis_admission *a)
{
    const akis_request *request = a->request;
    bool asked = a->execution == AKIS_AS_ASKED ? !request->prefers_not_to_wait
                                               : a->execution == AKIS_SYNCHRONOUS;
    return request->watch && (asked || request->insists_on_waiting);
}

/* Unlike letters, ticks and the calls of tasks, which are work that was accepted before. */
static bool is_from_client(const akis_admission *a)
{
    return a->request->watch && !a->request->insists_on_waiting;
}

int akis_count_in(const akis_admission *a, aw_error *err)
{
    if (is_from_client(a) && a->engine->admitting >= MOST_ADMITTING)
        return aw_fail(err, AKIS_OVERLOADED, "the server is at its limit of %d requests at once",
                       MOST_ADMITTING);
    a->engine->admitting++;
    return AW_OK;
}

void akis_count_out(const akis_admission *a)
{
    a->engine->admitting--;
}

static int refuse_as_late(aw_error *err)
{
    return aw_fail(err, AKIS_OVERLOADED, "the server has more work than it can begin in time");
}

/* Its workflow is not known yet, so all such bodies share the lane of no revision. */
int akis_engine_await_parsing(akis_engine *engine, size_t bytes, akis_burden *burden, aw_error *err)
{
    if (bytes < AKIS_LARGE_BYTES)
        return AW_OK;
    akis_lane *lane = akis_lane_of(&engine->pacer, &(akis_id){{}});
    if (akis_await_turn(lane, AKIS_SYNCHRONOUS_WORK, REFUSE_AFTER_MS) != AW_OK)
        return refuse_as_late(err);
    akis_take_up(burden, lane, bytes);
    return AW_OK;
}

/* Storing a large payload costs about as much as its work does, and would starve that of others. */
int akis_await_admission(akis_admission *a, akis_run *run, aw_error *err)
{
    if (!is_from_client(a))
        return AW_OK;
    bool waits = akis_caller_waits(a);
    bool may_queue = !waits && akis_doc_size(a->request->payload) < AKIS_LARGE_BYTES;
    int rc = akis_run_await_turn(run, waits ? AKIS_SYNCHRONOUS_WORK : AKIS_UNSTORED_WORK,
                                 may_queue ? QUEUE_AFTER_MS : REFUSE_AFTER_MS);
    a->missed_turn = may_queue && rc == AW_TIMEOUT;
    return rc == AW_OK || a->missed_turn ? AW_OK : refuse_as_late(err);
}

/* Work that crashes the server before its first commit leaves nothing to be counted as poison. So
 * for a while after a crash, when its sender may be trying again, a request is stored first. */
static bool is_wary(const akis_engine *engine)
{
    return engine->after_crash_ms && aw_wall_ms() - engine->after_crash_ms < WARY_MS;
}

static bool has_room_in_background(const akis_admission *a)
{
    const akis_engine *engine = a->engine;
    return !engine->stopping &&
           (a->is_urgent || (!engine->backlog && akis_has_room(&engine->room, AKIS_FOR_QUEUED)));
}

bool akis_suits_relay(const akis_admission *a)
{
    return akis_relay_is_open(a->engine) && is_from_client(a) && !akis_caller_waits(a) &&
           !a->is_urgent;
}

bool akis_begins_at_once(const akis_admission *a)
{
    const akis_engine *engine = a->engine;
    if (akis_caller_waits(a))
        return !engine->stopping && akis_has_room(&engine->room, AKIS_FOR_CALLERS);
    bool may =
        a->letter ? !a->is_suspect : is_from_client(a) && !a->missed_turn && !is_wary(engine);
    return may && !a->is_relayed && has_room_in_background(a);
}

bool akis_leaves_to_any_node(const akis_admission *a)
{
    return a->engine->cluster && (a->is_relayed || !has_room_in_background(a));
}

void akis_find_writer(const akis_admission *a, akis_run *run)
{
    akis_place place = {run->instance->modified_ms, run->id};
    bool is_foreign = run->instance->is_foreign;
    if (a->is_relayed)
        akis_relay_send(a->engine, place);
    else if (!is_foreign && has_room_in_background(a) && akis_writer_start(run, true))
        return;
    else if (!is_foreign && a->engine->cluster)
        akis_note_stray(a->engine, &run->id);
    else
        akis_sweep_note(a->engine, AKIS_QUEUED, place);
}
