#include "engine/pace.h"

#include "script/script.h"

enum {
    LONGEST_SLICE_NS = 10 * AKIS_SLICE_NS,
    /* Scripts that have left the loop. More would end no sooner, and each holds a runtime. */
    MOST_COMPUTING = 64,
    /* More would only make commits longer, for all who wait behind them. */
    MOST_BORNE_BYTES = 8 << 20,
    LONGEST_BURDEN_MS = 1000,
    MOST_WAITING = 8192, /* In one queue, so that a flood leaves stacks for other workflows. */
    SHEDDING_DIVISOR = 10,
    STORED_IN_A_ROW = 4, /* So that a backlog shrinks, while requests keep coming. */
};

typedef struct {
    aw_link link;
    akis_lane *lane;
    aw_cond turn;
    size_t waiting, served;
    bool sheds; /* Somebody has given up, and it has not been empty since. */
} queue;

struct akis_lane {
    akis_pacer *pacer;
    akis_id revision;
    size_t computing, borne_bytes;
    queue queues[AKIS_WORK_KINDS];
};

akis_lane *akis_lane_of(akis_pacer *pacer, const akis_id *revision)
{
    akis_lane *lane = aw_map_get(&pacer->lanes, akis_id_bytes(revision));
    if (lane)
        return lane;
    lane = aw_alloc(sizeof *lane);
    queue empty = {.lane = lane, .turn.what = "its turn to begin"};
    *lane = (akis_lane){pacer, *revision, .queues = {empty, empty, empty}};
    aw_map_put(&pacer->lanes, akis_id_bytes(&lane->revision), lane);
    return lane;
}

static bool is_crowded(const akis_lane *lane)
{
    return lane->computing >= MOST_COMPUTING || lane->borne_bytes >= MOST_BORNE_BYTES;
}

static queue *next_queue(const akis_pacer *pacer)
{
    AW_LIST_EACH(link, &pacer->queues) {
        queue *q = AW_CONTAINER(link, queue, link);
        if (!is_crowded(q->lane))
            return q;
    }
    return nullptr;
}

/* Comes back behind the task that it wakes, and so once that has suspended again. */
static void let_one_begin(aw_job *job)
{
    akis_pacer *pacer = AW_CONTAINER(job, akis_pacer, job);
    queue *q = next_queue(pacer);
    if (!q || aw_now_ns() >= pacer->ends_ns)
        return;
    if (q != &q->lane->queues[AKIS_STORED_WORK] || ++q->served % STORED_IN_A_ROW == 0) {
        aw_list_remove(&pacer->queues, &q->link);
        aw_list_append(&pacer->queues, &q->link);
    }
    aw_cond_signal(&q->turn);
    aw_microtask(job);
}

static void end_slice(aw_timer *timer);

static void begin_slice(akis_pacer *pacer, int64_t length_ns)
{
    pacer->ends_ns = aw_now_ns() + length_ns;
    aw_timer_start(&pacer->timer, 0, end_slice);
}

/* Those who wait get as long as all else has taken, or a flood of reads would starve them. */
static void end_slice(aw_timer *timer)
{
    akis_pacer *pacer = AW_CONTAINER(timer, akis_pacer, timer);
    if (!next_queue(pacer))
        return;
    int64_t length_ns = aw_now_ns() - pacer->ends_ns;
    length_ns = length_ns < LONGEST_SLICE_NS ? length_ns : LONGEST_SLICE_NS;
    begin_slice(pacer, length_ns > AKIS_SLICE_NS ? length_ns : AKIS_SLICE_NS);
    pacer->job.run = let_one_begin;
    aw_microtask(&pacer->job);
}

/* Whether there is time left in the slice. Begins one if there is none. */
static bool claim_slice(akis_pacer *pacer)
{
    if (aw_timer_due_ns(&pacer->timer) != AW_FOREVER)
        return aw_now_ns() < pacer->ends_ns;
    begin_slice(pacer, AKIS_SLICE_NS);
    return true;
}

int akis_await_turn(akis_lane *lane, akis_work_kind kind, int64_t patience_ms)
{
    akis_pacer *pacer = lane->pacer;
    if (claim_slice(pacer) && !is_crowded(lane) && !next_queue(pacer))
        return AW_OK;

    queue *q = &lane->queues[kind];
    if (patience_ms != AW_FOREVER && q->waiting >= MOST_WAITING)
        return AW_FULL;
    if (patience_ms != AW_FOREVER && q->sheds)
        patience_ms /= SHEDDING_DIVISOR;
    if (!q->waiting++)
        aw_list_append(&pacer->queues, &q->link);
    int rc = aw_cond_wait(&q->turn, patience_ms);
    if (!--q->waiting)
        aw_list_remove(&pacer->queues, &q->link);
    q->sheds = q->waiting && (q->sheds || rc != AW_OK);
    return rc;
}

/* Before its load changes: those who wait are looked at again when the slice ends. */
static void reconsider(akis_lane *lane)
{
    if (is_crowded(lane))
        claim_slice(lane->pacer);
}

void akis_lane_computes(akis_lane *lane, int change)
{
    reconsider(lane);
    lane->computing += (size_t)change;
}

void akis_put_down(akis_burden *burden)
{
    if (!burden->bytes)
        return;
    reconsider(burden->lane);
    burden->lane->borne_bytes -= burden->bytes;
    burden->bytes = 0;
    aw_timer_stop(&burden->timer);
}

static void expire(aw_timer *timer)
{
    akis_put_down(AW_CONTAINER(timer, akis_burden, timer));
}

void akis_take_up(akis_burden *burden, akis_lane *lane, size_t bytes)
{
    akis_put_down(burden);
    if (!bytes)
        return;
    *burden = (akis_burden){lane, .bytes = bytes};
    lane->borne_bytes += bytes;
    aw_timer_start(&burden->timer, LONGEST_BURDEN_MS, expire);
}

void akis_pacer_free(akis_pacer *pacer)
{
    aw_timer_stop(&pacer->timer);
    size_t cursor = 0;
    for (akis_lane *lane; (lane = aw_map_next(&pacer->lanes, &cursor));)
        free(lane);
    aw_map_free(&pacer->lanes);
}
