/* A parent hears of the end of its subflow, or a subflow of the fault of its parent. */
#include "base/log.h"
#include "engine/family/letters.h"
#include "engine/fields.h"
#include "engine/history.h"
#include "engine/scene.h"

bool akis_is_news(const akis_instance *parent, akis_doc *notice)
{
    akis_value *root = akis_doc_root(notice);
    akis_id child = akis_get_id(root, "from");
    return !akis_is_terminal(parent) && akis_is_open_branch(parent, &child) &&
           (akis_get_int(root, "revision") > parent->branch.heard ||
            akis_outcome_of(notice) >= AKIS_CHILD_REFUSED);
}

static int find_child_data(const akis_run *run, const akis_hop *hop, akis_doc **data, aw_error *err)
{
    *data = akis_get_doc(akis_doc_root(hop->command.notice), "data");
    akis_instance *child = nullptr;
    int rc = *data ? AW_OK : akis_load(run->engine, &run->instance->branch.id, true, &child, err);
    if (child)
        *data = akis_doc_ref(child->data);
    akis_instance_unref(child);
    return rc;
}

/* Leaves the run sealed, so that the data comes in with the closing of the link or not at all. */
static int take_output(akis_run *run, const akis_hop *hop, akis_value *incident, aw_error *err)
{
    akis_instance *parent = run->instance;
    akis_doc *data = nullptr, *mapped = nullptr, *delta = nullptr;
    bool maps = akis_exports(parent->state->subflow->mapping, AKIS_OUTPUT_HANDLER);
    int rc = maps ? find_child_data(run, hop, &data, err) : AW_OK;
    if (maps && rc == AW_OK) {
        akis_scene scene = {run->engine,  parent,
                            run,          .origin = hop->command.origin,
                            .body = data, .incident = incident};
        rc = akis_map_subflow(&scene, AKIS_OUTPUT_HANDLER, &mapped, err);
        aw_scope *aside = akis_step_aside(akis_doc_size(mapped));
        delta = akis_doc_of_value(akis_get_loosely(akis_doc_root(mapped), "data"));
        akis_step_back(aside);
    }
    bool written = false;
    akis_seal(run);
    rc = rc ?: akis_write_data(run, delta, parent->state->subflow->bump, &written, err);
    akis_record_write(run, hop, delta, written);
    akis_doc_unref(delta);
    akis_doc_unref(mapped);
    akis_doc_unref(data);
    return rc;
}

static akis_incident relay(akis_value *theirs, const char *message)
{
    return (akis_incident){message, akis_get_string(theirs, "errorCode"), "SubFlow",
                           akis_get_string(theirs, "task"),
                           .status_code = akis_get_int(theirs, "statusCode")};
}

char *akis_relay_fault(const akis_instance *parent, akis_value *theirs, const char *what,
                       akis_incident *ours)
{
    const char *cause = akis_get_bool(theirs, "isConfidential")
                            ? "its own incident has the cause"
                            : akis_get_string(theirs, "message");
    const akis_subflow *subflow = parent->state->subflow;
    char *message =
        aw_format("the subflow \"%s\" %s: %.1000s", subflow->process.key, what, cause ?: "");
    *ours = relay(theirs, message);
    return message;
}

static int rule_on_fault(akis_run *run, akis_hop *hop, akis_value *theirs)
{
    bool unborn = akis_outcome_of(hop->command.notice) == AKIS_CHILD_UNBORN;
    akis_incident incident;
    char *message =
        akis_relay_fault(run->instance, theirs, unborn ? "cannot start" : "faulted", &incident);
    incident.ruling = akis_rule_on(run->instance, &incident);
    int rc = AW_OK;
    if (incident.ruling.action == AKIS_IGNORE || incident.ruling.action == AKIS_LOG) {
        akis_open_incident(run, hop, &incident);
    } else {
        /* A boundary that starts the subflow anew would otherwise do so for ever. */
        hop->depth = run->instance->branch.depth;
        rc = akis_reroute(run, hop, &incident);
    }
    if (rc == AKIS_HOP_REROUTED && incident.ruling.action == AKIS_ROLLBACK &&
        akis_call_subflow_debts(run))
        akis_post_errand(run, &run->instance->branch.id, AKIS_DO_END, hop->command.origin, nullptr);
    free(message);
    return rc;
}

static int take_end(akis_run *run, akis_hop *hop, akis_outcome outcome, akis_value *incident)
{
    aw_error err;
    int rc = AW_OK;
    if (outcome == AKIS_CHILD_COMPLETED || outcome == AKIS_CHILD_FAULTED) {
        rc = take_output(run, hop, incident, &err);
        akis_unseal(run);
    }
    if (rc != AW_OK) {
        aw_error_wrap(&err, "the output of the subflow \"%s\" cannot be taken",
                      run->instance->state->subflow->process.key);
        if (akis_is_interruption(run, rc) || outcome == AKIS_CHILD_COMPLETED)
            return akis_fail_hop(run, hop, akis_is_interruption(run, rc) ? rc : AKIS_RETURN_FAILED,
                                 &err);
        akis_log("warning", "instance %s: %s", akis_id_text(&run->id).chars, err.message);
    }
    akis_branch *branch = &run->instance->branch;
    branch->open = false;
    branch->heard = akis_get_int(akis_doc_root(hop->command.notice), "revision") ?: branch->heard;
    return outcome >= AKIS_CHILD_FAULTED ? rule_on_fault(run, hop, incident) : AW_OK;
}

int akis_follow_fault(akis_run *run, const akis_hop *hop, akis_doc *notice)
{
    akis_incident ours =
        relay(akis_get(akis_doc_root(notice), "incident"), "its parent has faulted");
    ours.is_parents = true;
    return akis_fault_with(run, hop, &ours);
}

int akis_take_notice(akis_run *run, akis_hop *hop)
{
    if (hop->command.from_parent)
        return akis_follow_fault(run, hop, hop->command.notice);
    akis_value *incident = akis_get(akis_doc_root(hop->command.notice), "incident");
    akis_outcome outcome = akis_outcome_of(hop->command.notice);
    if (outcome != AKIS_CHILD_SUSPENDED)
        return take_end(run, hop, outcome, incident);

    /* It has only now followed a fault of ours that a retry has already mended. */
    akis_post_errand(run, &run->instance->branch.id, AKIS_DO_RETRY, nullptr, nullptr);
    return AW_OK;
}
