/* What the server's files share: server.c listens and calls the handlers, connection.c moves bytes,
 * and reply.c words the answers. */
#pragma once

#include "loop/internal.h"
#include "request.h"

#include <time.h>

enum { AW_READ_BYTES = 64 * 1024 };

struct aw_server {
    uv_tcp_t listener;
    aw_server_options options;
    aw_list connections;
    size_t connection_count;
    size_t unanswered;
    size_t held_bytes; /* In the bodies of requests. */
    aw_list uploads;   /* The connections that are in the middle of a body, the oldest first. */
    aw_scope *tasks;
    bool stopped, listener_closed;
    bool overdue; /* Closing, and past the grace period. */
    aw_cond changed;
    aw_buf head; /* Scratch for replies. */
    time_t date_second;
    char date[48];
    char input[AW_READ_BYTES]; /* Shared: each read is parsed before the next. */
};

typedef struct aw_connection {
    uv_tcp_t socket;
    aw_server *server;
    aw_link link;
    enum { AW_READING, AW_HANDLING, AW_WRITING, AW_LINGERING, AW_CLOSING } state;
    aw_parser parser;
    aw_link upload_link;
    int64_t upload_began_ns;
    aw_incoming *handled;
    aw_buf early; /* What arrived ahead of its turn. */
    size_t early_parsed;
    aw_timer timer;
    size_t writes; /* That are queued. */
    size_t unsent; /* At the last look, to tell a slow reader from a stalled one. */
    bool keep_alive, hung_up, throttled, timing_head, uploading;
    bool close_means_end; /* In a reply that only the end of the connection delimits. */
} aw_connection;

/* server.c */
void aw__server_handle(aw_incoming *incoming);
void aw__server_refuse(aw_incoming *incoming, const aw_error *refusal);

/* connection.c */
void aw__connection_accept(aw_server *server);

/* Sends the parts, and queues what the system does not take at once. That is copied, unless it is
 * the last part and `owner` (which is then emptied) holds it. A failure drops the connection. */
void aw__connection_send(aw_connection *conn, const aw_str *parts, size_t count, aw_buf *owner);

/* Goes on to the next request, once all that was queued has been sent. */
void aw__connection_end_reply(aw_connection *conn);

/* Closes it. Its request learns of that later, from the loop, and never inside this call. */
void aw__connection_drop(aw_connection *conn);

/* reply.c */
void aw__notify_hangup(aw_incoming *incoming);
