#include "api/routes.h"

const akis_route_entry akis_view_routes[] = {{0}}; /* PLACEHOLDER */
