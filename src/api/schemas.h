#pragma once

#include "api/exchange.h"

/* Answers with {key, type, schema, labels, eTag}, or with 304. May suspend. */
void akis_send_shape(akis_exchange *x, const akis_shape *shape);
