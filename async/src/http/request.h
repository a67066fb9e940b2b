/* Turns the bytes of a connection into requests, within limits. Knows nothing of sockets. */
#pragma once

#include <aw/server.h>

#include <llhttp.h>

typedef struct aw_incoming {
    aw_request request;
    void *connection;
    aw_buf head; /* The target, then each name and value, with a NUL after each. */
    aw_buf body;
    aw_header *headers;
    size_t header_count;
    bool has_head, keep_alive, wants_continue;
    void (*on_hangup)(void *arg);
    void *on_hangup_arg;
} aw_incoming;

typedef struct aw_parser {
    llhttp_t llhttp;
    const aw_server_options *limits;
    aw_incoming *incoming; /* NULL until a request begins. The caller takes it from here. */
    aw_error *refusal;
} aw_parser;

typedef enum { AW_PARSED_PART, AW_PARSED_REQUEST, AW_PARSED_BADLY } aw_parsed;

void aw__parser_init(aw_parser *parser, const aw_server_options *limits);

/* Consumes `*bytes` up to the end of one request. After AW_PARSED_BADLY, `refusal` holds an HTTP
 * status and its cause. */
aw_parsed aw__parser_feed(aw_parser *parser, aw_str *bytes, aw_error *refusal);

/* The request so far, made safe to show to a `refuse` callback. */
aw_incoming *aw__parser_abandon(aw_parser *parser);

void aw__incoming_free(aw_incoming *incoming);
