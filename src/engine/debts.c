#include "base/text.h"
#include "engine/codec.h"
#include "engine/fields.h"
#include "engine/history.h"
#include "engine/run.h"

static akis_doc *write_place(const akis_instance *instance, const akis_hop *hop, size_t index)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_encode_transition(&out, hop->command.transition);
    akis_put_string(&out, "state", instance->state->key);
    akis_put_str(&out, "list", akis_word_at(AKIS_STEPS, hop->step));
    akis_put_int(&out, "index", (int64_t)index);
    akis_end_object(&out);
    return akis_doc_take(&out);
}

static const akis_entry *entry_at(akis_value *place, const akis_workflow *workflow)
{
    akis_instance then = {.state = akis_workflow_state(workflow, akis_get_string(place, "state"))};
    akis_hop hop = {
        .command.transition = akis_decode_transition(place, workflow),
        .step = (akis_step)akis_word_index(AKIS_STEPS, akis_value_str(akis_get(place, "list"))),
    };
    if (!then.state || !hop.command.transition)
        return nullptr;
    akis_task_list list = akis_hop_tasks(&then, &hop);
    size_t index = (size_t)akis_get_int(place, "index");
    return index < list.count && list.entries[index].compensation ? &list.entries[index] : nullptr;
}

static void put_attempt(akis_draft *draft, const char *name, const akis_attempt *attempt)
{
    if (!attempt)
        return;
    akis_begin_object(&draft->text, name);
    akis_encode_attempt(draft, attempt);
    akis_end_object(&draft->text);
}

void akis_encode_debt(akis_draft *draft, const akis_debt *debt)
{
    akis_put_int(&draft->text, "owed", debt->number);
    akis_put_doc(&draft->text, "place", debt->place);
    put_attempt(draft, "result", &debt->task);
    put_attempt(draft, "undoing", debt->undoing);
}

akis_debt *akis_decode_debt(akis_value *object, const akis_workflow *workflow)
{
    const akis_entry *entry = entry_at(akis_get(object, "place"), workflow);
    if (!entry)
        return nullptr;
    akis_debt *debt = aw_alloc(sizeof *debt);
    *debt = (akis_debt){akis_get_int(object, "owed"), entry, akis_get_doc(object, "place"),
                        .task = akis_decode_attempt(akis_get(object, "result"))};
    if (akis_get(object, "undoing")) {
        debt->undoing = aw_alloc(sizeof *debt->undoing);
        *debt->undoing = akis_decode_attempt(akis_get(object, "undoing"));
    }
    return debt;
}

void akis_debt_free(akis_debt *debt)
{
    if (!debt)
        return;
    akis_doc_unref(debt->place);
    akis_attempt_free(&debt->task);
    akis_drop_attempts(&(akis_progress){debt->undoing, .attempt_count = debt->undoing != nullptr});
    free(debt);
}

static void push(akis_run *run, const akis_hop *hop, size_t index, const akis_attempt *attempt)
{
    akis_debts *debts = &run->instance->debts;
    akis_debt debt = {
        .number = ++debts->issued,
        .place = write_place(run->instance, hop, index),
        .task = {.ended_ms = attempt->ended_ms,
                 .kept_response = attempt->kept_response,
                 .kept_output = attempt->kept_output,
                 .tries = {.effect = akis_effect_of(attempt), .once = attempt->tries.once}},
    };
    akis_draft draft = {};
    akis_begin_object(&draft.text, nullptr);
    akis_encode_debt(&draft, &debt);
    akis_put_count(&draft.text, "below", debts->top.number);
    akis_put_count(&draft.text, "belowIn", debts->top.revision);
    akis_end_object(&draft.text);
    aw_buf event = akis_draft_finish(&draft);
    akis_record_own(run, aw_buf_str(&event));
    debts->top = (akis_debt_mark){debt.number, run->instance->revision + 1};
    debts->count++;
    aw_buf_free(&event);
    akis_doc_unref(debt.place);
}

void akis_owe(akis_run *run, akis_hop *hop)
{
    akis_task_list list = akis_hop_tasks(run->instance, hop);
    for (size_t i = 0; i < hop->tasks.attempt_count; i++) {
        const akis_attempt *attempt = &hop->tasks.attempts[i];
        if (list.entries[hop->group + i].compensation && akis_effect_of(attempt) != AKIS_NO_EFFECT)
            push(run, hop, hop->group + i, attempt);
    }
}

/* `row` is what one commit added to the history. */
static akis_debt *find_debt(const akis_instance *instance, aw_str row, akis_debt_mark *below)
{
    akis_debt *debt = nullptr;
    aw_scope *aside = akis_step_aside(row.size);
    akis_doc *events = akis_doc_of(row);
    AKIS_JSON_EACH_ITEM(event, akis_doc_root(events)) {
        if (debt || akis_get_int(event, "owed") != instance->debts.top.number)
            continue;
        debt = akis_decode_debt(event, instance->workflow);
        *below = (akis_debt_mark){akis_get_int(event, "below"), akis_get_int(event, "belowIn")};
    }
    akis_doc_unref(events);
    akis_step_back(aside);
    return debt;
}

int akis_take_debt(akis_run *run, aw_error *err)
{
    akis_store *store = run->engine->env.store;
    akis_debts *debts = &run->instance->debts;
    aw_arena arena = {};
    akis_messages page = {};
    akis_debt_mark below = {};
    int rc = debts->top.revision > run->instance->revision ? akis_commit(run) : AW_OK;
    rc = rc ?: store->history(store, &run->id, debts->top.revision - 1, &arena, &page, err);
    akis_debt *debt = page.count ? find_debt(run->instance, page.items[0].text, &below) : nullptr;
    aw_arena_free(&arena);
    if (!debt)
        return rc ?: aw_fail(err, AKIS_DAMAGED, "what was kept for a compensation cannot be read");
    debts->current = debt;
    debts->top = below;
    debts->count--;
    return AW_OK;
}
