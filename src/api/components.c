#include "api/routes.h"

const akis_route_entry akis_component_routes[] = {{0}}; /* PLACEHOLDER */
