#include "engine/tasks/waits.h"

typedef struct akis_calls {
    aw_map held; /* By instance. */
    uint64_t searches;
} akis_calls;

/* An instance that cannot rest before some waits have ended. */
typedef struct {
    akis_id id;
    aw_list holds;
} held_instance;

/* A wait holds its own instance, and the families of the parents whose subflow that is. */
typedef struct akis_hold {
    aw_link link;
    akis_wait *wait;
    held_instance *held;
} akis_hold;

static void add_hold(akis_calls *calls, akis_wait *wait, const akis_id *id)
{
    held_instance *held = aw_map_get(&calls->held, akis_id_bytes(id));
    if (!held) {
        held = aw_alloc(sizeof *held);
        held->id = *id;
        aw_map_put(&calls->held, akis_id_bytes(&held->id), held);
    }
    akis_hold *hold = &wait->holds[wait->hold_count++];
    *hold = (akis_hold){.wait = wait, .held = held};
    aw_list_append(&held->holds, &hold->link);
}

static void add_holds(akis_calls *calls, akis_wait *wait)
{
    const akis_kin *kin = &wait->waiter->kin;
    size_t parents = kin->type == 'S' ? kin->ancestor_count : 0;
    wait->holds = aw_alloc((1 + parents) * sizeof *wait->holds);
    add_hold(calls, wait, &wait->waiter->id);
    for (size_t i = 0; i < parents; i++)
        add_hold(calls, wait, &kin->ancestors[i]);
}

void akis_wait_end(akis_wait *wait)
{
    for (size_t i = 0; i < wait->hold_count; i++) {
        held_instance *held = wait->holds[i].held;
        aw_list_remove(&held->holds, &wait->holds[i].link);
        if (!held->holds.first)
            free(aw_map_remove(&wait->engine->calls->held, akis_id_bytes(&held->id)));
    }
    free(wait->holds);
    wait->holds = nullptr;
    wait->hold_count = 0;
}

/* Breadth first. Gives the wait by which `start` leads back to itself, or null. */
static akis_wait *find_way_back(akis_calls *calls, akis_wait *start)
{
    akis_wait *last = start;
    start->search = ++calls->searches;
    start->next_in_search = start->reached_from = nullptr;
    for (akis_wait *wait = start; wait; wait = wait->next_in_search) {
        const held_instance *target = aw_map_get(&calls->held, akis_id_bytes(&wait->target));
        for (aw_link *link = target ? target->holds.first : nullptr; link; link = link->next) {
            akis_hold *hold = AW_CONTAINER(link, akis_hold, link);
            akis_wait *next = hold->wait;
            if (!wait->for_family && hold != next->holds)
                continue;
            if (next == start)
                return wait;
            if (next->search == start->search)
                continue;
            next->search = start->search;
            next->reached_from = wait;
            next->next_in_search = nullptr;
            last = last->next_in_search = next;
        }
    }
    return nullptr;
}

static void add_name(aw_buf *out, const char *lead, const char *flow, const akis_id *id)
{
    aw_buf_printf(out, "%s%s %s", lead, flow, akis_id_text(id).chars);
}

static int refuse_cycle(akis_wait *start, akis_wait *last, aw_error *err)
{
    last->next_in_search = nullptr;
    for (akis_wait *wait = last; wait->reached_from; wait = wait->reached_from)
        wait->reached_from->next_in_search = wait;

    aw_buf names = {};
    add_name(&names, "", start->waiter->workflow->key, &start->waiter->id);
    for (const akis_wait *wait = start; wait; wait = wait->next_in_search) {
        const akis_instance *next = (wait->next_in_search ?: start)->waiter;
        add_name(&names, wait == start ? " would wait for " : ", which waits for ",
                 wait->target_flow, &wait->target);
        if (akis_id_compare(&next->id, &wait->target) != 0)
            add_name(&names, ", which waits for its subflow ", next->workflow->key, &next->id);
    }
    aw_error_set(err, AKIS_CALL_CYCLE, "the calls form a cycle: %s", names.data);
    aw_buf_free(&names);
    return AKIS_CALL_CYCLE;
}

int akis_wait_for(akis_wait *wait, const akis_id *target, const char *flow, bool for_family,
                  aw_error *err)
{
    akis_engine *engine = wait->engine;
    wait->target = *target;
    wait->target_flow = flow;
    wait->for_family = for_family;
    if (!wait->waiter)
        return AW_OK;
    engine->calls = engine->calls ?: aw_alloc(sizeof *engine->calls);
    if (!wait->holds)
        add_holds(engine->calls, wait);
    akis_wait *last = find_way_back(engine->calls, wait);
    if (!last)
        return AW_OK;
    int rc = refuse_cycle(wait, last, err);
    akis_wait_end(wait);
    return rc;
}

void akis_calls_free(akis_engine *engine)
{
    if (engine->calls)
        aw_map_free(&engine->calls->held);
    free(engine->calls);
}
