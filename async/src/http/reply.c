#include "connection.h"

#include <stdio.h>

enum {
    /* The most that a stream sends, and so may have to copy, before it waits for the reader. */
    PIECE_BYTES = 256 * 1024,
    /* For how long a writer that never has to wait may hold the loop. */
    TURN_NS = 1000000,
};

static aw_incoming *incoming_of(aw_request *request)
{
    return AW_CONTAINER(request, aw_incoming, request);
}

static bool is_connected(const aw_incoming *incoming)
{
    return incoming->connection && incoming->connection->state != AW_CLOSING;
}

static aw_str date_header(aw_server *server)
{
    time_t now = time(nullptr);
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

static void add_headers(aw_server *server, aw_headers headers)
{
    aw_buf *head = &server->head;
    if (!aw_headers_get(headers, "date"))
        aw_buf_add(head, date_header(server));
    for (size_t i = 0; i < headers.count; i++) {
        aw_str name = aw_str_of(headers.items[i].name), value = aw_str_of(headers.items[i].value);
        if (!aw_header_is_valid(name, value))
            aw_panic("a reply was given a header that would split the response");
        if (aw_header_is_transport(name.data))
            continue;
        aw_buf_add(head, name);
        aw_buf_add(head, AW_STR(": "));
        aw_buf_add(head, value);
        aw_buf_add(head, AW_STR("\r\n"));
    }
}

/* Sends the head, with `body` if it is known, and otherwise as the start of a stream. */
static void start(aw_incoming *incoming, int status, aw_headers headers, const aw_str *body,
                  aw_buf *owner)
{
    if (incoming->progress != AW_UNANSWERED)
        aw_panic("a request was answered twice");
    if (status < 200 || status > 999)
        aw_panic("%d is not the status of a final reply", status);
    aw_server *server = incoming->server;
    aw_buf *head = &server->head;
    aw_buf_truncate(head, 0);
    aw_buf_add(head, AW_STR("HTTP/1.1 "));
    aw_buf_add_int(head, status);
    aw_buf_add_char(head, ' ');
    aw_buf_add(head, aw_str_of(aw_http_reason(status)));
    aw_buf_add(head, AW_STR("\r\n"));
    add_headers(server, headers);

    bool framed = status != 204 && status != 304;
    bool keep_alive = incoming->keep_alive && !server->stopped;
    if (framed && body) {
        aw_buf_add(head, AW_STR("Content-Length: "));
        aw_buf_add_int(head, (int64_t)body->size);
        aw_buf_add(head, AW_STR("\r\n"));
    } else if (framed && incoming->is_http_1_1) {
        aw_buf_add(head, AW_STR("Transfer-Encoding: chunked\r\n"));
    }
    aw_buf_add(head, keep_alive ? AW_STR("\r\n") : AW_STR("Connection: close\r\n\r\n"));
    incoming->bodiless = !framed || strcmp(incoming->request.method, "HEAD") == 0;

    aw_connection *conn = incoming->connection;
    if (!conn)
        return;
    conn->keep_alive = keep_alive;
    conn->close_means_end = !body && !incoming->bodiless && !incoming->is_http_1_1;
    if (body && body->size && !incoming->bodiless)
        aw__connection_send(conn, (aw_str[]){aw_buf_str(head), *body}, 2, owner);
    else
        aw__connection_send(conn, (aw_str[]){aw_buf_str(head)}, 1, nullptr);
}

static void finish(aw_incoming *incoming)
{
    if (incoming->writing)
        aw_panic("a reply was ended while a task was writing to it");
    aw_server *server = incoming->server;
    if (incoming->connection)
        aw__connection_end_reply(incoming->connection);
    incoming->connection = nullptr;
    incoming->progress = AW_ANSWERED;
    if (!incoming->has_task)
        aw__incoming_free(incoming);
    if (--server->unanswered == 0)
        aw_cond_signal(&server->changed);
}

void aw_reply(aw_request *request, int status, aw_headers headers, aw_str body)
{
    start(incoming_of(request), status, headers, &body, nullptr);
    finish(incoming_of(request));
}

void aw_reply_take(aw_request *request, int status, aw_headers headers, aw_buf *body)
{
    start(incoming_of(request), status, headers, &(aw_str){body->data, body->size}, body);
    finish(incoming_of(request));
    aw_buf_free(body);
}

void aw_reply_begin(aw_request *request, int status, aw_headers headers)
{
    aw_incoming *incoming = incoming_of(request);
    start(incoming, status, headers, nullptr, nullptr);
    incoming->progress = AW_STREAMING;
    incoming->drained = (aw_cond){.what = "a client to read", .outside = true};
    if (incoming->server->overdue && incoming->connection)
        aw__connection_drop(incoming->connection);
}

static int write_piece(aw_incoming *incoming, aw_str piece)
{
    if (incoming->is_http_1_1) {
        char size[16];
        snprintf(size, sizeof size, "%zx\r\n", piece.size);
        aw__connection_send(incoming->connection,
                            (aw_str[]){aw_str_of(size), piece, AW_STR("\r\n")}, 3, nullptr);
    } else {
        aw__connection_send(incoming->connection, &piece, 1, nullptr);
    }
    int rc = aw_running_ns() > TURN_NS ? aw_yield() : AW_OK;
    while (rc == AW_OK && is_connected(incoming) && incoming->connection->writes)
        rc = aw_cond_wait(&incoming->drained, AW_FOREVER);
    return rc == AW_OK && !is_connected(incoming) ? AW_NETWORK : rc;
}

int aw_reply_write(aw_request *request, aw_str bytes)
{
    aw_incoming *incoming = incoming_of(request);
    if (incoming->progress != AW_STREAMING)
        aw_panic("aw_reply_write was called before aw_reply_begin, or after the reply's end");
    if (incoming->writing)
        aw_panic("two tasks wrote to one reply at once");
    if (incoming->bodiless)
        return AW_FULL;

    int rc = aw_canceled() ?: is_connected(incoming) ? AW_OK : AW_NETWORK;
    incoming->writing = true;
    for (size_t at = 0; rc == AW_OK && at < bytes.size; at += PIECE_BYTES) {
        size_t left = bytes.size - at;
        rc = write_piece(incoming,
                         (aw_str){bytes.data + at, left < PIECE_BYTES ? left : PIECE_BYTES});
    }
    incoming->writing = false;
    if (rc != AW_OK && incoming->connection)
        aw__connection_drop(incoming->connection);
    return rc;
}

void aw_reply_end(aw_request *request)
{
    aw_incoming *incoming = incoming_of(request);
    if (incoming->progress != AW_STREAMING)
        aw_panic("aw_reply_end was called before aw_reply_begin, or twice");
    if (incoming->connection && incoming->is_http_1_1 && !incoming->bodiless)
        aw__connection_send(incoming->connection, &AW_STR("0\r\n\r\n"), 1, nullptr);
    finish(incoming);
}

void aw_reply_abort(aw_request *request)
{
    aw_incoming *incoming = incoming_of(request);
    if (incoming->progress == AW_ANSWERED)
        aw_panic("a request was answered twice");
    if (incoming->connection && !incoming->bodiless) /* Without a body, the head was all of it. */
        aw__connection_drop(incoming->connection);
    finish(incoming);
}

void aw__notify_hangup(aw_incoming *incoming)
{
    void (*fn)(void *arg) = incoming->on_hangup;
    incoming->on_hangup = nullptr;
    incoming->hung_up = true;
    if (incoming->scope)
        aw_scope_cancel(incoming->scope);
    if (fn)
        fn(incoming->on_hangup_arg);
}

void aw_on_hangup(aw_request *request, void (*fn)(void *arg), void *arg)
{
    aw_incoming *incoming = incoming_of(request);
    incoming->on_hangup = fn;
    incoming->on_hangup_arg = arg;
    if (incoming->hung_up)
        aw__notify_hangup(incoming);
}
