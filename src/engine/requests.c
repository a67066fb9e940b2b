/* Decides about starts, transitions and acknowledgements. */
#include "engine/admission.h"
#include "engine/events/event.h"
#include "engine/family/letters.h"
#include "engine/validate.h"

/* After a start has met the holder of its key, so many look before they begin. */
enum { WARY_STARTS = 64 };

static int check_payload(const akis_admission *a, const akis_instance *instance,
                         const akis_transition *transition, aw_error *err)
{
    const akis_request *request = a->request;
    if (!transition->schemas.count)
        return AW_OK;
    return akis_check_payload(&(akis_scene){a->engine, instance, .origin = request->origin},
                              transition->schemas, request->payload, request->failures, err);
}

static int create(akis_admission *a, const akis_workflow *workflow, akis_kin *kin, aw_error *err)
{
    akis_instance blank = {.workflow = workflow, .state = workflow->initial};
    int rc = check_payload(a, &blank, workflow->special[AKIS_START], err)
                 ?: akis_store_revision(a->engine, workflow, err);
    if (rc != AW_OK)
        return rc;
    if (!a->letter)
        a->accepted.id = akis_id_next(&a->engine->ids, aw_wall_ms());
    return akis_admit_new(a, workflow, kin, err);
}

int akis_admit_child(akis_admission *a, const akis_workflow *workflow, akis_kin *kin, aw_error *err)
{
    kin->borrows_key &= !workflow->keeps_keys;
    const char *key = kin->borrows_key ? nullptr : a->request->key;
    int rc = key ? akis_find_key_holder(a, workflow, err) : AW_NOT_FOUND;
    if (kin->borrows_key && workflow->has_events) /* Events may be arriving for that key. */
        rc = akis_lock_key(a->engine, workflow, a->request->key, &a->key_lock, err) ?: rc;
    if (rc == AW_NOT_FOUND)
        rc = create(a, workflow, kin, err);
    else if (rc == AW_OK)
        rc = akis_refuse_key(a, workflow, AKIS_KEY_HELD, err);
    akis_kin_free(kin);
    return rc;
}

static int admit_subprocess(akis_admission *a, const akis_workflow *workflow, aw_error *err)
{
    const akis_request *given = a->request;
    akis_request tagged = *given;
    akis_kin kin = akis_kin_under(given->parent, 'P');
    tagged.tags = akis_child_tags(given->parent, akis_doc_root(given->tags));
    a->request = &tagged;
    int rc = akis_admit_child(a, workflow, &kin, err);
    a->request = given;
    akis_doc_unref(tagged.tags);
    return rc;
}

static bool is_verified(const akis_request *request)
{
    return request->event && request->event->verified;
}

static int join_holder(akis_admission *a, aw_error *err)
{
    akis_instance *holder = nullptr;
    a->accepted.id = a->key_holder;
    int rc = akis_engine_read_id(a->engine, &a->key_holder, AKIS_WITHOUT_DATA, &holder, err);
    if (rc == AW_OK && !is_verified(a->request) && !akis_may_join(holder, a->request->origin))
        rc = aw_fail(err, AKIS_FORBIDDEN, "the key is that of an instance the caller may not read");
    akis_instance_unref(holder);
    return rc ?: akis_join(a, err);
}

/* The first commit fails if the key has a holder, and nothing leaves the process before that. So
 * while keys are seldom taken, a caller's start is spared the read. */
static bool may_presume_free(const akis_admission *a, const akis_workflow *workflow)
{
    const akis_request *request = a->request;
    return !a->engine->wary_starts && !workflow->keeps_keys && request->watch && !request->event &&
           akis_doc_size(request->payload) < AKIS_LARGE_BYTES;
}

/* AKIS_STALE if the key was not free. */
static int create_presuming(akis_admission *a, const akis_workflow *workflow, aw_error *err)
{
    int rc = create(a, workflow, &(akis_kin){}, err);
    if (rc != AW_OK) {
        akis_watch_stop(a->engine, a->request->watch);
        a->accepted = (akis_accepted){};
    }
    return rc;
}

/* A start that joins is not judged by its payload, so a refusal stands only if the key is free. */
static int start_with_key(akis_admission *a, const akis_workflow *workflow, aw_error *err)
{
    akis_engine *engine = a->engine;
    int rc = akis_lock_key(engine, workflow, a->request->key, &a->key_lock, err);
    if (rc != AW_OK)
        return rc;
    int tried = may_presume_free(a, workflow) ? create_presuming(a, workflow, err) : AKIS_STALE;
    if (tried == AW_OK)
        return AW_OK;
    aw_error cause;
    rc = akis_find_key_holder(a, workflow, &cause);
    if (rc == AW_OK) {
        engine->wary_starts = WARY_STARTS;
        return join_holder(a, err);
    }
    if (rc != AW_NOT_FOUND)
        return aw_fail(err, rc, "%s", cause.message);
    engine->wary_starts -= engine->wary_starts > 0;
    return tried == AKIS_STALE ? create(a, workflow, &(akis_kin){}, err) : tried;
}

int akis_admit_start(akis_admission *a, aw_error *err)
{
    const akis_request *request = a->request;
    const akis_workflow *workflow;
    int rc = akis_catalog_resolve(a->engine->env.catalog, request->address.domain,
                                  request->address.flow, request->version, &workflow, err);
    if (rc != AW_OK)
        return rc;
    if (request->parent)
        return admit_subprocess(a, workflow, err);

    const akis_transition *start = workflow->special[AKIS_START];
    a->execution = start->execution;
    if (!is_verified(request))
        rc = akis_permit(&(akis_instance){.workflow = workflow, .state = workflow->initial}, start,
                         request->origin, AKIS_UNDECIDED, err);
    if (rc != AW_OK)
        return rc;
    return request->key ? start_with_key(a, workflow, err)
                        : create(a, workflow, &(akis_kin){}, err);
}

int akis_engine_start(akis_engine *engine, const akis_request *request, akis_accepted *accepted,
                      aw_error *err)
{
    return akis_submit(&(akis_admission){engine, .request = request}, akis_admit_start, accepted,
                       err);
}

static int refuse_unknown(const akis_instance *instance, const char *name, aw_error *err)
{
    static const int if_undefined[AKIS_KIND_COUNT] = {
        [AKIS_CANCEL] = AKIS_NO_CANCEL, [AKIS_UPDATE] = AKIS_NO_UPDATE, [AKIS_EXIT] = AKIS_NO_EXIT};
    if (akis_aliased_kind(name) != AKIS_OWN)
        return aw_fail(err, if_undefined[akis_aliased_kind(name)],
                       "the workflow \"%s\" defines no \"%s\"", instance->workflow->key, name);
    if (akis_workflow_transition(instance->workflow, nullptr, AKIS_START, name))
        return aw_fail(err, AKIS_ALREADY_STARTED, "\"%s\" only starts a new instance", name);
    return aw_fail(err, AKIS_UNKNOWN_TRANSITION, "the state \"%s\" has no transition \"%s\"",
                   instance->state->key, name);
}

static int refuse_busy(const akis_instance *instance, aw_error *err)
{
    if (akis_is_at_work(instance))
        return aw_fail(err, AKIS_BUSY, "the instance is busy with another transition; try again");
    return aw_fail(err, AKIS_BUSY, "the instance is busy: in the state \"%s\" it waits for %s",
                   instance->state->key,
                   instance->pause.number ? "an acknowledgement" : "a rule or a timer");
}

static const akis_transition *transition_named(const akis_admission *a,
                                               const akis_instance *instance)
{
    return akis_named_transition(instance->workflow, instance->state, a->request->transition);
}

static int check_status(const akis_admission *a, const akis_instance *instance,
                        const akis_transition *transition, aw_error *err)
{
    bool is_urgent = transition && transition->kind > AKIS_SHARED;
    if (akis_is_terminal(instance) &&
        !(instance->status == AKIS_FAULTED && is_urgent && transition->kind == AKIS_CANCEL))
        return aw_fail(err, AKIS_FINISHED, "the instance has %s in the state \"%s\"",
                       instance->status == AKIS_FAULTED ? "faulted" : "completed",
                       instance->state->key);
    bool sets_key = a->request->key && !instance->key;
    bool busy = akis_is_at_work(instance)
                    ? !is_urgent || sets_key
                    : instance->status == AKIS_STATUS_BUSY && !is_urgent && !instance->branch.open;
    return busy ? refuse_busy(instance, err) : AW_OK;
}

static int check_callable(const akis_admission *a, const akis_instance *instance,
                          const akis_transition *transition, aw_error *err)
{
    const char *name = a->request->transition;
    if (!transition)
        return refuse_unknown(instance, name, err);
    if (transition->trigger != AKIS_MANUAL)
        return aw_fail(err, AKIS_NOT_CALLABLE, "\"%s\" is taken by the engine, not by callers",
                       name);
    if (!akis_is_available(transition, instance->state))
        return aw_fail(err,
                       transition->kind > AKIS_SHARED ? AKIS_UNAVAILABLE : AKIS_SHARED_UNAVAILABLE,
                       "\"%s\" is not available in the state \"%s\"", name, instance->state->key);
    if (akis_awaits_child(instance) && !akis_is_offered_over_subflow(transition, instance->state))
        return aw_fail(err, AKIS_SUBFLOW_OPEN,
                       "\"%s\" cannot leave the state while its subflow runs", name);
    return AW_OK;
}

static int check_busy(akis_admission *a, const akis_instance *instance, aw_error *err)
{
    const akis_transition *transition = transition_named(a, instance);
    akis_verdict reading = akis_reading_verdict(instance, a->request->origin, a->reading);
    bool busy = !instance->branch.open &&
                akis_permit(instance, transition, a->request->origin, reading, err) == AW_OK &&
                check_status(a, instance, transition, err) == AKIS_BUSY;
    return busy ? akis_conceal(AKIS_BUSY, reading, err) : AW_OK;
}

static int decide_transition(akis_admission *a, akis_run *run, aw_error *err)
{
    const akis_request *request = a->request;
    const akis_instance *instance = run->instance;
    const akis_transition *transition = transition_named(a, instance);
    if (!a->accepted.forwarded)
        a->execution = instance->workflow->execution;
    a->passes_on = akis_awaits_child(instance) && !akis_parent_keeps(transition, instance->state);
    if (a->passes_on)
        return AW_OK;

    int rc = akis_permit(instance, transition, request->origin, a->reading, err)
                 ?: akis_conceal(check_status(a, instance, transition, err)
                                     ?: check_callable(a, instance, transition, err),
                                 a->reading, err);
    if (rc != AW_OK)
        return rc;
    if (!a->accepted.forwarded)
        a->execution = instance->status == AKIS_FAULTED ? AKIS_SYNCHRONOUS : transition->execution;
    a->command.transition = transition;
    rc = check_payload(a, instance, transition, err);
    if (rc != AW_OK || transition->mapping)
        return rc;
    return akis_check_delta(a->engine, instance, request->payload, request->failures, err);
}

int akis_engine_transition(akis_engine *engine, const akis_request *request,
                           akis_accepted *accepted, aw_error *err)
{
    return akis_submit(
        &(akis_admission){engine, request, decide_transition, .check_busy = check_busy},
        akis_admit_addressed, accepted, err);
}

static int decide_acknowledgement(akis_admission *a, akis_run *run, aw_error *err)
{
    const akis_instance *instance = run->instance;
    int64_t named = a->request->pause;
    a->passes_on = akis_awaits_child(instance);
    if (a->passes_on)
        return AW_OK;
    if (!akis_is_terminal(instance) && (!named || named == akis_pause_token(instance)))
        a->command.pause = instance->pause.number;
    /* A rule is left out: it may look at the query of a poll, which the link does not carry. */
    const akis_long_poll *poll = instance->pause.number ? instance->state->long_poll : nullptr;
    if (poll && !akis_admits(poll->roles, instance, a->request->origin))
        return aw_fail(err, AKIS_FORBIDDEN, "the caller may not acknowledge this pause");
    return akis_permit(instance, nullptr, a->request->origin, a->reading, err);
}

int akis_engine_acknowledge(akis_engine *engine, const akis_request *request,
                            akis_accepted *accepted, aw_error *err)
{
    akis_admission a = {engine, request, .decide = decide_acknowledgement};
    int rc = akis_submit(&a, akis_admit_addressed, accepted, err);
    if (rc != AKIS_BUSY || !a.accepted.forwarded)
        return rc;
    *accepted = a.accepted; /* A subflow that is starting or ending has no pause. */
    return AW_OK;
}
