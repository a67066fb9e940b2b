/* Publishing, and the routes that a supervisor asks. */
#include "api/routes.h"
#include "json/write.h"

static int route_publish(akis_exchange *x, aw_error *err)
{
    akis_doc *definition = NULL;
    aw_scope *aside = akis_step_aside(x->request->body.size);
    int rc = akis_require_admin(x, err) ?: akis_read_body(x, &definition, err);
    akis_step_back(aside);
    if (rc != AW_OK || !definition)
        return rc ?: aw_fail(err, AKIS_BAD_REQUEST, "the request's body must be a definition");

    akis_report report = {0};
    if (akis_engine_publish(x->api->engine, definition, &report, err) == AW_OK) {
        akis_report_log(&report, AKIS_WARNING);
        akis_send(x, 200, (aw_str){0});
    } else {
        akis_send_problem(x, err, &report);
    }
    akis_report_free(&report);
    akis_doc_unref(definition);
    return AW_OK;
}

static void send_health(akis_exchange *x, const char *trouble)
{
    const char *status = trouble ? "Unhealthy" : "Healthy";
    aw_buf out = {0};
    akis_begin_object(&out, NULL);
    akis_put_string(&out, "status", status);
    akis_put_string(&out, "duration", "00:00:00"); /* The answer is known without a check. */
    akis_put_string(&out, "domain", x->api->domain);
    akis_put_string(&out, "version", AKIS_VERSION);
    akis_begin_array(&out, "info");
    akis_begin_object(&out, NULL);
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
        send_health(x, akis_engine_health(x->api->engine, err) ? err->message : NULL);
    return AW_OK;
}

/* A failing store is no reason to restart the process, which recovers by itself. */
static int route_live(akis_exchange *x, aw_error *err)
{
    (void)err;
    send_health(x, NULL);
    return AW_OK;
}

static int route_version(akis_exchange *x, aw_error *err)
{
    (void)err;
    akis_send(x, 200, AW_STR("{\"version\":\"" AKIS_VERSION "\"}"));
    return AW_OK;
}

const akis_route_entry akis_operation_routes[] = {
    {"POST", "/api/v1/definitions/publish", route_publish, false},
    {"GET", "/health", route_health, true},
    {"GET", "/ready", route_health, true},
    {"GET", "/live", route_live, true},
    {"GET", "/version", route_version, true},
    {0},
};
