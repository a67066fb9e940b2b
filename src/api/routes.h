/* What the API's files offer each other. */
#pragma once

#include "api/exchange.h"
#include "base/aside.h"
#include "engine/permit.h"

extern const akis_route_entry akis_write_routes[], akis_state_routes[], akis_read_routes[],
    akis_past_routes[], akis_list_routes[], akis_event_routes[], akis_schema_routes[],
    akis_view_routes[], akis_access_routes[], akis_component_routes[], akis_operation_routes[],
    akis_extension_routes[], akis_schedule_routes[], akis_settle_routes[], akis_function_routes[],
    akis_sidecar_routes[];

/* access.c. Those that authenticate may suspend. */
int akis_check_access(akis_exchange *x, aw_error *err);
int akis_authenticate(akis_exchange *x, aw_error *err);
int akis_authenticate_signed(akis_exchange *x, akis_route *verify, aw_error *err);
int akis_require_admin(const akis_exchange *x, aw_error *err);

/* The first refuses all but the sidecar. The second is for a route that others may call too. Both
 * set `is_delivery` for the sidecar, and give it its identity. */
int akis_require_sidecar(akis_exchange *x, aw_error *err);
void akis_recognize_sidecar(akis_exchange *x);

/* Answers the request if it is a browser's preflight from an allowed origin. */
bool akis_answer_preflight(akis_exchange *x);

/* The request as scripts and history see it; see akis_request. It belongs to the exchange. */
akis_doc *akis_origin_of(akis_exchange *x);

/* body.c. `*doc` is null for an empty body. */
int akis_read_body(const akis_exchange *x, akis_doc **doc, aw_error *err);

/* Sets the payload, key, stage and tags of `request`; the caller releases the two documents. */
int akis_read_envelope(akis_exchange *x, akis_request *request, aw_error *err);

/* writes.c. Sets the request's idempotency key and fingerprint, once its other members are set. */
int akis_read_idempotency(akis_exchange *x, akis_request *request, aw_error *err);

/* `*sync` stays as it is if the parameter is absent. */
int akis_read_sync(const akis_exchange *x, bool *sync, aw_error *err);

/* output.c. Answers with what a script returned: { data, statusCode, headers }. */
int akis_send_output(akis_exchange *x, akis_doc *result, aw_error *err);

/* reads.c. Reads the instance that the exchange names, with its family, and gives it to `route` if
 * the caller may read it. */
typedef int akis_instance_route(akis_exchange *x, const akis_instance *instance, aw_error *err);
int akis_with_instance(akis_exchange *x, akis_extent extent, akis_instance_route *route,
                       aw_error *err);

/* AKIS_FORBIDDEN unless the caller may read the instance. */
int akis_require_reader(akis_exchange *x, const akis_instance *instance, aw_error *err);

/* Answers 200 with `out` if `rc` is AW_OK, and otherwise frees it. Returns `rc`. */
int akis_send_unless_failed(akis_exchange *x, aw_buf *out, int rc);

/* Writes an instance as an item of a list. May suspend. */
int akis_put_list_item(aw_buf *out, akis_exchange *x, const akis_instance *instance, aw_error *err);

/* events.c and functions.c. The routes that a `verify` script may guard, each with what runs that
 * before the caller is known: it fails if a script refuses, and sets `verified` if one admits. */
akis_route akis_route_event, akis_verify_sender;
akis_route akis_route_call, akis_verify_caller;

/* sidecar.c. Tell a broker what has become of its message. `reason` may be null. */
void akis_send_verdict(akis_exchange *x, const char *status, const char *reason);
void akis_ask_again(akis_exchange *x, const aw_error *cause);

/* data_history.c */
akis_route akis_route_versions, akis_route_version;

/* event_list.c */
akis_route akis_route_event_list;

/* extensions.c. Runs those that apply, and gives their results as an object, or null for none. */
typedef enum { AKIS_SINGLE_READ = 1, AKIS_LIST_READ } akis_read_scope;
int akis_run_extensions(akis_exchange *x, const akis_instance *instance, akis_read_scope scope,
                        akis_doc **results, aw_error *err);

/* schemas.c. Answers with the exchange's `failures`. */
void akis_send_failures(akis_exchange *x, const aw_error *err);
