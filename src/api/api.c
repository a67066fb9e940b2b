/* Takes requests from the server to their routes. */
#include "api/routes.h"
#include "api/waiter.h"

enum { MAX_SEGMENTS = 10 };

/* The first match wins, so built-in functions hide custom ones. */
static const akis_route_entry *const tables[] = {
    akis_write_routes,    akis_state_routes,     akis_read_routes,      akis_past_routes,
    akis_list_routes,     akis_event_routes,     akis_schema_routes,    akis_view_routes,
    akis_access_routes,   akis_component_routes, akis_operation_routes, akis_extension_routes,
    akis_schedule_routes, akis_settle_routes,    akis_function_routes,  akis_sidecar_routes,
};

typedef struct {
    const char *items[MAX_SEGMENTS];
    size_t count; /* Zero if there are too many. */
} segments;

/* Splits before decoding, so that a business key may hold an encoded slash. */
static int split_path(akis_exchange *x, segments *path, aw_error *err)
{
    aw_str rest = x->path, part;
    while (aw_str_next(&rest, '/', &part)) {
        if (!part.size)
            continue;
        if (path->count == MAX_SEGMENTS) {
            path->count = 0;
            break;
        }
        path->items[path->count] = akis_unescape(x, part, false);
        if (!path->items[path->count++])
            return aw_fail(err, AKIS_BAD_REQUEST, "the path is not properly percent-encoded");
    }
    return AW_OK;
}

static bool matches(const char *pattern, const segments *path)
{
    aw_str rest = aw_str_of(pattern + 1), part;
    size_t at = 0;
    for (; aw_str_next(&rest, '/', &part); at++) {
        if (at == path->count || (*part.data != '{' && !aw_str_is(part, path->items[at])))
            return false;
    }
    return at == path->count;
}

static void take_values(akis_exchange *x, const char *pattern, const segments *path)
{
    size_t count = 0;
    for (const char *at = pattern; *at; at++)
        count += *at == '{';
    aw_header *values = aw_arena_alloc(&x->arena, count * sizeof *values);
    x->values.items = values;
    aw_str rest = aw_str_of(pattern + 1), part;
    for (size_t at = 0; aw_str_next(&rest, '/', &part); at++) {
        if (*part.data == '{')
            values[x->values.count++] = (aw_header){
                aw_arena_dup(&x->arena, (aw_str){part.data + 1, part.size - 2}), path->items[at]};
    }
    x->address = (akis_address){akis_route_value(x, "domain"), akis_route_value(x, "workflow"),
                                akis_route_value(x, "instance")};
    x->transition = akis_route_value(x, "transitionKey");
}

int akis_find_route(akis_exchange *x, const akis_route_entry **found, aw_error *err)
{
    segments path = {};
    int rc = split_path(x, &path, err) ?: akis_parse_query(x, err);
    if (rc != AW_OK)
        return rc;

    const char *method = strcmp(x->request->method, "HEAD") ? x->request->method : "GET";
    const akis_route_entry *near = nullptr;
    for (size_t i = 0; i < AW_COUNT(tables); i++) {
        for (const akis_route_entry *route = tables[i]; route->method; route++) {
            if (!matches(route->pattern, &path))
                continue;
            if (strcmp(route->method, method) == 0 || (*route->method == '*' && !near)) {
                take_values(x, route->pattern, &path);
                *found = route;
                return AW_OK;
            }
            near = near ?: route;
        }
    }
    if (!near)
        return aw_fail(err, AKIS_UNKNOWN_ROUTE, "there is no route %.*s", AW_STR_ARG(x->path));
    akis_set_header(x, "Allow", near->method);
    return aw_fail(err, AKIS_BAD_METHOD, "this route takes %s, not %s", near->method, method);
}

static int identify(akis_exchange *x, const akis_route_entry *route, aw_error *err)
{
    bool takes_events = route->answer == akis_route_event;
    if (strncmp(route->pattern, AKIS_SIDECAR_PATH, strlen(AKIS_SIDECAR_PATH)) == 0)
        return akis_require_sidecar(x, err) ?: takes_events ? akis_verify_sender(x, err) : AW_OK;
    if (takes_events) {
        akis_recognize_sidecar(x);
        return x->is_delivery ? akis_verify_sender(x, err)
                              : akis_authenticate_signed(x, akis_verify_sender, err);
    }
    if (route->answer == akis_route_call)
        return akis_authenticate_signed(x, akis_verify_caller, err);
    return akis_authenticate(x, err);
}

static int serve(void *arg)
{
    akis_exchange *x = arg;
    const akis_route_entry *route = nullptr;
    aw_error err;
    int rc = akis_check_access(x, &err);
    if (rc == AW_OK && akis_answer_preflight(x))
        return AW_OK;
    if (rc == AW_OK)
        rc = akis_find_route(x, &route, &err);
    if (rc == AW_OK && !route->works_alone && !x->api->engine)
        rc = aw_fail(&err, AKIS_OVERLOADED, "the server is starting");
    if (rc == AW_OK && !route->works_alone)
        rc = akis_engine_catch_up(x->api->engine, x->address.domain, x->address.flow, &err)
                 ?: identify(x, route, &err);
    if (rc == AW_OK)
        rc = route->answer(x, &err);
    if (rc != AW_OK && x->is_delivery)
        akis_ask_again(x, &err);
    else if (rc != AW_OK)
        akis_send_problem(x, &err, nullptr);
    return AW_OK;
}

static void on_request(aw_request *request, void *arg)
{
    akis_api *api = arg;
    akis_exchange *x = akis_exchange_new(api, request);
    if (aw_spawn(api->scope, "request", serve, x) != AW_OK)
        akis_send_overloaded(x);
}

static void on_refusal(aw_request *request, int status, const char *cause, void *arg)
{
    static const int ours[] = {AKIS_TOO_SLOW, AKIS_TOO_LARGE, AKIS_HEADERS_TOO_LARGE,
                               AKIS_OVERLOADED};
    aw_error err;
    aw_error_set(&err, AKIS_BAD_REQUEST, "%s", cause);
    for (size_t i = 0; i < AW_COUNT(ours); i++) {
        if (akis_error_kind_of(ours[i]).http_status == status)
            err.status = ours[i];
    }
    akis_send_problem(akis_exchange_new(arg, request), &err, nullptr);
}

int akis_api_listen(const akis_api_options *options, akis_api **opened, aw_error *err)
{
    akis_api *api = aw_alloc(sizeof *api);
    api->options = *options;
    aw_server_options server = {
        .handle = on_request,
        .refuse = on_refusal,
        .arg = api,
        .max_header_bytes = (size_t)options->limits->header_bytes,
        .max_body_bytes = (size_t)options->limits->body_bytes,
        .max_held_bytes = (size_t)options->limits->bodies_bytes,
        .max_connections = (size_t)options->limits->connections,
        .header_timeout_ms = options->limits->header_ms,
    };
    int rc = aw_server_listen(options->ip, options->port, &server, &api->server, err);
    if (rc != AW_OK) {
        aw_error_wrap(err, "cannot listen on port %d of %s", options->port, options->ip);
        free(api);
        return rc;
    }
    api->scope = aw_scope_new();
    *opened = api;
    return AW_OK;
}

int akis_api_port(const akis_api *api)
{
    return aw_server_port(api->server);
}

void akis_api_serve(akis_api *api, akis_engine *engine)
{
    api->engine = engine;
    aw_cond_broadcast(&api->serving);
}

void akis_api_stop(akis_api *api)
{
    api->stopping = true;
    aw_server_stop(api->server);
    akis_waiters_stir(api);
}

void akis_api_close(akis_api *api)
{
    if (!api)
        return;
    api->closing = true;
    akis_api_stop(api);
    aw_server_close(api->server);
    aw_scope_close(api->scope);
    free(api);
}
