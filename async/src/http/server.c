#include "connection.h"

void aw__server_refuse(aw_incoming *incoming, const aw_error *refusal)
{
    const aw_server_options *options = &incoming->server->options;
    if (options->refuse)
        options->refuse(&incoming->request, refusal->status, refusal->message, options->arg);
    else
        aw_reply(&incoming->request, refusal->status, (aw_headers){}, aw_str_of(refusal->message));
}

static int run_handler(void *arg)
{
    aw_incoming *incoming = arg;
    const aw_server_options *options = &incoming->server->options;
    incoming->has_task = true;
    incoming->scope = options->cancel_on_hangup ? aw_scope_enter(AW_FOREVER) : nullptr;
    if (incoming->hung_up)
        aw__notify_hangup(incoming);
    options->handle(&incoming->request, options->arg);

    if (incoming->progress == AW_STREAMING)
        aw_reply_abort(&incoming->request);
    else if (incoming->progress == AW_UNANSWERED)
        aw__server_refuse(incoming, &(aw_error){500, "the handler returned without an answer"});
    aw_scope_close(incoming->scope);
    aw__incoming_free(incoming);
    return AW_OK;
}

void aw__server_handle(aw_incoming *incoming)
{
    aw_server *server = incoming->server;
    if (!server->options.in_task)
        server->options.handle(&incoming->request, server->options.arg);
    else if (aw_spawn(server->tasks, "request", run_handler, incoming) != AW_OK)
        aw__server_refuse(incoming, &(aw_error){503, "the server is at its limit of tasks"});
}

static void on_connection(uv_stream_t *listener, int status)
{
    if (status == 0)
        aw__connection_accept((aw_server *)listener);
    aw__run_microtasks(aw_loop_current());
}

static aw_server_options with_defaults(aw_server_options options)
{
    options.max_header_bytes = options.max_header_bytes ?: (size_t)32 << 10;
    options.max_body_bytes = options.max_body_bytes ?: (size_t)10 << 20;
    options.max_held_bytes = options.max_held_bytes ?: (size_t)128 << 20;
    if (options.max_held_bytes < options.max_body_bytes)
        options.max_held_bytes = options.max_body_bytes;
    options.max_connections = options.max_connections ?: 100000;
    options.header_timeout_ms = options.header_timeout_ms ?: 10000;
    options.idle_timeout_ms = options.idle_timeout_ms ?: 75000;
    options.grace_ms = options.grace_ms ?: 1000;
    return options;
}

int aw_server_listen(const char *ip, int port, const aw_server_options *options, aw_server **server,
                     aw_error *err)
{
    struct sockaddr_storage address;
    if (!options || !options->handle)
        return aw_fail(err, AW_INVALID, "the server has no handler");
    if (options->cancel_on_hangup && !options->in_task)
        return aw_fail(err, AW_INVALID, "cancel_on_hangup needs in_task");
    if (port < 0 || port > UINT16_MAX)
        return aw_fail(err, AW_INVALID, "%d is not a port", port);
    if (!ip || (uv_ip4_addr(ip, port, (struct sockaddr_in *)&address) != 0 &&
                uv_ip6_addr(ip, port, (struct sockaddr_in6 *)&address) != 0))
        return aw_fail(err, AW_INVALID, "\"%s\" is not an IP address", ip ?: "");

    aw_server *made = aw_alloc(sizeof *made);
    made->options = with_defaults(*options);
    made->tasks = aw_scope_new();
    made->changed.what = "a server to close";
    uv_tcp_init(&aw_loop_current()->uv, &made->listener);
    int rc = uv_tcp_bind(&made->listener, (struct sockaddr *)&address, 0);
    if (rc == 0)
        rc = uv_listen((uv_stream_t *)&made->listener, SOMAXCONN, on_connection);
    if (rc != 0) {
        aw_server_close(made);
        return aw_fail(err, AW_NETWORK, "%s", uv_strerror(rc));
    }
    *server = made;
    return AW_OK;
}

int aw_server_port(const aw_server *server)
{
    struct sockaddr_in6 address = {}; /* IPv4 has its port in the same place. */
    int size = sizeof address;
    uv_tcp_getsockname(&server->listener, (struct sockaddr *)&address, &size);
    return ntohs(address.sin6_port);
}

static void on_listener_closed(uv_handle_t *handle)
{
    aw_server *server = (aw_server *)handle;
    server->listener_closed = true;
    aw_cond_signal(&server->changed);
    aw__run_microtasks(aw_loop_current());
}

static bool is_idle(const aw_connection *conn)
{
    return conn->state == AW_READING || conn->state == AW_LINGERING;
}

static bool is_streaming(const aw_connection *conn)
{
    return conn->handled && conn->handled->progress == AW_STREAMING;
}

/* null stands for all. */
static void drop_those(aw_server *server, bool (*matches)(const aw_connection *conn))
{
    AW_LIST_EACH(link, &server->connections) {
        aw_connection *conn = AW_CONTAINER(link, aw_connection, link);
        if (!matches || matches(conn))
            aw__connection_drop(conn);
    }
}

void aw_server_stop(aw_server *server)
{
    if (!server->stopped)
        uv_close((uv_handle_t *)&server->listener, on_listener_closed);
    server->stopped = true;
    drop_those(server, is_idle);
}

static void allow_grace(aw_server *server, const size_t *remaining)
{
    aw_scope *grace = aw_scope_enter_shielded(server->options.grace_ms);
    while (*remaining && aw_cond_wait(&server->changed, AW_FOREVER) == AW_OK)
        continue;
    aw_scope_close(grace);
}

void aw_server_close(aw_server *server)
{
    if (!server)
        return;
    aw_server_stop(server);
    aw_scope_set_timeout(server->tasks, server->options.grace_ms);
    allow_grace(server, &server->unanswered);
    server->overdue = true;
    drop_those(server, is_streaming);
    aw_scope_close(server->tasks);
    while (server->unanswered)
        aw_cond_wait_shielded(&server->changed);

    drop_those(server, is_idle);
    allow_grace(server, &server->connection_count);
    drop_those(server, nullptr);
    while (server->connection_count || !server->listener_closed)
        aw_cond_wait_shielded(&server->changed);
    aw_buf_free(&server->head);
    free(server);
}
