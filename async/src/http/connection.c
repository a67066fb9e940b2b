/* A connection serves one request at a time: it reads, waits for the reply, writes, and only then
 * parses the next. So a client that does not read cannot make replies pile up. */
#include "connection.h"

#include <assert.h>
#include <inttypes.h>

enum { LINGER_MS = 2000, MAX_PARTS = 3 };

typedef struct {
    uv_write_t write;
    aw_buf copied, taken;
} queued_write;

static void on_timer(aw_timer *timer);
static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buf);

static uv_stream_t *stream_of(aw_connection *conn)
{
    return (uv_stream_t *)&conn->socket;
}

static void lend_input(uv_handle_t *handle, size_t, uv_buf_t *buf)
{
    *buf = uv_buf_init(((aw_connection *)handle)->server->input, AW_READ_BYTES);
}

static void on_closed(uv_handle_t *handle)
{
    aw_connection *conn = (aw_connection *)handle;
    aw_server *server = conn->server;
    if (conn->handled) {
        conn->handled->connection = nullptr;
        aw_cond_signal(&conn->handled->drained);
        aw__notify_hangup(conn->handled);
    }
    aw_list_remove(&server->connections, &conn->link);
    server->connection_count--;
    aw__incoming_free(conn->parser.incoming);
    aw_buf_free(&conn->early);
    free(conn);
    aw_cond_signal(&server->changed);
    aw__run_microtasks(aw_loop_current());
}

static void begin_upload(aw_connection *conn)
{
    if (conn->uploading)
        return;
    conn->uploading = true;
    conn->upload_began_ns = aw_now_ns();
    aw_list_append(&conn->server->uploads, &conn->upload_link);
}

static void end_upload(aw_connection *conn)
{
    if (conn->uploading)
        aw_list_remove(&conn->server->uploads, &conn->upload_link);
    conn->uploading = false;
}

void aw__connection_drop(aw_connection *conn)
{
    if (conn->state == AW_CLOSING)
        return;
    end_upload(conn);
    conn->state = AW_CLOSING;
    aw_timer_stop(&conn->timer);
    /* An orderly close would pass half a reply off as a whole one. */
    if (!conn->close_means_end || uv_tcp_close_reset(&conn->socket, on_closed) != 0)
        uv_close((uv_handle_t *)&conn->socket, on_closed);
}

static void throttle(aw_connection *conn, bool throttled)
{
    if (throttled && !conn->throttled)
        uv_read_stop(stream_of(conn));
    else if (!throttled && conn->throttled)
        uv_read_start(stream_of(conn), lend_input, on_read);
    conn->throttled = throttled;
}

/* Closing with input unread would reset the connection and could destroy the reply on its way. */
static void linger(aw_connection *conn)
{
    conn->state = AW_LINGERING;
    throttle(conn, false);
    uv_os_fd_t fd;
    if (uv_fileno((uv_handle_t *)&conn->socket, &fd) == 0)
        shutdown(fd, SHUT_WR);
    aw_timer_start(&conn->timer, LINGER_MS, on_timer);
}

static void after_reply(aw_connection *conn)
{
    bool goes_on = conn->keep_alive && !conn->server->stopped;
    conn->close_means_end = false;
    if (conn->hung_up && !(goes_on && conn->early.size)) {
        aw__connection_drop(conn);
    } else if (!goes_on) {
        linger(conn);
    } else {
        conn->state = AW_READING;
        conn->timing_head = false;
        aw_timer_start(&conn->timer, conn->early.size ? 0 : conn->server->options.idle_timeout_ms,
                       on_timer);
    }
}

/* Gives the client one more period in which to read something. */
static void time_reader(aw_connection *conn)
{
    conn->unsent = uv_stream_get_write_queue_size(stream_of(conn));
    aw_timer_start(&conn->timer, conn->server->options.idle_timeout_ms, on_timer);
}

void aw__connection_end_reply(aw_connection *conn)
{
    conn->handled = nullptr;
    if (conn->state == AW_CLOSING)
        return;
    if (conn->writes) {
        conn->state = AW_WRITING;
        time_reader(conn);
    } else {
        after_reply(conn);
    }
}

static void free_write(queued_write *queued)
{
    aw_buf_free(&queued->copied);
    aw_buf_free(&queued->taken);
    free(queued);
}

static void on_written(uv_write_t *write, int status)
{
    aw_connection *conn = (aw_connection *)write->handle;
    free_write((queued_write *)write);
    conn->writes--;
    if (status != 0) {
        aw__connection_drop(conn);
    } else if (!conn->writes && conn->state == AW_WRITING) {
        after_reply(conn);
    } else if (!conn->writes && conn->state == AW_HANDLING) {
        aw_timer_stop(&conn->timer);
        aw_cond_signal(&conn->handled->drained);
    }
    aw__run_microtasks(aw_loop_current());
}

static void enqueue(aw_connection *conn, const uv_buf_t *rest, size_t count, aw_buf *owner)
{
    queued_write *queued = aw_alloc(sizeof *queued);
    if (owner) {
        queued->taken = *owner;
        *owner = (aw_buf){};
        count--;
    }
    for (size_t i = 0; i < count; i++)
        aw_buf_add(&queued->copied, (aw_str){rest[i].base, rest[i].len});
    uv_buf_t bufs[] = {{queued->copied.data, queued->copied.size},
                       owner ? rest[count] : (uv_buf_t){}};
    if (uv_write(&queued->write, stream_of(conn), bufs, owner ? 2 : 1, on_written) != 0) {
        free_write(queued);
        aw__connection_drop(conn);
        return;
    }
    conn->writes++;
    if (conn->state == AW_HANDLING)
        time_reader(conn);
}

void aw__connection_send(aw_connection *conn, const aw_str *parts, size_t count, aw_buf *owner)
{
    assert(count <= MAX_PARTS);
    if (conn->state == AW_CLOSING)
        return;
    uv_buf_t rest[MAX_PARTS] = {};
    for (size_t i = 0; i < count; i++)
        rest[i] = (uv_buf_t){(char *)parts[i].data, parts[i].size};
    int sent = uv_try_write(stream_of(conn), rest, (unsigned)count);
    if (sent < 0 && sent != UV_EAGAIN) {
        aw__connection_drop(conn);
        return;
    }
    size_t skip = sent > 0 ? (size_t)sent : 0;
    for (size_t i = 0; i < count; skip -= rest[i++].len) {
        if (skip < rest[i].len) {
            rest[i] = (uv_buf_t){rest[i].base + skip, rest[i].len - skip};
            enqueue(conn, rest + i, count - i, owner);
            return;
        }
    }
}

static aw_incoming *begin_handling(aw_connection *conn, aw_incoming *incoming)
{
    aw_timer_stop(&conn->timer);
    end_upload(conn);
    conn->state = AW_HANDLING;
    conn->handled = incoming;
    conn->parser.incoming = nullptr;
    conn->server->unanswered++;
    incoming->server = conn->server;
    incoming->connection = conn;
    incoming->hung_up = conn->hung_up;
    return incoming;
}

static void refuse(aw_connection *conn, const aw_error *refusal)
{
    aw__server_refuse(begin_handling(conn, aw__parser_abandon(&conn->parser)), refusal);
}

/* For when there is no room for a body. Otherwise a few slow clients could keep all others out. */
static void refuse_slow_uploads(aw_server *server)
{
    int64_t limit_ms = server->options.header_timeout_ms;
    aw_error refusal;
    aw_error_set(&refusal, 408,
                 "the request's body did not arrive within the limit of %" PRId64
                 " ms, and others need its room",
                 limit_ms);
    while (server->uploads.first) {
        aw_connection *oldest = AW_CONTAINER(server->uploads.first, aw_connection, upload_link);
        if ((aw_now_ns() - oldest->upload_began_ns) / AW__NS_PER_MS < limit_ms)
            break;
        refuse(oldest, &refusal);
    }
}

static void await_more(aw_connection *conn)
{
    const aw_server_options *options = &conn->server->options;
    aw_incoming *incoming = conn->parser.incoming;
    if (conn->hung_up) {
        aw__connection_drop(conn);
    } else if (incoming && incoming->has_head) {
        begin_upload(conn);
        aw_timer_start(&conn->timer, options->idle_timeout_ms, on_timer);
        if (incoming->wants_continue)
            aw__connection_send(conn, &AW_STR("HTTP/1.1 100 Continue\r\n\r\n"), 1, nullptr);
        incoming->wants_continue = false;
    } else if (!conn->timing_head) {
        conn->timing_head = true;
        aw_timer_start(&conn->timer, options->header_timeout_ms, on_timer);
    }
}

/* Parses up to the end of one request: from `fresh`, or else from what came early. */
static void parse(aw_connection *conn, aw_str fresh)
{
    aw_buf *early = &conn->early;
    aw_str bytes =
        fresh.size ? fresh
                   : (aw_str){early->data + conn->early_parsed, early->size - conn->early_parsed};
    aw_error refusal;
    aw_parsed parsed = aw__parser_feed(&conn->parser, &bytes, &refusal);
    if (!bytes.size || parsed == AW_PARSED_BADLY) {
        aw_buf_free(early);
        conn->early_parsed = 0;
        throttle(conn, false);
    } else if (fresh.size) {
        aw_buf_add(early, bytes);
    } else {
        conn->early_parsed = early->size - bytes.size;
    }

    if (parsed == AW_PARSED_PART)
        await_more(conn);
    else if (parsed == AW_PARSED_BADLY)
        refuse(conn, &refusal);
    else
        aw__server_handle(begin_handling(conn, conn->parser.incoming));
    if (parsed == AW_PARSED_BADLY && refusal.status == 503)
        refuse_slow_uploads(conn->server);
}

static void refuse_as_late(aw_connection *conn)
{
    const aw_server_options *options = &conn->server->options;
    bool in_body = conn->parser.incoming->has_head;
    aw_error refusal;
    aw_error_set(&refusal, 408,
                 "the request's %s did not arrive within the limit of %" PRId64 " ms",
                 in_body ? "body" : "headers",
                 in_body ? options->idle_timeout_ms : options->header_timeout_ms);
    refuse(conn, &refusal);
}

static void on_timer(aw_timer *timer)
{
    aw_connection *conn = AW_CONTAINER(timer, aw_connection, timer);
    if (conn->state == AW_READING && conn->early.size)
        parse(conn, (aw_str){});
    else if (conn->state == AW_READING && conn->parser.incoming)
        refuse_as_late(conn);
    else if (conn->writes && uv_stream_get_write_queue_size(stream_of(conn)) < conn->unsent)
        time_reader(conn);
    else
        aw__connection_drop(conn);
}

/* The client may only have closed its sending side, so a reply is still worth writing. */
static void hang_up(aw_connection *conn)
{
    conn->hung_up = true;
    if (conn->handled)
        aw__notify_hangup(conn->handled);
    else if (conn->state == AW_LINGERING || (conn->state == AW_READING && !conn->early.size))
        aw__connection_drop(conn);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buf)
{
    aw_connection *conn = (aw_connection *)stream;
    if (size == UV_EOF) {
        hang_up(conn);
    } else if (size < 0) {
        aw__connection_drop(conn);
    } else if (size > 0 && conn->state == AW_READING && !conn->early.size) {
        parse(conn, (aw_str){buf->base, (size_t)size});
    } else if (size > 0 && conn->state != AW_LINGERING) {
        aw_buf_add(&conn->early, (aw_str){buf->base, (size_t)size});
        throttle(conn, conn->early.size >= AW_READ_BYTES);
    }
    aw__run_microtasks(aw_loop_current());
}

void aw__connection_accept(aw_server *server)
{
    aw_connection *conn = aw_alloc(sizeof *conn);
    conn->server = server;
    aw_list_append(&server->connections, &conn->link);
    server->connection_count++;
    aw__parser_init(&conn->parser, &server->options, &server->held_bytes);
    uv_tcp_init(server->listener.loop, &conn->socket);
    uv_tcp_nodelay(&conn->socket, 1);
    if (uv_accept((uv_stream_t *)&server->listener, stream_of(conn)) != 0 ||
        uv_read_start(stream_of(conn), lend_input, on_read) != 0) {
        aw__connection_drop(conn);
    } else if (server->connection_count > server->options.max_connections) {
        aw_error refusal;
        aw_error_set(&refusal, 503, "the server is at its limit of %zu connections",
                     server->options.max_connections);
        refuse(conn, &refusal);
    } else {
        aw_timer_start(&conn->timer, server->options.idle_timeout_ms, on_timer);
    }
}
