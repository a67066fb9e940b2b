/* What becomes of an event on arrival: it is a repeat, is applied, waits, or is dropped. */
#include "engine/admission.h"
#include "engine/events/event.h"

typedef struct {
    akis_admission admission;
    akis_request request; /* A copy, with a reference of its own to the payload. */
    akis_event *event;
    akis_event_record record;
    aw_arena arena;
    bool reached; /* An instance that can take it at once. */
} intake;

static akis_scene scene_of(const intake *in, const akis_instance *instance)
{
    return (akis_scene){in->admission.engine, instance, .origin = in->request.origin};
}

static int keep(intake *in, aw_error *err)
{
    in->event->status = AKIS_EVENT_WAITING;
    return akis_keep_event(in->admission.engine, &in->request, in->record, err);
}

static int drop(intake *in, const char *reason, aw_error *err)
{
    in->event->status = AKIS_EVENT_DROPPED;
    in->event->reason = reason;
    return akis_record_event(in->admission.engine, in->record, AKIS_EVENT_DROPPED, reason, err);
}

/* The instance's own revision may have a `verify` that the route no longer has. */
static int verify_for(intake *in, const akis_instance *instance, aw_error *err)
{
    akis_scene scene = scene_of(in, nullptr);
    scene.function = instance->workflow;
    scene.raw_body = in->event->raw_body;
    return in->event->verified
               ? AW_OK
               : akis_verify_event(&scene, in->request.transition, &in->event->verified, err);
}

static int apply(intake *in, const akis_instance *instance, const akis_transition *transition,
                 aw_error *err)
{
    akis_admission *a = &in->admission;
    akis_scene scene = scene_of(in, instance);
    if (!a->accepted.forwarded)
        a->execution = transition->execution;
    a->command.transition = transition;
    return verify_for(in, instance, err)
               ?: akis_fit_event(&scene, in->event, transition, a->reading, &in->request.payload,
                                 err);
}

/* The instance may have a writer, which goes on meanwhile but cannot rest. */
static int put_off(intake *in, const akis_instance *instance, aw_error *err)
{
    akis_scene scene = scene_of(in, instance);
    int rc = verify_for(in, instance, err)
                 ?: akis_vet_event(&scene, in->event, in->request.transition, in->request.payload,
                                   false, err);
    if (rc == AKIS_UNKNOWN_TRANSITION && !in->event->verified)
        return akis_conceal(rc, in->admission.reading, err);
    if (rc != AW_OK)
        return rc;
    return instance->status == AKIS_COMPLETED ? drop(in, AKIS_COMPLETED_FIRST, err) : keep(in, err);
}

static bool is_idle(const akis_instance *instance)
{
    return !akis_is_at_work(instance) && !akis_is_terminal(instance);
}

/* Passes the event on if a subflow below `parent` can take it at once. If not, none of them may
 * come to rest, or be born, until it is stored. */
static int look_below(intake *in, const akis_instance *addressee, const akis_instance *parent,
                      aw_error *err)
{
    akis_run *run = akis_run_hold(in->admission.engine, &parent->branch.id);
    int rc = akis_run_enter(run, err);
    const akis_instance *child = rc == AW_OK ? run->instance : nullptr;
    bool offers = child && akis_offered_event(child, in->request.transition);
    if (offers && is_idle(child))
        in->admission.passes_on = true;
    else if (child && !offers && akis_awaits_child(child))
        rc = look_below(in, addressee, child, err);
    else if (child || rc == AW_NOT_FOUND || rc == AKIS_DAMAGED)
        rc = put_off(in, addressee, err);
    akis_run_leave(run);
    akis_run_release(run);
    return rc;
}

static int decide(akis_admission *a, akis_run *run, aw_error *err)
{
    intake *in = AW_CONTAINER(a, intake, admission);
    akis_instance *instance = run->instance;
    const akis_transition *transition = akis_offered_event(instance, in->request.transition);
    if (!a->accepted.forwarded) {
        in->record.instance = instance->id;
        in->record.key =
            instance->key ? aw_arena_dup(&in->arena, aw_str_of(instance->key)) : nullptr;
    }
    if (transition && is_idle(instance)) {
        in->reached = true;
        return apply(in, instance, transition, err);
    }
    /* What this workflow's `verify` has let in is not thereby let into another. */
    bool descends = !transition && akis_awaits_child(instance) && !in->event->verified;
    if (!a->accepted.forwarded)
        return descends ? look_below(in, instance, instance, err) : put_off(in, instance, err);
    a->passes_on = descends;
    return descends ? AW_OK : AW_NOT_FOUND;
}

/* A subflow may move on while the event is passed to it, which then starts from the top again. */
static int visit(void *arg, const akis_id *id, aw_error *err)
{
    intake *in = arg;
    akis_admission *a = &in->admission;
    for (;;) {
        int rc = akis_admit_to(a, id, err);
        if (!a->accepted.forwarded || in->reached)
            return rc;
        a->accepted.forwarded = false;
        a->reading = AKIS_UNDECIDED;
    }
}

static int vet_for_nobody(intake *in, bool may_defer, aw_error *err)
{
    const akis_workflow *workflow = in->event->workflow;
    akis_instance blank = {.workflow = workflow, .state = workflow->initial};
    akis_scene scene = scene_of(in, &blank);
    return akis_vet_event(&scene, in->event, in->request.transition, in->request.payload, may_defer,
                          err);
}

/* Whoever gives an instance the key holds its lock until that is committed. */
static int await_instance(intake *in, aw_error *err)
{
    akis_engine *engine = in->admission.engine;
    akis_store *store = engine->env.store;
    const akis_address *at = &in->request.address;
    akis_id id;
    akis_lock *lock = nullptr;
    int found = akis_lock_key(engine, in->event->workflow, at->instance, &lock, err)
                    ?: store->find(store, at->domain, at->flow, at->instance, false, &id, err);
    int rc = found == AW_NOT_FOUND ? vet_for_nobody(in, true, err) ?: keep(in, err) : found;
    akis_lock_release(engine, lock);
    return found == AW_OK ? visit(in, &id, err) : rc;
}

static int admit_transition(intake *in, aw_error *err)
{
    /* One whom a match would refuse must not learn from the answer that there is none. */
    if (!in->request.address.instance)
        return vet_for_nobody(in, false, err)
                   ?: drop(in, "no unfinished instance matches the selector", err);
    int rc = akis_locate(in->admission.engine, &in->request.address, AKIS_UNKNOWN_TARGET, visit, in,
                         err);
    return rc == AKIS_UNKNOWN_TARGET ? await_instance(in, err) : rc;
}

/* AW_NOT_FOUND unless the event is a repeat. */
static int join_first(intake *in, aw_error *err)
{
    akis_admission *a = &in->admission;
    akis_store *store = a->engine->env.store;
    akis_event_records same = {};
    int rc = store->same_events(store, &in->record.digest, &in->arena, &same, err);
    if (rc != AW_OK || !same.count)
        return rc ?: AW_NOT_FOUND;
    if (akis_id_compare(&same.items->fingerprint, &in->record.fingerprint) != 0)
        return aw_fail(err, AKIS_KEY_REUSED, "this Idempotency-Key was used with another event");
    in->event->repeated = true;
    in->event->status = same.items->status;
    a->accepted.id = same.items->instance;
    a->event = nullptr;
    return in->event->status == AKIS_EVENT_APPLIED ? akis_join(a, err) : AW_OK;
}

static int admit(akis_admission *a, aw_error *err)
{
    intake *in = AW_CONTAINER(a, intake, admission);
    const akis_id *digest = &in->record.digest;
    akis_lock *lock = nullptr;
    int rc = akis_id_is_set(digest) ? akis_lock_take(a->engine, akis_id_bytes(digest), &lock, err)
                                          ?: join_first(in, err)
                                    : AW_NOT_FOUND;
    if (rc == AW_NOT_FOUND)
        rc = in->request.transition ? admit_transition(in, err) : akis_admit_start(a, err);
    akis_lock_release(a->engine, lock);
    if (!akis_is_hopeless(rc))
        return rc;
    return drop(in, akis_event_reason(&in->arena, err), err) ?: rc;
}

int akis_engine_event(akis_engine *engine, const akis_request *request, akis_accepted *accepted,
                      aw_error *err)
{
    akis_event *event = request->event;
    intake in = {.request = *request, .event = event};
    in.admission = (akis_admission){engine, &in.request, decide, .event = &in.record};
    in.request.payload = akis_doc_ref(request->payload);
    in.record = (akis_event_record){
        .domain = request->address.domain,
        .flow = request->address.flow,
        .transition = request->transition,
        .key = request->transition ? request->address.instance : request->key,
        .id = event->id,
        .digest = event->digest,
        .fingerprint = event->fingerprint,
        .received_ms = aw_wall_ms(),
    };
    event->status = AKIS_EVENT_APPLIED;
    int rc = akis_submit(&in.admission, admit, accepted, err);
    if (rc != AW_OK)
        event->reason = nullptr;
    akis_doc_unref(in.request.payload);
    aw_arena_free(&in.arena);
    return rc;
}
