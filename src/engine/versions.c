#include "engine/versions.h"

#include "engine/core.h"
#include "engine/history.h"
#include "engine/history_format.h"
#include "model/version.h"
#include "json/replay.h"

typedef struct {
    const akis_instance *instance;
    const akis_version_wish *wish;
    akis_versions *found;
    int64_t number; /* Of the next write that will be met. */
    akis_value *first;
    bool done;
} retracing;

static void keep(akis_versions *versions, akis_doc *doc)
{
    *AW_PUSH(versions->docs, versions->doc_count) = akis_doc_ref(doc);
    versions->bytes += akis_doc_size(doc);
}

/* Whether anything in the event is needed. */
static bool retrace_event(retracing *r, akis_value *event)
{
    akis_versions *found = r->found;
    akis_value *whole = akis_get(event, EVENT_WHOLE);
    akis_past_write write = {
        r->number,
        .version = akis_get_string(event, EVENT_VERSION),
        .delta = whole ?: akis_get(event, EVENT_DELTA),
        .is_whole = whole || r->number == 1,
    };
    if (!write.version || !write.delta) {
        akis_value *first = akis_get(event, EVENT_FIRST);
        r->first = first ?: r->first;
        return first && r->wish->with_data;
    }
    r->number--;
    if (!found->count && !r->wish->begins_at(r->wish->arg, &write))
        return false;
    write.at_ms = r->instance->created_ms + akis_get_int(event, EVENT_AT) +
                  akis_get_int(event, EVENT_DURATION);
    *AW_PUSH(found->writes, found->write_count) = write;
    found->count += found->count < r->wish->count;
    r->done = found->count == r->wish->count && (write.is_whole || !r->wish->with_data);
    return true;
}

static int retrace_commit(retracing *r, aw_str text, aw_error *err)
{
    akis_doc *doc = akis_doc_of(text);
    akis_value **events = nullptr;
    size_t count = 0;
    int rc = akis_doc_root(doc) ? AW_OK : akis_report_damaged_history(err);
    AKIS_JSON_EACH_ITEM(event, akis_doc_root(doc)) {
        *AW_PUSH(events, count) = event;
    }
    bool needed = false;
    while (count && !r->done)
        needed |= retrace_event(r, events[--count]);
    if (needed)
        keep(r->found, doc);
    free(events);
    akis_doc_unref(doc);
    return rc;
}

static int retrace_page(retracing *r, const akis_messages *page, aw_error *err)
{
    int rc = AW_OK;
    aw_scope *aside = akis_step_aside(akis_page_bytes(page));
    for (size_t i = 0; rc == AW_OK && i < page->count && !r->done; i++)
        rc = retrace_commit(r, page->items[i].text, err);
    akis_step_back(aside);
    return rc;
}

static void restore_first_delta(retracing *r)
{
    akis_versions *found = r->found;
    akis_past_write *oldest = found->count ? &found->writes[found->write_count - 1] : nullptr;
    if (!oldest || !r->wish->with_data || !yyjson_is_true(oldest->delta))
        return;
    akis_doc *held = akis_held_first_delta(r->instance);
    oldest->delta = held ? akis_doc_root(held) : r->first;
    keep(found, held);
    akis_doc_unref(held);
}

int akis_versions_read(akis_engine *engine, const akis_instance *instance,
                       const akis_version_wish *wish, akis_versions *versions, aw_error *err)
{
    akis_store *store = engine->env.store;
    retracing r = {instance, wish, versions, instance->writes, .done = !wish->count};
    int rc = AW_OK;
    for (int64_t before = instance->revision + 1; rc == AW_OK && !r.done && before > 1;) {
        aw_arena arena = {};
        akis_messages page = {};
        rc = store->history_before(store, &instance->id, before, &arena, &page, err)
                 ?: retrace_page(&r, &page, err);
        before = page.count ? page.items[page.count - 1].number : 0;
        aw_arena_free(&arena);
    }
    restore_first_delta(&r);
    return rc;
}

void akis_versions_free(akis_versions *versions)
{
    aw_scope *aside = akis_step_aside(versions->bytes);
    for (size_t i = 0; i < versions->doc_count; i++)
        akis_doc_unref(versions->docs[i]);
    free(versions->docs);
    free(versions->writes);
    akis_step_back(aside);
}

akis_doc *akis_versions_replay(const akis_versions *versions, size_t index)
{
    size_t oldest = index;
    while (oldest + 1 < versions->write_count && !versions->writes[oldest].is_whole)
        oldest++;
    size_t count = oldest - index + 1;
    akis_value **deltas = aw_alloc(count * sizeof(akis_value *));
    for (size_t i = 0; i < count; i++)
        deltas[i] = versions->writes[oldest - i].delta;
    akis_doc *data = akis_replay(deltas, count);
    free(deltas);
    return data;
}

static bool has_version(const void *version, const akis_past_write *write)
{
    return akis_version_matches(write->version, version);
}

int akis_data_at(akis_engine *engine, const akis_instance *instance, const char *version,
                 akis_doc **data, int64_t *writes, aw_error *err)
{
    if (!version || akis_version_matches(akis_data_version(instance).chars, version)) {
        *data = akis_doc_ref(instance->data);
        *writes = instance->writes;
        return AW_OK;
    }
    akis_versions found = {};
    int rc = akis_versions_read(engine, instance,
                                &(akis_version_wish){has_version, version, 1, true}, &found, err);
    if (rc == AW_OK && !found.count)
        rc = aw_fail(err, AKIS_UNKNOWN_INSTANCE, "the instance's data has no version \"%s\"",
                     version);
    if (rc == AW_OK) {
        aw_scope *aside = akis_step_aside(found.bytes);
        *data = akis_versions_replay(&found, 0);
        *writes = found.writes->number;
        akis_step_back(aside);
    }
    akis_versions_free(&found);
    return rc;
}
