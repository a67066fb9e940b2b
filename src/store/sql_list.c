/* Answers a search. The walks that could do so race: the one that has taken least time steps next,
 * and the first to finish ends the search. So it costs a few times what the best would alone,
 * whether a value is rare or common, and needs no statistics.
 *
 * A search that has not ended within a few steps is a *scan*. Scans take turns on one connection,
 * and pause between steps, which is when a checkpoint can start the log afresh. */
#include "store/sql_list.h"

#include "base/error.h"
#include "store/sql_step.h"

#define MS_NS INT64_C(1000000)

enum { SCAN_AFTER_MS = 50, LONGEST_QUICK_STEP_MS = 200, MAX_SCANS = 32, SCAN_PAUSE_MS = 1 };
enum { MIN_SPAN = 16, FIRST_SPAN = 256, MAX_SPAN = 8192 };

struct akis_lists {
    aw_semaphore quick_lane, scan_lane;
    size_t scans;
};

typedef struct {
    akis_walk walk;
    int64_t span, spent_ns;
    aw_rows edge; /* Holds the value of the spot that the walk has come to. */
} runner;

typedef struct {
    akis_sql_store *sql;
    const akis_search *search;
    akis_ranking ranking;
    int64_t spent_ns;
    bool is_scan, finished;
} race;

/* What one step has read. */
typedef struct {
    aw_rows edge;
    akis_matches matches;
    akis_walk covered;
    bool is_void; /* The index could not be trusted. */
} stride;

/* A step takes in all that shares its last spot, so the next can begin past that. */
static int read_stride(race *r, const runner *who, stride *read, aw_error *err)
{
    read->covered = who->walk;
    if (who->walk.kind != AKIS_WALK_NAMES) {
        bool exactly = !who->spent_ns; /* The first step is often all. */
        int rc = akis_read_edge(r->sql, &who->walk, who->span, exactly, &read->edge, err);
        if (rc != AW_OK)
            return rc;
    }
    const aw_value *spot = read->edge.count ? aw_row(&read->edge, 0) : nullptr;
    if (spot && r->search->oldest_first)
        read->covered.high = (akis_spot){spot[1], spot[0].integer + 1};
    else if (spot)
        read->covered.low = (akis_spot){spot[1], spot[0].integer};
    return akis_read_matches(r->sql, &read->covered, &r->ranking, &read->matches, err)
               ?: akis_index_check(r->sql->indexes, who->walk.index, &read->is_void, err);
}

/* Steps grow until each takes 5 to 15 ms, whatever the size of the documents. On PostgreSQL they
 * may take four times that, since some of it goes on the network whatever their size. */
static int64_t next_span(const race *r, int64_t span, int64_t took_ns)
{
    took_ns /= r->sql->dialect->is_postgres ? 4 : 1;
    span = took_ns < MS_NS / 2    ? span * 4
           : took_ns < 5 * MS_NS  ? span * 2
           : took_ns < 15 * MS_NS ? span
                                  : span / 2;
    return span < MIN_SPAN ? MIN_SPAN : span > MAX_SPAN ? MAX_SPAN : span;
}

static int read_in_lane(race *r, runner *who, stride *read, aw_error *err)
{
    aw_semaphore *lane = r->is_scan ? &r->sql->lists->scan_lane : &r->sql->lists->quick_lane;
    int rc = aw_semaphore_acquire(lane);
    if (rc != AW_OK)
        return aw_fail(err, rc, "the list was stopped");

    int64_t began_ns = aw_now_ns();
    aw_scope *limit = aw_scope_enter(r->is_scan ? AW_FOREVER : LONGEST_QUICK_STEP_MS);
    rc = read_stride(r, who, read, err);
    aw_scope_close(limit);
    int64_t took_ns = aw_now_ns() - began_ns + 1; /* A virtual clock stands still. */
    who->span = next_span(r, who->span, took_ns);
    who->spent_ns += took_ns;
    r->spent_ns += took_ns;
    if (r->is_scan)
        aw_sleep(SCAN_PAUSE_MS);
    aw_semaphore_release(lane);
    return rc;
}

/* Makes a scan of a search that has taken long, and ends a scan that nobody waits for. */
static int review(race *r, aw_error *err)
{
    struct akis_lists *lists = r->sql->lists;
    if (!r->is_scan && r->spent_ns > SCAN_AFTER_MS * MS_NS) {
        if (lists->scans == MAX_SCANS)
            return aw_fail(err, AKIS_OVERLOADED, "the limit of %d slow lists at once is reached",
                           MAX_SCANS);
        r->is_scan = true;
        lists->scans++;
    }
    if (r->is_scan && r->search->is_abandoned && r->search->is_abandoned(r->search->arg))
        return aw_fail(err, AW_CANCELED, "the list was stopped");
    return AW_OK;
}

static int rank(race *r, const stride *read, aw_error *err)
{
    const akis_search *search = r->search;
    for (size_t i = 0; i < read->matches.count; i++) {
        const akis_row *row = &read->matches.items[i];
        if (!akis_ranking_has_room_for(&r->ranking, row))
            break;
        bool admitted = !akis_ranking_has(&r->ranking, &row->hit.id);
        int rc = admitted ? search->admit(search->arg, row, &admitted, err) : AW_OK;
        if (rc != AW_OK)
            return rc;
        if (admitted && search->limit)
            akis_ranking_add(&r->ranking, row);
        if (aw_running_ns() > MS_NS)
            aw_yield();
    }
    return AW_OK;
}

/* Whether all that is left of the walk would come after the rows that have been found. */
static bool is_past_the_last(const race *r, const akis_walk *walk)
{
    const akis_row *last = akis_ranking_last(&r->ranking);
    if (!last || !walk->ordered)
        return false;
    const akis_spot *spot = r->search->oldest_first ? &walk->low : &walk->high;
    if (spot->value.bytes.size == AKIS_INDEXED_KEY_BYTES)
        return false; /* Keys that have been cut alike are in no order. */
    int order = r->search->order_count ? akis_compare_values(last->values, &spot->value) : 0;
    bool below = order ? order < 0 : last->hit.created_ms < spot->time_ms;
    return below == r->search->oldest_first;
}

static int step(race *r, runner *who, aw_error *err)
{
    stride read = {};
    int rc = review(r, err) ?: read_in_lane(r, who, &read, err);
    if (read.is_void)
        who->walk = akis_walk_without_index(&who->walk);

    /* One that has timed out is taken again as a scan's. */
    if (read.is_void || (rc == AW_TIMEOUT && aw_canceled() == AW_OK)) {
        akis_matches_free(&read.matches);
        aw_rows_free(&read.edge);
        return AW_OK;
    }
    rc = rc ?: rank(r, &read, err);
    if (r->search->oldest_first)
        who->walk.low = read.covered.high;
    else
        who->walk.high = read.covered.low;
    r->finished = rc != AW_OK || !read.edge.count || is_past_the_last(r, &who->walk);
    akis_matches_free(&read.matches);
    aw_rows_free(&who->edge);
    who->edge = read.edge;
    return rc;
}

static int list(akis_store *store, const akis_search *search, aw_arena *arena, akis_hits *hits,
                aw_error *err)
{
    race r = {(akis_sql_store *)store, search, .ranking.search = search};
    akis_walk walks[AKIS_MAX_WALKS];
    runner runners[AKIS_MAX_WALKS] = {};
    size_t count = akis_plan_walks(search, r.sql->indexes, walks);
    size_t wanted = search->skip + search->limit;
    for (size_t i = 0; i < count; i++)
        runners[i] = (runner){walks[i],
                              .span = wanted && wanted < FIRST_SPAN ? (int64_t)wanted : FIRST_SPAN};

    int rc = AW_OK;
    while (!r.finished) {
        runner *next = runners;
        for (size_t i = 1; i < count; i++)
            next = runners[i].spent_ns < next->spent_ns ? &runners[i] : next;
        rc = step(&r, next, err);
    }
    for (size_t i = 0; i < count; i++)
        aw_rows_free(&runners[i].edge);
    r.sql->lists->scans -= r.is_scan;
    *hits = akis_ranking_finish(&r.ranking, arena);
    return rc;
}

static void index_fields(akis_store *store, const char *domain, const char *flow,
                         const aw_str *paths, size_t count)
{
    akis_indexes_want(((akis_sql_store *)store)->indexes, domain, flow, paths, count);
}

int akis_sql_lists_start(akis_sql_store *sql, aw_error *err)
{
    sql->store.list = list;
    sql->store.index = index_fields;
    sql->lists = aw_alloc(sizeof *sql->lists);
    *sql->lists = (struct akis_lists){
        .quick_lane = {.permits = AKIS_LIST_READERS - 1, .queue.what = "a turn to list"},
        .scan_lane = {.permits = 1, .queue.what = "a turn to scan"},
    };
    return akis_indexes_open(sql, err);
}

void akis_sql_lists_stop(akis_sql_store *sql)
{
    akis_indexes_close(sql);
    free(sql->lists);
    sql->lists = nullptr;
}
