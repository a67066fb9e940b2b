#include "engine/schedule_ledger.h"

#include "base/time.h"
#include "engine/core.h"
#include "json/write.h"

#include <stdio.h>
#include <time.h>

static const struct {
    const char *count, *last;
} tally_names[AKIS_LOSSES] = {
    {"skipped", "lastSkipped"}, {"missed", "lastMissed"}, {"refused", "lastRefused"}};

static akis_kept entry_of(const akis_ledger *ledger, aw_arena *arena)
{
    return (akis_kept){"$schedules",
                       .key = aw_arena_printf(arena, "%s/%s", ledger->domain, ledger->flow)};
}

static int64_t instant_of(akis_value *text)
{
    int64_t instant_ms = 0;
    return yyjson_is_str(text) && akis_instant_parse(yyjson_get_str(text), &instant_ms) ? instant_ms
                                                                                        : 0;
}

static void decode(akis_value *root, akis_ledger *ledger)
{
    akis_id_parse(akis_value_str(akis_get(root, "timing")), &ledger->timing);
    akis_id_parse(akis_value_str(akis_get(root, "instance")), &ledger->instance);
    ledger->since_ms = instant_of(akis_get(root, "since"));
    ledger->through_ms = instant_of(akis_get(root, "through"));
    ledger->started_ms = instant_of(akis_get(root, "started"));
    ledger->recoveries = akis_get_int(root, "recoveries");
    AKIS_JSON_EACH_ITEM(tick, akis_get(root, "waiting")) {
        if (ledger->waiting_count < AKIS_MAX_WAITING_TICKS)
            ledger->waiting_ms[ledger->waiting_count++] = instant_of(tick);
    }
    for (size_t i = 0; i < AKIS_LOSSES; i++)
        ledger->lost[i] = (akis_tally){akis_get_int(root, tally_names[i].count),
                                       instant_of(akis_get(root, tally_names[i].last))};
    aw_error_set(&ledger->refusal, AW_OK, "%s", akis_get_string(root, "refusal") ?: "");
}

void akis_put_unstarted(aw_buf *out, const akis_ledger *ledger)
{
    akis_begin_array(out, "waiting");
    for (size_t i = 0; i < ledger->waiting_count; i++)
        akis_put_time(out, nullptr, ledger->waiting_ms[i]);
    akis_end_array(out);
    for (size_t i = 0; i < AKIS_LOSSES; i++) {
        akis_put_int(out, tally_names[i].count, ledger->lost[i].count);
        akis_put_time(out, tally_names[i].last, ledger->lost[i].last_ms);
    }
    if (*ledger->refusal.message)
        akis_put_redacted_string(out, "refusal", ledger->refusal.message);
}

static void encode(aw_buf *out, const akis_ledger *ledger)
{
    akis_begin_object(out, nullptr);
    akis_put_id(out, "timing", &ledger->timing);
    akis_put_id(out, "instance", &ledger->instance);
    akis_put_time(out, "since", ledger->since_ms);
    akis_put_time(out, "through", ledger->through_ms);
    akis_put_time(out, "started", ledger->started_ms);
    akis_put_int(out, "recoveries", ledger->recoveries);
    akis_put_unstarted(out, ledger);
    akis_end_object(out);
}

int akis_ledger_read(akis_engine *engine, const char *domain, const char *flow, akis_ledger *ledger,
                     aw_error *err)
{
    aw_arena arena = {};
    *ledger = (akis_ledger){domain, .flow = flow};
    akis_kept entry = entry_of(ledger, &arena);
    int rc = engine->env.store->get_value(engine->env.store, aw_wall_ms(), &arena, &entry, err);
    if (rc == AW_OK) {
        akis_doc *doc = akis_doc_of(entry.value);
        decode(akis_doc_root(doc), ledger);
        ledger->etag = entry.etag;
        akis_doc_unref(doc);
    }
    aw_arena_free(&arena);
    return rc == AW_NOT_FOUND ? AW_OK : rc;
}

int akis_ledger_write(akis_engine *engine, akis_ledger *ledger, aw_error *err)
{
    aw_arena arena = {};
    aw_buf text = {};
    encode(&text, ledger);
    akis_kept entry = entry_of(ledger, &arena);
    entry.value = aw_buf_str(&text);
    entry.etag = akis_id_next(&engine->ids, aw_wall_ms());
    int rc =
        engine->env.store->put_value(engine->env.store, aw_wall_ms(), &entry, &ledger->etag, err);
    if (rc == AW_OK)
        ledger->etag = entry.etag;
    aw_buf_free(&text);
    aw_arena_free(&arena);
    return rc;
}

/* A key need only be unique in its workflow, so a long name can be cut. */
akis_tick_key akis_key_of_tick(const char *flow, int64_t tick_ms)
{
    akis_tick_key key;
    struct tm parts;
    gmtime_r(&(time_t){tick_ms / 1000}, &parts);
    int room = (int)(sizeof key.chars - sizeof "-20270105T020000Z");
    size_t size = (size_t)snprintf(key.chars, sizeof key.chars, "%.*s", room, flow);
    strftime(key.chars + size, sizeof key.chars - size, "-%Y%m%dT%H%M%SZ", &parts);
    return key;
}
