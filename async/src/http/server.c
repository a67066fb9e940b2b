/* A connection serves one request at a time: it reads, waits for the reply, writes, and only then
 * parses the next. So a client that does not read cannot make replies pile up. */
#include "loop/internal.h"
#include "request.h"

#include <inttypes.h>
#include <time.h>

enum {
    READ_BYTES = 64 * 1024,
    LINGER_MS = 2000,
    CLOSE_GRACE_MS = 1000,
};

struct aw_server {
    uv_tcp_t listener;
    aw_server_options options;
    aw_list connections;
    size_t connection_count;
    size_t unanswered;
    bool stopped, listener_closed;
    aw_cond changed;
    aw_buf head; /* Scratch for replies. */
    time_t date_second;
    char date[48];
    char input[READ_BYTES]; /* Shared: each read is parsed before the next. */
};

typedef struct connection {
    uv_tcp_t socket;
    aw_server *server;
    aw_link link;
    enum { READING, HANDLING, WRITING, LINGERING, CLOSING } state;
    aw_parser parser;
    aw_incoming *handled;
    aw_buf early; /* What arrived ahead of its turn. */
    aw_timer timer;
    size_t unsent; /* At the last look, to tell a slow reader from a stalled one. */
    bool keep_alive, hung_up, throttled, timing_head;
} connection;

static void on_timer(aw_timer *timer);
static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buf);

static uv_stream_t *stream_of(connection *conn)
{
    return (uv_stream_t *)&conn->socket;
}

static void lend_input(uv_handle_t *handle, size_t suggested, uv_buf_t *buf)
{
    (void)suggested;
    *buf = uv_buf_init(((connection *)handle)->server->input, READ_BYTES);
}

static void on_closed(uv_handle_t *handle)
{
    connection *conn = (connection *)handle;
    aw_server *server = conn->server;
    aw_list_remove(&server->connections, &conn->link);
    server->connection_count--;
    aw__incoming_free(conn->parser.incoming);
    aw_buf_free(&conn->early);
    free(conn);
    aw_cond_signal(&server->changed);
    aw__run_microtasks(aw_loop_current());
}

static void drop(connection *conn)
{
    if (conn->state == CLOSING)
        return;
    conn->state = CLOSING;
    aw_timer_stop(&conn->timer);
    uv_close((uv_handle_t *)&conn->socket, on_closed);
}

/* Closing with input unread would reset the connection and could destroy the reply on its way. */
static void linger(connection *conn)
{
    conn->state = LINGERING;
    uv_os_fd_t fd;
    if (uv_fileno((uv_handle_t *)&conn->socket, &fd) == 0)
        shutdown(fd, SHUT_WR);
    aw_timer_start(&conn->timer, LINGER_MS, on_timer);
}

static void after_reply(connection *conn)
{
    if (conn->hung_up && (!conn->early.size || !conn->keep_alive)) {
        drop(conn);
        return;
    }
    if (conn->throttled)
        uv_read_start(stream_of(conn), lend_input, on_read);
    conn->throttled = false;
    if (!conn->keep_alive || conn->server->stopped) {
        linger(conn);
        return;
    }
    conn->state = READING;
    conn->timing_head = false;
    aw_timer_start(&conn->timer, conn->early.size ? 0 : conn->server->options.idle_timeout_ms,
                   on_timer);
}

static void on_written(uv_write_t *write, int status)
{
    connection *conn = (connection *)write->handle;
    free(write);
    /* The write may have been a "100 Continue", with the request now being handled or answered. */
    if (status != 0 && conn->state != HANDLING)
        drop(conn);
    else if (conn->state == WRITING && uv_stream_get_write_queue_size(stream_of(conn)) == 0)
        after_reply(conn);
}

/* Returns how many bytes had to be queued, or -1 after dropping the connection. */
static ssize_t send_bytes(connection *conn, aw_str head, aw_str body)
{
    uv_buf_t parts[] = {{(char *)head.data, head.size}, {(char *)body.data, body.size}};
    int sent = uv_try_write(stream_of(conn), parts, body.size ? 2 : 1);
    size_t skip = sent > 0 ? (size_t)sent : 0;
    size_t left = head.size + body.size - skip;
    if (!left)
        return 0;

    uv_write_t *write = aw_realloc(NULL, sizeof *write + left);
    uv_buf_t rest = {(char *)(write + 1), 0};
    for (size_t i = 0; i < AW_COUNT(parts); i++) {
        size_t skipped = skip < parts[i].len ? skip : parts[i].len;
        if (skipped < parts[i].len)
            memcpy(rest.base + rest.len, parts[i].base + skipped, parts[i].len - skipped);
        rest.len += parts[i].len - skipped;
        skip -= skipped;
    }
    if (uv_write(write, stream_of(conn), &rest, 1, on_written) == 0)
        return (ssize_t)left;
    free(write);
    drop(conn);
    return -1;
}

static aw_str date_header(aw_server *server)
{
    time_t now = time(NULL);
    if (now != server->date_second) {
        struct tm t;
        gmtime_r(&now, &t);
        /* Not strftime, whose names follow the locale. */
        snprintf(server->date, sizeof server->date,
                 "Date: %.3s, %02d %.3s %d %02d:%02d:%02d GMT\r\n",
                 &"SunMonTueWedThuFriSat"[(size_t)t.tm_wday * 3], t.tm_mday % 100,
                 &"JanFebMarAprMayJunJulAugSepOctNovDec"[(size_t)t.tm_mon * 3],
                 (t.tm_year + 1900) % 10000, t.tm_hour % 100, t.tm_min % 100, t.tm_sec % 100);
        server->date_second = now;
    }
    return aw_str_of(server->date);
}

static aw_str write_head(connection *conn, int status, aw_headers headers, const aw_str *body)
{
    aw_buf *head = &conn->server->head;
    aw_buf_truncate(head, 0);
    aw_buf_add(head, AW_STR("HTTP/1.1 "));
    aw_buf_add_int(head, status);
    aw_buf_add_char(head, ' ');
    aw_buf_add(head, aw_str_of(aw_http_reason(status)));
    aw_buf_add(head, AW_STR("\r\n"));
    aw_buf_add(head, date_header(conn->server));
    for (size_t i = 0; i < headers.count; i++) {
        aw_str name = aw_str_of(headers.items[i].name), value = aw_str_of(headers.items[i].value);
        if (!aw_header_is_valid(name, value))
            aw_panic("aw_reply was given a header that would split the response");
        if (aw_header_is_transport(name.data))
            continue;
        aw_buf_add(head, name);
        aw_buf_add(head, AW_STR(": "));
        aw_buf_add(head, value);
        aw_buf_add(head, AW_STR("\r\n"));
    }
    if (body) {
        aw_buf_add(head, AW_STR("Content-Length: "));
        aw_buf_add_int(head, (int64_t)body->size);
        aw_buf_add(head, AW_STR("\r\n"));
    }
    aw_buf_add(head, conn->keep_alive ? AW_STR("\r\n") : AW_STR("Connection: close\r\n\r\n"));
    return aw_buf_str(head);
}

void aw_reply(aw_request *request, int status, aw_headers headers, aw_str body)
{
    aw_incoming *incoming = AW_CONTAINER(request, aw_incoming, request);
    connection *conn = incoming->connection;
    aw_server *server = conn->server;
    conn->handled = NULL;
    conn->keep_alive = incoming->keep_alive && !server->stopped;

    bool bodiless = status == 204 || status == 304;
    aw_str head = write_head(conn, status, headers, bodiless ? NULL : &body);
    if (bodiless || strcmp(request->method, "HEAD") == 0)
        body.size = 0;
    ssize_t queued = send_bytes(conn, head, body);
    aw__incoming_free(incoming);
    if (--server->unanswered == 0)
        aw_cond_signal(&server->changed);

    if (queued == 0) {
        after_reply(conn);
    } else if (queued > 0) {
        conn->state = WRITING;
        conn->unsent = (size_t)queued;
        aw_timer_start(&conn->timer, server->options.idle_timeout_ms, on_timer);
    }
}

void aw_on_hangup(aw_request *request, void (*fn)(void *arg), void *arg)
{
    aw_incoming *incoming = AW_CONTAINER(request, aw_incoming, request);
    incoming->on_hangup = fn;
    incoming->on_hangup_arg = arg;
    if (((connection *)incoming->connection)->hung_up)
        fn(arg);
}

/* The connection stays open, whatever happens to it, until the request has been answered. */
static aw_request *begin_handling(connection *conn, aw_incoming *incoming)
{
    aw_timer_stop(&conn->timer);
    conn->state = HANDLING;
    conn->handled = incoming;
    conn->server->unanswered++;
    incoming->connection = conn;
    return &incoming->request;
}

static void refuse(connection *conn, const aw_error *refusal)
{
    const aw_server_options *options = &conn->server->options;
    aw_request *request = begin_handling(conn, aw__parser_abandon(&conn->parser));
    if (options->refuse)
        options->refuse(request, refusal->status, refusal->message, options->arg);
    else
        aw_reply(request, refusal->status, (aw_headers){0}, aw_str_of(refusal->message));
}

static void await_more(connection *conn)
{
    const aw_server_options *options = &conn->server->options;
    aw_incoming *incoming = conn->parser.incoming;
    if (conn->hung_up) {
        drop(conn);
    } else if (incoming && incoming->has_head) {
        aw_timer_start(&conn->timer, options->idle_timeout_ms, on_timer);
        if (incoming->wants_continue)
            send_bytes(conn, AW_STR("HTTP/1.1 100 Continue\r\n\r\n"), (aw_str){0});
        incoming->wants_continue = false;
    } else if (!conn->timing_head) {
        conn->timing_head = true;
        aw_timer_start(&conn->timer, options->header_timeout_ms, on_timer);
    }
}

static void parse(connection *conn, aw_str bytes)
{
    aw_error refusal;
    switch (aw__parser_feed(&conn->parser, &bytes, &refusal)) {
    case AW_PARSED_PART:
        await_more(conn);
        break;
    case AW_PARSED_BADLY:
        refuse(conn, &refusal);
        break;
    case AW_PARSED_REQUEST:
        if (bytes.size)
            aw_buf_add(&conn->early, bytes);
        aw_request *request = begin_handling(conn, conn->parser.incoming);
        conn->parser.incoming = NULL;
        conn->server->options.handle(request, conn->server->options.arg);
        break;
    }
}

static void on_timer(aw_timer *timer)
{
    connection *conn = AW_CONTAINER(timer, connection, timer);
    size_t unsent = uv_stream_get_write_queue_size(stream_of(conn));

    if (conn->state == READING && conn->early.size) {
        aw_buf early = conn->early;
        conn->early = (aw_buf){0};
        parse(conn, aw_buf_str(&early));
        aw_buf_free(&early);
    } else if (conn->state == READING && conn->parser.incoming) {
        const aw_server_options *options = &conn->server->options;
        bool in_body = conn->parser.incoming->has_head;
        aw_error refusal;
        aw_error_set(&refusal, 408,
                     "the request's %s did not arrive within the limit of %" PRId64 " ms",
                     in_body ? "body" : "headers",
                     in_body ? options->idle_timeout_ms : options->header_timeout_ms);
        refuse(conn, &refusal);
    } else if (conn->state == WRITING && unsent < conn->unsent) {
        conn->unsent = unsent;
        aw_timer_start(timer, conn->server->options.idle_timeout_ms, on_timer);
    } else {
        drop(conn);
    }
}

/* The client may only have closed its sending side, so a reply is still worth writing. */
static void hang_up(connection *conn)
{
    conn->hung_up = true;
    uv_read_stop(stream_of(conn));
    if (conn->handled && conn->handled->on_hangup)
        conn->handled->on_hangup(conn->handled->on_hangup_arg);
    else if (conn->state == LINGERING || (conn->state == READING && !conn->early.size))
        drop(conn);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buf)
{
    connection *conn = (connection *)stream;
    if (size < 0) {
        hang_up(conn);
    } else if (size > 0 && conn->state == READING && !conn->early.size) {
        parse(conn, (aw_str){buf->base, (size_t)size});
    } else if (size > 0 && conn->state != LINGERING) {
        aw_buf_add(&conn->early, (aw_str){buf->base, (size_t)size});
        conn->throttled = conn->early.size >= READ_BYTES && conn->state != READING;
        if (conn->throttled)
            uv_read_stop(stream);
    }
    aw__run_microtasks(aw_loop_current());
}

static void on_connection(uv_stream_t *listener, int status)
{
    aw_server *server = (aw_server *)listener;
    if (status != 0)
        return;
    connection *conn = aw_alloc(sizeof *conn);
    conn->server = server;
    aw_list_append(&server->connections, &conn->link);
    server->connection_count++;
    aw__parser_init(&conn->parser, &server->options);
    uv_tcp_init(listener->loop, &conn->socket);
    uv_tcp_nodelay(&conn->socket, 1);
    if (uv_accept(listener, stream_of(conn)) != 0 ||
        uv_read_start(stream_of(conn), lend_input, on_read) != 0) {
        drop(conn);
    } else if (server->connection_count > server->options.max_connections) {
        aw_error refusal;
        aw_error_set(&refusal, 503, "the server is at its limit of %zu connections",
                     server->options.max_connections);
        refuse(conn, &refusal);
    } else {
        aw_timer_start(&conn->timer, server->options.idle_timeout_ms, on_timer);
    }
    aw__run_microtasks(aw_loop_current());
}

int aw_server_listen(const char *ip, int port, const aw_server_options *options, aw_server **server,
                     aw_error *err)
{
    struct sockaddr_storage address;
    if (uv_ip4_addr(ip, port, (struct sockaddr_in *)&address) != 0 &&
        uv_ip6_addr(ip, port, (struct sockaddr_in6 *)&address) != 0)
        return aw_fail(err, AW_INVALID, "\"%s\" is not an IP address", ip);

    aw_server *made = aw_alloc(sizeof *made);
    made->options = *options;
    made->options.max_header_bytes = options->max_header_bytes ?: (size_t)32 << 10;
    made->options.max_body_bytes = options->max_body_bytes ?: (size_t)10 << 20;
    made->options.max_connections = options->max_connections ?: 100000;
    made->options.header_timeout_ms = options->header_timeout_ms ?: 10000;
    made->options.idle_timeout_ms = options->idle_timeout_ms ?: 75000;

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
    struct sockaddr_in6 address = {0}; /* IPv4 has its port in the same place. */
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

static void drop_all(aw_server *server, bool writing_too)
{
    AW_LIST_EACH(link, &server->connections) {
        connection *conn = AW_CONTAINER(link, connection, link);
        if (conn->state != HANDLING && (conn->state != WRITING || writing_too))
            drop(conn);
    }
}

void aw_server_stop(aw_server *server)
{
    if (!server->stopped)
        uv_close((uv_handle_t *)&server->listener, on_listener_closed);
    server->stopped = true;
    drop_all(server, false);
}

void aw_server_close(aw_server *server)
{
    if (!server)
        return;
    aw_server_stop(server);
    while (server->unanswered)
        aw_cond_wait_shielded(&server->changed);

    drop_all(server, false);
    aw_scope *grace = aw_scope_enter_shielded(CLOSE_GRACE_MS);
    while (server->connection_count && aw_cond_wait(&server->changed, AW_FOREVER) == AW_OK)
        continue;
    aw_scope_close(grace);

    drop_all(server, true);
    while (server->connection_count || !server->listener_closed)
        aw_cond_wait_shielded(&server->changed);
    aw_buf_free(&server->head);
    free(server);
}
