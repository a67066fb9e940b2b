#include "engine/tasks/batch_doubt.h"

#include "base/text.h"
#include "engine/tasks/effect.h"
#include "json/write.h"

static akis_value *rows_of(const akis_attempt *attempt)
{
    return akis_get(akis_get(akis_doc_await_root(attempt->kept_response), "data"), "items");
}

static akis_effect effect_in(akis_value *row)
{
    return (akis_effect)akis_word_index(AKIS_EFFECTS, akis_value_str(akis_get(row, "outcome")));
}

/* The effect of the whole. One item in doubt decides it, if that cannot be sent again. */
static akis_effect sum_up(const akis_attempt *attempt)
{
    akis_effect most = AKIS_NO_EFFECT;
    AKIS_JSON_EACH_ITEM(row, rows_of(attempt)) {
        akis_effect effect = effect_in(row);
        if (effect == AKIS_MAYBE_EFFECT && attempt->tries.once)
            return effect;
        most = effect > most ? effect : most;
    }
    return most;
}

void akis_take_stock(akis_attempt *attempt, akis_doc *response)
{
    akis_attempt stock = {.tries = attempt->tries};
    akis_keep(&stock, response, nullptr);
    aw_scope *aside = akis_step_aside(akis_doc_size(response));
    akis_effect effect = sum_up(&stock);
    akis_step_back(aside);
    akis_doc_replace(&attempt->kept_response, stock.kept_response);
    attempt->tries.effect = effect;
    attempt->tries.sendings = 0;
}

size_t akis_find_doubted_item(const akis_attempt *attempt, const char *name, int64_t *index)
{
    size_t found = 0;
    aw_scope *aside = akis_step_aside(akis_doc_size(attempt->kept_response));
    AKIS_JSON_EACH_ITEM(row, rows_of(attempt)) {
        if (effect_in(row) == AKIS_MAYBE_EFFECT &&
            (!name || yyjson_equals_str(akis_get(row, "itemKey"), name)) && !found++)
            *index = akis_get_int(row, "index");
    }
    akis_step_back(aside);
    return found;
}

static void put_settled_row(aw_buf *out, akis_value *row, akis_value *settlement)
{
    bool succeeded = akis_settled_as(settlement) == AKIS_SUCCEEDED;
    akis_begin_object(out, nullptr);
    akis_put_value(out, "index", akis_get(row, "index"));
    akis_put_value(out, "itemKey", akis_get(row, "itemKey"));
    akis_put_bool(out, "isSuccess", succeeded);
    akis_put_value(out, "data", akis_get(settlement, "data"));
    akis_put_str(out, "outcome",
                 akis_word_at(AKIS_EFFECTS, succeeded ? AKIS_TOOK_EFFECT : AKIS_NO_EFFECT));
    akis_end_object(out);
}

/* Copies the response down to its rows, one of which is replaced. */
static void put_settled(aw_buf *out, akis_value *value, int64_t index, akis_value *settlement)
{
    if (yyjson_is_arr(value)) {
        akis_begin_array(out, nullptr);
        AKIS_JSON_EACH_ITEM(row, value) {
            if (akis_get_int(row, "index") == index)
                put_settled_row(out, row, settlement);
            else
                akis_put_value(out, nullptr, row);
        }
        akis_end_array(out);
    } else if (yyjson_is_obj(value)) {
        akis_begin_object(out, nullptr);
        AKIS_JSON_EACH_MEMBER(name, member, value) {
            akis_put_name(out, akis_value_str(name));
            put_settled(out, member, index, settlement);
        }
        akis_end_object(out);
    } else {
        akis_put_value(out, nullptr, value);
    }
}

void akis_settle_row(akis_attempt *attempt, int64_t index, akis_doc *settlement)
{
    aw_buf out = {};
    aw_scope *aside =
        akis_step_aside(akis_doc_size(attempt->kept_response) + akis_doc_size(settlement));
    put_settled(&out, akis_doc_root(attempt->kept_response), index, akis_doc_root(settlement));
    akis_step_back(aside);
    akis_doc *response = akis_doc_take(&out);
    akis_take_stock(attempt, response);
    akis_doc_unref(response);
}
