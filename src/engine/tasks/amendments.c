/* An entry is {"amends": a revision, "attempts": each with its "index"}. */
#include "engine/tasks/amendments.h"

#include "engine/fields.h"
#include "engine/tasks/batch.h"

/* Below this, a row of the journal costs more than it saves. */
enum { LEAST_WIDTH = 16 };

static bool is_wide(const akis_hop *hop)
{
    return hop && hop->tasks.attempt_count >= LEAST_WIDTH;
}

void akis_begin_amending(akis_run *run, const akis_hop *hop)
{
    if (hop != run->instance->hop || !is_wide(hop))
        return;
    run->instance->has_journal = true;
    run->amendable_from = run->instance->revision + 1;
}

void akis_end_amending(akis_run *run, const akis_hop *hop)
{
    if (hop != run->instance->hop)
        return;
    run->amendable_from = 0;
    run->pending.amended_count = 0;
}

bool akis_amend(const akis_scene *scene)
{
    akis_run *run = scene->run;
    if (!run || !run->amendable_from || scene->hop != run->instance->hop || !scene->attempt ||
        scene->item)
        return false;
    akis_pending *pending = &run->pending;
    size_t index = scene->index - scene->hop->group;
    if (!pending->amended_count || pending->amended[pending->amended_count - 1] != index)
        *AW_PUSH(pending->amended, pending->amended_count) = index;
    return true;
}

void akis_write_amendments(akis_run *run)
{
    akis_pending *pending = &run->pending;
    if (!pending->amended_count)
        return;
    akis_draft draft = {};
    akis_begin_object(&draft.text, nullptr);
    akis_put_int(&draft.text, "amends", run->instance->revision);
    akis_begin_array(&draft.text, "attempts");
    for (size_t i = 0; i < pending->amended_count; i++) {
        akis_begin_object(&draft.text, nullptr);
        akis_put_int(&draft.text, "index", (int64_t)pending->amended[i]);
        akis_encode_attempt(&draft, &run->instance->hop->tasks.attempts[pending->amended[i]]);
        akis_end_object(&draft.text);
    }
    akis_end_array(&draft.text);
    pending->amended_count = 0;
    akis_end_journal_entry(&pending->journal, &draft);
}

static bool apply(akis_progress *tasks, akis_value *entry)
{
    AKIS_JSON_EACH_ITEM(item, akis_get(entry, "attempts")) {
        size_t index = (size_t)akis_get_int(item, "index");
        if (index >= tasks->attempt_count)
            return false;
        akis_attempt_free(&tasks->attempts[index]);
        tasks->attempts[index] = akis_decode_attempt(item);
    }
    return true;
}

int akis_apply_amendments(akis_run *run, aw_error *err)
{
    akis_hop *hop = run->instance->hop;
    if (!is_wide(hop) || !hop->tasks.written_in || akis_is_asleep(run->instance))
        return AW_OK;
    akis_doc *journal = nullptr;
    int rc = akis_read_stored_journal(run, (aw_str){}, &journal, err);
    bool whole = rc != AKIS_SCRIPT_FAILED;
    aw_scope *aside = akis_step_aside(akis_doc_size(journal));
    AKIS_JSON_EACH_ITEM(entry, akis_doc_root(journal)) {
        if (akis_get_int(entry, "amends") == hop->tasks.written_in)
            whole &= apply(&hop->tasks, entry);
    }
    akis_doc_unref(journal);
    akis_step_back(aside);
    return whole ? rc
                 : aw_fail(err, AKIS_DAMAGED, "the stored journal of the instance cannot be read");
}
