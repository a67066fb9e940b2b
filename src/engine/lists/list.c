#include "engine/lists/list.h"

#include "engine/lists/list_groups.h"
#include "engine/lists/search.h"
#include "engine/permit.h"

static void set_order(akis_search *search, const akis_question *q)
{
    search->fields = q->order;
    search->order_count = q->order_count;
    search->oldest_first = q->order_count && !q->order->descending;

    /* That is how ties are broken anyway, and the order that the indexes have. */
    if (q->order_count == 1 && q->order->field.column == AKIS_COLUMN_CREATED)
        search->order_count = 0;
    search->field_count = search->order_count;
}

static int list_instances(const akis_seeker *seeker, akis_search search, akis_question *q,
                          akis_page *page, aw_error *err)
{
    set_order(&search, q);
    search.skip = page->skip;
    search.limit = page->size + 1;
    akis_hits hits = {};
    int rc = akis_seek(seeker, search, &q->arena, &hits, err);
    page->has_more = hits.count > page->size;
    for (size_t i = 0; rc == AW_OK && i < hits.count - page->has_more; i++)
        rc = akis_show_hit(seeker, &search, &hits.items[i], AKIS_WITH_DATA, err);
    return rc;
}

static int list_groups(akis_seeker seeker, akis_search search, akis_question *q, akis_page *page,
                       aw_buf *out, aw_error *err)
{
    akis_groups groups = {.question = q};
    seeker.groups = &groups;
    search.fields = q->grouping->fields;
    search.field_count = q->grouping->field_count;
    int rc = akis_seek(&seeker, search, &q->arena, &(akis_hits){}, err);
    if (rc == AW_OK)
        page->has_more = akis_put_groups(out, &groups, page->skip, page->size);
    akis_groups_free(&groups);
    return rc;
}

int akis_engine_list(akis_engine *engine, const akis_address *address, akis_question *q,
                     const akis_asker *asker, akis_page *page, aw_buf *groups, aw_error *err)
{
    akis_catalog *catalog = engine->env.catalog;
    int rc = akis_catalog_knows(catalog, address->domain, address->flow, err);
    if (rc != AW_OK)
        return rc;
    /* Instances outlive their definition's file. Their own revisions still guard them. */
    const akis_workflow *newest;
    if (!q->status && q->uses &&
        akis_catalog_resolve(catalog, address->domain, address->flow, nullptr, &newest, nullptr) ==
            AW_OK)
        akis_check_uses(q, newest, asker->origin);
    rc = akis_question_verdict(q, err);
    if (rc != AW_OK)
        return rc;

    akis_seeker seeker = {engine, asker, akis_may_read, .uses = q->uses};
    akis_search search = {address->domain, address->flow, .filter = &q->filter};
    return q->grouping ? list_groups(seeker, search, q, page, groups, err)
                       : list_instances(&seeker, search, q, page, err);
}

int akis_engine_select(akis_engine *engine, const akis_workflow *workflow, akis_value *filter,
                       bool last, akis_id *id, aw_error *err)
{
    akis_report reasons = {};
    akis_question q = {.reasons = &reasons};
    akis_doc *json = akis_doc_of_value(filter);
    const char *text = yyjson_get_str(filter) ?: akis_doc_text(json).data;
    akis_question_read(&q, text, nullptr);
    if (!aw_str_trim(aw_str_of(text)).size || q.grouping || q.order_count)
        akis_question_refuse(&q, AKIS_BAD_FILTER, "filter", "a selector is a filter, and no more");
    akis_require_letter(&q.filter, AKIS_COLUMN_STATUS, "AB", &q.arena);

    akis_seeker seeker = {engine, .asker = &(akis_asker){}};
    akis_search search = {workflow->domain, workflow->key, &q.filter, .oldest_first = !last,
                          .limit = 1};
    akis_hits hits = {};
    int rc = akis_question_verdict(&q, err) ?: akis_seek(&seeker, search, &q.arena, &hits, err);
    if (rc == AW_OK && hits.count)
        *id = hits.items->id;
    else if (rc == AW_OK)
        rc = aw_fail(err, AW_NOT_FOUND, "no unfinished instance matches the selector");
    akis_doc_unref(json);
    aw_arena_free(&q.arena);
    akis_report_free(&reasons);
    return rc;
}
