/* Makes the acceptance of a request durable. What is accepted is decided elsewhere. */
#include "engine/admission.h"
#include "engine/codec.h"
#include "engine/events/event.h"

enum { GATE_PATIENCE_MS = 1000 };

#define RECEIPT_LIFE_MS (INT64_C(24) * 3600 * 1000)

/* What a receipt has in place of an outcome, if a subflow took the request. */
#define FORWARDED "{\"forwarded\":true}"

/* The outcome of a forwarded request is the family's. A task's receipt lasts for ever, which is too
 * long to keep a copy of the data. For both, a repeat follows the instance. */
static bool keeps_outcome(const akis_admission *a)
{
    return a->request->idempotency_key && !a->accepted.forwarded && !a->request->repeats_for_ever;
}

/* null if the request has no Idempotency-Key. */
static const akis_receipt *make_receipt(const akis_admission *a, akis_receipt *receipt)
{
    const akis_request *request = a->request;
    if (!request->idempotency_key)
        return nullptr;
    *receipt = (akis_receipt){
        *request->idempotency_key,
        *request->fingerprint,
        a->accepted.id,
        .expires_ms = request->repeats_for_ever ? AW_FOREVER : aw_wall_ms() + RECEIPT_LIFE_MS,
        .outcome = a->accepted.forwarded ? AW_STR(FORWARDED) : (aw_str){},
        .execution = a->execution,
    };
    return receipt;
}

/* A workflow that keeps its keys also counts those that were used before it did. */
int akis_find_key_holder(akis_admission *a, const akis_workflow *workflow, aw_error *err)
{
    akis_store *store = a->engine->env.store;
    const char *key = a->request->key;
    int rc = a->key_lock ? AW_OK : akis_lock_key(a->engine, workflow, key, &a->key_lock, err);
    return rc
               ?: store->find(store, workflow->domain, workflow->key, key, !workflow->keeps_keys,
                              &a->key_holder, err);
}

int akis_refuse_key(const akis_admission *a, const akis_workflow *workflow, int status,
                    aw_error *err)
{
    return aw_fail(err, status, "%s instance of \"%s\" already has the key \"%s\"%s",
                   workflow->keeps_keys ? "an" : "an unfinished", workflow->key, a->request->key,
                   workflow->keeps_keys ? ", and its keyReuse is never" : "");
}

/* One who was forwarded watches the family from its top, once the request is in. */
static void watch_next_rest(akis_admission *a, const akis_run *run)
{
    a->accepted.watched = akis_caller_waits(a) && !a->accepted.forwarded;
    if (a->accepted.watched)
        akis_watch_start(a->engine, &run->id, run->instance->revision + 1, a->request->watch);
}

static void follow_if_waiting(akis_admission *a)
{
    a->accepted.watched = akis_caller_waits(a) && akis_follow(a->engine, &a->accepted.id,
                                                              a->request->watch, nullptr) == AW_OK;
}

/* The writer takes over the gate, unless there is no stack for it, which gives AW_FULL. */
static int accept_by_writer(akis_run *run, bool in_background, aw_error *err)
{
    aw_promise *acceptance = aw_promise_new();
    run->acceptance = aw_promise_ref(acceptance);
    int rc = AW_FULL;
    if (akis_writer_start(run, in_background)) {
        rc = aw_await(acceptance, nullptr, err);
    } else {
        aw_promise_unref(run->acceptance);
        run->acceptance = nullptr;
    }
    aw_promise_unref(acceptance);
    return rc;
}

static int commit_provisional(const akis_admission *a, akis_run *run, aw_error *err)
{
    run->pending.disowns |= akis_leaves_to_any_node(a);
    int rc = akis_commit(run);
    if (rc != AW_OK) {
        aw_error_set(err, rc, "%s", run->lost->message);
        akis_run_forget(run);
    }
    return rc;
}

/* Commits the provisional work, and gives up the gate. */
static int accept(akis_admission *a, akis_run *run, aw_error *err)
{
    akis_instance *instance = run->instance;
    run->pending.delivered = a->letter;
    run->pending.has_receipt = make_receipt(a, &run->pending.receipt) != nullptr;
    if (keeps_outcome(a))
        *AW_PUSH(instance->receipts, instance->receipt_count) = run->pending.receipt.key;
    if (a->event)
        akis_commit_event(run, *a->event, AKIS_EVENT_APPLIED, nullptr);
    watch_next_rest(a, run);

    bool waits = akis_caller_waits(a);
    a->is_relayed = akis_suits_relay(a);
    int rc = akis_begins_at_once(a) ? accept_by_writer(run, !waits, err) : AW_FULL;
    if (rc != AW_FULL)
        return rc;
    if (waits) {
        rc =
            akis_engine_health(a->engine, err)
                ?: aw_fail(err, AKIS_OVERLOADED, "the server is at its limit of running workflows");
        akis_run_forget(run);
    } else if ((rc = commit_provisional(a, run, err)) == AW_OK) {
        akis_find_writer(a, run);
    }
    akis_run_leave(run);
    return rc;
}

static void fill_command(const akis_request *request, akis_command *command)
{
    command->payload = akis_doc_ref(request->payload);
    command->tags = akis_doc_ref(request->tags);
    command->stage = aw_strdup(request->stage);
    command->origin = akis_doc_ref(request->origin);
}

/* Makes the command the run's provisional work. */
static int begin(akis_admission *a, akis_run *run, aw_error *err)
{
    bool may_refuse =
        akis_command_is(&a->command, AKIS_START) || akis_may_reject(a->command.transition);
    akis_run_begin(run, &a->command);
    run->failures = a->request->failures;
    int rc = akis_await_admission(a, run, err);
    if (rc == AW_OK && may_refuse && !a->is_suspect)
        rc = akis_take_first_step(run, err);
    run->failures = nullptr;
    return rc;
}

/* Takes over `kin`. */
static void make_instance(akis_admission *a, akis_run *run, const akis_workflow *workflow,
                          akis_kin *kin)
{
    akis_instance *instance = run->instance = akis_instance_new(&run->id, workflow);
    instance->created_ms = aw_wall_ms();
    instance->key = aw_strdup(a->request->key);
    instance->kin = *kin;
    *kin = (akis_kin){};
    akis_actor_set(&instance->creator, a->request->origin);
    a->accepted.version = workflow->version;

    a->command.transition = workflow->special[AKIS_START];
    fill_command(a->request, &a->command);
}

int akis_admit_new(akis_admission *a, const akis_workflow *workflow, akis_kin *kin, aw_error *err)
{
    /* No other node knows a fresh id, but that of a subflow is in its parent's row. */
    akis_run *run = akis_run_hold(a->engine, &a->accepted.id);
    int rc = AW_OK;
    if (a->letter)
        rc = akis_run_take_gate(run, err);
    else
        aw_semaphore_acquire_shielded(&run->gate);
    if (rc == AW_OK) {
        make_instance(a, run, workflow, kin);
        rc = begin(a, run, err);
    }
    if (rc == AW_OK) {
        rc = accept(a, run, err);
    } else {
        akis_run_forget(run);
        akis_run_leave(run);
    }
    akis_run_release(run);
    if (rc == AW_OK)
        a->letter = 0;
    return rc;
}

static int claim_key(akis_admission *a, akis_run *run, aw_error *err)
{
    if (!a->request->key || run->instance->key)
        return AW_OK;
    int rc = akis_find_key_holder(a, run->instance->workflow, err);
    if (rc == AW_OK)
        return akis_refuse_key(a, run->instance->workflow, AKIS_KEY_TAKEN, err);
    if (rc != AW_NOT_FOUND)
        return rc;
    run->instance->key = aw_strdup(a->request->key);
    run->pending.claims_key = true;
    return AW_OK;
}

/* A sleeper is woken first, since only a writer reads the inbox. */
static int post(akis_admission *a, akis_run *run, aw_error *err)
{
    bool asleep = akis_is_asleep(run->instance);
    if (asleep)
        akis_run_resume(run);
    int rc = asleep ? commit_provisional(a, run, err) : AW_OK;
    if (rc != AW_OK)
        return rc;
    akis_receipt receipt;
    rc = akis_inbox_post(run, &a->command, make_receipt(a, &receipt), keeps_outcome(a), a->letter,
                         err);
    if (rc == AW_OK)
        watch_next_rest(a, run);
    if (asleep)
        akis_find_writer(a, run);
    return rc;
}

/* Acts on what has been decided, unless `rc` is a refusal. Gives up the gate. */
static int act(akis_admission *a, akis_run *run, int rc, aw_error *err)
{
    bool commanded = rc == AW_OK && akis_command_is_set(&a->command);
    if (commanded) {
        fill_command(a->request, &a->command);
        rc = akis_is_at_work(run->instance) ? post(a, run, err)
                                            : claim_key(a, run, err) ?: begin(a, run, err);
    }
    bool accepts = rc == AW_OK && run->provisional;
    if (accepts) {
        rc = accept(a, run, err);
    } else {
        if (run->provisional)
            akis_run_forget(run);
        akis_run_leave(run);
    }
    if (rc == AW_OK && (commanded || accepts)) {
        a->letter = 0;
        if (a->accepted.forwarded)
            follow_if_waiting(a);
    }
    return rc;
}

static bool is_addressed(const akis_admission *a, const akis_instance *instance)
{
    return a->accepted.forwarded || !a->request->address.flow ||
           akis_lives_at(instance, &a->request->address);
}

static int decide(akis_admission *a, akis_run *run, aw_error *err)
{
    if (!is_addressed(a, run->instance) ||
        (a->accepted.forwarded && akis_is_terminal(run->instance)))
        return AW_NOT_FOUND;
    if (!a->accepted.forwarded)
        a->accepted.version = run->instance->workflow->version;
    bool by_itself = !a->accepted.forwarded && !a->letter;
    int rc = by_itself ? akis_load_guardians(a->engine, run->instance, err) : AW_OK;
    if (rc != AW_OK)
        return rc;
    a->reading = akis_reading_verdict(run->instance, a->request->origin, a->reading);
    return a->decide(a, run, err);
}

/* Ordinary requests are never queued, not even at the gate. If another node keeps that, it may have
 * died, and the instance is as good as at work. As akis_run_enter. */
static int enter_unless_busy(akis_admission *a, akis_run *run, aw_error *err)
{
    int rc = akis_run_enter_within(run, GATE_PATIENCE_MS, err);
    if (rc != AKIS_BUSY)
        return rc;
    akis_run_leave(run);
    akis_instance *stored = nullptr;
    rc = akis_load(a->engine, &run->id, false, &stored, err);
    if (rc == AW_OK && is_addressed(a, stored)) {
        stored->working = true;
        rc = akis_load_guardians(a->engine, stored, err) ?: a->check_busy(a, stored, err);
    }
    akis_instance_unref(stored);
    if (rc == AW_OK)
        return akis_run_enter(run, err);
    aw_semaphore_acquire_shielded(&run->gate);
    return rc;
}

/* Sets `*id` to that of the subflow, if the request is passed on. */
static int visit(akis_admission *a, akis_id *id, aw_error *err)
{
    akis_run *run = akis_run_hold(a->engine, id);
    a->passes_on = false;

    bool is_behind = a->check_busy && run->provisional && run->instance->working &&
                     is_addressed(a, run->instance);
    int rc = is_behind ? a->check_busy(a, run->instance, err) : AW_OK;
    if (rc == AW_OK) {
        rc = a->check_busy ? enter_unless_busy(a, run, err) : akis_run_enter(run, err);
        rc = rc ?: decide(a, run, err);
        if (a->passes_on)
            *id = run->instance->branch.id;
        rc = act(a, run, rc, err);
    }
    akis_command_free(&a->command);
    akis_run_release(run);
    return rc;
}

int akis_admit_to(void *admission, const akis_id *id, aw_error *err)
{
    akis_admission *a = admission;
    akis_id at = a->accepted.id = *id;
    int rc;
    while ((rc = visit(a, &at, err)) == AW_OK && a->passes_on)
        a->accepted.forwarded = true;
    if (rc != AW_NOT_FOUND || !a->accepted.forwarded)
        return rc;
    if (a->reading == AKIS_REFUSED)
        return akis_conceal(rc, a->reading, err);
    return aw_fail(err, AKIS_BUSY,
                   "the instance is busy: a subflow is starting or ending; try again");
}

int akis_admit_addressed(akis_admission *a, aw_error *err)
{
    return akis_locate(a->engine, &a->request->address, AKIS_UNKNOWN_TARGET, akis_admit_to, a, err);
}

int akis_join(akis_admission *a, aw_error *err)
{
    /* The receipt keeps a repeat from starting a second instance once this one has finished. */
    akis_store *store = a->engine->env.store;
    akis_receipt receipt;
    int rc = make_receipt(a, &receipt)
                 ? store->post(store, &a->accepted.id, nullptr, &receipt, 0, err)
                 : AW_OK;
    if (rc == AW_OK && a->event) {
        akis_event_record event = *a->event;
        event.instance = a->accepted.id;
        rc = akis_record_event(a->engine, event, AKIS_EVENT_APPLIED,
                               "an instance had the key already, and is left as it was", err);
    }
    if (rc == AW_OK)
        follow_if_waiting(a);
    return rc;
}

/* AW_NOT_FOUND unless the request is a repeat, which then gets the outcome of the first. */
static int join_first(akis_admission *a, aw_error *err)
{
    const akis_request *request = a->request;
    akis_store *store = a->engine->env.store;
    aw_arena arena = {};
    akis_receipt receipt;
    akis_record record;
    akis_instance *outcome = nullptr;

    int rc = store->receipt(store, request->idempotency_key, aw_wall_ms(), &arena, &receipt, err);
    if (rc != AW_OK)
        goto out;
    a->accepted.id = receipt.instance;
    a->accepted.forwarded = aw_str_equal(receipt.outcome, AW_STR(FORWARDED));
    a->execution = (akis_execution)receipt.execution;
    if (akis_id_compare(&receipt.request, request->fingerprint) != 0)
        rc = aw_fail(err, AKIS_KEY_REUSED,
                     "this Idempotency-Key was used with another body or version");
    else if (!akis_caller_waits(a) || !akis_thaw(receipt.outcome, &arena, &record))
        follow_if_waiting(a);
    else if ((rc = akis_revive(a->engine, &record, &outcome, err)
                       ?: akis_load_guardians(a->engine, outcome, err)) == AW_OK)
        request->watch->notify(request->watch, outcome);
    a->accepted.watched |= outcome != nullptr;

out:
    akis_instance_unref(outcome);
    aw_arena_free(&arena);
    return rc;
}

int akis_submit(akis_admission *a, int (*admit)(akis_admission *a, aw_error *err),
                akis_accepted *accepted, aw_error *err)
{
    int rc = akis_count_in(a, err);
    if (rc != AW_OK)
        return rc;
    const akis_id *key = a->request->idempotency_key;
    akis_lock *lock = nullptr;
    rc = key ? akis_lock_take(a->engine, akis_id_bytes(key), &lock, err) ?: join_first(a, err)
             : AW_NOT_FOUND;
    if (rc == AW_NOT_FOUND)
        rc = akis_engine_health(a->engine, err) ?: admit(a, err);
    akis_lock_release(a->engine, a->key_lock);
    akis_lock_release(a->engine, lock);
    akis_count_out(a);
    if (rc == AW_OK)
        *accepted = a->accepted;
    return rc;
}
