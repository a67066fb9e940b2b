/* Dapr's sidecar, through its HTTP API. It is a connection that has no name to be asked for. */
#pragma once

#include "tasks/connection.h"

/* Marks a service task's call. Dapr names no caller when an app invokes itself, so without this the
 * call would pass for the sidecar's own. */
#define AKIS_INVOCATION_HEADER "akis-invocation"

/* Fills in a zeroed connection. `token` may be null, and is hidden from now on. Nothing is sent
 * yet, since a sidecar often starts after its application. Gives AW_INVALID. */
int akis_dapr_connect(akis_connection *sidecar, const char *url, const char *token,
                      aw_client *sibling, aw_error *err);

static inline akis_connection *akis_sidecar_of(const akis_connections *connections)
{
    return connections ? connections->sidecar : nullptr;
}

/* The way to what Dapr calls `name`: the sidecar, or without one the connection of that name.
 * AW_INVALID says what to set. */
int akis_dapr_find(const akis_connections *connections, const char *name, akis_connection **found,
                   aw_error *err);

/* These give AW_INVALID for text that could not keep its place in a URL, and call it `what`. The
 * first is for an app id and for the name of a component. The text ends in a NUL. */
int akis_dapr_check_name(const char *what, aw_str name, aw_error *err);
int akis_dapr_check_topic(const char *what, aw_str topic, aw_error *err);

/* The names must have passed their checks. */
void akis_dapr_add_binding_url(aw_buf *out, const akis_connection *sidecar, const char *binding);
void akis_dapr_add_topic_url(aw_buf *out, const akis_connection *sidecar, const char *pubsub,
                             const char *topic);

/* Metadata is absent, or an object of scalars. Dapr takes only strings, so the second writes its
 * members as those, but for nulls and the words of `left_out`. */
int akis_dapr_check_metadata(akis_value *metadata, aw_error *err);
void akis_dapr_put_metadata(aw_buf *out, akis_value *metadata, const char *left_out);

/* What is asked of an output binding. */
typedef struct akis_dapr_operation {
    const char *name;
    akis_value *data, *metadata;
    const char *left_out; /* Optional: of the metadata. */

    /* Dapr gives a binding no headers, so these join the metadata, unless that has them. */
    akis_id key;
    const char *content_type; /* Optional. */
} akis_dapr_operation;

void akis_dapr_put_operation(aw_buf *out, const akis_dapr_operation *operation);

/* The cause that the body of a sidecar's refusal gives, in `arena`. null if it is none of Dapr's.
 */
const char *akis_dapr_cause(const aw_response *answer, aw_arena *arena);

/* akis_ticket_fetch where only success matters. A status other than 2xx is AW_REFUSED, a redirect
 * too. One with a Retry-After sets `*retry_after_ms`, which may be null. */
int akis_dapr_post(akis_ticket *ticket, aw_fetch_request request, int64_t *retry_after_ms,
                   aw_error *err);

/* Publishes JSON, which Dapr wraps in a CloudEvent. The names must have passed their checks.
 * Suspends, and is cancellable. Fails as aw_fetch does, or with AW_REFUSED. */
int akis_dapr_publish(akis_connection *sidecar, const char *pubsub, const char *topic, aw_str json,
                      int64_t timeout_ms, aw_error *err);
