#include "api/routes.h"

const akis_route_entry akis_access_routes[] = {{0}}; /* PLACEHOLDER */
