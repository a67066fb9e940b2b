#include "api/routes.h"

const akis_route_entry akis_extension_routes[] = {{0}}; /* PLACEHOLDER */

int akis_run_extensions(akis_exchange *x, const akis_instance *instance, akis_read_scope scope,
                        akis_doc **results, aw_error *err)
{
    (void)x, (void)instance, (void)scope, (void)err;
    *results = NULL;
    return AW_OK; /* PLACEHOLDER */
}
