#include "api/routes.h"

const akis_route_entry akis_settle_routes[] = {{0}}; /* PLACEHOLDER */
