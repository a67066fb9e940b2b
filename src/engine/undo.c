/* The step that runs compensations, newest debt first. Each is a group of one task, so it is tried,
 * committed and recovered as any other is. */
#include "engine/family/letters.h"
#include "engine/tasks/effect.h"
#include "engine/tasks/tries.h"

static void close_debt(akis_run *run, akis_hop *hop)
{
    akis_debt_free(run->instance->debts.current);
    run->instance->debts.current = nullptr;
    akis_go_to(run, hop, AKIS_STEP_UNDO);
}

/* Undoing what was never done may be as bad as doing it twice. */
static int refuse_to_guess(akis_run *run, const akis_hop *hop, const akis_entry *entry)
{
    char *code = aw_format("Task:%s:%s:" AKIS_UNKNOWN_TYPE, entry->type->name, entry->key);
    int rc = akis_fault_with(
        run, hop,
        &(akis_incident){"it cannot be compensated until its outcome has been settled", code,
                         "Task", .task = entry->key});
    free(code);
    return rc;
}

/* A compensation may count on its task's output, so a handler that never ran does so now. What it
 * returns is only shown: the task is about to be undone. */
static int handle_late(akis_run *run, const akis_hop *hop, akis_debt *debt)
{
    akis_attempt *task = &debt->task, result = {};
    akis_doc *response = task->response ?: task->kept_response;
    if (task->ended_ms || !response || task->tries.effect != AKIS_TOOK_EFFECT ||
        debt->entry->type == &akis_fan_out_task)
        return AW_OK;
    akis_scene scene = akis_scene_of(run, hop);
    scene.entry = debt->entry;
    scene.attempt = task;
    int rc = akis_conclude(&scene, akis_doc_ref(response), &result);
    if (rc == AW_OK) {
        akis_keep(task, response, result.output);
        akis_doc_replace(&task->response, nullptr);
        task->ended_ms = aw_wall_ms();
    }
    akis_attempt_free(&result);
    return rc;
}

static int pay(akis_run *run, akis_hop *hop, akis_debt *debt)
{
    if (akis_is_unknown(&debt->task))
        return refuse_to_guess(run, hop, debt->entry);
    if (debt->task.tries.effect == AKIS_NO_EFFECT) /* As an operator has settled it. */
        return AW_OK;
    int rc = handle_late(run, hop, debt);
    if (rc == AW_OK && debt->undoing) {
        hop->tasks.attempts = debt->undoing;
        hop->tasks.attempt_count = 1;
        debt->undoing = nullptr;
        akis_rearm_group(run, hop);
    }
    return rc ?: akis_run_group(run, hop);
}

int akis_step_undo(akis_run *run, akis_hop *hop)
{
    akis_debts *debts = &run->instance->debts;
    if (debts->awaits_subflow)
        return akis_await_subflow(run, hop);
    if (debts->current) {
        int rc = pay(run, hop, debts->current);
        if (rc == AW_OK && !hop->tasks.attempts)
            close_debt(run, hop);
        return rc;
    }
    if (debts->count) {
        aw_error err;
        int rc = akis_take_debt(run, &err);
        return rc == AW_OK ? rc : akis_fail_hop(run, hop, rc, &err);
    }
    debts->called = false;
    akis_go_to(run, hop, AKIS_STEP_EXECUTE);
    return AW_OK;
}

void akis_bequeath(akis_run *run, akis_hop *hop)
{
    if (!hop->tasks.attempts || !run->instance->workflow->compensates)
        return;
    akis_seal(run);
    if (hop->step == AKIS_STEP_UNDO) {
        run->instance->debts.current->undoing = hop->tasks.attempts;
        hop->tasks.attempts = nullptr;
        hop->tasks.attempt_count = 0;
    } else {
        akis_owe(run, hop);
    }
    akis_unseal(run);
}
