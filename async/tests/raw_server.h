/* A server on a thread that answers from a script, and so can break any rule of HTTP. It serves one
 * connection at a time. */
#pragma once

#include "loopback.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    aw_str bytes;
    bool closes;
    aw_str endless; /* Repeated after `bytes`, until the client leaves. */
} raw_answer;

typedef struct {
    const raw_answer *script; /* The last answer is given again. */
    int steps;
    int listener, port;
    pthread_t thread;
    atomic_int requests, connections, closed;
} raw_server;

static inline bool raw_read_request(int fd)
{
    char text[4096];
    for (size_t size = 0;;) {
        ssize_t got = recv(fd, text + size, sizeof text - size - 1, 0);
        if (got <= 0)
            return false;
        text[size += (size_t)got] = '\0';
        const char *end = strstr(text, "\r\n\r\n"), *length = strstr(text, "Content-Length: ");
        if (end && strlen(end + 4) == (length ? strtoul(length + 16, nullptr, 10) : 0))
            return true;
    }
}

static inline void raw_converse(raw_server *raw, int fd)
{
    while (raw_read_request(fd)) {
        int step = raw->requests++;
        const raw_answer *answer = &raw->script[step < raw->steps ? step : raw->steps - 1];
        send(fd, answer->bytes.data, answer->bytes.size, 0);
        while (answer->endless.size && send(fd, answer->endless.data, answer->endless.size, 0) > 0)
            continue;
        if (answer->closes)
            return;
    }
}

static inline void *raw_serve(void *arg)
{
    raw_server *raw = arg;
    for (int fd; (fd = accept(raw->listener, nullptr, nullptr)) >= 0; raw->closed++) {
        raw->connections++;
        raw_converse(raw, fd);
        close(fd);
    }
    return nullptr;
}

static inline void raw_start(raw_server *raw, const raw_answer *script, int steps)
{
    struct sockaddr_in address = loopback(0);
    *raw = (raw_server){script, steps, socket(AF_INET, SOCK_STREAM, 0)};
    assert_int_equal(bind(raw->listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(raw->listener, 8), 0);
    getsockname(raw->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    raw->port = ntohs(address.sin_port);
    assert_int_equal(pthread_create(&raw->thread, nullptr, raw_serve, raw), 0);
}

/* Frees the client first, which ends its connection. */
static inline void raw_stop(raw_server *raw, aw_client *client)
{
    aw_client_free(client);
    shutdown(raw->listener, SHUT_RDWR);
    pthread_join(raw->thread, nullptr);
    close(raw->listener);
}

#define RAW_HEAD(status, headers) "HTTP/1.1 " status "\r\n" headers "\r\n"
#define RAW_EMPTY(status, headers) AW_STR(RAW_HEAD(status, headers "Content-Length: 0\r\n"))
#define RAW_FINE AW_STR(RAW_HEAD("200 OK", "Content-Length: 4\r\n") "fine")
