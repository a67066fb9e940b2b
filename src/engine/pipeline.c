/* The steps of one hop: record the request, undo what must be, run the transition's tasks, leave
 * the state, enter the next, and then pause, start a subflow, go on by an automatic transition, arm
 * timers or finish. */
#include "engine/family/letters.h"
#include "engine/history.h"
#include "engine/notifications/notification.h"
#include "engine/tasks/filing.h"

#include <inttypes.h>

/* To take a debt off the stack, all that its commit added to the history is read. */
enum { MAX_PENDING_HISTORY_BYTES = 16 << 20, MAX_BYTES_WITH_DEBTS = 32 << 10 };

akis_hop *akis_begin_hop(akis_run *run, akis_command *command)
{
    akis_instance *instance = run->instance;
    akis_hop *hop = akis_hop_new(instance, command);
    if (akis_command_is(&hop->command, AKIS_TIMEOUT))
        instance->timeout_ms = 0;
    if (hop->command.notice)
        hop->step = AKIS_STEP_NOTICE;
    if (hop->command.pause) {
        hop->step = AKIS_STEP_SUBFLOW;
        hop->completes = instance->pause.completes;
        instance->pause = (akis_pause){};
    }
    return hop;
}

static void change_state(akis_run *run, akis_hop *hop)
{
    akis_instance *instance = run->instance;
    instance->state = hop->command.transition->target ?: instance->state;
    hop->completes |= instance->state->type == AKIS_FINISH;
    if (hop->completes)
        instance->timeout_ms = 0;
    akis_go_to(run, hop, AKIS_STEP_ENTER);
}

static void pause_if_asked(akis_run *run, akis_hop *hop)
{
    const akis_long_poll *poll = run->instance->state->long_poll;
    bool pauses =
        poll && poll->terminate && !run->instance->branch.open && !hop->command.from_parent;
    if (pauses) {
        run->instance->pause =
            (akis_pause){hop->number, aw_wall_ms() + poll->fallback_seconds * 1000, hop->completes};
        hop->completes = false;
    }
    akis_go_to(run, hop, pauses ? AKIS_STEP_DONE : AKIS_STEP_SUBFLOW);
}

static void after_tasks(akis_run *run, akis_hop *hop)
{
    akis_instance *instance = run->instance;
    if (hop->step == AKIS_STEP_ENTER) {
        pause_if_asked(run, hop);
    } else if (hop->step == AKIS_STEP_EXIT) {
        change_state(run, hop);
    } else if (akis_command_is(&hop->command, AKIS_UPDATE)) {
        /* The hop that it runs beside, or the end of the pause, will try the rules. */
        bool later = hop == instance->side || instance->pause.number;
        akis_go_to(run, hop, later ? AKIS_STEP_DONE : AKIS_STEP_CHOOSE);
    } else {
        instance->timer_count = 0;
        akis_go_to(run, hop, AKIS_STEP_EXIT);
    }
}

static int step_subflow(akis_run *run, akis_hop *hop)
{
    const akis_instance *instance = run->instance;
    bool starts = instance->state->subflow && !instance->branch.open && !hop->completes;
    int rc = starts ? akis_start_subflow(run, hop) : AW_OK;
    if (rc == AW_OK)
        akis_go_to(run, hop, instance->branch.open ? AKIS_STEP_SCHEDULE : AKIS_STEP_CHOOSE);
    return rc;
}

static int step_notice(akis_run *run, akis_hop *hop)
{
    int rc = akis_take_notice(run, hop);
    if (rc == AW_OK)
        akis_go_to(run, hop, run->instance->branch.open ? AKIS_STEP_DONE : AKIS_STEP_CHOOSE);
    return rc;
}

static int step_choose(akis_run *run, akis_hop *hop, const akis_transition **chosen)
{
    const akis_state *state = run->instance->state;
    akis_scene scene = akis_scene_of(run, hop);
    aw_error err;
    for (size_t i = 0; i < state->automatic_count && !hop->completes && !*chosen; i++) {
        bool truth;
        int rc = akis_scene_test(&scene, state->automatic[i]->rule, &truth, &err);
        if (rc != AW_OK) {
            aw_error_wrap(&err, "the rule of \"%s\" failed", state->automatic[i]->key);
            return akis_fail_hop(run, hop, rc == AKIS_SCRIPT_FAILED ? AKIS_RULE_FAILED : rc, &err);
        }
        *chosen = truth ? state->automatic[i] : nullptr;
    }
    if (*chosen && hop->depth >= run->engine->env.limits->chain) {
        aw_error_set(&err, AKIS_CHAIN_TOO_LONG,
                     "automatic transitions followed each other past the limit of %" PRId64,
                     run->engine->env.limits->chain);
        return akis_fail_hop(run, hop, err.status, &err);
    }
    bool stops = !*chosen && !hop->completes;
    if (stops && run->instance->workflow->forgets) {
        aw_error_set(&err, AKIS_CANNOT_REST, "no rule is true, and without history it cannot wait");
        return akis_fail_hop(run, hop, err.status, &err);
    }
    /* An update and a child's end both find the visit's timers running. */
    bool arms = stops && !akis_command_is(&hop->command, AKIS_UPDATE) && !hop->command.notice;
    akis_go_to(run, hop, arms ? AKIS_STEP_SCHEDULE : AKIS_STEP_DONE);
    return AW_OK;
}

static int step_schedule(akis_run *run, akis_hop *hop)
{
    akis_instance *instance = run->instance;
    akis_scene scene = akis_scene_of(run, hop);
    akis_timer *timers = nullptr;
    size_t count = 0, cursor = 0;
    for (const akis_transition *t;
         (t = akis_next_transition(instance->workflow, instance->state, &cursor));) {
        if (t->trigger != AKIS_SCHEDULED)
            continue;
        aw_error err;
        int64_t due_ms;
        int rc = akis_scene_due(&scene, t, &due_ms, &err);
        if (rc != AW_OK) {
            free(timers);
            aw_error_wrap(&err, "the timer of \"%s\" failed", t->key);
            return akis_fail_hop(run, hop, rc, &err);
        }
        akis_timer *place = AW_PUSH(timers, count);
        for (; place > timers && place[-1].due_ms > due_ms; place--)
            *place = place[-1];
        *place = (akis_timer){t, due_ms};
    }
    free(instance->timers);
    instance->timers = timers;
    instance->timer_count = count;
    akis_go_to(run, hop, AKIS_STEP_DONE);
    return AW_OK;
}

static int take_step(akis_run *run, akis_hop *hop, const akis_transition **chosen)
{
    if (hop->reroute)
        return AKIS_HOP_REROUTED;
    if (hop->tasks.lacks_filed)
        return akis_recall_responses(run, hop);
    if (hop->step == AKIS_STEP_RECORD)
        return akis_step_record(run, hop);
    if (hop->step == AKIS_STEP_PREPARE)
        return akis_step_prepare(run, hop);
    if (hop->step == AKIS_STEP_NOTICE)
        return step_notice(run, hop);
    if (hop->step == AKIS_STEP_SCHEDULE)
        return step_schedule(run, hop);

    /* An update is interrupted only while it waits for calls, and a group that a crash left half
     * done attends to arrivals itself. */
    bool attends = !hop->tasks.attempts && !akis_command_is(&hop->command, AKIS_UPDATE);
    int rc = attends ? akis_attend(run, hop) : AW_OK;
    bool owes = run->instance->debts.top.revision > run->instance->revision;
    if (rc == AW_OK &&
        run->pending.history.size > (owes ? MAX_BYTES_WITH_DEBTS : MAX_PENDING_HISTORY_BYTES))
        rc = akis_commit(run);
    if (rc != AW_OK)
        return rc;
    if (hop->step == AKIS_STEP_UNDO)
        return akis_step_undo(run, hop);
    if (hop->step == AKIS_STEP_SUBFLOW)
        return step_subflow(run, hop);
    if (hop->step == AKIS_STEP_CHOOSE)
        return step_choose(run, hop, chosen);
    if (hop->group < akis_hop_tasks(run->instance, hop).count)
        return akis_run_group(run, hop);
    after_tasks(run, hop);
    return AW_OK;
}

/* For the last hop of a chain. After a pause, that is the one which resumes it. */
static bool announces(const akis_instance *instance, const akis_hop *hop)
{
    return instance->state->notification_count && hop != instance->side &&
           !instance->pause.number && !akis_command_is(&hop->command, AKIS_ABANDON);
}

int akis_run_hop(akis_run *run, akis_hop **slot)
{
    akis_hop *hop = *slot;
    const akis_transition *chosen = nullptr;
    while (hop->step != AKIS_STEP_DONE) {
        int rc = take_step(run, hop, &chosen);
        if (rc != AW_OK)
            return rc;
    }

    int rc = !chosen && announces(run->instance, hop) ? akis_announce_state(run, hop) : AW_OK;
    if (rc != AW_OK)
        return rc;
    akis_record_end(run, hop);
    if (hop != run->instance->side)
        akis_resolve_at_end(run, hop);
    if (hop->completes) {
        run->instance->ending = AKIS_COMPLETED;
        akis_doc_replace(&run->ended_by, akis_doc_ref(hop->command.origin));
    }
    *slot = nullptr;
    if (chosen) {
        *slot = akis_begin_hop(
            run, &(akis_command){chosen, .origin = akis_doc_ref(hop->command.origin)});
        (*slot)->depth = hop->depth + 1;
    }
    akis_hop_free(hop);
    return AW_OK;
}
