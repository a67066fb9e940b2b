/* How an event ends: in a record that stays for a while, and unless it was applied, in the log. */
#include "base/log.h"
#include "base/text.h"
#include "engine/events/event.h"

enum {
    PAGE = 128,
    RETRY_MS = 500,
    CLOCK_CHECK_MS = 10000,
    LEAST_KEPT_MS = 24 * 3600 * 1000,
};

void akis_end_event(const akis_engine *engine, akis_event_record *record, akis_event_status status,
                    const char *reason)
{
    int64_t kept_ms = engine->env.limits->event_ms;
    record->status = status;
    record->reason = reason;
    record->ended_ms = aw_wall_ms();
    record->expires_ms = record->ended_ms + (kept_ms > LEAST_KEPT_MS ? kept_ms : LEAST_KEPT_MS);
}

void akis_commit_event(akis_run *run, akis_event_record record, akis_event_status status,
                       const char *reason)
{
    akis_pending *pending = &run->pending;
    akis_end_event(run->engine, &record, status, reason);
    const char **texts[] = {&record.domain, &record.flow, &record.transition,
                            &record.key,    &record.id,   &record.reason};
    for (size_t i = 0; i < AW_COUNT(texts); i++)
        *texts[i] = *texts[i] ? aw_arena_dup(&pending->event_texts, aw_str_of(*texts[i])) : nullptr;
    if (!akis_id_is_set(&record.instance))
        record.instance = run->id;
    *AW_PUSH(pending->events.items, pending->events.count) = record;
}

int akis_record_event(akis_engine *engine, akis_event_record record, akis_event_status status,
                      const char *reason, aw_error *err)
{
    akis_store *store = engine->env.store;
    akis_end_event(engine, &record, status, reason);
    int rc = store->put_event(store, &record, (akis_event_bounds){}, err);
    if (rc == AW_OK)
        akis_log_events((akis_event_records){&record, 1});
    return rc;
}

const char *akis_event_reason(aw_arena *arena, const aw_error *cause)
{
    aw_buf text = {};
    akis_redact(&text, aw_str_of(cause->message));
    const char *reason = aw_arena_printf(arena, "%s: %.*s", akis_error_kind_of(cause->status).code,
                                         AW_STR_ARG(aw_buf_str(&text)));
    aw_buf_free(&text);
    return reason;
}

void akis_log_events(akis_event_records events)
{
    for (size_t i = 0; i < events.count; i++) {
        const akis_event_record *e = &events.items[i];
        akis_id_chars instance = akis_id_text(&e->instance);
        if (e->status != AKIS_EVENT_APPLIED)
            akis_log("warning", "%s/%s: the event \"%s\"%s%s for %s %s: %s", e->domain, e->flow,
                     e->transition ?: "start", e->id ? " with the id " : "", e->id ?: "",
                     e->key
                         ?: akis_id_is_set(&e->instance) ? instance.chars
                                                         : "no instance",
                     e->status == AKIS_EVENT_EXPIRED ? "has expired" : "is dropped", e->reason);
    }
}

void akis_note_expiry(akis_engine *engine, int64_t due_ms)
{
    if (due_ms >= engine->next_expiry_ms)
        return;
    engine->next_expiry_ms = due_ms;
    aw_cond_signal(&engine->expiry_wanted);
}

static int expire_page(akis_engine *engine)
{
    akis_store *store = engine->env.store;
    aw_arena arena = {};
    akis_event_records page = {};
    engine->next_expiry_ms = AW_FOREVER;
    int rc = store->due_events(store, PAGE, &arena, &page, nullptr);
    akis_event_records due = {page.items, 0};
    for (; due.count < page.count && page.items[due.count].due_ms <= aw_wall_ms(); due.count++) {
        akis_event_record *record = &page.items[due.count];
        akis_end_event(engine, record, AKIS_EVENT_EXPIRED,
                       akis_id_is_set(&record->instance)
                           ? "the instance could not take it within --event-ttl"
                           : "no instance came to have the key within --event-ttl");
    }
    if (due.count && (rc = store->end_events(store, due, nullptr)) == AW_OK)
        akis_log_events(due);
    if (rc != AW_OK || due.count == PAGE)
        akis_note_expiry(engine, 0);
    else if (due.count < page.count)
        akis_note_expiry(engine, page.items[due.count].due_ms);
    aw_arena_free(&arena);
    return rc;
}

int akis_expire_events(void *arg)
{
    akis_engine *engine = arg;
    while (!aw_canceled()) {
        int64_t left_ms = engine->next_expiry_ms - aw_wall_ms();
        if (engine->next_expiry_ms == AW_FOREVER)
            aw_cond_wait(&engine->expiry_wanted, AW_FOREVER);
        else if (left_ms > 0)
            aw_cond_wait(&engine->expiry_wanted,
                         left_ms < CLOCK_CHECK_MS ? left_ms : CLOCK_CHECK_MS);
        else if (expire_page(engine) != AW_OK)
            aw_sleep(RETRY_MS);
    }
    return AW_OK;
}
