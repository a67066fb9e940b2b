#include "api/routes.h"

const akis_route_entry akis_list_routes[] = {{0}}; /* PLACEHOLDER */
