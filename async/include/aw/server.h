/* An HTTP/1.1 server. A request holds no stack, so any number can be parked. */
#pragma once

#include <aw/http.h>
#include <aw/task.h>

typedef struct aw_server aw_server;

/* Read-only, and valid until it is answered. */
typedef struct aw_request {
    const char *method;
    const char *target; /* Path and query, still percent-encoded. */
    aw_headers headers; /* Names in lower case. */
    aw_str body;
} aw_request;

/* A zero limit means its default. */
typedef struct aw_server_options {
    /* Gets each complete request, outside any task. Must see to it that aw_reply is called once,
     * now or later, even if the client has gone. */
    void (*handle)(aw_request *request, void *arg);

    /* Optional. Words the answer to a request that breaks HTTP or a limit, by calling aw_reply at
     * once. Only `target` may be read, and it may be empty. */
    void (*refuse)(aw_request *request, int status, const char *cause, void *arg);
    void *arg;

    size_t max_header_bytes;   /* 32 KiB, in at most 100 headers; then 431. */
    size_t max_body_bytes;     /* 10 MiB; then 413. */
    size_t max_connections;    /* 100,000; then 503. */
    int64_t header_timeout_ms; /* 10 s to send the headers; then 408. */
    int64_t idle_timeout_ms;   /* 75 s of silence between requests, in a body or in a reply. */
} aw_server_options;

/* Listens on the IPv4 or IPv6 address `ip`. Port 0 takes any free one. */
int aw_server_listen(const char *ip, int port, const aw_server_options *options, aw_server **server,
                     aw_error *err);
int aw_server_port(const aw_server *server);

/* Takes no more connections, and closes each open one as soon as it has no request. */
void aw_server_stop(aw_server *server);

/* Stops, suspends until every request has been answered, and frees. A reply that is still unsent a
 * second later is dropped. Not cancellable. */
void aw_server_close(aw_server *server);

/* Answers and frees the request. `headers` and `body` are sent or copied before it returns. Every
 * header must pass aw_header_is_valid; transport headers are left out. */
void aw_reply(aw_request *request, int status, aw_headers headers, aw_str body);

/* Calls `fn` once if the client hangs up before the answer: at once, if it already has. */
void aw_on_hangup(aw_request *request, void (*fn)(void *arg), void *arg);
