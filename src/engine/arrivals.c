/* What the writer does about the inbox and the timers: an update runs beside the hop; a cancel, an
 * exit or the timeout overtakes it; and between chains each takes its turn. */
#include "engine/family/letters.h"
#include "engine/history.h"
#include "engine/tasks/group.h"

void akis_drop_hop(akis_run *run, akis_hop **slot, const char *overtaken_by)
{
    if (!*slot)
        return;
    akis_abandon_group(run, *slot);
    akis_bequeath(run, *slot);
    akis_record_overtaken(run, *slot, overtaken_by);
    akis_hop_free(*slot);
    *slot = nullptr;
}

void akis_drop_arrival(akis_run *run, const char *overtaken_by)
{
    akis_command command = akis_inbox_take(run);
    akis_hop *hop = akis_hop_new(run->instance, &command);
    akis_drop_hop(run, &hop, overtaken_by);
}

/* The instance may have moved on since the command was accepted. */
static bool applies(const akis_run *run, const akis_command *command)
{
    if (command->from_parent)
        return true;
    if (command->notice)
        return akis_is_news(run->instance, command->notice);
    return command->transition ? akis_is_available(command->transition, run->instance->state)
                               : command->pause == run->instance->pause.number;
}

static const akis_command *first_that_applies(akis_run *run)
{
    while (run->inbox_count && !applies(run, akis_inbox_peek(run)))
        akis_drop_arrival(run, "stateChange");
    return akis_inbox_peek(run);
}

/* Nothing overtakes a cancel or an exit, and a side hop is overtaken with the one it is beside. */
static bool can_be_overtaken(const akis_run *run)
{
    return !akis_command_ends(&run->instance->hop->command);
}

/* A cancel or an exit does not wait for what is ahead of it. */
static const akis_command *find_overtaker(const akis_run *run)
{
    if (!run->inbox_enders || !can_be_overtaken(run))
        return nullptr;
    AW_LIST_EACH(link, &run->inbox) {
        const akis_command *command = &AW_CONTAINER(link, akis_arrival, link)->command;
        if (akis_command_ends(command) && applies(run, command))
            return command;
    }
    return nullptr;
}

int64_t akis_patience_ms(const akis_run *run)
{
    int64_t timeout_ms = run->instance->timeout_ms;
    return timeout_ms && can_be_overtaken(run) ? timeout_ms - aw_wall_ms() : AW_FOREVER;
}

bool akis_must_give_way(const akis_run *run)
{
    const akis_hop *side = run->instance->side;
    return find_overtaker(run) || akis_patience_ms(run) <= 0 || (side && side->reroute);
}

static bool has_update_for(akis_run *run, const akis_hop *hop)
{
    if (akis_command_is(&hop->command, AKIS_UPDATE))
        return false;
    const akis_command *first = first_that_applies(run);
    return run->instance->side || (first && akis_command_is(first, AKIS_UPDATE));
}

bool akis_needs_attention(akis_run *run, const akis_hop *hop)
{
    return has_update_for(run, hop) || akis_must_give_way(run);
}

int akis_attend(akis_run *run, const akis_hop *hop)
{
    akis_instance *instance = run->instance;

    /* Only those that are here now, so that a stream of updates cannot hold the hop up for ever. */
    size_t left = run->inbox_count + (instance->side != nullptr);
    for (; left && has_update_for(run, hop); left--) {
        if (!instance->side) {
            akis_command command = akis_inbox_take(run);
            instance->side = akis_begin_hop(run, &command);
        }
        int rc = akis_run_hop(run, &instance->side);
        if (rc != AW_OK)
            return rc == AKIS_HOP_REROUTED ? AKIS_HOP_OVERTAKEN : rc;
    }
    return akis_must_give_way(run) ? AKIS_HOP_OVERTAKEN : AW_OK;
}

/* The state is left once, so its exit tasks go on from where the hop had got to, which this gives.
 */
static size_t drop_hops(akis_run *run, const char *overtaken_by)
{
    akis_instance *instance = run->instance;
    const akis_hop *hop = instance->hop;
    size_t exits_done = hop->step < AKIS_STEP_EXIT    ? hop->exits_done
                        : hop->step == AKIS_STEP_EXIT ? hop->group + hop->tasks.attempt_count
                                                      : 0;
    akis_drop_hop(run, &instance->side, overtaken_by);
    akis_drop_hop(run, &instance->hop, overtaken_by);
    return exits_done;
}

akis_hop *akis_replace_hop(akis_run *run, akis_command *command)
{
    akis_instance *instance = run->instance;
    size_t exits_done = instance->hop ? drop_hops(run, command->transition->key) : 0;
    instance->hop = akis_begin_hop(run, command);
    instance->hop->exits_done = exits_done;
    return instance->hop;
}

static void follow_boundary(akis_run *run)
{
    const akis_instance *instance = run->instance;
    const akis_hop *failed = instance->hop->reroute ? instance->hop : instance->side;
    akis_command command = {failed->reroute, .origin = akis_doc_ref(failed->command.origin)};
    int64_t depth = failed->depth + 1;
    bool was_ending = akis_command_ends(&instance->hop->command);
    akis_hop *hop = akis_replace_hop(run, &command);
    hop->depth = depth;
    hop->by_boundary = true;
    hop->completes |= was_ending;
}

void akis_overtake(akis_run *run)
{
    akis_instance *instance = run->instance;
    const akis_command *overtaker = find_overtaker(run);
    if (!overtaker && (instance->hop->reroute || (instance->side && instance->side->reroute))) {
        follow_boundary(run);
        return;
    }
    akis_command command = {.transition = instance->workflow->special[AKIS_TIMEOUT]};
    const char *key = (overtaker ?: &command)->transition->key;
    size_t exits_done = drop_hops(run, key);
    while (overtaker && akis_inbox_peek(run) != overtaker)
        akis_drop_arrival(run, key);
    if (overtaker)
        command = akis_inbox_take(run);
    akis_replace_hop(run, &command)->exits_done = exits_done;
}

bool akis_overtake_fault(akis_run *run)
{
    akis_instance *instance = run->instance;
    if (instance->ending != AKIS_FAULTED || !instance->hop || !find_overtaker(run))
        return false;
    instance->ending = 0;
    akis_overtake(run);
    return true;
}

int akis_fall_asleep(akis_run *run)
{
    AW_LIST_EACH(link, &run->inbox) {
        const akis_command *command = &AW_CONTAINER(link, akis_arrival, link)->command;
        if (command->notice && command->from_parent && can_be_overtaken(run))
            return akis_follow_fault(run, run->instance->hop, command->notice);
    }
    return AKIS_HOP_SLEEPS;
}

bool akis_take_due(akis_instance *instance, akis_command *command)
{
    int64_t due_ms = akis_instance_due_ms(instance);
    if (!due_ms || due_ms > aw_wall_ms())
        return false;
    *command = (akis_command){};
    if (due_ms == instance->timeout_ms) {
        command->transition = instance->workflow->special[AKIS_TIMEOUT];
    } else if (due_ms == instance->pause.due_ms) {
        command->pause = instance->pause.number;
    } else {
        command->transition = instance->timers[0].transition;
        memmove(instance->timers, instance->timers + 1,
                --instance->timer_count * sizeof(akis_timer));
    }
    return true;
}

void akis_take_next(akis_run *run)
{
    const akis_command *first = first_that_applies(run);
    if (!first)
        return;
    /* Updates that keep coming would otherwise keep the instance from resting, and so from its
     * timers. They lose nothing: they run beside the timer's hop. */
    akis_command command;
    if (!akis_command_is(first, AKIS_UPDATE) || !akis_take_due(run->instance, &command))
        command = akis_inbox_take(run);
    run->instance->hop = akis_begin_hop(run, &command);
}
