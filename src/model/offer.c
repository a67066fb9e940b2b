#include "model/offer.h"

#include "base/error.h"
#include "model/listing.h"

akis_views akis_state_views(const akis_state *state)
{
    bool lends = state->type == AKIS_WIZARD && state->transitions.count &&
                 state->transitions.items[0].views.count;
    return lends ? state->transitions.items[0].views : state->views;
}

int akis_find_function(akis_catalog *catalog, const akis_workflow *workflow, akis_reference wanted,
                       const akis_workflow **function, aw_error *err)
{
    const akis_reference *listed =
        workflow ? akis_reference_to(workflow->functions, aw_str_of(wanted.key)) : nullptr;
    const akis_workflow *found;
    int rc = akis_catalog_resolve_any(catalog, AKIS_FUNCTIONS, listed ?: &wanted, &found, err);
    if (rc != AW_OK)
        return rc;
    akis_function_scope scope = found->function->scope;
    if (!workflow && scope != AKIS_DOMAIN_SCOPE)
        return aw_fail(err, AKIS_WRONG_SCOPE, "the function \"%s\" must be called on an instance",
                       found->key);
    if (workflow && scope == AKIS_FLOW_SCOPE && !listed)
        return aw_fail(err, AKIS_UNKNOWN_FUNCTION,
                       "the workflow \"%s\" does not list the function \"%s\"", workflow->key,
                       found->key);
    *function = found;
    return AW_OK;
}

bool akis_may_extend(const akis_catalog *catalog, const akis_workflow *workflow)
{
    return workflow->extensions.count ||
           akis_first_family(catalog, AKIS_EXTENSIONS, workflow->domain);
}

static bool is_named(aw_str names, const char *key)
{
    for (aw_str name; aw_str_next(&names, ',', &name);) {
        if (aw_str_is(aw_str_trim(name), key))
            return true;
    }
    return false;
}

/* For one that a workflow lists: naming any leaves the others out. */
static bool is_wanted(const akis_extension_wish *wish, const char *key)
{
    return wish->names.size ? is_named(wish->names, key) : !wish->only_named;
}

static bool applies(const akis_workflow *extension, const akis_extension_wish *wish)
{
    const akis_function *f = extension->function;
    if (!(f->reads & wish->read))
        return false;
    if (f->on_request)
        return is_named(wish->names, extension->key);
    return is_wanted(wish, extension->key) || (f->is_global && !wish->only_named);
}

/* A global one that is refused is not served, and whoever names it is told why. */
static int check_named(akis_catalog *catalog, const akis_workflow *workflow, aw_str names,
                       aw_error *err)
{
    akis_components all = {};
    akis_catalog_list(catalog, AKIS_EXTENSIONS, workflow->domain, nullptr, &all);
    int rc = AW_OK;
    for (size_t i = 0; rc == AW_OK && i < all.count; i++) {
        akis_reference to = {workflow->domain, .key = all.items[i]->key};
        if (is_named(names, to.key) && !akis_reference_to(workflow->extensions, aw_str_of(to.key)))
            rc = akis_catalog_resolve_any(catalog, AKIS_EXTENSIONS, &to, &(const akis_workflow *){},
                                          err);
    }
    free(all.items);
    return rc;
}

int akis_choose_extensions(akis_catalog *catalog, const akis_workflow *workflow,
                           const akis_extension_wish *wish, akis_workflows *chosen, aw_error *err)
{
    akis_workflows served = {};
    akis_catalog_served(catalog, AKIS_EXTENSIONS, workflow->domain, &served);
    for (size_t i = 0; i < served.count; i++) {
        const akis_workflow *extension = served.items[i];
        if (extension->function->is_global && applies(extension, wish) &&
            !akis_reference_to(workflow->extensions, aw_str_of(extension->key)))
            *AW_PUSH(chosen->items, chosen->count) = extension;
    }
    free(served.items);

    for (size_t i = 0; i < workflow->extensions.count; i++) {
        const akis_reference *listed = &workflow->extensions.items[i];
        const akis_workflow *extension;
        int rc = akis_catalog_resolve_any(catalog, AKIS_EXTENSIONS, listed, &extension, err);
        if (rc != AW_OK && is_wanted(wish, listed->key))
            return rc;
        if (rc == AW_OK && applies(extension, wish))
            *AW_PUSH(chosen->items, chosen->count) = extension;
    }
    return wish->names.size ? check_named(catalog, workflow, wish->names, err) : AW_OK;
}
