/* A fan-out at work. Each item is a task of its own, with tries and an Idempotency-Key. What
 * becomes of it is appended to the instance's journal, so no commit grows with the batch. */
#pragma once

#include "engine/tasks/tries.h"
#include "tasks/fan_out.h"

typedef struct akis_item {
    const struct akis_batch *batch;
    akis_value *value;
    size_t bytes;

    /* From its own id, or else its value, and never from its place: a list that is corrected before
     * a retry must not make one item pass for another. */
    akis_id id;
    size_t twins; /* Later items that would have had the same id. */

    akis_attempt attempt;
} akis_item;

typedef struct akis_batch {
    const akis_scene *scene; /* Of the fan-out task. */
    akis_fan_out plan;
    akis_id id;

    akis_doc *list;
    akis_item *items;
    size_t count;
    aw_map by_id;

    size_t held_bytes;
    size_t succeeded, failed; /* The second leaves out those that a boundary has excused. */
    bool timed_out;
} akis_batch;

/* About what it takes to go over every item, for akis_step_aside. */
static inline size_t akis_batch_weight(const akis_batch *batch)
{
    return akis_doc_size(batch->list) + batch->held_bytes + batch->count * sizeof(akis_item);
}

/* batch_items.c. Finds the items, and if the batch `resumes`, how far each had got.
 * AKIS_SCRIPT_FAILED if there is no list to be had. Close it after a failure too. All suspend. */
int akis_batch_open(akis_batch *batch, bool resumes, aw_error *err);
void akis_batch_close(akis_batch *batch);

/* The item's string `id`, else its string `key`, or null. */
akis_value *akis_item_name(const akis_item *item);

/* batch_journal.c. These two make the list, or the item's attempt, part of the next commit. The
 * list is kept because the data that it came from may change while the batch runs. All may suspend.
 */
void akis_journal_list(const akis_batch *batch);
void akis_journal_item(const akis_item *item);

/* Closes the object in `draft`, and moves it to the end of `journal`. */
void akis_end_journal_entry(aw_buf *journal, akis_draft *draft);

/* Every entry, as an array; null if the scene has no journal. Release it after a failure too. */
int akis_read_journal(const akis_scene *scene, akis_doc **journal, aw_error *err);

/* The same for those that have been committed, followed by `rest`. */
int akis_read_stored_journal(akis_run *run, aw_str rest, akis_doc **journal, aw_error *err);

/* For an instance that has faulted, and has no task running. Leaves only what a retry needs: a
 * request may hold the caller's headers, and secrets. */
void akis_shelve_journal(akis_run *run);

/* batch_result.c. The item as its handlers see it. */
akis_doc *akis_describe_item(const akis_item *item);

/* The task's response, after the join or for a batch that could not begin. */
akis_doc *akis_batch_response(const akis_batch *batch);
akis_doc *akis_batch_refusal(const aw_error *cause);
