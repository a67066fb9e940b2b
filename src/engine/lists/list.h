/* Finds instances by what they hold. All of these suspend. */
#pragma once

#include "engine/engine.h"
#include "engine/lists/question.h"

/* Has the store index the fields that the newest version's master schema marks, and no others. That
 * goes on in the background. The first does so for every workflow that has had an instance, and
 * the second for those of them that a publication may have changed. */
void akis_engine_index(akis_engine *engine);
void akis_index_after(akis_engine *engine, const akis_component *published);
void akis_index_workflow(akis_engine *engine, const char *domain, const char *flow);

/* Who asks for a list. They are given only what they may read. */
typedef struct akis_asker {
    akis_doc *origin;
    const bool *gone; /* Set when nobody waits for the answer any more. May be null. */

    /* Is given each instance of the answer in turn, with its family. */
    int (*show)(void *arg, const akis_instance *instance, aw_error *err);
    void *arg;
} akis_asker;

typedef struct akis_page {
    size_t skip, size;
    bool has_more; /* Is set by the answer. */
} akis_page;

/* Instances go to `asker->show`; groups are written into `groups`, an open array. What the
 * workflow has against the question is added to its reasons. */
int akis_engine_list(akis_engine *engine, const akis_address *address, akis_question *question,
                     const akis_asker *asker, akis_page *page, aw_buf *groups, aw_error *err);

/* Shows, newest first and without their data, the domain's instances that wait for this person. */
int akis_engine_human_tasks(akis_engine *engine, const char *domain, const akis_asker *asker,
                            bool *truncated, aw_error *err);

/* The oldest unfinished instance of the workflow that `filter` matches, or with `last` the newest.
 * AW_NOT_FOUND if there is none. The filter is an object, or its text. */
int akis_engine_select(akis_engine *engine, const akis_workflow *workflow, akis_value *filter,
                       bool last, akis_id *id, aw_error *err);
