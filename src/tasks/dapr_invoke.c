/* Calls to an app or an endpoint that Dapr knows by name. Without a sidecar, the connection of that
 * name stands for it. */
#include "base/text.h"
#include "tasks/dapr_task.h"
#include "json/write.h"

#include <ctype.h>

/* What the two types call their members. */
typedef struct {
    const akis_task_type *type;
    const char *name, *path, *method;
} spelling;

static const spelling service = {&akis_dapr_service_task, "appId", "methodName", "httpVerb"};
static const spelling endpoint = {&akis_dapr_endpoint_task, "endpointName", "path", "method"};

/* A config with the other type's members fails its check. */
static const spelling *spelling_of(akis_value *config)
{
    return akis_get(config, service.name) ? &service : &endpoint;
}

/* Slashes, the query and escapes keep their meaning. What has none in a URL is escaped. */
static void add_target(aw_buf *url, const char *text)
{
    for (const char *c = text; *c; c++) {
        bool is_escape =
            *c == '%' && isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2]);
        if (is_escape || strchr("!$&'()*+,;=:@/?", *c))
            aw_buf_add_char(url, *c);
        else
            akis_add_escaped(url, "", (aw_str){c, 1});
    }
}

/* `url` holds a base that ends in a slash. */
static void add_path_and_query(aw_buf *url, const spelling *s, akis_value *config)
{
    const char *path = akis_option(config, s->path) ?: "";
    const char *query = akis_option(config, "queryString");
    add_target(url, path + strspn(path, "/"));
    if (query) {
        aw_buf_add_char(url, strchr(path, '?') ? '&' : '?');
        add_target(url, query + strspn(query, "?"));
    }
}

static int check_as(const spelling *s, akis_value *config, aw_error *err)
{
    static constexpr char base[] = "http://app/method/";
    int rc = akis_check_dapr_options(s->type, config, s->name, err)
                 ?: akis_check_lines(config, "methodName path queryString", err)
                 ?: akis_check_method(config, s->method, err);
    if (rc != AW_OK)
        return rc;
    aw_buf url = {};
    aw_buf_add(&url, aw_str_of(base));
    add_path_and_query(&url, s, config);
    if (!aw_url_is_below(url.data, base))
        rc = aw_fail(err, AW_INVALID, "%s must hold no \"..\"", s->path);
    aw_buf_free(&url);
    return rc;
}

static int check_reach(const akis_connections *connections, akis_value *config, aw_error *err)
{
    const char *name = akis_option(config, spelling_of(config)->name);
    akis_connection *connection;
    return name ? akis_dapr_find(connections, name, &connection, err) : AW_OK;
}

static int reserve(const akis_task_call *call, void **ticket)
{
    const char *name = akis_option(call->request, spelling_of(call->request)->name);
    akis_connection *connection = nullptr;
    if (name)
        akis_dapr_find(call->env->connections, name, &connection, nullptr);
    return akis_ticket_take_at(connection, ticket);
}

static int shape_as(const spelling *s, const akis_task_call *call, akis_outgoing *out,
                    aw_error *err)
{
    akis_value *request = call->request;
    int rc = akis_need_option(request, s->name, err)
                 ?: akis_need_option(request, s->path, err)
                 ?: akis_choose_method(request, s->method, out, err);
    if (rc != AW_OK)
        return rc;
    akis_connection_add_url(&out->url, out->connection, "/");
    if (out->connection == akis_sidecar_of(call->env->connections))
        aw_buf_printf(&out->url, "v1.0/invoke/%s/method/", akis_option(request, s->name));

    /* Or a redirect could lead the token to the rest of the sidecar's API. */
    out->fetch.base = aw_arena_dup(&out->headers.arena, aw_buf_str(&out->url));
    add_path_and_query(&out->url, s, request);
    return AW_OK;
}

static int check_service(akis_value *config, aw_error *err)
{
    return check_as(&service, config, err);
}

static int shape_service(const akis_task_call *call, akis_outgoing *out, aw_error *err)
{
    if (akis_sidecar_of(call->env->connections))
        akis_offer_header(&out->headers, AKIS_INVOCATION_HEADER, AW_STR("true"));
    return shape_as(&service, call, out, err);
}

static void put_service_facts(aw_buf *out, akis_value *request)
{
    akis_put_redacted_string(out, "AppId", akis_option(request, service.name));
    akis_put_redacted_string(out, "MethodName", akis_option(request, service.path));
    akis_put_string(out, "HttpVerb", akis_option(request, service.method) ?: "GET");
}

static int perform_service(const akis_task_call *call, akis_doc **response)
{
    static const akis_http_manner manner = {&akis_dapr_service_task, shape_service,
                                            akis_reply_through_sidecar, put_service_facts};
    return akis_perform_http(&manner, call, response);
}

const akis_task_type akis_dapr_service_task = {
    .number = 3,
    .name = "DaprService",
    .alias = "service",
    .title = "a service",
    .supported = true,
    .members = "appId methodName httpVerb queryString body " AKIS_DAPR_MEMBERS,
    .defaults = "{\"appId\":\"\",\"methodName\":\"\"," AKIS_DAPR_DEFAULTS "}",
    .required = "appId methodName",
    .partner = "appId",
    .check = check_service,
    .check_reach = check_reach,
    .reserve = reserve,
    .release = akis_ticket_return,
    .perform = perform_service,
};

static int check_endpoint(akis_value *config, aw_error *err)
{
    return check_as(&endpoint, config, err);
}

static int shape_endpoint(const akis_task_call *call, akis_outgoing *out, aw_error *err)
{
    return shape_as(&endpoint, call, out, err);
}

static void put_endpoint_facts(aw_buf *out, akis_value *request)
{
    akis_put_redacted_string(out, "EndpointName", akis_option(request, endpoint.name));
    akis_put_redacted_string(out, "Path", akis_option(request, endpoint.path));
    akis_put_string(out, "Method", akis_option(request, endpoint.method) ?: "GET");
}

static int perform_endpoint(const akis_task_call *call, akis_doc **response)
{
    static const akis_http_manner manner = {&akis_dapr_endpoint_task, shape_endpoint,
                                            akis_reply_through_sidecar, put_endpoint_facts};
    return akis_perform_http(&manner, call, response);
}

const akis_task_type akis_dapr_endpoint_task = {
    .number = 1,
    .name = "DaprHttpEndpoint",
    .alias = "endpoint",
    .title = "an endpoint",
    .supported = true,
    .members = "endpointName path method body " AKIS_DAPR_MEMBERS,
    .defaults = "{\"endpointName\":\"\",\"path\":\"\"," AKIS_DAPR_DEFAULTS "}",
    .required = "endpointName path",
    .partner = "endpointName",
    .check = check_endpoint,
    .check_reach = check_reach,
    .reserve = reserve,
    .release = akis_ticket_return,
    .perform = perform_endpoint,
};
