/* A journal is JSON objects with commas between them. Each names its batch and the try of the
 * fan-out that wrote it, and holds the list, the latest state of one item, or its settlement.
 * Those of filing.c and amendments.c lie among them. */
#include "engine/fields.h"
#include "engine/tasks/batch.h"
#include "engine/tasks/batch_doubt.h"

static akis_draft begin_entry(const akis_batch *batch)
{
    const akis_tries *tries = &batch->scene->attempt->tries;
    akis_draft draft = {};
    akis_begin_object(&draft.text, nullptr);
    akis_put_id(&draft.text, "batch", &batch->id);
    akis_put_count(&draft.text, "batchRound", tries->round);
    akis_put_count(&draft.text, "batchRearms", tries->rearms);
    return draft;
}

/* Where new entries go, or null if nobody would read them. */
static aw_buf *journal_of(const akis_batch *batch)
{
    const akis_scene *scene = batch->scene;
    return scene->run ? &scene->run->pending.journal : scene->journal;
}

void akis_end_journal_entry(aw_buf *journal, akis_draft *draft)
{
    akis_end_object(&draft->text);
    aw_buf entry = akis_draft_finish(draft);
    if (journal->size) {
        akis_put_json(journal, nullptr, aw_buf_str(&entry));
        aw_buf_free(&entry);
    } else {
        aw_buf_free(journal);
        *journal = entry;
    }
}

void akis_journal_item(const akis_item *item)
{
    if (!journal_of(item->batch))
        return;
    akis_draft draft = begin_entry(item->batch);
    akis_put_id(&draft.text, "item", &item->id);
    akis_encode_attempt(&draft, &item->attempt);
    akis_end_journal_entry(journal_of(item->batch), &draft);
}

void akis_journal_list(const akis_batch *batch)
{
    if (!journal_of(batch))
        return;
    akis_draft draft = begin_entry(batch);
    akis_draft_put(&draft, "items", batch->list);
    akis_put_flag(&draft.text, "stands", batch->scene->entry->is_tracked);
    akis_end_journal_entry(journal_of(batch), &draft);
}

void akis_journal_settlement(const akis_scene *scene, int64_t index, akis_doc *settlement)
{
    akis_batch batch = {scene, .id = akis_scene_idempotency_key(scene)};
    akis_draft draft = begin_entry(&batch);
    akis_put_int(&draft.text, "index", index);
    akis_draft_put(&draft, "settlement", settlement);
    akis_put_flag(&draft.text, "stands", true);
    akis_end_journal_entry(journal_of(&batch), &draft);
}

/* One array of the entries in `rows`, and then those in `rest`. */
static akis_doc *join_entries(const akis_messages *rows, aw_str rest)
{
    size_t bytes = rest.size;
    for (size_t i = 0; i < rows->count; i++)
        bytes += rows->items[i].text.size;
    aw_scope *aside = akis_step_aside(bytes);
    aw_buf out = {};
    akis_begin_array(&out, nullptr);
    for (size_t i = 0; i < rows->count; i++)
        akis_put_json(&out, nullptr, rows->items[i].text);
    if (rest.size)
        akis_put_json(&out, nullptr, rest);
    akis_end_array(&out);
    akis_step_back(aside);
    return akis_doc_take(&out);
}

int akis_read_stored_journal(akis_run *run, aw_str rest, akis_doc **journal, aw_error *err)
{
    akis_store *store = run->engine->env.store;
    aw_arena arena = {};
    akis_messages rows = {};
    int rc = store->journal(store, &run->id, &arena, &rows, err);
    if (rc == AW_OK)
        *journal = join_entries(&rows, rest);
    aw_arena_free(&arena);
    if (rc == AW_OK && !akis_doc_await_root(*journal))
        return aw_fail(err, AKIS_SCRIPT_FAILED, "the stored journal of the tasks cannot be read");
    return rc;
}

int akis_read_journal(const akis_scene *scene, akis_doc **journal, aw_error *err)
{
    if (scene->run)
        return akis_commit_journal(scene->run)
                   ?: akis_read_stored_journal(scene->run, (aw_str){}, journal, err);
    if (scene->journal)
        *journal = join_entries(&(akis_messages){}, aw_buf_str(scene->journal));
    return AW_OK;
}

static bool is_still_needed(akis_value *entry, int64_t hop, int64_t side)
{
    int64_t filed_by = akis_get_int(entry, "hop");
    if (filed_by)
        return filed_by == hop || filed_by == side;
    return akis_get(entry, "item") || akis_get_bool(entry, "stands");
}

static aw_buf without_requests(akis_doc *journal, const akis_instance *instance)
{
    int64_t hop = instance->hop ? instance->hop->number : 0;
    int64_t side = instance->side ? instance->side->number : 0;
    aw_scope *aside = akis_step_aside(akis_doc_size(journal));
    aw_buf out = {};
    AKIS_JSON_EACH_ITEM(entry, akis_doc_root(journal)) {
        if (!is_still_needed(entry, hop, side))
            continue;
        akis_begin_object(&out, nullptr);
        AKIS_JSON_EACH_MEMBER(name, value, entry) {
            if (!yyjson_equals_str(name, "request"))
                akis_put_value(&out, yyjson_get_str(name), value);
        }
        akis_end_object(&out);
    }
    akis_step_back(aside);
    return out;
}

void akis_shelve_journal(akis_run *run)
{
    akis_pending *pending = &run->pending;
    akis_doc *journal = nullptr;
    if (run->instance->has_journal && !pending->clears_journal &&
        akis_read_stored_journal(run, aw_buf_str(&pending->journal), &journal, nullptr) == AW_OK) {
        aw_buf kept = without_requests(journal, run->instance);
        aw_buf_free(&pending->journal);
        pending->journal = kept;
        pending->clears_journal = true;
    }
    akis_doc_unref(journal);
}
