/* Decides whether a request is accepted, and makes that durable. */
#include "engine/codec.h"
#include "engine/run.h"

#define RECEIPT_LIFE_MS (INT64_C(24) * 3600 * 1000)

typedef struct admission {
    akis_engine *engine;
    const akis_request *request;
    akis_id id;
    const char *version;
    akis_lock *key_lock; /* Held until the key's new holder can be read from the store. */

    /* For an instance that exists: names the command. Leaves it empty if there is nothing to do. */
    int (*choose)(const struct admission *a, const akis_instance *instance, akis_command *command,
                  aw_error *err);
} admission;

/* NULL if the request has no Idempotency-Key. */
static const akis_receipt *make_receipt(const admission *a, akis_receipt *receipt)
{
    const akis_request *request = a->request;
    if (!request->idempotency_key)
        return NULL;
    *receipt = (akis_receipt){*request->idempotency_key, *request->fingerprint, a->id,
                              .expires_ms = aw_wall_ms() + RECEIPT_LIFE_MS};
    return receipt;
}

static void fill_command(const akis_request *request, akis_command *command)
{
    command->payload = akis_doc_ref(request->payload);
    command->tags = akis_doc_ref(request->tags);
    command->stage = aw_strdup(request->stage);
    command->origin = akis_doc_ref(request->origin);
}

/* AW_NOT_FOUND if the key is free, in which case it stays so until the admission ends. */
static int find_key_holder(admission *a, akis_id *holder, aw_error *err)
{
    const akis_address *at = &a->request->address;
    akis_store *store = a->engine->env.store;
    char *name = aw_format("%s/%s/%s", at->domain, at->flow, a->request->key);
    a->key_lock = akis_lock_take(a->engine, aw_str_of(name));
    free(name);
    return store->find(store, at->domain, at->flow, a->request->key, true, holder, err);
}

static int overloaded(const akis_engine *engine, aw_error *err)
{
    return akis_engine_health(engine, err)
               ?: aw_fail(err, AKIS_OVERLOADED, "the server is at its limit of running workflows");
}

/* For a caller who waits, the writer begins at once, so that work which needs no call is accepted
 * and finished in one commit. */
static int accept_by_writer(akis_run *run, aw_error *err)
{
    aw_promise *acceptance = aw_promise_new();
    run->acceptance = aw_promise_ref(acceptance);
    int rc;
    if (akis_writer_start(run, false)) {
        rc = aw_await(acceptance, NULL, err);
    } else {
        rc = overloaded(run->engine, err);
        aw_promise_unref(run->acceptance);
        run->acceptance = NULL;
        akis_run_forget(run);
        akis_run_leave(run);
    }
    aw_promise_unref(acceptance);
    return rc;
}

static int accept_by_commit(akis_run *run, aw_error *err)
{
    int rc = akis_commit(run);
    if (rc != AW_OK) {
        aw_error_set(err, rc, "%s", run->lost->message);
        akis_run_forget(run);
    } else if (!akis_writer_start(run, true)) {
        akis_sweep_note(run->engine, AKIS_QUEUED,
                        (akis_place){run->instance->modified_ms, run->id});
    }
    akis_run_leave(run);
    return rc;
}

/* Commits the provisional work, and gives up the gate. */
static int accept(const admission *a, akis_run *run, aw_error *err)
{
    akis_instance *instance = run->instance;
    run->pending.has_receipt = make_receipt(a, &run->pending.receipt) != NULL;
    if (run->pending.has_receipt)
        *AW_PUSH(instance->receipts, instance->receipt_count) = run->pending.receipt.key;
    akis_watch_start(a->engine, &run->id, a->request->watch);
    return a->request->watch ? accept_by_writer(run, err) : accept_by_commit(run, err);
}

static int create(admission *a, const akis_workflow *workflow, aw_error *err)
{
    int64_t now_ms = aw_wall_ms();
    a->id = akis_id_next(&a->engine->ids, now_ms);
    a->version = workflow->version;
    akis_run *run = akis_run_hold(a->engine, &a->id);
    aw_semaphore_acquire_shielded(&run->gate);
    akis_instance *instance = run->instance = akis_instance_new(&a->id, workflow);
    instance->created_ms = now_ms;
    instance->key = aw_strdup(a->request->key);
    akis_actor_set(&instance->creator, a->request->origin);

    akis_command command = {.transition = workflow->special[AKIS_START]};
    fill_command(a->request, &command);
    akis_run_begin(run, &command);
    int rc = akis_prepare_start(run, err);
    if (rc == AW_OK) {
        rc = accept(a, run, err);
    } else {
        akis_run_forget(run);
        akis_run_leave(run);
    }
    akis_run_release(run);
    return rc;
}

static int admit_start(admission *a, aw_error *err)
{
    const akis_request *request = a->request;
    const akis_workflow *workflow;
    int rc = akis_catalog_resolve(a->engine->env.catalog, request->address.domain,
                                  request->address.flow, request->version, &workflow, err);
    if (rc != AW_OK)
        return rc;
    rc = request->key ? find_key_holder(a, &a->id, err) : AW_NOT_FOUND;
    if (rc == AW_NOT_FOUND)
        return akis_store_revision(a->engine, workflow, err) ?: create(a, workflow, err);

    /* The receipt keeps a repeat from starting a second instance once this one has finished. */
    akis_store *store = a->engine->env.store;
    akis_receipt receipt;
    if (rc == AW_OK && make_receipt(a, &receipt))
        rc = store->post(store, &a->id, NULL, &receipt, err);
    return rc ?: akis_follow(a->engine, &a->id, request->watch, err);
}

/* The transitions that are admitted while the instance is Busy, with vNext's aliases. */
static const struct {
    akis_transition_kind kind;
    const char *alias;
    int if_undefined;
} urgent[] = {
    {AKIS_CANCEL, "cancel", AKIS_NO_CANCEL},
    {AKIS_EXIT, "exit", AKIS_NO_EXIT},
    {AKIS_UPDATE, "update-parent-data", AKIS_NO_UPDATE},
};

static const akis_transition *find_named(const akis_instance *instance, const char *name)
{
    const akis_workflow *workflow = instance->workflow;
    const akis_transition *aliased = NULL;
    for (size_t i = 0; i < AW_COUNT(urgent); i++) {
        const akis_transition *special = workflow->special[urgent[i].kind];
        bool by_key = special && strcmp(special->key, name) == 0;
        if (by_key && akis_is_available(special, instance->state))
            return special;
        if (by_key || (special && strcmp(urgent[i].alias, name) == 0))
            aliased = special;
    }
    return akis_workflow_transition(workflow, instance->state, AKIS_OWN, name)
               ?: akis_workflow_transition(workflow, NULL, AKIS_SHARED, name) ?: aliased;
}

static int refuse_unknown(const akis_instance *instance, const char *name, aw_error *err)
{
    for (size_t i = 0; i < AW_COUNT(urgent); i++) {
        if (strcmp(urgent[i].alias, name) == 0)
            return aw_fail(err, urgent[i].if_undefined, "the workflow \"%s\" defines no \"%s\"",
                           instance->workflow->key, name);
    }
    if (akis_workflow_transition(instance->workflow, NULL, AKIS_START, name))
        return aw_fail(err, AKIS_ALREADY_STARTED, "\"%s\" only starts a new instance", name);
    return aw_fail(err, AKIS_UNKNOWN_TRANSITION, "the state \"%s\" has no transition \"%s\"",
                   instance->state->key, name);
}

static int refuse_busy(const akis_instance *instance, aw_error *err)
{
    if (instance->working)
        return aw_fail(err, AKIS_BUSY, "the instance is busy with another transition; try again");
    return aw_fail(err, AKIS_BUSY, "the instance is busy: in the state \"%s\" it waits for %s",
                   instance->state->key,
                   instance->pause.number ? "an acknowledgement" : "a rule or a timer");
}

/* Refuses now what would otherwise fault the instance later. */
static int check_size(const admission *a, const akis_instance *instance, aw_error *err)
{
    akis_doc *payload = a->request->payload;
    size_t limit = (size_t)a->engine->env.limits->data_bytes;
    if (!payload || akis_doc_size(instance->data) + akis_doc_size(payload) <= limit)
        return AW_OK;
    akis_doc *merged = NULL;
    int rc = akis_merge_data(a->engine, instance, payload, &merged, err);
    akis_doc_unref(merged);
    return rc;
}

static int choose_transition(const admission *a, const akis_instance *instance,
                             akis_command *command, aw_error *err)
{
    const char *name = a->request->transition;
    const akis_transition *transition = find_named(instance, name);
    bool is_urgent = transition && transition->kind > AKIS_SHARED;
    bool sets_key = a->request->key && !instance->key;
    if (akis_is_terminal(instance))
        return aw_fail(err, AKIS_FINISHED, "the instance has %s in the state \"%s\"",
                       instance->status == AKIS_FAULTED ? "faulted" : "completed",
                       instance->state->key);
    if (instance->status == AKIS_STATUS_BUSY && (!is_urgent || (sets_key && instance->working)))
        return refuse_busy(instance, err);
    if (!transition)
        return refuse_unknown(instance, name, err);
    if (transition->trigger != AKIS_MANUAL)
        return aw_fail(err, AKIS_NOT_CALLABLE, "\"%s\" is taken by the engine, not by callers",
                       name);
    if (!akis_is_available(transition, instance->state))
        return aw_fail(err, is_urgent ? AKIS_UNAVAILABLE : AKIS_SHARED_UNAVAILABLE,
                       "\"%s\" is not available in the state \"%s\"", name, instance->state->key);
    command->transition = transition;
    return transition->mapping ? AW_OK : check_size(a, instance, err);
}

static int choose_resume(const admission *a, const akis_instance *instance, akis_command *command,
                         aw_error *err)
{
    (void)err;
    if (!akis_is_terminal(instance) &&
        (!a->request->pause || a->request->pause == instance->pause.number))
        command->pause = instance->pause.number;
    return AW_OK;
}

static int claim_key(admission *a, akis_run *run, aw_error *err)
{
    if (!a->request->key || run->instance->key)
        return AW_OK;
    int rc = find_key_holder(a, &(akis_id){0}, err);
    if (rc == AW_OK)
        return aw_fail(err, AKIS_KEY_TAKEN, "an unfinished instance already has the key \"%s\"",
                       a->request->key);
    if (rc != AW_NOT_FOUND)
        return rc;
    run->instance->key = aw_strdup(a->request->key);
    run->pending.claims_key = true;
    return AW_OK;
}

/* The gate is held, and is given up. */
static int admit_command(admission *a, akis_run *run, akis_command *command, aw_error *err)
{
    int rc;
    fill_command(a->request, command);
    a->version = run->instance->workflow->version;
    if (run->instance->working) {
        akis_receipt receipt;
        rc = akis_inbox_post(run, command, make_receipt(a, &receipt), err);
        if (rc == AW_OK)
            akis_watch_start(a->engine, &run->id, a->request->watch);
    } else if ((rc = claim_key(a, run, err)) == AW_OK) {
        akis_run_begin(run, command);
        return accept(a, run, err);
    }
    akis_run_leave(run);
    return rc;
}

static int choose(const admission *a, const akis_instance *instance, akis_command *command,
                  aw_error *err)
{
    return akis_lives_at(instance, &a->request->address) ? a->choose(a, instance, command, err)
                                                         : AW_NOT_FOUND;
}

static int admit_to(void *arg, const akis_id *id, aw_error *err)
{
    admission *a = arg;
    akis_run *run = akis_run_hold(a->engine, id);
    a->id = *id;

    /* Ordinary requests are never queued, not even at the gate. */
    akis_command command = {0};
    int rc = run->provisional && run->instance->working
                 ? choose(a, run->instance, &(akis_command){0}, err)
                 : AW_OK;
    if (rc != AKIS_BUSY) {
        rc = akis_run_enter(run, err) ?: choose(a, run->instance, &command, err);
        if (rc == AW_OK && (command.transition || command.pause))
            rc = admit_command(a, run, &command, err);
        else
            akis_run_leave(run);
    }
    akis_command_free(&command);
    akis_run_release(run);
    return rc;
}

static int admit_addressed(admission *a, aw_error *err)
{
    return akis_locate(a->engine, &a->request->address, AKIS_UNKNOWN_TARGET, admit_to, a, err);
}

/* AW_NOT_FOUND unless the request is a repeat, which then gets the outcome of the first. */
static int join_first(admission *a, aw_error *err)
{
    const akis_request *request = a->request;
    akis_store *store = a->engine->env.store;
    aw_arena arena = {0};
    akis_receipt receipt;
    akis_record record;
    akis_instance *outcome = NULL;

    int rc = store->receipt(store, request->idempotency_key, aw_wall_ms(), &arena, &receipt, err);
    if (rc != AW_OK)
        goto out;
    a->id = receipt.instance;
    if (akis_id_compare(&receipt.request, request->fingerprint) != 0)
        rc = aw_fail(err, AKIS_KEY_REUSED,
                     "this Idempotency-Key was used with another body or version");
    else if (!request->watch || !akis_thaw(receipt.outcome, &arena, &record))
        rc = akis_follow(a->engine, &a->id, request->watch, err);
    else if ((rc = akis_revive(a->engine, &record, &outcome, err)) == AW_OK)
        request->watch->notify(request->watch, outcome);

out:
    akis_instance_unref(outcome);
    aw_arena_free(&arena);
    return rc;
}

static int submit(admission *a, int (*admit)(admission *a, aw_error *err), akis_accepted *accepted,
                  aw_error *err)
{
    const akis_id *key = a->request->idempotency_key;
    akis_lock *lock = key ? akis_lock_take(a->engine, akis_id_bytes(key)) : NULL;
    int rc = key ? join_first(a, err) : AW_NOT_FOUND;
    if (rc == AW_NOT_FOUND)
        rc = akis_engine_health(a->engine, err) ?: admit(a, err);
    akis_lock_release(a->engine, a->key_lock);
    akis_lock_release(a->engine, lock);
    if (rc == AW_OK)
        *accepted = (akis_accepted){a->id, a->version};
    return rc;
}

int akis_engine_start(akis_engine *engine, const akis_request *request, akis_accepted *accepted,
                      aw_error *err)
{
    return submit(&(admission){.engine = engine, .request = request}, admit_start, accepted, err);
}

int akis_engine_transition(akis_engine *engine, const akis_request *request,
                           akis_accepted *accepted, aw_error *err)
{
    return submit(&(admission){engine, request, .choose = choose_transition}, admit_addressed,
                  accepted, err);
}

int akis_engine_acknowledge(akis_engine *engine, const akis_request *request,
                            akis_accepted *accepted, aw_error *err)
{
    return submit(&(admission){engine, request, .choose = choose_resume}, admit_addressed, accepted,
                  err);
}
