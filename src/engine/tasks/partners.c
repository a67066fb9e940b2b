#include "engine/tasks/partners.h"

#include "engine/family/letters.h"
#include "json/write.h"

enum {
    /* A partner may hold this many berths for each that is free. So one alone gets three quarters,
     * and however many are slow, something is left for the next. */
    SHARE = 3,
    CALLERS_FACTOR = 3, /* Callers who wait have berths of their own, and more. */

    /* The line costs a commit and a read, which a quick partner in a rush is not worth. */
    PATIENCE_MS = 250,
};

/* It exists while somebody has a berth there, or waits for one in memory. */
typedef struct akis_partner {
    akis_engine *engine;
    akis_id id;
    size_t users;
    size_t berths[2]; /* By `in_background`, as the next is. */
    aw_cond freed[2];
} akis_partner;

static akis_partner *hold_partner(akis_engine *engine, const akis_id *id)
{
    akis_partner *partner = aw_map_get(&engine->partners, akis_id_bytes(id));
    if (!partner) {
        partner = aw_alloc(sizeof *partner);
        *partner = (akis_partner){engine, .id = *id};
        partner->freed[0].what = partner->freed[1].what = "a berth at a partner";
        aw_map_put(&engine->partners, akis_id_bytes(&partner->id), partner);
    }
    partner->users++;
    return partner;
}

static void release_partner(akis_partner *partner)
{
    if (--partner->users == 0)
        free(aw_map_remove(&partner->engine->partners, akis_id_bytes(&partner->id)));
}

static size_t free_berths(const akis_partner *partner, bool in_background)
{
    const akis_engine *engine = partner->engine;
    int64_t all = engine->env.limits->runs * (in_background ? 1 : CALLERS_FACTOR);
    int64_t own = (int64_t)partner->berths[in_background];
    int64_t margin = SHARE * (all - (int64_t)engine->berths[in_background]) - own;
    return margin > 0 ? (size_t)(margin + SHARE) / (SHARE + 1) : !own;
}

static int await_free_berth(akis_partner *partner, bool in_background)
{
    int rc = AW_OK;
    while (rc == AW_OK && !free_berths(partner, in_background))
        rc = aw_cond_wait(&partner->freed[in_background], AW_FOREVER);
    return rc;
}

int akis_await_berths(akis_engine *engine, const akis_id *id, size_t *count)
{
    akis_partner *partner = hold_partner(engine, id);
    int rc = await_free_berth(partner, true);
    *count = free_berths(partner, true);
    release_partner(partner);
    return rc;
}

static const akis_entry *caller_of(const akis_entry *entry)
{
    return entry->type == &akis_fan_out_task ? entry->inner : entry;
}

static aw_str origin_of(const char *url)
{
    const char *scheme_end = strstr(url, "://"), *host = scheme_end ? scheme_end + 3 : url;
    return (aw_str){url, (size_t)(host - url) + strcspn(host, "/?#")};
}

/* As the definition says, since no script has run yet. It may be empty. */
static aw_str name_in(const akis_entry *entry)
{
    akis_value *config = akis_doc_root(entry->config);
    aw_str name = akis_value_str(akis_get(config, entry->type->partner));
    return name.size ? name : origin_of(akis_get_string(config, "url") ?: "");
}

/* A task that names none is a partner by itself. So is a cache, whose hits must not wait for its
 * source. */
static void add_partner(aw_buf *names, const akis_workflow *workflow, const akis_entry *entry)
{
    aw_str name = entry->type->reserve ? name_in(entry) : (aw_str){};
    if (name.size) {
        aw_buf_add(names, name);
        aw_buf_add_char(names, ' ');
    } else if (entry->type->reserve || entry->inner || (entry->mapping && entry->mapping->waits)) {
        aw_buf_printf(names, "%s/%s/%s ", workflow->domain, workflow->key, entry->key);
    }
}

/* One who waits for another instance takes no berth, since that may need the same. */
static bool find_partner(const akis_instance *instance, const akis_hop *hop, size_t count,
                         akis_id *id)
{
    const akis_entry *entries = akis_hop_tasks(instance, hop).entries + hop->group;
    aw_buf names = {};
    bool orders = false;
    for (size_t i = 0; i < count; i++) {
        const akis_entry *entry = caller_of(&entries[i]);
        orders |= entry->type == &akis_start_task || entry->type == &akis_trigger_task;
        add_partner(&names, instance->workflow, entry);
    }
    bool found = names.size && !orders;
    if (found)
        *id = AKIS_DIGEST(aw_buf_str(&names));
    aw_buf_free(&names);
    return found;
}

/* What a restart has interrupted must be seen to its end, even in front of a cancel. */
static bool is_under_way(const akis_progress *tasks)
{
    for (size_t i = 0; i < tasks->attempt_count; i++) {
        const akis_attempt *attempt = &tasks->attempts[i];
        if (attempt->request || attempt->response || (attempt->started_ms && !attempt->ended_ms))
            return true;
    }
    return false;
}

/* AW_FULL if it has to join the line. */
static int wait_briefly(akis_run *run, akis_partner *partner, bool is_called)
{
    bool in_background = run->in_background;
    bool has_line = aw_map_get(&run->engine->couriers, akis_id_bytes(&partner->id)) != nullptr;
    if (has_line && in_background && !is_called)
        return AW_FULL;
    if (free_berths(partner, in_background))
        return AW_OK;
    int rc = run->provisional || run->pending.has_result ? akis_commit(run) : AW_OK;
    if (rc != AW_OK)
        return rc;
    aw_scope *patience = aw_scope_enter(PATIENCE_MS);
    rc = await_free_berth(partner, in_background);
    aw_scope_close(patience);
    return rc == AW_OK ? rc : aw_canceled() ?: AW_FULL;
}

/* Each sleep has a letter of its own, so none is lost by one that comes while the hop is awake. */
static int join_line(akis_run *run, akis_hop *hop, const akis_id *partner)
{
    aw_buf out = {};
    akis_begin_letter(&out, AKIS_DO_TURN, &run->id, nullptr);
    akis_put_id(&out, "partner", partner);
    akis_put_int(&out, "berths", (int64_t)akis_weight_of(run->instance));
    akis_end_object(&out);
    akis_post_letter(run, partner, akis_doc_take(&out));
    hop->wake_ms = AKIS_WHEN_CALLED;
    return AKIS_HOP_SLEEPS;
}

/* Whoever comes or goes wakes the next, so no news is lost with one who gives up. */
static void count_berths(const akis_berth *berth, int change)
{
    akis_partner *partner = berth->partner;
    partner->berths[berth->in_background] += (size_t)change * berth->weight;
    partner->engine->berths[berth->in_background] += (size_t)change * berth->weight;
    if (free_berths(partner, berth->in_background))
        aw_cond_signal(&partner->freed[berth->in_background]);
}

int akis_take_berth(akis_run *run, akis_hop *hop, size_t count, akis_berth *berth)
{
    akis_id id;
    if (hop == run->instance->side || !find_partner(run->instance, hop, count, &id))
        return AW_OK;
    bool is_called = akis_id_compare(&hop->tasks.called_by, &id) == 0;
    hop->tasks.called_by = (akis_id){};
    akis_berth wanted = {hold_partner(run->engine, &id), run->in_background,
                         akis_weight_of(run->instance)};
    int rc = is_under_way(&hop->tasks) ? AW_OK : wait_briefly(run, wanted.partner, is_called);
    count_berths(&wanted, rc == AW_OK);
    if (rc != AW_OK) {
        release_partner(wanted.partner);
        return rc == AW_FULL ? join_line(run, hop, &id) : rc;
    }
    *berth = wanted;
    return AW_OK;
}

void akis_leave_berth(akis_berth *berth)
{
    if (!berth->partner)
        return;
    count_berths(berth, -1);
    release_partner(berth->partner);
}
