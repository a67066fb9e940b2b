/* What access.c offers authorize.c. The rest is in routes.h. */
#pragma once

#include "api/exchange.h"

/* Whether callers may claim to be anyone, as on loopback with neither tokens nor a gateway. */
bool akis_trusts_callers(const akis_api *api);

/* `roles` is as in the header. Call it before akis_origin_of. */
void akis_add_roles(akis_exchange *x, const char *roles);
