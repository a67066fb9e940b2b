#include "engine/history.h"

#include "base/log.h"
#include "base/text.h"
#include "engine/fields.h"
#include "engine/history_format.h"
#include "engine/run.h"

/* The only request headers that outlast the request's work. */
#define KEPT_HEADERS                                                                               \
    "act_sub sub role position client_id x-request-id x-correlation-id traceparent user-agent "    \
    "accept-language"

/* A shorter one costs no more to store again than to refer to. */
enum { SHORTEST_FIRST_BYTES = 32 };

static aw_buf *open_events(aw_buf *events)
{
    if (!events->size) {
        aw_buf_reserve(events, 1000);
        akis_begin_array(events, nullptr);
    }
    return events;
}

static aw_buf *begin_event(akis_run *run, const char *event, const akis_hop *hop, int64_t at_ms)
{
    aw_buf *out = open_events(&run->pending.history);
    akis_begin_object(out, nullptr);
    akis_put_int(out, event, hop->number);
    akis_put_count(out, EVENT_AT, at_ms - run->instance->created_ms);
    return out;
}

/* Without escapes each string stands in the text as it is, so one search spares most a parse. */
static bool may_hold_secret(aw_str json)
{
    if (!json.size || !akis_has_secrets())
        return false;
    aw_buf safe = {};
    akis_redact(&safe, json);
    bool may = akis_may_hold_secret(json, aw_buf_str(&safe));
    aw_buf_free(&safe);
    return may;
}

static akis_doc *redacted(akis_doc *delta)
{
    if (!may_hold_secret(akis_doc_text(delta)))
        return akis_doc_ref(delta);
    aw_buf text = {};
    akis_put_redacted(&text, nullptr, akis_doc_root(delta));
    return akis_doc_take(&text);
}

static bool opens_data(const akis_instance *instance, const akis_doc *delta)
{
    return instance->writes == 1 && akis_doc_size(delta) >= SHORTEST_FIRST_BYTES &&
           aw_str_equal(akis_doc_text(delta), akis_doc_text(instance->data));
}

/* The larger the data, the rarer it is recorded whole: for each write, that is a few bytes. */
static void put_whole_if_due(aw_buf *out, const akis_instance *instance)
{
    enum { LEAST_GAP = 128, BYTES_PER_WRITE = 16 };
    size_t gap = (size_t)(instance->writes & -instance->writes),
           size = akis_doc_size(instance->data);
    if (gap < LEAST_GAP || size > gap * BYTES_PER_WRITE || size >= AKIS_LARGE_BYTES)
        return;
    akis_doc *shown = redacted(instance->data);
    akis_put_doc(out, EVENT_WHOLE, shown);
    akis_doc_unref(shown);
}

static void put_delta(aw_buf *out, const akis_run *run, akis_doc *delta, bool written)
{
    akis_instance *instance = run->instance;
    aw_scope *aside = akis_step_aside(run->sealed ? akis_doc_size(delta) : 0);
    akis_doc *shown = redacted(delta);
    bool opens = written && opens_data(instance, shown);
    if (opens)
        akis_put_bool(out, EVENT_DELTA, true);
    else
        akis_put_doc(out, EVENT_DELTA, shown);
    if (aside) /* Or the next event would make it double, on the loop. */
        aw_buf_reserve(out, AKIS_LARGE_BYTES);
    akis_doc_unref(shown);
    akis_step_back(aside);
    if (opens)
        instance->first =
            (akis_first_delta){akis_doc_ref(instance->data), akis_doc_size(delta) - 1};
    if (written) {
        akis_put_string(out, EVENT_VERSION, akis_data_version(instance).chars);
        put_whole_if_due(out, instance);
    }
}

static void put_origin(aw_buf *out, const akis_hop *hop)
{
    akis_value *origin = akis_doc_root(hop->command.origin), *caller = akis_get(origin, "caller");
    akis_put_redacted(out, EVENT_BY, akis_get(caller, "id"));
    akis_put_redacted(out, EVENT_FOR, akis_get(caller, "subject"));
    if (!origin || hop->depth > 0)
        return;
    akis_begin_object(out, EVENT_HEADERS);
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
    aw_buf *out = begin_event(run, EVENT_BEGIN, hop, aw_wall_ms());
    akis_put_string(out, EVENT_KEY, transition->key);
    if (transition->trigger != AKIS_MANUAL)
        akis_put_str(out, EVENT_TRIGGER, akis_word_at(AKIS_TRIGGERS, transition->trigger));
    akis_put_string(out, EVENT_STATE, hop->from->key);
    put_origin(out, hop);
    put_delta(out, run, delta, written);
    akis_end_object(out);
}

static void put_entry(aw_buf *out, const akis_hop *hop, const akis_entry *entry)
{
    akis_put_string(out, EVENT_KEY, entry->key);
    if (hop->step != AKIS_STEP_ENTER)
        akis_put_str(out, EVENT_LIST, akis_word_at(AKIS_STEPS, hop->step));
    akis_put_int(out, EVENT_ORDER, entry->order);
}

void akis_record_task(akis_run *run, const akis_hop *hop, const akis_entry *entry,
                      const akis_attempt *attempt, bool written)
{
    if (run->instance->workflow->forgets)
        return;
    aw_buf *out = begin_event(run, EVENT_TASK, hop, attempt->started_ms);
    akis_put_count(out, EVENT_DURATION, (attempt->ended_ms ?: aw_wall_ms()) - attempt->started_ms);
    put_entry(out, hop, entry);
    akis_put_redacted_string(out, EVENT_ERROR, attempt->failure);
    if (akis_is_unknown(attempt) || (!attempt->ended_ms && !akis_needs_response(attempt)))
        akis_put_bool(out, EVENT_UNKNOWN, true);
    put_delta(out, run, attempt->output, written);
    akis_end_object(out);
}

void akis_record_settlement(akis_run *run, const akis_hop *hop, const akis_entry *entry,
                            akis_value *settlement, akis_doc *origin)
{
    akis_value *caller = akis_get(akis_doc_root(origin), "caller");
    aw_buf *out = begin_event(run, EVENT_TASK, hop, aw_wall_ms());
    put_entry(out, hop, entry);
    akis_put_value(out, EVENT_SETTLED, akis_get(settlement, "outcome"));
    akis_put_redacted(out, EVENT_ITEM, akis_get(settlement, "item"));
    akis_put_redacted(out, EVENT_BY, akis_get_loosely(caller, "id") ?: akis_get(caller, "subject"));
    akis_end_object(out);
}

void akis_record_own(akis_run *run, aw_str event)
{
    aw_buf *out = open_events(&run->pending.history);
    aw_scope *aside = akis_step_aside(event.size);
    akis_put_json(out, nullptr, event);
    if (aside)
        aw_buf_reserve(out, AKIS_LARGE_BYTES);
    akis_step_back(aside);
}

void akis_record_write(akis_run *run, const akis_hop *hop, akis_doc *delta, bool written)
{
    if (!written || run->instance->workflow->forgets)
        return;
    aw_buf *out = begin_event(run, EVENT_WRITE, hop, aw_wall_ms());
    put_delta(out, run, delta, written);
    akis_end_object(out);
}

void akis_record_end(akis_run *run, const akis_hop *hop)
{
    if (!hop->command.transition || run->instance->workflow->forgets)
        return;
    aw_buf *out = begin_event(run, EVENT_END, hop, aw_wall_ms());
    akis_put_string(out, EVENT_STATE, run->instance->state->key);
    akis_put_redacted_string(out, EVENT_STAGE, run->instance->stage);
    akis_end_object(out);
}

void akis_record_overtaken(akis_run *run, const akis_hop *hop, const char *by)
{
    if (!hop->command.transition || run->instance->workflow->forgets)
        return;
    if (hop->step == AKIS_STEP_RECORD)
        akis_record_hop(run, hop, hop->command.payload, false);
    aw_buf *out = begin_event(run, EVENT_OVERTAKEN, hop, aw_wall_ms());
    akis_put_string(out, EVENT_BY, by);
    akis_end_object(out);
}

aw_str akis_finish_events(aw_buf *events, akis_first_delta outgrown)
{
    aw_scope *aside = akis_step_aside(outgrown.bytes);
    if (outgrown.bytes) {
        akis_begin_object(open_events(events), nullptr);
        akis_doc *doc = akis_first_delta_doc(outgrown);
        akis_put_doc(events, EVENT_FIRST, doc);
        akis_doc_unref(doc);
        akis_end_object(events);
    }
    if (events->size)
        akis_end_array(events);
    akis_step_back(aside);
    akis_doc_unref(outgrown.data);
    return (aw_str){events->data, events->size};
}
