/* What writes.c offers settle.c. The rest is in routes.h. */
#pragma once

#include "api/exchange.h"

/* Has a faulted instance go on, and answers when it rests. Takes over `payload`; without one, the
 * request's body is read as a transition's is. */
int akis_submit_mending(akis_exchange *x, akis_submit_fn *mend, akis_doc *payload, aw_error *err);
