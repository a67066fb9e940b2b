#include "engine/codec.h"
#include "engine/run.h"
#include "json/write.h"

#include <aw/retry.h>

enum { FIRST_RETRY_MS = 25, LAST_RETRY_MS = 800 };

static int persist(akis_run *run, const akis_change *change, aw_error *err)
{
    akis_store *store = run->engine->env.store;
    aw_retry retry = {.limit = AW_FOREVER, .first_ms = FIRST_RETRY_MS, .max_ms = LAST_RETRY_MS};
    for (;;) {
        int rc = store->commit(store, change, err);
        if (rc != AKIS_STORE_FAILED || run->provisional || run->engine->halted)
            return rc;
        aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
        aw_retry_wait(&retry, AW_BACKOFF);
        aw_scope_close(shield);
    }
}

static akis_change describe(const akis_run *run, akis_pending *pending, const akis_record *record,
                            aw_buf *outcome)
{
    const akis_instance *instance = run->instance;
    if (pending->history.size)
        akis_end_array(&pending->history);
    akis_change change = {
        .record = *record,
        .claims_key = pending->claims_key,
        .history = {pending->history.data, pending->history.size},
        .incident = {pending->incident.data, pending->incident.size},
        .inbox_taken = pending->inbox_taken,
        .receipt = pending->has_receipt ? &pending->receipt : NULL,
    };
    if (!pending->data_changed)
        change.record.data = (aw_str){0};
    if (!record->queued_ms && instance->receipt_count) {
        aw_scope *aside = akis_step_aside(record->data.size);
        akis_freeze(outcome, record);
        akis_step_back(aside);
        change.answered = instance->receipts;
        change.answered_count = instance->receipt_count;
        change.outcome = aw_buf_str(outcome);
    }
    return change;
}

static void tell_watches(akis_run *run, const akis_encoded *encoded)
{
    if (!encoded->record.queued_ms) {
        akis_notify(run->engine, run->instance);
    } else if (akis_is_watched_at_work(run->engine, &run->id)) {
        /* The instance in memory may have moved on, to where no commit has followed yet. */
        akis_record shown = encoded->record;
        shown.work = shown.data = (aw_str){0};
        akis_instance *snapshot = akis_decode(&shown, run->instance->workflow);
        snapshot->data = akis_doc_ref(encoded->data);
        akis_notify(run->engine, snapshot);
        akis_instance_unref(snapshot);
    }
}

static void commit_now(akis_run *run)
{
    akis_instance *instance = run->instance;
    akis_pending pending = run->pending;
    run->pending = (akis_pending){0};
    uint64_t covered = run->commits_wanted;
    instance->revision++;
    instance->modified_ms = aw_wall_ms();
    if (pending.progressed) {
        instance->recoveries = 0;
        run->suspicion = AKIS_CLEAR;
    }

    aw_error err;
    aw_buf outcome = {0};
    akis_encoded encoded = akis_encode(instance);
    akis_change change = describe(run, &pending, &encoded.record, &outcome);
    if (persist(run, &change, &err) == AW_OK) {
        run->commits_made = covered;
        if (pending.progressed)
            akis_suspect_clear(run);
        if (encoded.record.queued_ms)
            akis_accept(run);
        tell_watches(run, &encoded);
    } else {
        run->lost = memcpy(aw_alloc(sizeof err), &err, sizeof err);
    }
    akis_encoded_free(&encoded);
    aw_buf_free(&outcome);
    aw_buf_free(&pending.history);
    aw_buf_free(&pending.incident);
}

int akis_commit(akis_run *run)
{
    /* Tasks that ask while a commit is under way share the next one. */
    uint64_t wanted = ++run->commits_wanted;
    aw_semaphore_acquire_shielded(&run->committing);
    if (!run->lost && run->commits_made < wanted)
        commit_now(run);
    aw_semaphore_release(&run->committing);
    return run->lost ? run->lost->status : AW_OK;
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
