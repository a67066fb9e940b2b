/* The definitions that the server holds, for those who may publish them. */
#include "api/offers.h"
#include "api/paging.h"
#include "base/text.h"
#include "json/write.h"

/* In the order of akis_component_kind. */
#define TYPES "workflows tasks schemas views mappings functions extensions"
#define COMPONENTS_PATH AKIS_DOMAIN_PATH "/components"

/* `*kind` is -1 if the route names none. */
static int admit(akis_exchange *x, int *kind, aw_error *err)
{
    const char *type = akis_route_value(x, "type");
    *kind = type ? akis_word_index(TYPES, aw_str_of(type)) : -1;
    int rc = akis_require_admin(x, err)
                 ?: akis_catalog_hosts(akis_catalog_of(x), x->address.domain, err);
    if (rc == AW_OK && type && *kind < 0)
        rc = aw_fail(err, AKIS_BAD_REQUEST, "\"%s\" is not one of: " TYPES, type);
    return rc;
}

static int find(akis_exchange *x, int kind, const akis_component **component, aw_error *err)
{
    akis_reference to = {x->address.domain, akis_route_value(x, "key"),
                         akis_route_value(x, "version")};
    return akis_catalog_find(akis_catalog_of(x), (akis_component_kind)kind, &to, component, err);
}

static void put_summary(aw_buf *out, akis_exchange *x, const akis_component *component)
{
    aw_str type = akis_word_at(TYPES, component->kind);
    akis_begin_object(out, nullptr);
    akis_put_string(out, "key", component->key);
    akis_put_string(out, "domain", component->domain);
    akis_put_str(out, "flow", akis_word_at(AKIS_COMPONENT_KINDS, component->kind));
    akis_put_string(out, "version", component->version);
    akis_put_redacted(out, "tags", akis_get_loosely(akis_doc_root(component->doc), "tags"));
    akis_put_string(out, "href",
                    aw_arena_printf(&x->arena, "/api/v1/%s/components/%.*s/%s/%s",
                                    component->domain, AW_STR_ARG(type), component->key,
                                    component->version));
    akis_end_object(out);
}

static int compare_components(const void *a, const void *b)
{
    const akis_component *x = *(const akis_component *const *)a,
                         *y = *(const akis_component *const *)b;
    return (int)x->kind - (int)y->kind ?: strcmp(x->key, y->key);
}

static akis_components gather(akis_exchange *x, int only, const char *key)
{
    akis_components found = {};
    for (int kind = AKIS_FLOWS; kind <= AKIS_EXTENSIONS; kind++) {
        if (only < 0 || kind == only)
            akis_catalog_list(akis_catalog_of(x), (akis_component_kind)kind, x->address.domain, key,
                              &found);
    }
    if (found.count && !key) {
        aw_scope *aside = akis_step_aside(found.count * sizeof(akis_component));
        qsort(found.items, found.count, sizeof(akis_component *), compare_components);
        akis_step_back(aside);
    }
    return found;
}

static int route_list(akis_exchange *x, aw_error *err)
{
    const char *key = akis_route_value(x, "key");
    int kind;
    akis_paging page;
    int rc = admit(x, &kind, err) ?: akis_read_paging(x, &page, err)
                 ?: key ? find(x, kind, &(const akis_component *){}, err) : AW_OK;
    if (rc != AW_OK)
        return rc;

    akis_components found = gather(x, kind, key);
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_begin_array(&out, "items");
    for (size_t i = 0; i < akis_page_count(page, found.count); i++)
        put_summary(&out, x, found.items[page.skip + i]);
    akis_end_array(&out);
    akis_put_paging(&out, page, found.count);
    akis_end_object(&out);
    free(found.items);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

static int route_definition(akis_exchange *x, aw_error *err)
{
    int kind;
    const akis_component *component;
    int rc = admit(x, &kind, err) ?: find(x, kind, &component, err);
    if (rc != AW_OK)
        return rc;
    aw_buf out = {};
    aw_scope *aside = akis_step_aside(akis_doc_size(component->doc));
    akis_put_redacted(&out, nullptr, akis_doc_root(component->doc));
    akis_step_back(aside);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

const akis_route_entry akis_component_routes[] = {
    {"GET", COMPONENTS_PATH, route_list, false},
    {"GET", COMPONENTS_PATH "/{type}", route_list, false},
    {"GET", COMPONENTS_PATH "/{type}/{key}/versions", route_list, false},
    {"GET", COMPONENTS_PATH "/{type}/{key}", route_definition, false},
    {"GET", COMPONENTS_PATH "/{type}/{key}/{version}", route_definition, false},
    {},
};
