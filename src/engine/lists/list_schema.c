/* What a master schema means for lists: which fields may be asked about, and which are indexed. */
#include "engine/lists/search.h"
#include "engine/permit.h"
#include "model/marks.h"

#define OPERATORS "x-filterOperators"

bool akis_hides(const akis_workflow *workflow, const akis_use *use, akis_doc *origin)
{
    aw_arena arena = {};
    const char **names = nullptr;
    size_t count = 0;
    aw_str rest = use->field.path, name;
    while (aw_str_next(&rest, AKIS_PATH_SEPARATOR, &name))
        *AW_PUSH(names, count) = aw_arena_dup(&arena, name);
    bool hides = akis_may_be_hidden(workflow, names, count, origin);
    free(names);
    aw_arena_free(&arena);
    return hides;
}

/* What the schemas of one field say about one use of it. */
typedef struct {
    const akis_use *use;
    bool allowed, sortable, typed, comparable;
} finding;

static void weigh(void *arg, aw_str, akis_value *schema)
{
    finding *f = arg;
    const char *type = f->use->compares;
    f->allowed |= f->use->listed_as && akis_mark_has(schema, OPERATORS, f->use->listed_as);
    f->sortable |= akis_get_bool(schema, "x-sortable");
    f->typed |= akis_get(schema, "type") != nullptr;
    f->comparable |=
        type && (akis_mark_has(schema, "type", type) ||
                 (!strcmp(type, "number") && akis_mark_has(schema, "type", "integer")));
}

static void check_marks(akis_question *q, akis_value *master, const akis_use *use)
{
    finding f = {.use = use};
    akis_visit_marks(master, AKIS_PATH_SEPARATOR, use->field.path, weigh, &f);
    if (use->listed_as && !f.allowed)
        akis_question_refuse(q, AKIS_FIELD_REFUSED, use->where,
                             "the field's " OPERATORS " in the master schema do not list %s",
                             use->listed_as);
    else if (use->sorts && !f.sortable)
        akis_question_refuse(q, AKIS_FIELD_REFUSED, use->where,
                             "the master schema does not mark the field as x-sortable");
    else if (use->compares && f.typed && !f.comparable)
        akis_question_refuse(q, AKIS_FIELD_REFUSED, use->where,
                             "by the master schema the field is no %s, as this range needs",
                             use->compares);
}

void akis_check_uses(akis_question *q, const akis_workflow *workflow, akis_doc *origin)
{
    /* The marks are for clients. A definition's own task may ask what it likes. */
    bool is_bound = workflow->master && !akis_get_bool(akis_doc_root(origin), "internal");
    for (const akis_use *use = q->uses; use; use = use->next) {
        if (akis_hides(workflow, use, origin))
            akis_question_refuse(q, AKIS_FIELD_REFUSED, use->where,
                                 "the field is hidden from the caller");
        else if (is_bound)
            check_marks(q, workflow->master->source, use);
    }
}

typedef struct {
    aw_str *items;
    size_t count;
    aw_arena arena;
} paths;

static void note_if_indexed(void *arg, aw_str path, akis_value *schema)
{
    static const char *const seeking[] = {"eq",  "in", "isNull", "gt",
                                          "gte", "lt", "lte",    "between"};
    paths *found = arg;
    bool helps = akis_get_bool(schema, "x-sortable");
    for (size_t i = 0; i < AW_COUNT(seeking); i++)
        helps |= akis_mark_has(schema, OPERATORS, seeking[i]);
    if (helps && !yyjson_is_false(akis_get(schema, "x-indexed")))
        *AW_PUSH(found->items, found->count) =
            (aw_str){aw_arena_dup(&found->arena, path), path.size};
}

void akis_index_workflow(akis_engine *engine, const char *domain, const char *flow)
{
    /* A definition that is missing or refused may be back soon, so its indexes stay. */
    const akis_workflow *workflow;
    if (akis_catalog_resolve(engine->env.catalog, domain, flow, nullptr, &workflow, nullptr) !=
        AW_OK)
        return;
    paths found = {};
    if (workflow->master)
        akis_visit_marks(workflow->master->source, AKIS_PATH_SEPARATOR, (aw_str){}, note_if_indexed,
                         &found);
    engine->env.store->index(engine->env.store, domain, flow, found.items, found.count);
    free(found.items);
    aw_arena_free(&found.arena);
}

typedef struct {
    const akis_component *published;
    akis_address *items;
    size_t count;
    aw_arena arena;
} names;

static void note_if_changed(void *arg, const char *domain, const char *flow)
{
    names *found = arg;
    const akis_component *published = found->published;
    if (published && published->kind == AKIS_FLOWS &&
        (strcmp(published->key, flow) != 0 || strcmp(published->domain, domain) != 0))
        return;
    *AW_PUSH(found->items, found->count) =
        (akis_address){.domain = aw_arena_dup(&found->arena, aw_str_of(domain)),
                       .flow = aw_arena_dup(&found->arena, aw_str_of(flow))};
}

void akis_index_after(akis_engine *engine, const akis_component *published)
{
    names found = {.published = published};
    engine->env.store->workflows(engine->env.store, note_if_changed, &found, nullptr);
    for (size_t i = 0; i < found.count; i++) {
        akis_index_workflow(engine, found.items[i].domain, found.items[i].flow);
        if (aw_running_ns() > AKIS_SLICE_NS)
            aw_yield();
    }
    free(found.items);
    aw_arena_free(&found.arena);
}

void akis_engine_index(akis_engine *engine)
{
    akis_index_after(engine, nullptr);
}
