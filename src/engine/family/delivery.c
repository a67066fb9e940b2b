/* What a letter does to its addressee. */
#include "base/log.h"
#include "base/text.h"
#include "engine/admission.h"
#include "engine/codec.h"
#include "engine/family/letters.h"
#include "engine/fields.h"
#include "engine/tasks/partners.h"

static int decide_end(akis_admission *a, akis_run *run, aw_error *)
{
    const akis_instance *instance = run->instance;
    const akis_transition *const *special = instance->workflow->special;
    bool cancels = special[AKIS_CANCEL] && akis_is_available(special[AKIS_CANCEL], instance->state);
    if (instance->status != AKIS_COMPLETED)
        a->command =
            (akis_command){special[cancels ? AKIS_CANCEL : AKIS_ABANDON], .from_parent = true};
    return AW_OK;
}

static int decide_fault(akis_admission *a, akis_run *run, aw_error *)
{
    if (!akis_is_terminal(run->instance))
        a->command = (akis_command){.notice = akis_doc_ref(a->contents), .from_parent = true};
    return AW_OK;
}

/* The command keeps that apart, and only while its work is pending. */
static akis_doc *without_origin(akis_doc *notice)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    AKIS_JSON_EACH_MEMBER(name, value, akis_doc_root(notice)) {
        if (!yyjson_equals_str(name, "origin"))
            akis_put_value(&out, yyjson_get_str(name), value);
    }
    akis_end_object(&out);
    return akis_doc_take(&out);
}

static int decide_notice(akis_admission *a, akis_run *run, aw_error *)
{
    bool wakes = akis_undoes_subflow(run->instance) && akis_is_at_work(run->instance);
    if (wakes || akis_is_news(run->instance, a->contents))
        a->command.notice = without_origin(a->contents);
    return AW_OK;
}

/* A child that ended while its parent was faulted has yet to be heard. */
static int decide_retry(akis_admission *a, akis_run *run, aw_error *err)
{
    const akis_instance *instance = run->instance;
    akis_doc *origin = a->request->origin;
    bool is_known = instance->revision <= akis_get_int(akis_doc_root(a->contents), "heard");
    if (instance->status == AKIS_FAULTED && (is_known || instance->suspended))
        return akis_mend(a, run, err);
    if (akis_is_terminal(instance))
        akis_doc_replace(&a->contents, akis_write_end_notice(instance, instance->revision, origin));
    return AW_OK;
}

static int decide_turn(akis_admission *a, akis_run *run, aw_error *)
{
    akis_hop *hop = run->instance->hop;
    if (!akis_is_asleep(run->instance) || hop->wake_ms != AKIS_WHEN_CALLED)
        return AW_OK;
    hop->tasks.called_by = akis_get_id(akis_doc_root(a->contents), "partner");
    a->is_urgent = true;
    akis_run_resume(run);
    return AW_OK;
}

/* An end goes from the outbox through the inbox to the hop, and this looks in the same order. */
static bool may_be_ending(akis_engine *engine, const akis_id *id)
{
    akis_store *store = engine->env.store;
    aw_arena arena = {};
    akis_messages letters = {}, inbox = {};
    akis_instance *instance = nullptr;
    int rc = store->letters(store, id, AKIS_LETTERS_PAGE, &arena, &letters, nullptr)
                 ?: store->inbox(store, id, &arena, &inbox, nullptr)
                 ?: akis_load(engine, id, false, &instance, nullptr);
    bool may = rc == AKIS_STORE_FAILED || letters.count || inbox.count ||
               (instance && akis_is_at_work(instance) &&
                (instance->ending || (instance->hop && instance->hop->completes)));
    akis_instance_unref(instance);
    aw_arena_free(&arena);
    return may;
}

/* A parent does not wait for the children that it ends, so the next child may find its key still
 * held by one of those. An end travels down, and so does the search. */
static bool may_free_key_soon(akis_engine *engine, const akis_id *id)
{
    akis_instance *holder = nullptr, *later = nullptr;
    int rc = akis_load(engine, id, false, &holder, nullptr);
    bool soon = rc == AKIS_STORE_FAILED;
    if (holder && holder->workflow->keeps_keys) {
        akis_instance_unref(holder);
        return false;
    }
    for (size_t i = holder ? holder->kin.ancestor_count : 0; i > 0 && !soon; i--)
        soon = may_be_ending(engine, &holder->kin.ancestors[i - 1]);
    soon = soon || may_be_ending(engine, id) ||
           (rc = akis_load(engine, id, false, &later, nullptr)) == AKIS_STORE_FAILED ||
           (rc == AW_OK && later->status == AKIS_COMPLETED);
    akis_instance_unref(holder);
    akis_instance_unref(later);
    return soon;
}

static int start(akis_admission *a, const akis_id *id, aw_error *err)
{
    akis_value *letter = akis_doc_root(a->contents);
    akis_id revision = akis_get_id(letter, "definition");
    const akis_workflow *workflow;
    int rc = akis_find_revision(a->engine, &revision, &workflow, err);
    if (rc != AW_OK)
        return rc;
    akis_kin kin = akis_decode_kin(letter);
    a->accepted.id = *id;
    rc = akis_admit_child(a, workflow, &kin, err);
    akis_lock_release(a->engine, a->key_lock);
    return rc == AKIS_KEY_HELD && !workflow->keeps_keys &&
                   may_free_key_soon(a->engine, &a->key_holder)
               ? AKIS_BUSY
               : rc;
}

/* Whether it may go better later. */
static bool is_passing(int status)
{
    return status != AW_NOT_FOUND && status != AW_OK &&
           (status == AKIS_BUSY || status == AKIS_STALE ||
            akis_error_kind_of(status).http_status == 503);
}

static akis_doc *write_refusal(const akis_id *child, bool unborn, int status, const aw_error *cause)
{
    akis_error_kind kind =
        akis_error_kind_of(status == AW_NOT_FOUND ? AKIS_UNKNOWN_TARGET : status);
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_redacted_string(&out, "message", cause->message);
    akis_put_string(&out, "errorCode", kind.code);
    akis_put_int(&out, "statusCode", kind.http_status);
    akis_end_object(&out);
    akis_doc *incident = akis_doc_take(&out);
    akis_doc *notice =
        akis_write_notice(child, 0, unborn ? AKIS_CHILD_UNBORN : AKIS_CHILD_REFUSED, incident);
    akis_doc_unref(incident);
    return notice;
}

/* Only its turn would wake one who sleeps in a line, so the sweep would never find the damage. */
static int condemn_sleeper(akis_engine *engine, const akis_id *id, aw_error *err)
{
    akis_run *run = akis_run_hold(engine, id);
    int rc = akis_run_enter(run, err);
    if (rc == AKIS_DAMAGED)
        rc = akis_condemn(run, err);
    akis_run_leave(run);
    akis_run_release(run);
    return rc;
}

/* A parent that waits is never left waiting: what its letter could not do goes back as a notice,
 * which takes that letter's place. */
static int hand_over(akis_admission *a, const akis_id *target, akis_doc *letter, aw_error *err)
{
    static akis_decide_fn *const deciders[] = {nullptr,      decide_end,    decide_fault,
                                               decide_retry, decide_notice, decide_turn};
    akis_value *root = akis_doc_root(letter);
    int kind = akis_word_index(AKIS_ERRANDS, akis_value_str(akis_get(root, "do")));
    if (kind < 0)
        return aw_fail(err, AKIS_DAMAGED, "it cannot be read");
    a->decide = deciders[kind];
    int rc = kind == AKIS_DO_START ? start(a, target, err) : akis_admit_to(a, target, err);
    if (rc == AKIS_DAMAGED && kind == AKIS_DO_TURN)
        return condemn_sleeper(a->engine, target, err);
    if (rc != AW_OK && !is_passing(rc) && (kind == AKIS_DO_START || kind == AKIS_DO_RETRY))
        akis_doc_replace(
            &a->contents,
            write_refusal(target, kind == AKIS_DO_START || rc == AW_NOT_FOUND, rc, err));
    if (a->contents == letter)
        return rc;

    akis_id sender = akis_get_id(root, "from");
    a->request = &(akis_request){.origin = a->request->origin};
    a->decide = decide_notice;
    return akis_admit_to(a, &sender, err);
}

int akis_deliver(akis_engine *engine, const akis_id *target, int64_t number, akis_doc *doc,
                 bool is_suspect, aw_error *err)
{
    aw_scope *aside = akis_step_aside(akis_doc_size(doc));
    akis_value *root = akis_doc_root(doc);
    akis_request request = {.key = akis_get_string(root, "key"),
                            .payload = akis_get_doc(root, "payload"),
                            .tags = akis_get_doc(root, "tags"),
                            .origin = akis_get_doc(root, "origin")};
    akis_step_back(aside);

    akis_admission a = {engine, &request, .letter = number, .contents = akis_doc_ref(doc),
                        .is_suspect = is_suspect};
    int rc = hand_over(&a, target, doc, err);
    if (rc != AW_OK && rc != AW_NOT_FOUND && !is_passing(rc))
        akis_log("error", "instance %s: a letter to it is dropped: %s", akis_id_text(target).chars,
                 err->message);
    if (!is_passing(rc)) {
        akis_store *store = engine->env.store;
        rc = a.letter ? store->post(store, target, nullptr, nullptr, a.letter, err) : AW_OK;
    }
    akis_doc_unref(a.contents);
    akis_doc_unref(request.payload);
    akis_doc_unref(request.tags);
    akis_doc_unref(request.origin);
    return rc;
}
