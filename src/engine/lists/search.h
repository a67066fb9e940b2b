/* A search of the store on somebody's behalf: what lists, groups and human tasks share. */
#pragma once

#include "engine/core.h"
#include "engine/lists/list.h"

typedef struct akis_seeker {
    akis_engine *engine;
    const akis_asker *asker;

    /* Which instances the asker is shown. null for all. */
    bool (*passes)(const akis_instance *instance, akis_doc *origin);

    /* Rows are left out if their own revision may hide one of these fields from the asker. */
    const akis_use *uses;

    struct akis_groups *groups; /* Optional. Gets the rows that pass. */
} akis_seeker;

/* Supplies the search's callbacks, and holds it to the time limit. */
int akis_seek(const akis_seeker *seeker, akis_search search, aw_arena *arena, akis_hits *hits,
              aw_error *err);

/* Shows the asker a hit, unless it has changed since, and no longer belongs among them. */
int akis_show_hit(const akis_seeker *seeker, const akis_search *search, const akis_hit *hit,
                  akis_extent extent, aw_error *err);

/* Adds the test that the column has one of these one-letter values. */
void akis_require_letter(akis_condition *filter, akis_column column, const char *letters,
                         aw_arena *arena);

/* list_schema.c. The second refuses what the master schema does not allow. */
bool akis_hides(const akis_workflow *workflow, const akis_use *use, akis_doc *origin);
void akis_check_uses(akis_question *question, const akis_workflow *workflow, akis_doc *origin);
