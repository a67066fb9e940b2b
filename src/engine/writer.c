/* The one task that moves an instance, from when it has work until it rests. */
#include "base/log.h"
#include "engine/cluster/membership.h"
#include "engine/events/event.h"
#include "engine/family/letters.h"
#include "engine/history.h"

enum { RETRY_MS = 500 };

static void tell_caller(akis_run *run)
{
    if (!run->acceptance)
        return;
    if (run->lost)
        aw_promise_reject(run->acceptance, run->lost);
    else
        aw_promise_resolve(run->acceptance, nullptr, nullptr);
    aw_promise_unref(run->acceptance);
    run->acceptance = nullptr;
}

void akis_accept(akis_run *run)
{
    akis_put_down(&run->burden);
    if (!run->provisional)
        return;
    run->provisional = false;
    tell_caller(run);
    if (run->writing)
        akis_run_leave(run);
}

/* Returns AW_OK when there is nothing left to do, and AKIS_HOP_SLEEPS when nothing for now. */
static int work(akis_run *run)
{
    akis_instance *instance = run->instance;
    while (!instance->ending && (instance->hop || run->inbox_count)) {
        int rc = instance->hop ? akis_run_hop(run, &instance->hop) : AW_OK;
        if (rc == AKIS_HOP_SLEEPS)
            rc = akis_needs_attention(run, instance->hop) ? akis_attend(run, instance->hop)
                                                          : akis_fall_asleep(run);
        if (rc == AKIS_HOP_OVERTAKEN || rc == AKIS_HOP_REROUTED)
            akis_overtake(run);
        else if (rc != AW_OK && rc != AKIS_HOP_FAILED)
            return rc;
        else if (!instance->hop && !instance->ending)
            akis_take_next(run);
    }
    return AW_OK;
}

/* A fault only suspends: the hop stays, but not the caller's headers. */
static void suspend_hop(akis_run *run, akis_hop *hop)
{
    if (!hop)
        return;
    if (hop->step == AKIS_STEP_RECORD)
        akis_record_hop(run, hop, hop->command.payload, false);
    akis_abandon_group(run, hop);
    akis_doc_replace(&hop->command.origin, nullptr);
}

static void end_instance(akis_run *run)
{
    akis_instance *instance = run->instance;
    while (run->inbox_count)
        akis_drop_arrival(run, instance->ending == AKIS_FAULTED ? "fault" : "completion");
    if (instance->ending == AKIS_COMPLETED) {
        instance->timer_count = 0;
        instance->timeout_ms = 0;
    }
    instance->status = instance->ending;
    instance->ending = 0;
    instance->completed_ms = aw_wall_ms();
    run->pending.frees_leases = instance->lease_count > 0;
    akis_tell_relatives(run);
    suspend_hop(run, instance->side);
    suspend_hop(run, instance->hop);
}

static int come_to_rest(akis_run *run)
{
    akis_instance *instance = run->instance;
    if (instance->ending)
        end_instance(run);
    else if (!instance->hop && !instance->pause.number && !instance->branch.open &&
             !akis_rests_busy(instance->state))
        instance->status = AKIS_ACTIVE;
    instance->working = false;
    run->pending.progressed = true;
    if (!instance->hop) {
        aw_buf_free(&run->pending.journal);
        run->pending.clears_journal |= instance->has_journal;
    }

    int rc = akis_commit(run);
    int64_t due_ms = akis_instance_due_ms(instance);
    if (rc == AW_OK && due_ms)
        akis_sweep_note(run->engine, AKIS_DUE, (akis_place){due_ms, run->id});
    return rc;
}

/* Holds this node's gate after a failure too. */
static int take_gate(akis_run *run)
{
    if (run->provisional)
        return AW_OK;
    aw_semaphore_acquire_shielded(&run->gate);
    return run->engine->cluster ? akis_close_gate_to_rest(run) : AW_OK;
}

/* If the server is stopping, what has been done is for the next start, or for another node. */
static void give_up(akis_run *run)
{
    akis_engine *engine = run->engine;
    run->pending.disowns = engine->cluster && engine->stopping;
    if (akis_commit(run) == AW_OK && run->instance->is_foreign)
        akis_sweep_note(engine, AKIS_QUEUED, (akis_place){run->instance->modified_ms, run->id});
    if (!run->provisional)
        aw_semaphore_acquire_shielded(&run->gate);
}

/* Returns AW_OK if the instance has come to rest, and holds the gate in any case. */
static int write_until_rest(akis_run *run)
{
    int rc = run->suspicion ? akis_suspect_resume(run) : AW_OK;
    for (;;) {
        if (rc == AW_OK || rc == AKIS_HOP_FAILED)
            rc = work(run);
        int64_t last_arrival = run->last_arrival;
        if (rc == AKIS_HOP_SLEEPS)
            rc = AW_OK;
        if (rc != AW_OK) {
            give_up(run);
            return rc;
        }
        if ((rc = take_gate(run)) != AW_OK)
            return rc;
        bool goes_on = akis_overtake_fault(run) ||
                       (!run->instance->ending && last_arrival != run->last_arrival);
        bool has_event = false;
        aw_error err;
        rc = goes_on ? AW_OK : akis_attend_events(run, &has_event, &err);
        if (rc == AW_OK && !goes_on && !has_event)
            return come_to_rest(run);
        if (!run->provisional)
            akis_run_leave(run);
        if (has_event)
            rc = akis_commit(run); /* Or the next look would find the same event. */
    }
}

/* Returns whether the store still holds work that nobody has been told of. */
static bool write_and_leave(akis_run *run)
{
    int rc = write_until_rest(run);
    bool unattended = rc != AW_OK && !run->acceptance;
    tell_caller(run);
    akis_suspect_clear(run);
    akis_run_forget(run);
    run->writing = false;
    akis_run_leave(run);
    return unattended;
}

/* Has the sweep look again after a while: on a single node, from the start of both lines. */
static void retry_later(akis_engine *engine, akis_id id)
{
    if (engine->stopping || aw_sleep(RETRY_MS) != AW_OK)
        return;
    if (engine->cluster) {
        akis_note_stray(engine, &id);
        return;
    }
    akis_sweep_note(engine, AKIS_QUEUED, (akis_place){});
    akis_sweep_note(engine, AKIS_DUE, (akis_place){});
}

static void depart(akis_run *run, akis_seat *seat, bool unattended)
{
    akis_engine *engine = run->engine;
    akis_id id = run->id;
    akis_run_release(run);
    if (unattended)
        retry_later(engine, id);
    akis_leave_seat(seat);
}

static int write_accepted(void *arg)
{
    akis_run *run = arg;
    akis_section section = run->in_background ? AKIS_FOR_QUEUED : AKIS_FOR_CALLERS;
    akis_seat seat = akis_take_seat(&run->engine->room, section, run->instance);
    run->holders++;
    run->writing = true;
    if (!run->provisional)
        akis_run_await_turn(run, AKIS_STORED_WORK, AW_FOREVER);
    depart(run, &seat, write_and_leave(run));
    return AW_OK;
}

bool akis_writer_start(akis_run *run, bool in_background)
{
    run->in_background = in_background;
    return aw_spawn(run->engine->writers_scope, "writer", write_accepted, run) == AW_OK;
}

static bool was_left_by_crash(const akis_engine *engine, const akis_instance *instance,
                              int64_t since_ms)
{
    return engine->cluster ? instance->is_orphan
                           : engine->after_crash_ms && since_ms <= engine->after_crash_ms;
}

/* The gate is held, and is given up. Returns as write_and_leave does. */
static bool write_if_waiting(akis_run *run)
{
    akis_engine *engine = run->engine;
    akis_instance *instance = run->instance;
    int64_t due_ms = akis_instance_due_ms(instance);
    akis_command command;
    bool wakes = akis_is_asleep(instance) && due_ms <= aw_wall_ms();
    bool due = wakes || (!akis_is_at_work(instance) && akis_take_due(instance, &command));
    if (run->writing || (instance->working ? instance->is_foreign : !due)) {
        bool is_early = !run->writing && !instance->working && due_ms;
        if (is_early)
            akis_sweep_note(engine, AKIS_DUE, (akis_place){due_ms, run->id});
        bool is_claimed = is_early && engine->cluster && !instance->is_foreign;
        akis_run_leave(run);
        return is_claimed; /* The clock has gone back since. */
    }

    if (was_left_by_crash(engine, instance, due ? due_ms : instance->modified_ms))
        run->suspicion = AKIS_UNCOUNTED;
    run->writing = run->in_background = true;
    if (wakes)
        akis_run_resume(run);
    else if (due)
        akis_run_begin(run, &command);
    else
        akis_run_leave(run);
    return write_and_leave(run);
}

/* The gate is given up meanwhile, so that requests to the instance do not wait too. */
static int enter_in_turn(akis_run *run, akis_seat *seat, aw_error *err)
{
    bool is_guess = run->engine->cluster != nullptr;
    int rc = is_guess ? akis_run_adopt(run, err) : akis_run_enter(run, err);
    akis_seat_loaded(seat, run->instance);
    if (rc == AKIS_STALE) /* It is another node's. */
        return AW_OK;
    if (run->writing || (rc != AW_OK && !(is_guess && rc == AKIS_DAMAGED)))
        return rc;
    akis_run_leave(run);
    if (rc == AW_OK)
        akis_run_await_turn(run, AKIS_STORED_WORK, AW_FOREVER);
    return akis_run_enter(run, err) ?: run->engine->stopping ? AW_CANCELED : AW_OK;
}

typedef struct {
    akis_run *run;
    akis_section section;
} finding;

static int write_found(void *arg)
{
    const finding *found = arg; /* Gone once this suspends. */
    akis_run *run = found->run;
    akis_seat seat = akis_take_seat_to_load(&run->engine->room, found->section);
    run->holders++;

    aw_error err;
    run->is_expected = true;
    int rc = enter_in_turn(run, &seat, &err);
    run->is_expected = false;
    if (rc == AW_OK) {
        depart(run, &seat, write_if_waiting(run));
        return AW_OK;
    }
    if (rc == AKIS_DAMAGED)
        rc = akis_condemn(run, &err);
    else if (!run->engine->stopping && !run->engine->lapsed)
        akis_log("error", "instance %s: %s", akis_id_text(&run->id).chars, err.message);
    akis_run_leave(run);
    depart(run, &seat, rc != AW_OK);
    return AW_OK;
}

/* A writer that is there tells the sweep of whatever it leaves waiting. */
static bool is_attended(const akis_run *run)
{
    return run && (run->is_expected || (run->writing && !run->acceptance));
}

bool akis_writer_wake_in(akis_engine *engine, akis_section section, const akis_id *id)
{
    /* One that has been claimed must be looked at afresh: no claim would find it again. */
    akis_run *run = akis_run_hold(engine, id);
    bool attended =
        (!engine->cluster && is_attended(run)) ||
        aw_spawn(engine->writers_scope, "writer", write_found, &(finding){run, section}) == AW_OK;
    akis_run_release(run);
    return attended;
}

bool akis_writer_wake(akis_engine *engine, const akis_id *id)
{
    return is_attended(aw_map_get(&engine->runs, akis_id_bytes(id))) ||
           akis_writer_wake_in(engine, AKIS_FOR_QUEUED, id);
}
