#include "api/routes.h"

const akis_route_entry akis_event_routes[] = {{0}}; /* PLACEHOLDER */
