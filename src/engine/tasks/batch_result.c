/* The JSON of a fan-out: what its handlers are shown, and what it writes by default. */
#include "base/text.h"
#include "engine/tasks/batch.h"
#include "json/write.h"

#include <stdio.h>

enum { FAILURE_STATUS = 500, MAX_NAMED_ITEMS = 20 };

static void put_place(aw_buf *out, const akis_item *item)
{
    char digits[24];
    size_t index = (size_t)(item - item->batch->items);
    akis_value *name = akis_item_name(item);
    snprintf(digits, sizeof digits, "%zu", index);
    akis_put_int(out, "index", (int64_t)index);
    akis_put_str(out, "itemKey", name ? akis_value_str(name) : aw_str_of(digits));
}

akis_doc *akis_describe_item(const akis_item *item)
{
    aw_scope *aside = akis_step_aside(item->bytes);
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    put_place(&out, item);
    akis_put_value(&out, "value", item->value);
    akis_end_object(&out);
    akis_step_back(aside);
    return akis_doc_take(&out);
}

static void put_error(aw_buf *out, const char *code, const char *message)
{
    akis_put_string(out, "errorCode", code);
    akis_put_redacted_string(out, "errorMessage", message);
}

static void put_row(aw_buf *out, const akis_item *item, int64_t now_ms)
{
    const akis_attempt *attempt = &item->attempt;
    akis_begin_object(out, nullptr);
    put_place(out, item);
    akis_put_bool(out, "isSuccess", attempt->ended_ms && !attempt->failure);
    akis_put_json(out, "data", attempt->output ? akis_doc_text(attempt->output) : AW_STR("null"));
    if (attempt->failure) {
        put_error(out, attempt->failure_code, attempt->failure);
    } else if (attempt->ended_ms) {
        akis_put_json(out, "errorCode", AW_STR("null"));
        akis_put_json(out, "errorMessage", AW_STR("null"));
    } else if (!attempt->started_ms && !attempt->tries.due_ms) {
        put_error(out, "FanOut:ItemNotStarted", "the batch ended before the item began");
    } else if (item->batch->timed_out) {
        put_error(out, "FanOut:BatchTimeout", "the batch ran out of time");
    } else {
        put_error(out, "FanOut:ItemCancelled", "the join was decided without the item");
    }
    if (item->batch->scene->entry->is_tracked)
        akis_put_str(out, "outcome", akis_word_at(AKIS_EFFECTS, akis_effect_of(attempt)));
    akis_put_int(out, "durationMs",
                 attempt->started_ms ? (attempt->ended_ms ?: now_ms) - attempt->started_ms : 0);
    akis_end_object(out);
}

static void put_result(aw_buf *out, const akis_batch *batch, int64_t now_ms)
{
    akis_begin_object(out, "data");
    akis_put_int(out, "total", (int64_t)batch->count);
    akis_put_int(out, "succeeded", (int64_t)batch->succeeded);
    akis_put_int(out, "failed", (int64_t)(batch->count - batch->succeeded));
    akis_put_bool(out, "timedOut", batch->timed_out);
    akis_begin_array(out, "items");
    for (size_t i = 0; i < batch->count; i++)
        put_row(out, &batch->items[i], now_ms);
    akis_end_array(out);
    akis_end_object(out);
}

static bool has_joined(const akis_batch *batch)
{
    for (size_t i = 0; batch->plan.join == AKIS_JOIN_ALL && i < batch->count; i++) {
        if (batch->items[i].attempt.standing != AKIS_TASK_DONE)
            return false;
    }
    return (int64_t)batch->succeeded >= batch->plan.least_successes;
}

static char *explain(const akis_batch *batch)
{
    aw_buf text = {};
    aw_buf_printf(&text, "the join \"%.*s\" failed: %zu of %zu items succeeded%s",
                  AW_STR_ARG(akis_word_at(AKIS_JOINS, batch->plan.join)), batch->succeeded,
                  batch->count, batch->timed_out ? " before the batch ran out of time" : "");
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->items[i].attempt.standing == AKIS_TASK_GIVEN_UP) {
            aw_buf_printf(&text, "; item %zu: %s", i, batch->items[i].attempt.failure);
            break;
        }
    }
    return text.data;
}

/* null unless the outcome of an item is unknown, which fails the fan-out whatever its join. */
static char *name_doubts(const akis_batch *batch)
{
    aw_buf text = {};
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        if (!akis_is_unknown(&batch->items[i].attempt) || count++ >= MAX_NAMED_ITEMS)
            continue;
        const char *name = yyjson_get_str(akis_item_name(&batch->items[i]));
        aw_buf_printf(&text, "%s", count > 1 ? ", " : "these items may have had their effect: ");
        if (name)
            aw_buf_printf(&text, "%.200s", name);
        else
            aw_buf_printf(&text, "%zu", i);
    }
    if (count > MAX_NAMED_ITEMS)
        aw_buf_printf(&text, " and %zu more", count - MAX_NAMED_ITEMS);
    return text.data;
}

akis_doc *akis_batch_response(const akis_batch *batch)
{
    int64_t now_ms = aw_wall_ms(), began_ms = batch->scene->attempt->started_ms;
    aw_scope *aside = akis_step_aside(akis_batch_weight(batch));
    char *doubts = name_doubts(batch);
    char *failure = doubts ?: has_joined(batch) ? nullptr : explain(batch);
    const char *type = doubts                        ? AKIS_UNKNOWN_TYPE
                       : failure && batch->timed_out ? "Timeout"
                                                     : nullptr;
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    put_result(&out, batch, now_ms);
    akis_put_verdict(&out, &akis_fan_out_task,
                     doubts    ? 0
                     : failure ? FAILURE_STATUS
                               : 200,
                     failure);
    akis_begin_object(&out, "metadata");
    akis_put_string(&out, "ResultKey", batch->plan.result_key);
    akis_put_string(&out, "ExceptionType", type);
    akis_end_object(&out);
    akis_put_int(&out, "executionDurationMs", now_ms - began_ms);
    akis_end_object(&out);
    free(failure);
    akis_step_back(aside);
    return akis_doc_take(&out);
}

akis_doc *akis_batch_refusal(const aw_error *cause)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_json(&out, "data", AW_STR("null"));
    akis_put_verdict(&out, &akis_fan_out_task, FAILURE_STATUS, cause->message);
    akis_end_object(&out);
    return akis_doc_take(&out);
}

akis_doc *akis_default_batch_output(akis_doc *response)
{
    aw_scope *aside = akis_step_aside(akis_doc_size(response));
    akis_value *root = akis_doc_root(response), *result = akis_get(root, "data");
    const char *key = akis_get_string(akis_get(root, "metadata"), "ResultKey") ?: "";
    char *summary = aw_format("%sSummary", key);
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_name(&out, aw_str_of(key));
    akis_put_value(&out, nullptr, akis_get(result, "items"));
    akis_put_name(&out, aw_str_of(summary));
    akis_begin_object(&out, nullptr);
    AKIS_JSON_EACH_MEMBER(name, value, result) {
        if (!yyjson_is_arr(value))
            akis_put_value(&out, yyjson_get_str(name), value);
    }
    akis_end_object(&out);
    akis_end_object(&out);
    free(summary);
    akis_step_back(aside);
    return akis_doc_take(&out);
}
