/* An HTTP/1.1 server. A request holds no stack, so any number can be parked. */
#pragma once

#include <aw/http.h>
#include <aw/task.h>

typedef struct aw_server aw_server;

/* Read-only. Valid until it is answered, or with `in_task` until its handler returns. */
typedef struct aw_request {
    const char *method;
    const char *target; /* Path and query, still percent-encoded. */
    aw_headers headers; /* Names in lower case. */
    aw_str body;
} aw_request;

/* A zero limit means its default. */
typedef struct aw_server_options {
    /* Gets each complete request, outside any task unless `in_task` is set. Must see to it that the
     * request is answered once, now or later, even if the client has gone: by aw_reply, or by
     * aw_reply_begin and then aw_reply_end or aw_reply_abort. */
    void (*handle)(aw_request *request, void *arg);

    /* Optional. Words the answer to a request that breaks HTTP or a limit, or that its task left
     * unanswered, by calling aw_reply at once. Only `target` may be read, and it may be empty. */
    void (*refuse)(aw_request *request, int status, const char *cause, void *arg);
    void *arg;

    size_t max_header_bytes; /* 32 KiB, in at most 100 headers; then 431. */
    size_t max_body_bytes;   /* 10 MiB; then 413. */

    /* For the bodies of all unanswered requests together: 128 MiB, and no less than the last. Past
     * it, a body of 64 KiB or more gets 503, and those that have been arriving for longer than
     * `header_timeout_ms` get 408. */
    size_t max_held_bytes;

    size_t max_connections;    /* 100,000; then 503. */
    int64_t header_timeout_ms; /* 10 s to send the headers; then 408. */
    int64_t idle_timeout_ms;   /* 75 s between requests, or stalled in sending or reading. */
    int64_t grace_ms;          /* 1 s, for aw_server_close. */

    /* Runs `handle` in a task of its own, so that it can suspend. With no room for a task the
     * answer is 503. If `handle` returns without having answered, it is 500, or the stream is
     * aborted. */
    bool in_task;
    bool cancel_on_hangup; /* Cancels that task when its client hangs up. */
} aw_server_options;

/* Listens on the IPv4 or IPv6 address `ip`. Port 0 takes any free one. Call it from a task. */
int aw_server_listen(const char *ip, int port, const aw_server_options *options, aw_server **server,
                     aw_error *err);
int aw_server_port(const aw_server *server);

/* Takes no more connections, and closes each open one as soon as it has no request. */
void aw_server_stop(aw_server *server);

/* Stops, suspends until every request has been answered, and frees. Not cancellable.
 * After `grace_ms`, handlers' tasks time out and streams are cut off. Once all are answered,
 * replies get as long again to be sent. */
void aw_server_close(aw_server *server);

/* Answers the request, with a status from 200 to 999. `headers` and `body` are sent or copied
 * before it returns. Every header must pass aw_header_is_valid; transport headers are left out. */
void aw_reply(aw_request *request, int status, aw_headers headers, aw_str body);

/* The same, but takes the buffer and leaves it empty: a large body is then not copied. */
void aw_reply_take(aw_request *request, int status, aw_headers headers, aw_buf *body);

/* Sends the head of a reply whose body follows in pieces: chunked, or for HTTP/1.0 up to the end of
 * the connection. The stream may be silent for any length of time. */
void aw_reply_begin(aw_request *request, int status, aw_headers headers);

/* Suspends until the system has taken all of `bytes`, so a slow reader slows the writer. Until it
 * returns, no other call may be made on the reply. After a failure every write fails, and the reply
 * must still be ended.
 *
 * Cancellation: some of the bytes may have been sent, so the connection is closed.
 *
 * Returns AW_NETWORK (the client has gone, or has read nothing for `idle_timeout_ms`), AW_FULL (the
 * reply has no body: HEAD, 204 or 304), AW_TIMEOUT or AW_CANCELED. */
int aw_reply_write(aw_request *request, aw_str bytes);

/* Completes a streamed reply. One that lost bytes to a failed write is never shown as complete. */
void aw_reply_end(aw_request *request);

/* Closes the connection so that the client sees a failure. It may replace any answer. */
void aw_reply_abort(aw_request *request);

/* Calls `fn` once if the connection ends, or the client closes its sending side, before the answer
 * is complete: at once, if that has happened already. A later call replaces an earlier one. */
void aw_on_hangup(aw_request *request, void (*fn)(void *arg), void *arg);
