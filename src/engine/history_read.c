/* Reads the history that history.c has recorded. */
#include "base/text.h"
#include "engine/core.h"
#include "engine/history.h"
#include "engine/history_format.h"

/* A hop's events come soon after its beginning, so the search is short. */
static akis_past_hop *find_hop(const akis_history *history, int64_t number)
{
    for (size_t i = history->hop_count; number && i > 0; i--) {
        if (history->hops[i - 1].number == number)
            return &history->hops[i - 1];
    }
    return nullptr;
}

static akis_past_hop read_beginning(akis_value *event, int64_t at_ms)
{
    return (akis_past_hop){
        .number = akis_get_int(event, EVENT_BEGIN),
        .started_ms = at_ms,
        .transition = akis_get_string(event, EVENT_KEY),
        .trigger = akis_get_string(event, EVENT_TRIGGER) ?: "manual",
        .from = akis_get_string(event, EVENT_STATE),
        .actor = akis_get_string(event, EVENT_BY),
        .subject = akis_get_string(event, EVENT_FOR),
        .body = akis_get(event, EVENT_DELTA),
        .headers = akis_get(event, EVENT_HEADERS),
    };
}

static akis_past_task read_task(akis_value *event, int64_t at_ms, size_t hop)
{
    const char *error = akis_get_string(event, EVENT_ERROR);
    const char *settled = akis_get_string(event, EVENT_SETTLED);
    bool failed = error || (settled && strcmp(settled, "succeeded") != 0);
    return (akis_past_task){
        .hop = hop,
        .order = akis_get_int(event, EVENT_ORDER),
        .started_ms = at_ms,
        .ended_ms = at_ms + akis_get_int(event, EVENT_DURATION),
        .key = akis_get_string(event, EVENT_KEY),
        .list = akis_get_string(event, EVENT_LIST) ?: "onEntry",
        .error = error,
        .outcome = akis_get_bool(event, EVENT_UNKNOWN) ? "unknown"
                   : failed                            ? "failed"
                                                       : "success",
        .settled_as = settled,
        .settled_by = akis_get_string(event, EVENT_BY),
        .item = akis_get_string(event, EVENT_ITEM),
    };
}

static void read_event(akis_history *history, akis_value *event)
{
    int64_t at_ms = history->created_ms + akis_get_int(event, EVENT_AT);
    akis_past_hop *hop;
    if (akis_get(event, EVENT_BEGIN)) {
        /* One that failed in its first step begins again when it is retried. */
        akis_past_hop begun = read_beginning(event, at_ms);
        hop = history->hop_count ? &history->hops[history->hop_count - 1] : nullptr;
        *(hop && hop->number == begun.number ? hop : AW_PUSH(history->hops, history->hop_count)) =
            begun;
    } else if ((hop = find_hop(history, akis_get_int(event, EVENT_TASK)))) {
        *AW_PUSH(history->tasks, history->task_count) =
            read_task(event, at_ms, (size_t)(hop - history->hops));
    } else if ((hop = find_hop(history, akis_get_int(event, EVENT_END)))) {
        hop->ended_ms = at_ms;
        hop->to = akis_get_string(event, EVENT_STATE);
        hop->stage = akis_get_string(event, EVENT_STAGE);
    } else if ((hop = find_hop(history, akis_get_int(event, EVENT_OVERTAKEN)))) {
        hop->overtaken_by = akis_get_string(event, EVENT_BY);
    } else if (akis_get(event, EVENT_FIRST)) {
        history->first = akis_get(event, EVENT_FIRST);
    }
}

size_t akis_page_bytes(const akis_messages *page)
{
    size_t bytes = 0;
    for (size_t i = 0; i < page->count; i++)
        bytes += page->items[i].text.size;
    return bytes;
}

int akis_report_damaged_history(aw_error *err)
{
    return aw_fail(err, AKIS_DAMAGED, "the stored history of the instance cannot be read");
}

static int read_page(akis_history *history, const akis_messages *page, int64_t last, aw_error *err)
{
    size_t bytes = akis_page_bytes(page);
    history->bytes += bytes;

    int rc = AW_OK;
    aw_scope *aside = akis_step_aside(bytes);
    for (size_t i = 0; i < page->count && page->items[i].number <= last; i++) {
        akis_doc *doc = akis_doc_of(page->items[i].text);
        *AW_PUSH(history->pages, history->page_count) = doc;
        if (!akis_doc_root(doc))
            rc = akis_report_damaged_history(err);
        AKIS_JSON_EACH_ITEM(event, akis_doc_root(doc)) {
            read_event(history, event);
        }
    }
    akis_step_back(aside);
    return rc;
}

akis_doc *akis_held_first_delta(const akis_instance *instance)
{
    if (!instance->first.data)
        return nullptr;
    aw_scope *aside = akis_step_aside(instance->first.bytes);
    akis_doc *doc = akis_first_delta_doc(instance->first);
    akis_doc_root(doc);
    akis_step_back(aside);
    return doc;
}

/* Puts the first delta in the place of what stands for it. Takes over `held`. */
static void restore_first_delta(akis_history *history, akis_doc *held)
{
    if (held) {
        *AW_PUSH(history->pages, history->page_count) = held;
        history->first = akis_doc_root(held);
        history->bytes += akis_doc_size(held);
    }
    for (size_t i = 0; i < history->hop_count; i++) {
        if (yyjson_is_true(history->hops[i].body))
            history->hops[i].body = history->first;
    }
}

int akis_history_read(akis_engine *engine, const akis_instance *instance, akis_history *history,
                      aw_error *err)
{
    akis_store *store = engine->env.store;
    history->created_ms = instance->created_ms;
    int rc = AW_OK;
    for (int64_t after = 0; rc == AW_OK && after < instance->revision;) {
        aw_arena arena = {};
        akis_messages page = {};
        rc = store->history(store, &instance->id, after, &arena, &page, err);
        after = page.count ? page.items[page.count - 1].number : instance->revision;
        rc = rc ?: read_page(history, &page, instance->revision, err);
        aw_arena_free(&arena);
    }
    restore_first_delta(history, akis_held_first_delta(instance));
    return rc;
}

void akis_history_free(akis_history *history)
{
    aw_scope *aside = akis_step_aside(history->bytes);
    for (size_t i = 0; i < history->page_count; i++)
        akis_doc_unref(history->pages[i]);
    free(history->hops);
    free(history->tasks);
    free(history->pages);
    akis_step_back(aside);
}
