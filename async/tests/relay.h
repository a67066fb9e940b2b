/* Stands between a client and a server on loopback, and misbehaves when told to. For small
 * messages only: it never waits to write. */
#pragma once

#include "postgres_server.h"

typedef struct relay_end {
    struct relay_end *peer;
    int fd;
    aw_poll *poll;
    bool is_client;
} relay_end;

static struct {
    int listener, port, server_port;
    aw_poll *poll;
    relay_end ends[32];
    size_t count;

    bool mute;      /* What the server sends is dropped. */
    bool cut_next;  /* The server's next words end that connection instead. */
    bool is_pooler; /* It then gives the client an error of its own first, as PgBouncer does. */
    int trips;      /* How often a client has spoken after the server. */
    int mute_after; /* If not zero, how many trips are answered. */
    bool answering; /* The server spoke last. */
} relay;

static inline void relay_cut(relay_end *end)
{
    for (; end->poll; end = end->peer) {
        aw_poll_free(end->poll);
        end->poll = nullptr;
        close(end->fd);
    }
}

static inline void relay_forward(int, void *arg)
{
    relay_end *end = arg;
    char bytes[65536];
    ssize_t size = read(end->fd, bytes, sizeof bytes);
    if (size <= 0 || (relay.cut_next && !end->is_client)) {
        static const char error[] = "E\0\0\0\x28SFATAL\0C08P01\0Mserver conn crashed\0";
        if (size > 0 && relay.is_pooler)
            assert_int_equal(write(end->peer->fd, error, sizeof error), sizeof error);
        relay.cut_next &= size <= 0;
        relay_cut(end);
        return;
    }
    relay.trips += end->is_client && relay.answering;
    relay.answering = !end->is_client;
    relay.mute |= relay.mute_after && relay.trips > relay.mute_after;
    if ((end->is_client || !relay.mute) && write(end->peer->fd, bytes, (size_t)size) != size)
        relay_cut(end);
}

static inline void relay_accept(int, void *)
{
    assert_true(relay.count < AW_COUNT(relay.ends));
    relay_end *pair = &relay.ends[relay.count];
    relay.count += 2;
    pair[0] = (relay_end){&pair[1], accept(relay.listener, nullptr, nullptr), .is_client = true};
    pair[1] = (relay_end){&pair[0], socket(AF_INET, SOCK_STREAM, 0)};
    struct sockaddr_in server = loopback(relay.server_port);
    assert_int_equal(connect(pair[1].fd, (struct sockaddr *)&server, sizeof server), 0);
    for (int i = 0; i < 2; i++) {
        pair[i].poll = aw_poll_new(pair[i].fd, relay_forward, &pair[i]);
        aw_poll_want(pair[i].poll, AW_READABLE);
    }
}

/* While it is not accepting, new connections wait in the kernel. */
static inline void relay_set_accepting(bool accepting)
{
    aw_poll_want(relay.poll, accepting ? AW_READABLE : 0);
}

static inline void relay_start(int server_port)
{
    memset(&relay, 0, sizeof relay);
    relay.server_port = server_port;
    relay.listener = listen_on_loopback(&relay.port);
    relay.poll = aw_poll_new(relay.listener, relay_accept, nullptr);
    relay_set_accepting(true);
}

static inline void relay_cut_all()
{
    for (size_t i = 0; i < relay.count; i++)
        relay_cut(&relay.ends[i]);
}

static inline void relay_stop()
{
    relay_cut_all();
    aw_poll_free(relay.poll);
    close(relay.listener);
}
