/* An entry is {"hop": its number, "first": the index of the first response, "responses"}. One may
 * have been stored without the row that counts it, and is then outdone by a later one. */
#include "engine/tasks/filing.h"

#include "engine/fields.h"
#include "engine/tasks/batch.h"

/* Below this, a row of the journal costs more than it saves. */
enum { LEAST_FILED_BYTES = 4096 };

static bool any_waits(const akis_entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (akis_entry_waits(&entries[i]))
            return true;
    }
    return false;
}

void akis_file_responses(akis_run *run, akis_hop *hop, size_t count)
{
    akis_progress *tasks = &hop->tasks;
    if (tasks->response_bytes - tasks->filed_bytes < LEAST_FILED_BYTES ||
        !any_waits(akis_hop_tasks(run->instance, hop).entries + hop->group, count))
        return;
    akis_draft draft = {};
    akis_begin_object(&draft.text, nullptr);
    akis_put_int(&draft.text, "hop", hop->number);
    akis_put_int(&draft.text, "first", (int64_t)tasks->filed);
    akis_encode_responses(&draft, tasks);
    akis_end_journal_entry(&run->pending.journal, &draft);
    tasks->filed = tasks->response_count;
    tasks->filed_bytes = tasks->response_bytes;
}

/* Gives how many of the filed responses are known now, from the first on. */
static size_t recall_entry(akis_progress *tasks, akis_value *entry, size_t known)
{
    size_t index = (size_t)akis_get_int(entry, "first");
    if (index > known)
        return known;
    AKIS_JSON_EACH_ITEM(item, akis_get(entry, "responses")) {
        if (index >= tasks->filed)
            break;
        akis_response *response = &tasks->responses[index++];
        free(response->slot);
        response->slot = akis_get_copy(item, "slot");
        akis_doc_replace(&response->doc, akis_get_doc(item, "response"));
    }
    return index > known ? index : known;
}

/* No commit looks at the responses that are filed, so they may be filled in off the loop. */
static bool recall(akis_hop *hop, akis_doc *journal)
{
    size_t known = 0;
    aw_scope *aside = akis_step_aside(akis_doc_size(journal));
    AKIS_JSON_EACH_ITEM(entry, akis_doc_root(journal)) {
        if (akis_get_int(entry, "hop") == hop->number)
            known = recall_entry(&hop->tasks, entry, known);
    }
    akis_step_back(aside);
    return known == hop->tasks.filed;
}

int akis_recall_responses(akis_run *run, akis_hop *hop)
{
    akis_progress *tasks = &hop->tasks;
    akis_doc *journal = nullptr;
    aw_error err;
    int rc = akis_read_stored_journal(run, (aw_str){}, &journal, &err);
    if (rc == AW_OK && !recall(hop, journal))
        rc = aw_fail(&err, AKIS_SCRIPT_FAILED, "the stored responses of the tasks cannot be read");
    akis_doc_unref(journal);
    if (rc != AW_OK)
        return akis_fail_hop(run, hop, rc, &err);
    for (size_t i = 0; i < tasks->filed; i++)
        tasks->filed_bytes += akis_doc_size(tasks->responses[i].doc);
    tasks->response_bytes += tasks->filed_bytes;
    tasks->lacks_filed = false;
    return AW_OK;
}
