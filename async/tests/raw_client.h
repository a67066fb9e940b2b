/* A client made of a bare socket, for a server on the same loop. */
#pragma once

#include "loopback.h"

#include <errno.h>

static inline int dial(const aw_server *server, const char *text)
{
    struct sockaddr_in address = loopback(aw_server_port(server));
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(send(fd, text, strlen(text), 0), strlen(text));
    return fd;
}

static inline void say(int fd, const char *text)
{
    assert_int_equal(send(fd, text, strlen(text), 0), strlen(text));
}

/* Reads until `last` has arrived or the connection has ended, which is shown as "<closed>" or
 * "<reset>". Returns all of it, or of a long reply its beginning and its end. */
static inline const char *hear(int fd, const char *last)
{
    enum { KEPT = 2048 };
    static char heard[256 * 1024];
    size_t size = 0;
    for (heard[0] = '\0'; !strstr(heard, last); heard[size] = '\0') {
        if (size > 2 * KEPT) {
            memmove(heard + KEPT, heard + size - KEPT, KEPT);
            size = 2 * KEPT;
        }
        ssize_t got = recv(fd, heard + size, sizeof heard - size - 16, MSG_DONTWAIT);
        if (got > 0) {
            size += (size_t)got;
        } else if (got < 0 && errno == EAGAIN) {
            aw_sleep(1);
        } else {
            snprintf(heard + size, 16, "%s", got ? "<reset>" : "<closed>");
            assert_contains(heard, last);
            break;
        }
    }
    return heard;
}

/* Sends a request on a connection of its own. */
static inline const char *ask(const aw_server *server, const char *request, const char *last)
{
    int fd = dial(server, request);
    const char *heard = hear(fd, last);
    close(fd);
    return heard;
}
