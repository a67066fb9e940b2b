#include "engine/tasks/waits.h"

/* From the top, a probe's mark has its wait's rank, a count, and whether it is for a family. */
enum { PROBE_PERIOD_MS = 100, RANK_SHIFT = 9, FOR_FAMILY = 1 };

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

/* Those that are yet to be followed here are listed through the waits that lead to them. */
static void reach(akis_engine *engine, const akis_id *id, int64_t mark, akis_wait **onward)
{
    const held_instance *held = aw_map_get(&engine->calls->held, akis_id_bytes(id));
    for (aw_link *link = held ? held->holds.first : nullptr; link; link = link->next) {
        const akis_hold *hold = AW_CONTAINER(link, akis_hold, link);
        akis_wait *wait = hold->wait;
        if (!(mark & FOR_FAMILY) && hold != wait->holds)
            continue;
        wait->is_on_cycle |= wait->rank == mark >> RANK_SHIFT;
        if (wait->rank >= mark >> RANK_SHIFT || wait->passed == (mark | FOR_FAMILY))
            continue;
        wait->passed = mark | FOR_FAMILY;
        wait->next_in_search = *onward;
        *onward = wait;
    }
}

static void send_probe(akis_wait *first, int64_t mark)
{
    for (akis_wait *onward = first; onward;) {
        akis_wait *wait = onward;
        onward = wait->next_in_search;
        mark = (mark & ~(int64_t)FOR_FAMILY) | wait->for_family;
        akis_tell(wait->engine, (akis_news){AKIS_NEWS_PROBE, wait->target, mark});
        reach(wait->engine, &wait->target, mark, &onward);
    }
}

void akis_pass_probe(akis_engine *engine, const akis_id *id, int64_t mark)
{
    akis_wait *onward = nullptr;
    if (engine->calls)
        reach(engine, id, mark, &onward);
    send_probe(onward, mark);
}

int akis_wait_probe(akis_wait *wait, aw_error *err)
{
    if (wait->is_on_cycle) {
        akis_wait_end(wait);
        return aw_fail(err, AKIS_CALL_CYCLE,
                       "the calls form a cycle: %s %s would wait for %s %s, which waits for it on "
                       "another node",
                       wait->waiter->workflow->key, akis_id_text(&wait->waiter->id).chars,
                       wait->target_flow, akis_id_text(&wait->target).chars);
    }
    if (!wait->holds || !wait->engine->cluster || aw_ms_since(wait->probed_ns) < PROBE_PERIOD_MS)
        return AW_OK;
    wait->probed_ns = aw_now_ns();
    wait->next_in_search = nullptr;
    send_probe(wait, wait->rank << RANK_SHIFT | (int64_t)(uint8_t)++wait->probes << 1);
    return AW_OK;
}

/* Anew for each target, so that a probe for the last one cannot come back. */
static void draw_rank(akis_wait *wait)
{
    uint64_t random;
    wait->engine->env.randomize(&random, sizeof random);
    wait->rank = (int64_t)(random >> (RANK_SHIFT + 1));
    wait->probed_ns = aw_now_ns();
    wait->is_on_cycle = false;
}

int akis_wait_for(akis_wait *wait, const akis_id *target, const char *flow, bool for_family,
                  aw_error *err)
{
    akis_engine *engine = wait->engine;
    if (engine->cluster && akis_id_compare(target, &wait->target) != 0)
        draw_rank(wait);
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
        return akis_wait_probe(wait, err);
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
