/* Dapr's sidecar, through its HTTP API. It is a connection that has no name to be asked for. */
#pragma once

#include "tasks/connection.h"

/* Fills in a zeroed connection. `token` may be null, and is hidden from now on. Nothing is sent
 * yet, since a sidecar often starts after its application. Gives AW_INVALID. */
int akis_dapr_connect(akis_connection *sidecar, const char *url, const char *token,
                      aw_client *sibling, aw_error *err);

/* These give AW_INVALID for text that could not keep its place in a URL, and call it `what`. The
 * first is for an app id and for the name of a component. */
int akis_dapr_check_name(const char *what, aw_str name, aw_error *err);
int akis_dapr_check_topic(const char *what, aw_str topic, aw_error *err);

/* The cause that the body of a sidecar's refusal gives, in `arena`. null if it is none of Dapr's.
 */
const char *akis_dapr_cause(const aw_response *answer, aw_arena *arena);

/* Publishes JSON, which Dapr wraps in a CloudEvent. The names must have passed their checks.
 * Suspends, and is cancellable. Fails as aw_fetch does, or with AW_REFUSED. */
int akis_dapr_publish(akis_connection *sidecar, const char *pubsub, const char *topic, aw_str json,
                      int64_t timeout_ms, aw_error *err);
