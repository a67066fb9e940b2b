#include "engine/codec.h"
#include "engine/events/event.h"
#include "engine/family/letters.h"
#include "engine/history.h"
#include "engine/tasks/amendments.h"

#include <aw/retry.h>

enum { FIRST_RETRY_MS = 25, LAST_RETRY_MS = 800 };

/* A change with no record is one of the journal alone. */
static int persist(akis_run *run, const akis_change *change, aw_error *err)
{
    akis_store *store = run->engine->env.store;
    aw_retry retry = {.limit = AW_FOREVER, .first_ms = FIRST_RETRY_MS, .max_ms = LAST_RETRY_MS};
    for (;;) {
        int rc = change->record.revision ? store->commit(store, change, err)
                                         : store->append(store, &run->id, run->instance->revision,
                                                         change->journal, err);
        if (rc != AKIS_STORE_FAILED || run->provisional || run->engine->halted ||
            run->engine->lapsed)
            return rc;
        aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
        aw_retry_wait(&retry, AW_BACKOFF);
        aw_scope_close(shield);
    }
}

/* What it gives lives in `pending` and in `arena`. */
static akis_change describe(const akis_instance *instance, akis_pending *pending, aw_arena *arena)
{
    aw_str *incidents = nullptr;
    akis_letter *letters = nullptr;
    if (pending->incident_count || pending->letter_count) {
        incidents = aw_arena_alloc(arena, pending->incident_count * sizeof *incidents);
        letters = aw_arena_alloc(arena, pending->letter_count * sizeof *letters);
    }
    for (size_t i = 0; i < pending->incident_count; i++)
        incidents[i] = akis_doc_text(pending->incidents[i]);
    for (size_t i = 0; i < pending->letter_count; i++)
        letters[i] = (akis_letter){pending->letters[i].target,
                                   .text = akis_doc_text(pending->letters[i].doc)};
    return (akis_change){
        .claims_key = pending->claims_key,
        .disowns = pending->disowns,
        .incidents = incidents,
        .incident_count = pending->incident_count,
        .last_incident = instance->incidents,
        .resolved = pending->resolves ? instance->resolved : 0,
        .clears_journal = pending->clears_journal,
        .journal = {pending->journal.data, pending->journal.size},
        .letters = letters,
        .letter_count = pending->letter_count,
        .delivered = pending->delivered,
        .leases = pending->leases,
        .lease_count = pending->lease_count,
        .frees_leases = pending->frees_leases,
        .claims_events = instance->workflow->has_events && instance->key &&
                         (instance->revision == 1 || pending->claims_key),
        .events = pending->events,
        .inbox_taken = pending->inbox_taken,
        .receipt = pending->has_receipt ? &pending->receipt : nullptr,
    };
}

/* While a subflow is open, the outcome is the family's, and a repeat finds it by following that. */
static void add_outcome(const akis_instance *instance, akis_change *change,
                        const akis_record *whole, aw_buf *outcome)
{
    if (whole->queued_ms || !instance->receipt_count || !akis_family_rests(instance))
        return;
    aw_scope *aside = akis_step_aside(whole->data.size);
    akis_freeze(outcome, whole);
    akis_step_back(aside);
    change->answered = instance->receipts;
    change->answered_count = instance->receipt_count;
    change->outcome = aw_buf_str(outcome);
}

static void tell_watches(akis_run *run, const akis_pending *pending, const akis_encoded *encoded)
{
    akis_notify_ancestors(run->engine, &run->instance->kin,
                          encoded->record.queued_ms || akis_family_moves_on(pending));
    if (encoded->record.revision > 1) /* Until the first, no other node knew of it. */
        akis_tell_commit(run->engine, &run->id, encoded->record.queued_ms != 0);
    if (!encoded->record.queued_ms) {
        if (!akis_hands_down(run, pending))
            akis_notify(run->engine, run->instance);
    } else if (akis_is_watched_at_work(run->engine, &run->id)) {
        /* The instance in memory may have moved on, to where no commit has followed yet. */
        akis_record shown = encoded->record;
        shown.work = shown.data = (aw_str){};
        akis_instance *snapshot = akis_decode(&shown, run->instance->workflow);
        snapshot->data = akis_doc_ref(encoded->data);
        akis_notify(run->engine, snapshot);
        akis_instance_unref(snapshot);
    }
}

static void lose(akis_run *run, const aw_error *cause)
{
    run->lost = memcpy(aw_alloc(sizeof *cause), cause, sizeof *cause);
}

static void commit_all(akis_run *run)
{
    akis_instance *instance = run->instance;
    akis_pending pending = run->pending;
    run->pending = (akis_pending){};
    uint64_t covered = run->commits_wanted;
    instance->revision++;
    instance->is_foreign = pending.disowns;
    instance->modified_ms = aw_wall_ms();
    instance->has_journal =
        pending.journal.size || (instance->has_journal && !pending.clears_journal);
    if (pending.progressed) {
        instance->recoveries = 0;
        run->suspicion = AKIS_CLEAR;
    }

    aw_error err;
    aw_arena arena = {};
    aw_buf outcome = {};
    akis_change change = describe(instance, &pending, &arena);
    akis_first_delta outgrown = akis_review_first_delta(&instance->first, instance->data);
    akis_encoded encoded = akis_encode(instance);
    change.history = akis_finish_events(&pending.history, outgrown);
    change.record = encoded.record;
    change.facets = encoded.facets;
    change.facets.keeps_key = instance->workflow->keeps_keys;
    if (akis_leaves_ancestors(instance, &pending))
        change.facets.ancestor_count = 0;
    if (!pending.data_changed)
        change.record.data = (aw_str){};
    add_outcome(instance, &change, &encoded.record, &outcome);
    if (persist(run, &change, &err) == AW_OK) {
        run->commits_made = run->journal_made = covered;
        if (pending.progressed)
            akis_suspect_clear(run);
        if (encoded.record.queued_ms)
            akis_accept(run);
        tell_watches(run, &pending, &encoded);
        akis_log_events(pending.events);
        for (size_t i = 0; i < pending.letter_count; i++)
            akis_send_letter(run->engine, &pending.letters[i], change.letters[i].number);
    } else {
        lose(run, &err);
    }
    akis_encoded_free(&encoded);
    aw_buf_free(&outcome);
    aw_arena_free(&arena);
    akis_pending_free(run->engine, &pending);
}

static void commit_journal(akis_run *run)
{
    const akis_pending *pending = &run->pending;
    if (run->provisional || run->suspicion || !run->instance->has_journal ||
        pending->clears_journal || pending->history.size || pending->data_changed ||
        pending->letter_count || run->instance->revision < run->amendable_from) {
        commit_all(run);
        return;
    }
    aw_error err;
    uint64_t covered = run->commits_wanted;
    akis_write_amendments(run);
    aw_buf entry = pending->journal;
    run->pending.journal = (aw_buf){};
    if (!entry.size || persist(run, &(akis_change){.journal = aw_buf_str(&entry)}, &err) == AW_OK)
        run->journal_made = covered;
    else
        lose(run, &err);
    aw_buf_free(&entry);
}

/* Tasks that ask while a commit is under way share the next one. */
static int share(akis_run *run, const uint64_t *made, void (*commit)(akis_run *run))
{
    uint64_t wanted = ++run->commits_wanted;
    aw_semaphore_acquire_shielded(&run->committing);
    if (!run->lost && *made < wanted)
        commit(run);
    aw_semaphore_release(&run->committing);
    return run->lost ? run->lost->status : AW_OK;
}

int akis_commit(akis_run *run)
{
    return share(run, &run->commits_made, commit_all);
}

int akis_commit_journal(akis_run *run)
{
    return share(run, &run->journal_made, commit_journal);
}

void akis_seal(akis_run *run)
{
    aw_semaphore_acquire_shielded(&run->committing);
    run->sealed = true;
}

void akis_unseal(akis_run *run)
{
    run->sealed = false;
    aw_semaphore_release(&run->committing);
}
