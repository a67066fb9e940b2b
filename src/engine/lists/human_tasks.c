/* The instances that wait for a person, across a domain's workflows. */
#include "engine/lists/search.h"
#include "engine/permit.h"

enum { MOST_OF_ONE_WORKFLOW = 200, MOST_IN_ALL = 500 };

typedef struct {
    akis_hit hit;
    const akis_definition *workflow;
} candidate;

/* A task that no queryRoles speak of is nobody's. */
static bool is_meant_for(const akis_instance *instance, akis_doc *origin)
{
    akis_verdict verdict = AKIS_UNDECIDED;
    for (; instance; instance = instance->child)
        verdict = akis_reading_verdict(instance, origin, verdict);
    return verdict == AKIS_ADMITTED;
}

static akis_condition waiting_for_people(aw_arena *arena)
{
    akis_condition filter = {.test = AKIS_ALL};
    akis_require_letter(&filter, AKIS_COLUMN_TYPE, "RP", arena);
    akis_require_letter(&filter, AKIS_COLUMN_STATUS, "AB", arena);
    akis_require_letter(&filter, AKIS_COLUMN_EFFECTIVE_STATUS, "A", arena);
    akis_condition_add_test(&filter, AKIS_AMONG,
                            (akis_list_field){.column = AKIS_COLUMN_EFFECTIVE_SUBTYPE},
                            AW_PARAMS(aw_int(AKIS_SUBTYPE_HUMAN)), arena);
    return filter;
}

static akis_search search_of(const akis_definition *workflow, const akis_condition *filter)
{
    return (akis_search){workflow->domain, workflow->flow, filter,
                         .limit = MOST_OF_ONE_WORKFLOW + 1};
}

static int newest_first(const void *first, const void *second)
{
    return akis_compare_ages(&((const candidate *)second)->hit, &((const candidate *)first)->hit);
}

/* One revision of each workflow that may have a task. One that is not loaded may be anything. */
static int find_workflows(akis_engine *engine, const char *domain, aw_arena *arena,
                          akis_definition **found, size_t *count, aw_error *err)
{
    size_t stored = 0;
    int rc = engine->env.store->revisions(engine->env.store, domain, arena, found, &stored, err);
    *count = 0;
    for (size_t i = 0; i < stored; i++) {
        akis_definition each = (*found)[i];
        const akis_workflow *known = akis_catalog_revision(engine->env.catalog, &each.revision);
        bool is_new = !*count || strcmp((*found)[*count - 1].flow, each.flow) != 0;
        if (is_new && (!known || known->may_wait_for_people))
            (*found)[(*count)++] = each;
    }
    return rc;
}

int akis_engine_human_tasks(akis_engine *engine, const char *domain, const akis_asker *asker,
                            bool *truncated, aw_error *err)
{
    if (akis_catalog_knows(engine->env.catalog, domain, "", err) == AKIS_UNKNOWN_DOMAIN)
        return AKIS_UNKNOWN_DOMAIN;
    aw_arena arena = {};
    akis_seeker seeker = {engine, asker, .passes = is_meant_for};
    akis_condition filter = waiting_for_people(&arena);
    akis_definition *workflows;
    candidate *found = nullptr;
    size_t workflow_count, count = 0;
    int rc = find_workflows(engine, domain, &arena, &workflows, &workflow_count, err);
    for (size_t w = 0; rc == AW_OK && w < workflow_count; w++) {
        akis_hits hits = {};
        rc = akis_seek(&seeker, search_of(&workflows[w], &filter), &arena, &hits, err);
        *truncated |= hits.count > MOST_OF_ONE_WORKFLOW;
        for (size_t i = 0; i < hits.count && i < MOST_OF_ONE_WORKFLOW; i++)
            *AW_PUSH(found, count) = (candidate){hits.items[i], &workflows[w]};
    }

    if (found)
        qsort(found, count, sizeof *found, newest_first);
    *truncated |= count > MOST_IN_ALL;
    for (size_t i = 0; rc == AW_OK && i < count && i < MOST_IN_ALL; i++) {
        akis_search search = search_of(found[i].workflow, &filter);
        rc = akis_show_hit(&seeker, &search, &found[i].hit, AKIS_WITHOUT_DATA, err);
    }
    free(found);
    aw_arena_free(&arena);
    return rc;
}
