#include "api/routes.h"

const akis_route_entry akis_schema_routes[] = {{0}}; /* PLACEHOLDER */

void akis_send_failures(akis_exchange *x, const aw_error *err)
{
    (void)err;
    akis_send(x, 400, (aw_str){0}); /* PLACEHOLDER */
}
