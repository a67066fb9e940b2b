#include "api/routes.h"

const akis_route_entry akis_schedule_routes[] = {{0}}; /* PLACEHOLDER */
