#include "engine/settle.h"

#include "engine/fields.h"
#include "engine/history.h"
#include "engine/tasks/batch_doubt.h"
#include "engine/tasks/effect.h"

/* A task that can be settled. */
typedef struct {
    const akis_entry *entry;
    akis_attempt *attempt;
    akis_hop *hop;
    size_t index; /* Of the entry in the hop's list. */
    bool is_debt; /* It ended in an earlier hop, and a rollback has come to it. */
    int64_t item; /* Its index, or -1. */
} matter;

/* Ready when zeroed but for the first five. */
typedef struct {
    const char *task, *item;
    bool only_unknown;
    bool succeeded, has_data; /* As the settlement says. */
    size_t count;
    matter first;
} search;

/* A compensation that failed may have been done by hand. A task that has succeeded, and is never
 * sent again, may need a response that its handler can use; but nobody may deny its success. */
static bool can_be_corrected(const search *s, const matter *m)
{
    if (s->only_unknown || m->is_debt)
        return false;
    bool is_undoing = m->hop->step == AKIS_STEP_UNDO;
    if (!akis_needs_response(m->attempt))
        return is_undoing;
    if (m->entry->type == &akis_fan_out_task) /* Some of its items may have failed. */
        return is_undoing && s->succeeded;
    return s->succeeded && (is_undoing || s->has_data);
}

static void consider(search *s, matter m)
{
    bool unknown = akis_is_unknown(m.attempt);
    if ((!unknown && !can_be_corrected(s, &m)) || (s->task && strcmp(s->task, m.entry->key) != 0))
        return;
    m.item = -1;
    size_t items = unknown && m.entry->type == &akis_fan_out_task
                       ? akis_find_doubted_item(m.attempt, s->item, &m.item)
                       : 0;
    if (!s->count)
        s->first = m;
    s->count += items ?: !s->item;
}

static void search_hop(search *s, const akis_instance *instance, akis_hop *hop)
{
    if (!hop)
        return;
    akis_debt *debt = hop->step == AKIS_STEP_UNDO ? instance->debts.current : nullptr;
    if (debt)
        consider(s, (matter){debt->entry, &debt->task, hop, .is_debt = true});
    for (size_t i = 0; i < hop->tasks.attempt_count; i++) {
        size_t index = hop->group + i;
        if (hop->tasks.attempts[i].standing == AKIS_TASK_GIVEN_UP)
            consider(s, (matter){&akis_hop_tasks(instance, hop).entries[index],
                                 &hop->tasks.attempts[i], hop, .index = index});
    }
}

static void search_instance(search *s, const akis_instance *instance)
{
    if (instance->status != AKIS_FAULTED)
        return;
    search_hop(s, instance, instance->side);
    search_hop(s, instance, instance->hop);
}

static search search_for(akis_value *settlement)
{
    return (search){.task = akis_get_string(settlement, "task"),
                    .item = akis_get_string(settlement, "item"),
                    .succeeded = akis_settled_as(settlement) == AKIS_SUCCEEDED,
                    .has_data = akis_get(settlement, "data") != nullptr};
}

static bool has_fault_of_child(const akis_instance *instance)
{
    const akis_hop *hop = instance->hop;
    if (instance->status != AKIS_FAULTED || !hop)
        return false;
    return akis_undoes_subflow(instance) ? !instance->side
                                         : akis_only_relays(hop) && !hop->command.from_parent;
}

/* Follows a fault down to the member of the family that had it. The caller releases `*source`. */
static int find_source(akis_engine *engine, akis_instance *instance, akis_instance **source,
                       aw_error *err)
{
    *source = akis_instance_ref(instance);
    for (;;) {
        if (!has_fault_of_child(*source))
            return AW_OK;
        akis_instance *child = nullptr;
        int rc = akis_load(engine, &(*source)->branch.id, false, &child, err);
        if (rc != AW_OK)
            return rc == AKIS_STORE_FAILED ? rc : AW_OK;
        akis_instance_unref(*source);
        *source = child;
    }
}

int akis_check_settled(akis_engine *engine, akis_instance *instance, aw_error *err)
{
    akis_instance *source;
    search s = {.only_unknown = true};
    int rc = find_source(engine, instance, &source, err);
    search_instance(&s, source);
    if (rc == AW_OK && s.count)
        rc = aw_fail(err, AKIS_OUTCOME_UNKNOWN,
                     "the task \"%s\" may have had its effect, and is not sent again; "
                     "find out, and POST the outcome to the instance's /settle",
                     s.first.entry->key);
    akis_instance_unref(source);
    return rc;
}

/* A fan-out goes on in the same try, so that only what has been settled changes. */
static void reopen_batch(akis_attempt *attempt)
{
    akis_attempt_postpone(attempt, 0);
    attempt->tries.round--;
    attempt->tries.retries--;
}

static void settle_item(akis_run *run, const matter *m, akis_doc *settlement)
{
    akis_settle_row(m->attempt, m->item, settlement);
    if (m->is_debt)
        return;
    akis_scene scene = akis_scene_of(run, m->hop);
    scene.index = m->index;
    scene.attempt = m->attempt;
    akis_journal_settlement(&scene, m->item, settlement);
    if (!akis_is_unknown(m->attempt))
        reopen_batch(m->attempt);
}

/* A compensation that is known to be done can only have failed in its handler, which may fail for
 * ever. With no data to give it, it is left out. A fan-out's handlers would expect rows. */
static bool skips_handler(const matter *m, akis_doc *settlement)
{
    bool was_done = m->attempt->tries.effect == AKIS_TOOK_EFFECT;
    return m->entry->type == &akis_fan_out_task ||
           (was_done && !akis_get(akis_doc_await_root(settlement), "data"));
}

static void settle_task(const matter *m, akis_doc *settlement)
{
    akis_attempt *attempt = m->attempt;
    bool skips = skips_handler(m, settlement);
    aw_scope *aside = akis_step_aside(akis_doc_size(settlement));
    akis_settle_attempt(m->entry, attempt, akis_doc_root(settlement));
    akis_step_back(aside);
    if (skips && attempt->tries.effect == AKIS_TOOK_EFFECT) {
        akis_doc_replace(&attempt->response, nullptr);
        attempt->started_ms = attempt->ended_ms = aw_wall_ms();
    }
}

bool akis_take_settlement(akis_run *run, akis_doc *settlement, akis_doc *origin)
{
    akis_value *root = akis_doc_await_root(settlement);
    akis_id meant = akis_get_id(root, "instance");
    if (akis_id_compare(&meant, &run->id) != 0 ||
        akis_get_int(root, "revision") != run->instance->revision)
        return false;
    search s = search_for(root);
    search_instance(&s, run->instance);
    if (!s.count)
        return false;
    akis_record_settlement(run, s.first.hop, s.first.entry, root, origin);
    if (s.first.item >= 0)
        settle_item(run, &s.first, settlement);
    else
        settle_task(&s.first, settlement);
    return true;
}

/* It may reach a subflow late, and must not then be taken for a later fault. */
static akis_doc *address_to(const akis_instance *source, akis_doc *payload)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_id(&out, "instance", &source->id);
    akis_put_int(&out, "revision", source->revision);
    aw_scope *aside = akis_step_aside(akis_doc_size(payload));
    AKIS_JSON_EACH_MEMBER(name, value, akis_doc_root(payload)) {
        akis_put_value(&out, yyjson_get_str(name), value);
    }
    akis_end_object(&out);
    akis_step_back(aside);
    return akis_doc_take(&out);
}

/* Of those that go by one name, the first is meant. */
static int check_choice(const akis_instance *source, akis_doc *payload, aw_error *err)
{
    search s = search_for(akis_doc_await_root(payload));
    search_instance(&s, source);
    if (!s.count)
        return aw_fail(err, AKIS_NOTHING_TO_SETTLE,
                       "the instance has not faulted on %s whose outcome is unknown",
                       s.item   ? "an item of that key"
                       : s.task ? "a task of that key"
                                : "a task");
    if (s.count > 1 && !s.item && (!s.task || s.first.item >= 0))
        return aw_fail(err, AKIS_BAD_REQUEST,
                       "%zu outcomes can be settled; say which one is meant with \"%s\"", s.count,
                       s.first.item >= 0 ? "item" : "task");
    return AW_OK;
}

static int decide_settlement(akis_admission *a, akis_run *run, aw_error *err)
{
    akis_doc *payload = a->request->payload;
    akis_instance *source;
    int rc =
        find_source(a->engine, run->instance, &source, err) ?: check_choice(source, payload, err);
    akis_doc *settlement = rc == AW_OK ? address_to(source, payload) : nullptr;
    akis_instance_unref(source);
    rc = rc ?: akis_go_on(a, run, nullptr, settlement, err);
    akis_doc_unref(settlement);
    return rc;
}

int akis_engine_settle(akis_engine *engine, const akis_request *request, akis_accepted *accepted,
                       aw_error *err)
{
    return akis_submit(&(akis_admission){engine, request, .decide = decide_settlement},
                       akis_admit_addressed, accepted, err);
}
