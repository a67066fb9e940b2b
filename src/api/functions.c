#include "api/routes.h"

const akis_route_entry akis_function_routes[] = {{0}}; /* PLACEHOLDER */
