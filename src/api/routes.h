/* What the API's files offer each other. */
#pragma once

#include "api/exchange.h"
#include "base/aside.h"

/* access.c */
int akis_check_access(akis_exchange *x, aw_error *err);
int akis_require_admin(const akis_exchange *x, aw_error *err);

/* Answers the request if it is a browser's preflight from an allowed origin. */
bool akis_answer_preflight(akis_exchange *x);

/* The request as scripts and history see it; see akis_request. */
akis_doc *akis_origin_of(const akis_exchange *x);

/* body.c. `*doc` is NULL for an empty body. */
int akis_read_body(const akis_exchange *x, akis_doc **doc, aw_error *err);

/* Sets the payload, key, stage and tags of `request`; the caller releases the two documents. */
int akis_read_envelope(akis_exchange *x, akis_request *request, aw_error *err);

/* writes.c */
akis_route akis_route_start, akis_route_transition, akis_route_acknowledge;

/* reads.c. The first reads the instance that the exchange names, for `route`. */
typedef int akis_instance_route(akis_exchange *x, const akis_instance *instance, aw_error *err);
int akis_with_instance(akis_exchange *x, akis_extent extent, akis_instance_route *route,
                       aw_error *err);
akis_route akis_route_instance, akis_route_data, akis_route_incidents, akis_route_active_incident;

/* past.c */
akis_route akis_route_transitions, akis_route_tasks;

/* state.c */
akis_route akis_route_state;

/* operations.c */
akis_route akis_route_publish, akis_route_health, akis_route_live, akis_route_version;
