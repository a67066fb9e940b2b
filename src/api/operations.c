/* Publishing, and the routes that a supervisor asks. */
#include "api/offers.h"
#include "json/write.h"

static int read_admins_body(akis_exchange *x, akis_doc **body, aw_error *err)
{
    return akis_require_admin(x, err) ?: akis_await_body(x, body, err);
}

static int route_publish(akis_exchange *x, aw_error *err)
{
    akis_doc *definition = nullptr;
    int rc = read_admins_body(x, &definition, err);
    if (rc != AW_OK || !definition)
        return rc ?: aw_fail(err, AKIS_BAD_REQUEST, "the request's body must be a definition");

    akis_report report = {};
    if (akis_engine_publish(x->api->engine, definition, &report, err) == AW_OK) {
        akis_report_log(&report, AKIS_WARNING);
        akis_send(x, 200, (aw_str){});
    } else {
        akis_send_problem(x, err, &report);
    }
    akis_report_free(&report);
    akis_doc_unref(definition);
    return AW_OK;
}

/* A publication takes effect at once, so the two calls that follow a batch have nothing to do. */
static int route_batch_end(akis_exchange *x, aw_error *err)
{
    akis_doc *body = nullptr;
    int rc = read_admins_body(x, &body, err);
    if (rc != AW_OK)
        return rc;
    const char *domain = yyjson_get_str(akis_get_loosely(akis_doc_await_root(body), "domain"));
    bool failed = domain && akis_catalog_hosts(akis_catalog_of(x), domain, err) != AW_OK;
    akis_doc_unref(body);

    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_bool(&out, "success", !failed);
    akis_begin_array(&out, "hooks");
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "name", "discovery-cache");
    akis_put_string(&out, "outcome", failed ? "Failed" : "Disabled");
    akis_put_string(&out, "message", failed ? err->message : nullptr);
    akis_end_object(&out);
    akis_end_array(&out);
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

static int route_reinitialize(akis_exchange *x, aw_error *err)
{
    int rc = akis_require_admin(x, err);
    if (rc == AW_OK)
        akis_send(x, 200, (aw_str){});
    return rc;
}

static int route_config(akis_exchange *x, aw_error *)
{
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "version", AKIS_VERSION);
    akis_put_string(&out, "domain", akis_catalog_first_domain(akis_catalog_of(x)));
    akis_begin_array(&out, "schemas");
    for (aw_str rest = AW_STR(AKIS_COMPONENT_KINDS), kind; aw_str_next(&rest, ' ', &kind);)
        akis_put_str(&out, nullptr, kind);
    akis_end_array(&out);
    akis_end_object(&out);
    akis_send_json(x, 200, &out);
    return AW_OK;
}

static void send_health(akis_exchange *x, const char *trouble)
{
    const char *status = trouble ? "Unhealthy" : "Healthy";
    aw_buf out = {};
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "status", status);
    akis_put_string(&out, "duration", "00:00:00"); /* The answer is known without a check. */
    akis_put_string(&out, "domain",
                    x->api->engine ? akis_catalog_first_domain(akis_catalog_of(x)) : nullptr);
    akis_put_string(&out, "version", AKIS_VERSION);
    akis_begin_array(&out, "info");
    akis_begin_object(&out, nullptr);
    akis_put_string(&out, "key", "self");
    akis_put_string(&out, "status", status);
    akis_put_string(&out, "description", trouble);
    akis_end_object(&out);
    akis_end_array(&out);
    akis_end_object(&out);
    akis_send_json(x, trouble ? 503 : 200, &out);
}

static int route_health(akis_exchange *x, aw_error *err)
{
    if (!x->api->engine)
        send_health(x, "the server is starting");
    else
        send_health(x, akis_engine_health(x->api->engine, err) ? err->message : nullptr);
    return AW_OK;
}

/* A failing store is no reason to restart the process, which recovers by itself. */
static int route_live(akis_exchange *x, aw_error *)
{
    send_health(x, nullptr);
    return AW_OK;
}

static int route_version(akis_exchange *x, aw_error *)
{
    akis_send(x, 200, AW_STR("{\"version\":\"" AKIS_VERSION "\"}"));
    return AW_OK;
}

const akis_route_entry akis_operation_routes[] = {
    {"POST", "/api/v1/definitions/publish", route_publish, false},
    {"POST", "/api/v1/definitions/publish/completed", route_batch_end, false},
    {"GET", "/api/v1/definitions/re-initialize", route_reinitialize, false},
    {"GET", "/api/v1/config", route_config, false},
    {"GET", "/health", route_health, true},
    {"GET", "/ready", route_health, true},
    {"GET", "/live", route_live, true},
    {"GET", "/version", route_version, true},
    {},
};
