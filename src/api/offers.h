/* What the routes of views, functions, extensions and components share. */
#pragma once

#include "api/routes.h"
#include "engine/tasks/function.h"
#include "model/offer.h"

static inline akis_catalog *akis_catalog_of(const akis_exchange *x)
{
    return akis_engine_env_of(x->api->engine)->catalog;
}

/* akis_read_body, off the loop if it is large. */
static inline int akis_await_body(akis_exchange *x, akis_doc **body, aw_error *err)
{
    aw_scope *aside = akis_step_aside(x->request->body.size);
    int rc = akis_read_body(x, body, err);
    akis_step_back(aside);
    return rc;
}

/* views.c. A family's children are read without their data, which a script may need. If the
 * scene's instance lacks it, this puts one in its place that the caller releases as `*whole`. */
int akis_complete_scene(akis_scene *scene, akis_instance **whole, aw_error *err);

void akis_send_view(akis_exchange *x, const akis_view *view);

/* function_list.c. Where the function is called: on the instance, or for null on its domain. */
const char *akis_function_path(akis_exchange *x, const akis_instance *instance,
                               const akis_workflow *function);
akis_route akis_route_catalog, akis_route_domain_catalog;

/* correlation.c */
akis_route akis_route_correlation;
