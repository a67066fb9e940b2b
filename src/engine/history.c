#include "engine/history.h"

#include "base/log.h"
#include "base/text.h"
#include "engine/run.h"
#include "model/version.h"
#include "json/replay.h"
#include "json/write.h"

/* The only request headers that outlast the request's work. */
#define KEPT_HEADERS                                                                               \
    "act_sub sub role position client_id x-request-id x-correlation-id traceparent user-agent "    \
    "accept-language"

static aw_buf *pending_events(akis_run *run)
{
    aw_buf *out = &run->pending.history;
    if (!out->size) {
        aw_buf_reserve(out, 1000);
        akis_begin_array(out, NULL);
    }
    return out;
}

static aw_buf *begin_event(akis_run *run, const char *event, const akis_hop *hop, int64_t at_ms)
{
    aw_buf *out = pending_events(run);
    akis_begin_object(out, NULL);
    akis_put_int(out, event, hop->number);
    akis_put_int(out, "at", at_ms);
    return out;
}

static void put_delta(aw_buf *out, const akis_run *run, akis_doc *delta, bool written)
{
    aw_scope *aside = akis_step_aside(run->sealed ? akis_doc_size(delta) : 0);
    if (akis_has_secrets())
        akis_put_redacted(out, "delta", akis_doc_root(delta));
    else
        akis_put_doc(out, "delta", delta);
    if (aside) /* Or the next event would make it double, on the loop. */
        aw_buf_reserve(out, AKIS_LARGE_BYTES);
    akis_step_back(aside);
    if (written)
        akis_put_string(out, "version", akis_data_version(run->instance).chars);
}

static void put_origin(aw_buf *out, const akis_hop *hop)
{
    akis_value *origin = akis_doc_root(hop->command.origin), *caller = akis_get(origin, "caller");
    akis_put_redacted(out, "by", akis_get(caller, "id"));
    akis_put_redacted(out, "for", akis_get(caller, "subject"));
    if (!origin || hop->depth > 0)
        return;
    akis_begin_object(out, "headers");
    AKIS_JSON_EACH_MEMBER(name, value, akis_get(origin, "headers")) {
        if (akis_word_index(KEPT_HEADERS, akis_value_str(name)) >= 0)
            akis_put_redacted(out, yyjson_get_str(name), value);
    }
    akis_end_object(out);
}

void akis_record_hop(akis_run *run, const akis_hop *hop, akis_doc *delta, bool written)
{
    const akis_transition *transition = hop->command.transition;
    if (run->instance->workflow->forgets)
        return;
    aw_buf *out = begin_event(run, "begin", hop, aw_wall_ms());
    akis_put_string(out, "key", transition->key);
    akis_put_str(out, "trigger", akis_word_at(AKIS_TRIGGERS, transition->trigger));
    akis_put_string(out, "from", hop->from->key);
    put_origin(out, hop);
    put_delta(out, run, delta, written);
    akis_end_object(out);
}

static void put_entry(aw_buf *out, const akis_hop *hop, const akis_entry *entry)
{
    akis_put_string(out, "key", entry->key);
    akis_put_str(out, "list", akis_word_at(AKIS_STEPS, hop->step));
    akis_put_int(out, "order", entry->order);
}

void akis_record_task(akis_run *run, const akis_hop *hop, const akis_entry *entry,
                      const akis_attempt *attempt, bool written)
{
    if (run->instance->workflow->forgets)
        return;
    aw_buf *out = begin_event(run, "task", hop, attempt->started_ms);
    akis_put_int(out, "ms", (attempt->ended_ms ?: aw_wall_ms()) - attempt->started_ms);
    put_entry(out, hop, entry);
    akis_put_redacted_string(out, "error", attempt->failure);
    if (akis_is_unknown(attempt) || (!attempt->ended_ms && !akis_needs_response(attempt)))
        akis_put_bool(out, "unknown", true);
    put_delta(out, run, attempt->output, written);
    akis_end_object(out);
}

void akis_record_settlement(akis_run *run, const akis_hop *hop, const akis_entry *entry,
                            akis_value *settlement, akis_doc *origin)
{
    akis_value *caller = akis_get(akis_doc_root(origin), "caller");
    aw_buf *out = begin_event(run, "task", hop, aw_wall_ms());
    put_entry(out, hop, entry);
    akis_put_value(out, "settled", akis_get(settlement, "outcome"));
    akis_put_redacted(out, "item", akis_get(settlement, "item"));
    akis_put_redacted(out, "by", akis_get_loosely(caller, "id") ?: akis_get(caller, "subject"));
    akis_end_object(out);
}

void akis_record_own(akis_run *run, aw_str event)
{
    aw_buf *out = pending_events(run);
    aw_scope *aside = akis_step_aside(event.size);
    akis_put_json(out, NULL, event);
    if (aside)
        aw_buf_reserve(out, AKIS_LARGE_BYTES);
    akis_step_back(aside);
}

void akis_record_write(akis_run *run, const akis_hop *hop, akis_doc *delta, bool written)
{
    if (!written || run->instance->workflow->forgets)
        return;
    aw_buf *out = begin_event(run, "write", hop, aw_wall_ms());
    put_delta(out, run, delta, written);
    akis_end_object(out);
}

void akis_record_end(akis_run *run, const akis_hop *hop)
{
    if (!hop->command.transition || run->instance->workflow->forgets)
        return;
    aw_buf *out = begin_event(run, "end", hop, aw_wall_ms());
    akis_put_string(out, "to", run->instance->state->key);
    akis_put_redacted_string(out, "stage", run->instance->stage);
    akis_end_object(out);
}

void akis_record_overtaken(akis_run *run, const akis_hop *hop, const char *by)
{
    if (!hop->command.transition || run->instance->workflow->forgets)
        return;
    if (hop->step == AKIS_STEP_RECORD)
        akis_record_hop(run, hop, hop->command.payload, false);
    aw_buf *out = begin_event(run, "overtaken", hop, aw_wall_ms());
    akis_put_string(out, "by", by);
    akis_end_object(out);
}

/* A hop's events come soon after its beginning, so the search is short. */
static akis_past_hop *find_hop(const akis_history *history, int64_t number)
{
    for (size_t i = history->hop_count; number && i > 0; i--) {
        if (history->hops[i - 1].number == number)
            return &history->hops[i - 1];
    }
    return NULL;
}

static akis_past_hop read_beginning(akis_value *event)
{
    return (akis_past_hop){
        .number = akis_get_int(event, "begin"),
        .started_ms = akis_get_int(event, "at"),
        .transition = akis_get_string(event, "key"),
        .trigger = akis_get_string(event, "trigger"),
        .from = akis_get_string(event, "from"),
        .actor = akis_get_string(event, "by"),
        .subject = akis_get_string(event, "for"),
        .body = akis_get(event, "delta"),
        .headers = akis_get(event, "headers"),
    };
}

static akis_past_task read_task(akis_value *event, size_t hop)
{
    const char *error = akis_get_string(event, "error");
    const char *settled = akis_get_string(event, "settled");
    bool failed = error || (settled && strcmp(settled, "succeeded") != 0);
    return (akis_past_task){
        .hop = hop,
        .order = akis_get_int(event, "order"),
        .started_ms = akis_get_int(event, "at"),
        .ended_ms = akis_get_int(event, "at") + akis_get_int(event, "ms"),
        .key = akis_get_string(event, "key"),
        .list = akis_get_string(event, "list"),
        .error = error,
        .outcome = akis_get_bool(event, "unknown") ? "unknown"
                   : failed                        ? "failed"
                                                   : "success",
        .settled_as = settled,
        .settled_by = akis_get_string(event, "by"),
        .item = akis_get_string(event, "item"),
    };
}

static void read_event(akis_history *history, akis_value *event)
{
    akis_past_hop *hop;
    if (akis_get(event, "begin")) {
        /* One that failed in its first step begins again when it is retried. */
        akis_past_hop begun = read_beginning(event);
        hop = history->hop_count ? &history->hops[history->hop_count - 1] : NULL;
        *(hop && hop->number == begun.number ? hop : AW_PUSH(history->hops, history->hop_count)) =
            begun;
    } else if ((hop = find_hop(history, akis_get_int(event, "task")))) {
        *AW_PUSH(history->tasks, history->task_count) =
            read_task(event, (size_t)(hop - history->hops));
    } else if ((hop = find_hop(history, akis_get_int(event, "end")))) {
        hop->ended_ms = akis_get_int(event, "at");
        hop->to = akis_get_string(event, "to");
        hop->stage = akis_get_string(event, "stage");
    } else if ((hop = find_hop(history, akis_get_int(event, "overtaken")))) {
        hop->overtaken_by = akis_get_string(event, "by");
    }

    akis_past_write write = {akis_get_string(event, "version"), akis_get(event, "delta"),
                             akis_get_int(event, "at") + akis_get_int(event, "ms")};
    if (write.version && write.delta)
        *AW_PUSH(history->writes, history->write_count) = write;
}

static int read_page(akis_history *history, const akis_messages *page, int64_t last, aw_error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; i < page->count; i++)
        bytes += page->items[i].text.size;
    history->bytes += bytes;

    int rc = AW_OK;
    aw_scope *aside = akis_step_aside(bytes);
    for (size_t i = 0; i < page->count && page->items[i].number <= last; i++) {
        akis_doc *doc = akis_doc_of(page->items[i].text);
        *AW_PUSH(history->pages, history->page_count) = doc;
        if (!akis_doc_root(doc))
            rc = aw_fail(err, AKIS_DAMAGED, "the stored history of the instance cannot be read");
        AKIS_JSON_EACH_ITEM(event, akis_doc_root(doc)) {
            read_event(history, event);
        }
    }
    akis_step_back(aside);
    return rc;
}

int akis_history_read(akis_engine *engine, const akis_instance *instance, akis_history *history,
                      aw_error *err)
{
    akis_store *store = engine->env.store;
    int rc = AW_OK;
    for (int64_t after = 0; rc == AW_OK && after < instance->revision;) {
        aw_arena arena = {0};
        akis_messages page = {0};
        rc = store->history(store, &instance->id, after, &arena, &page, err);
        after = page.count ? page.items[page.count - 1].number : instance->revision;
        rc = rc ?: read_page(history, &page, instance->revision, err);
        aw_arena_free(&arena);
    }
    return rc;
}

void akis_history_free(akis_history *history)
{
    aw_scope *aside = akis_step_aside(history->bytes);
    for (size_t i = 0; i < history->page_count; i++)
        akis_doc_unref(history->pages[i]);
    free(history->hops);
    free(history->tasks);
    free(history->writes);
    free(history->pages);
    akis_step_back(aside);
}

akis_doc *akis_history_replay(const akis_history *history, size_t writes)
{
    akis_value **deltas = aw_alloc(writes * sizeof(akis_value *));
    for (size_t i = 0; i < writes; i++)
        deltas[i] = history->writes[i].delta;
    akis_doc *data = akis_replay(deltas, writes);
    free(deltas);
    return data;
}

int akis_history_data(akis_engine *engine, const akis_instance *instance, const char *version,
                      akis_doc **data, int64_t *writes, aw_error *err)
{
    if (akis_version_matches(akis_data_version(instance).chars, version)) {
        *data = akis_doc_ref(instance->data);
        *writes = instance->writes;
        return AW_OK;
    }
    akis_history history = {0};
    int rc = akis_history_read(engine, instance, &history, err);
    size_t count = history.write_count;
    while (count && !akis_version_matches(history.writes[count - 1].version, version))
        count--;
    if (rc == AW_OK && !count)
        rc = aw_fail(err, AKIS_UNKNOWN_INSTANCE, "the instance's data has no version \"%s\"",
                     version);

    if (rc == AW_OK) {
        aw_scope *aside = akis_step_aside(history.bytes);
        *data = akis_history_replay(&history, count);
        *writes = (int64_t)count;
        akis_step_back(aside);
    }
    akis_history_free(&history);
    return rc;
}
