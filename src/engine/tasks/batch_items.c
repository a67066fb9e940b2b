/* The items of a fan-out: from its list, and from what the journal says of them. */
#include "engine/fields.h"
#include "engine/tasks/batch.h"
#include "engine/tasks/effect.h"

akis_value *akis_item_name(const akis_item *item)
{
    akis_value *id = akis_get(item->value, "id"), *key = akis_get(item->value, "key");
    return yyjson_is_str(id) ? id : yyjson_is_str(key) ? key : nullptr;
}

static bool is_about(const akis_batch *batch, akis_value *entry)
{
    akis_id id = akis_get_id(entry, "batch");
    return akis_id_compare(&id, &batch->id) == 0;
}

/* A tracked fan-out keeps its first list: in another, an item that was sent might pass for new. */
static akis_doc *recall_list(const akis_batch *batch, akis_doc *journal)
{
    int64_t round = batch->scene->attempt->tries.round;
    akis_value *list = nullptr;
    aw_scope *aside = akis_step_aside(akis_doc_size(journal));
    AKIS_JSON_EACH_ITEM(entry, akis_doc_root(journal)) {
        if (is_about(batch, entry) &&
            (akis_get_int(entry, "batchRound") == round || akis_get_bool(entry, "stands")))
            list = akis_get(entry, "items") ?: list;
    }
    akis_doc *copy = akis_doc_of_value(list);
    akis_step_back(aside);
    return copy;
}

/* Of an earlier try of the fan-out, only an item's success stands. */
static void recall_item(akis_batch *batch, const akis_tries *tries, akis_value *entry)
{
    akis_id id = akis_get_id(entry, "item");
    akis_item *item =
        is_about(batch, entry) ? aw_map_get(&batch->by_id, akis_id_bytes(&id)) : nullptr;
    if (!item)
        return;
    akis_attempt *attempt = &item->attempt;
    batch->held_bytes -= attempt->held_bytes;
    akis_attempt_free(attempt);
    *attempt = akis_decode_attempt(entry);
    bool succeeded = attempt->standing == AKIS_TASK_DONE && !attempt->failure;
    if (!succeeded && akis_get_int(entry, "batchRound") != tries->round)
        akis_attempt_renew(attempt, akis_get_int(entry, "batchRearms") != tries->rearms);
    batch->held_bytes += attempt->held_bytes = akis_attempt_size(attempt);
}

static void recall_settlement(akis_batch *batch, akis_value *entry)
{
    akis_value *settlement = akis_get(entry, "settlement");
    size_t index = (size_t)akis_get_int(entry, "index");
    if (settlement && is_about(batch, entry) && index < batch->count)
        akis_settle_attempt(batch->scene->entry->inner, &batch->items[index].attempt, settlement);
}

static akis_doc *follow_path(const akis_batch *batch)
{
    const akis_instance *instance = batch->scene->instance;
    akis_doc *data = akis_doc_ref(instance ? instance->data : batch->scene->body);
    aw_scope *aside = akis_step_aside(akis_doc_size(data));
    akis_doc *list = akis_doc_of_value(akis_fan_out_find(&batch->plan, akis_doc_root(data)));
    akis_doc_unref(data);
    akis_step_back(aside);
    return list;
}

static int select_list(akis_batch *batch, aw_error *err)
{
    const akis_scene *scene = batch->scene;
    const char *path = batch->plan.items_path;
    int rc = AW_OK;
    if (path)
        batch->list = follow_path(batch);
    else if (akis_exports(scene->entry->mapping, AKIS_ITEM_SELECTOR))
        rc = akis_scene_call(scene, scene->entry->mapping, AKIS_ITEM_SELECTOR, &batch->list, err);
    else
        rc = aw_fail(err, AKIS_SCRIPT_FAILED, "the inputHandler has left the task no itemsPath");
    if (rc != AW_OK)
        return rc;

    akis_value *list = akis_doc_await_root(batch->list);
    if (list && !yyjson_is_arr(list) && !yyjson_is_null(list))
        return aw_fail(err, AKIS_SCRIPT_FAILED, "%s must be an array, not %s",
                       path ?: "what itemSelector returns", akis_value_kind(list));
    if (yyjson_arr_size(list) > AKIS_MAX_ITEMS)
        return aw_fail(err, AKIS_SCRIPT_FAILED, "there are %zu items, over the limit of %d",
                       yyjson_arr_size(list), AKIS_MAX_ITEMS);
    akis_journal_list(batch);
    return AW_OK;
}

static void add_item(akis_batch *batch, akis_value *value, aw_buf *scratch)
{
    akis_item *item = &batch->items[batch->count++];
    aw_buf_truncate(scratch, 0);
    akis_put_value(scratch, nullptr, value);
    *item = (akis_item){batch, value, .bytes = scratch->size};
    aw_str name = akis_value_str(akis_item_name(item));
    item->id = AKIS_DIGEST(akis_id_bytes(&batch->id), name, name.data ? name : aw_buf_str(scratch));

    akis_item *first = aw_map_get(&batch->by_id, akis_id_bytes(&item->id));
    if (first) {
        aw_buf_truncate(scratch, 0);
        aw_buf_add_int(scratch, (int64_t)++first->twins);
        item->id = AKIS_DIGEST(akis_id_bytes(&first->id), aw_buf_str(scratch));
    }
    aw_map_put(&batch->by_id, akis_id_bytes(&item->id), item);
}

static void make_items(akis_batch *batch, akis_doc *journal)
{
    akis_tries tries = batch->scene->attempt->tries;
    akis_value *list = akis_doc_await_root(batch->list);
    size_t bytes = yyjson_arr_size(list) * sizeof(akis_item);
    aw_scope *aside = akis_step_aside(bytes + akis_doc_size(batch->list) + akis_doc_size(journal));
    aw_buf scratch = {};
    batch->items = aw_alloc(bytes);
    AKIS_JSON_EACH_ITEM(value, list) {
        add_item(batch, value, &scratch);
    }
    AKIS_JSON_EACH_ITEM(entry, akis_doc_root(journal)) {
        recall_item(batch, &tries, entry);
        recall_settlement(batch, entry);
    }
    aw_buf_free(&scratch);
    akis_step_back(aside);
}

/* Even a fan-out that is cancelled at once must learn what its items have done. */
static int recall_journal(const akis_batch *batch, akis_doc **journal, aw_error *err)
{
    aw_scope *shield = aw_scope_enter_shielded(AW_FOREVER);
    int rc = akis_read_journal(batch->scene, journal, err);
    aw_scope_close(shield);
    return rc;
}

int akis_batch_open(akis_batch *batch, bool resumes, aw_error *err)
{
    akis_doc *journal = nullptr;
    int rc = resumes ? recall_journal(batch, &journal, err) : AW_OK;
    if (rc == AW_OK && !(batch->list = recall_list(batch, journal)) &&
        (rc = select_list(batch, err)) != AW_OK) {
        akis_tries *tries = &batch->scene->attempt->tries; /* With no list, nothing was sent. */
        tries->effect = AKIS_NO_EFFECT;
        tries->sendings = 0;
    }
    if (rc == AW_OK)
        make_items(batch, journal);
    akis_doc_unref(journal);
    return rc;
}

void akis_batch_close(akis_batch *batch)
{
    aw_scope *aside = akis_step_aside(akis_batch_weight(batch));
    for (size_t i = 0; i < batch->count; i++)
        akis_attempt_free(&batch->items[i].attempt);
    free(batch->items);
    aw_map_free(&batch->by_id);
    akis_doc_unref(batch->list);
    akis_step_back(aside);
}
