/* The custom functions of a workflow, and of a domain. */
#include "api/offers.h"
#include "api/shapes.h"
#include "base/text.h"
#include "json/write.h"

const char *akis_function_path(akis_exchange *x, const akis_instance *instance,
                               const akis_workflow *function)
{
    return instance ? aw_arena_printf(&x->arena, "%s/functions/%s", akis_path_of(x, instance),
                                      function->key)
                    : aw_arena_printf(&x->arena, "/api/v1/%s/functions/%s", function->domain,
                                      function->key);
}

/* Those of `functions` that the caller may use. Frees the list. */
static void send_catalog(akis_exchange *x, const akis_instance *instance, akis_workflows functions)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_begin_array(&out, "functions");
    for (size_t i = 0; i < functions.count; i++) {
        const akis_workflow *at = functions.items[i];
        bool on_domain = at->function->scope == AKIS_DOMAIN_SCOPE;
        if ((!instance && !on_domain) ||
            !akis_admits(at->function->roles, instance, akis_origin_of(x)))
            continue;
        akis_begin_object(&out, nullptr);
        akis_put_string(&out, "name", at->key);
        akis_put_string(&out, "version", at->version);
        akis_put_str(&out, "scope", akis_word_at(AKIS_FUNCTION_SCOPES, at->function->scope));
        akis_put_value(&out, "labels", at->function->labels);
        akis_put_link(&out, nullptr, akis_function_path(x, on_domain ? nullptr : instance, at),
                      "/info");
        akis_end_object(&out);
    }
    akis_end_array(&out);
    akis_end_object(&out);
    free(functions.items);
    akis_send_json(x, 200, &out);
}

static int send_listed(akis_exchange *x, const akis_instance *instance, aw_error *err)
{
    akis_references listed = instance->workflow->functions;
    akis_workflows functions = {};
    for (size_t i = 0; i < listed.count; i++) {
        const akis_workflow *found;
        if (akis_catalog_resolve_any(akis_catalog_of(x), AKIS_FUNCTIONS, &listed.items[i], &found,
                                     err) == AW_OK)
            *AW_PUSH(functions.items, functions.count) = found;
    }
    send_catalog(x, instance, functions);
    return AW_OK;
}

int akis_route_catalog(akis_exchange *x, aw_error *err)
{
    return akis_with_instance(x, AKIS_WITHOUT_DATA, send_listed, err);
}

int akis_route_domain_catalog(akis_exchange *x, aw_error *err)
{
    int rc = akis_catalog_hosts(akis_catalog_of(x), x->address.domain, err);
    if (rc != AW_OK)
        return rc;
    akis_workflows functions = {};
    akis_catalog_served(akis_catalog_of(x), AKIS_FUNCTIONS, x->address.domain, &functions);
    send_catalog(x, nullptr, functions);
    return AW_OK;
}
