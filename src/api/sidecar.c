/* The routes that only Dapr's sidecar calls. It takes a 404 as the order to drop a message, and any
 * other failure as the wish to get it again. */
#include "api/routes.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/events/event.h"
#include "engine/relay.h"
#include "json/write.h"

#define EVENTS_PATH AKIS_SIDECAR_PATH "events"
#define CONTINUATIONS_PATH AKIS_SIDECAR_PATH "continuations"

enum { MAX_CONTINUATION_BYTES = 16 << 10, MAX_CONTINUATION_NESTING = 16 };

void akis_send_verdict(akis_exchange *x, const char *status, const char *reason)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "status", status);
    akis_put_string(&out, "reason", reason);
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
}

/* A busy instance or server needs nobody's help, and would flood the log. */
void akis_ask_again(akis_exchange *x, const aw_error *cause)
{
    const char *reason = akis_event_reason(&x->arena, cause);
    int status = akis_error_kind_of(cause->status).http_status;
    if (status != 409 && status != 503)
        akis_log("warning", "%.*s: a message is left to its broker: %s", AW_STR_ARG(x->path),
                 reason);
    akis_send_verdict(x, "RETRY", reason);
}

static void put_subscription(aw_buf *out, const akis_topic *topic, const char *route, bool is_raw)
{
    akis_begin_object(out, nullptr);
    akis_put_string(out, "pubsubname", topic->pubsub);
    akis_put_string(out, "topic", topic->name);
    akis_begin_object(out, "routes");
    akis_put_string(out, "default", route);
    akis_end_object(out);
    if (is_raw) {
        akis_begin_object(out, "metadata");
        akis_put_string(out, "rawPayload", "true");
        akis_end_object(out);
    }
    akis_end_object(out);
}

static void put_event_subscription(aw_buf *out, const akis_subscription *subscription)
{
    aw_buf route = {};
    akis_add_escaped(&route, EVENTS_PATH "/", aw_str_of(subscription->domain));
    akis_add_escaped(&route, "/", aw_str_of(subscription->flow));
    akis_add_escaped(&route,
                     subscription->transition ? "?action=transition&transitionKey=" : "?action=",
                     aw_str_of(subscription->transition ?: "start"));
    put_subscription(out, &subscription->topic, route.data, subscription->is_raw);
    aw_buf_free(&route);
}

/* A sidecar asks once, as soon as the port is open. So this must work before the engine does. */
static int route_subscriptions(akis_exchange *x, aw_error *err)
{
    const akis_sidecar *sidecar = x->api->options.sidecar;
    if (!akis_has_topics(sidecar)) {
        akis_send(x, 200, AW_STR("[]"));
        return AW_OK;
    }
    int rc = akis_require_sidecar(x, err);
    if (rc != AW_OK)
        return rc;
    aw_buf out = {};
    akis_begin_array(&out, nullptr);
    for (size_t i = 0; i < sidecar->subscription_count; i++)
        put_event_subscription(&out, &sidecar->subscriptions[i]);
    if (sidecar->continuations.name)
        put_subscription(&out, &sidecar->continuations, CONTINUATIONS_PATH, false);
    akis_end_array(&out);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

static bool read_continuation(aw_str body, akis_id *id)
{
    akis_doc *envelope = nullptr;
    if (body.size <= MAX_CONTINUATION_BYTES)
        akis_doc_parse(body, MAX_CONTINUATION_NESTING, &envelope, nullptr);
    akis_value *data = akis_get(akis_doc_root(envelope), "data");
    bool found = akis_id_parse(akis_value_str(akis_get(data, "instanceId")), id);
    akis_doc_unref(envelope);
    return found;
}

static int route_continuation(akis_exchange *x, aw_error *err)
{
    akis_id id;
    if (!read_continuation(x->request->body, &id)) {
        akis_send_verdict(x, "DROP", "the message names no instance");
        return AW_OK;
    }
    int rc = akis_engine_continue(x->api->engine, &id, err);
    if (rc == AW_OK)
        akis_send_verdict(x, "SUCCESS", nullptr);
    return rc;
}

const akis_route_entry akis_sidecar_routes[] = {
    {"GET", AKIS_SIDECAR_PATH "subscribe", route_subscriptions, true},
    {"POST", EVENTS_PATH "/{domain}/{workflow}", akis_route_event, false},
    {"POST", CONTINUATIONS_PATH, route_continuation, false},
    {},
};
