/* A faulted instance goes on from the step that failed. Where the fault was its subflow's, the
 * retry goes down to that. */
#include "engine/family/letters.h"
#include "engine/history.h"
#include "engine/settle.h"
#include "json/write.h"

/* Before the first step has been taken, the body stands in for the transition's. Later it is
 * merged as it is. */
static int correct(akis_run *run, akis_hop *hop, akis_doc *payload, aw_error *err)
{
    if (!payload)
        return AW_OK;
    akis_doc_replace(&hop->command.payload, akis_doc_ref(payload));
    if (hop->step == AKIS_STEP_RECORD)
        return AW_OK;
    bool written;
    akis_seal(run);
    int rc = akis_write_data(run, payload, AKIS_BUMP_MINOR, &written, err);
    akis_record_write(run, hop, payload, written);
    akis_unseal(run);
    return rc;
}

static void rearm(akis_run *run, akis_hop *hop, akis_doc *origin)
{
    if (!hop)
        return;
    akis_doc_replace(&hop->command.origin, akis_doc_ref(origin));
    hop->depth = 0;
    akis_rearm_group(run, hop);
}

bool akis_only_relays(const akis_hop *hop)
{
    akis_outcome outcome = akis_outcome_of(hop->command.notice);
    return hop->step == AKIS_STEP_NOTICE &&
           (hop->command.from_parent || outcome == AKIS_CHILD_FAULTED ||
            outcome == AKIS_CHILD_REFUSED);
}

/* A retry by hand also covers a fault of the child whose notice was not taken, or is yet to come.
 */
static int catch_up(akis_run *run, aw_error *err)
{
    akis_branch *branch = &run->instance->branch;
    akis_instance *child = nullptr;
    int rc = akis_load(run->engine, &branch->id, false, &child, err);
    if (child && child->status == AKIS_FAULTED)
        branch->heard = child->revision;
    akis_instance_unref(child);
    return rc == AKIS_STORE_FAILED ? rc : AW_OK;
}

/* A settlement travels down in the letter of a retry. Either document may be null. */
static void pass_down(akis_run *run, akis_doc *origin, akis_doc *correction, akis_doc *settlement)
{
    const akis_branch *branch = &run->instance->branch;
    if (!settlement) {
        akis_post_errand(run, &branch->id, AKIS_DO_RETRY, origin, correction);
        return;
    }
    aw_buf out = {};
    akis_begin_letter(&out, AKIS_DO_RETRY, &run->id, origin);
    akis_put_int(&out, "heard", branch->heard);
    akis_put_doc_aside(&out, "settlement", settlement);
    akis_end_object(&out);
    akis_post_letter(run, &branch->id, akis_doc_take(&out));
}

int akis_go_on(akis_admission *a, akis_run *run, akis_doc *correction, akis_doc *settlement,
               aw_error *err)
{
    const akis_request *request = a->request;
    akis_instance *instance = run->instance;
    akis_hop *hop = instance->hop;
    akis_doc *for_child = nullptr;
    if (settlement && akis_take_settlement(run, settlement, request->origin))
        settlement = nullptr;
    akis_run_resume(run);
    akis_resolve_incidents(run);
    instance->branch.depth = 0;
    a->accepted.hop = hop ? (instance->side ?: hop)->number : instance->hops;

    int rc = AW_OK;
    if (akis_undoes_subflow(instance) && !instance->side) {
        for_child = correction;
    } else if (hop && !akis_only_relays(hop)) {
        run->failures = request->failures;
        rc = correct(run, instance->side ?: hop, correction, err);
        run->failures = nullptr;
    } else if (hop) {
        instance->branch.open |= !hop->command.from_parent;
        for_child = correction;
        akis_drop_hop(run, &instance->hop, "retry");
    }
    if (instance->hop && hop->step == AKIS_STEP_NOTICE &&
        akis_outcome_of(hop->command.notice) == AKIS_CHILD_UNBORN)
        hop->step = AKIS_STEP_SUBFLOW;
    rearm(run, instance->hop, request->origin);
    rearm(run, instance->side, request->origin);
    bool goes_down = instance->branch.open || akis_undoes_subflow(instance);
    if (rc == AW_OK && goes_down && request->origin)
        rc = catch_up(run, err);
    if (goes_down)
        pass_down(run, request->origin, for_child, settlement);
    return rc ?: akis_retake_leases(run, err);
}

int akis_mend(akis_admission *a, akis_run *run, aw_error *err)
{
    aw_scope *aside = akis_step_aside(akis_doc_size(a->contents));
    akis_doc *settlement = akis_doc_of_value(akis_get(akis_doc_root(a->contents), "settlement"));
    akis_step_back(aside);
    int rc = akis_go_on(a, run, a->request->payload, settlement, err);
    akis_doc_unref(settlement);
    return rc;
}

static int decide_retry(akis_admission *a, akis_run *run, aw_error *err)
{
    const akis_instance *instance = run->instance;
    bool faulted = instance->status == AKIS_FAULTED;
    const akis_hop *hop = faulted ? instance->side ?: instance->hop : nullptr;
    const akis_transition *failed = hop ? hop->command.transition : nullptr;
    if (failed && (failed->trigger != AKIS_MANUAL || failed->kind == AKIS_START))
        failed = nullptr;
    int rc = akis_permit(instance, failed, a->request->origin, a->reading, err);
    if (rc != AW_OK)
        return rc;
    if (instance->workflow->forgets)
        return aw_fail(err, AKIS_NO_HISTORY, "a workflow without history cannot be retried");
    if (!faulted)
        return aw_fail(err, AKIS_NOT_FAULTED, "the instance has not faulted");
    return akis_check_settled(a->engine, run->instance, err) ?: akis_mend(a, run, err);
}

int akis_engine_retry(akis_engine *engine, const akis_request *request, akis_accepted *accepted,
                      aw_error *err)
{
    return akis_submit(&(akis_admission){engine, request, .decide = decide_retry},
                       akis_admit_addressed, accepted, err);
}
