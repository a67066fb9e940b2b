/* Turns the bytes of a connection into requests, within limits. Knows nothing of sockets. */
#pragma once

#include <aw/server.h>

#include <llhttp.h>

enum { AW_FEW_HEADERS = 12 };

typedef struct aw_incoming {
    aw_request request;
    aw_buf head; /* The target, then each name and value, with a NUL after each. */
    aw_buf body;
    size_t *held_bytes; /* The count that the body is part of, once it has begun. */
    aw_header *headers; /* `few_headers`, if they fit. */
    aw_header few_headers[AW_FEW_HEADERS];
    size_t header_count;
    size_t framing_bytes; /* Of chunk extensions and trailers, which are dropped. */
    bool has_head, keep_alive, wants_continue, is_http_1_1;

    /* From when it is handed over: */
    aw_server *server;
    struct aw_connection *connection; /* null once that is closed, or the request answered. */
    enum { AW_UNANSWERED, AW_STREAMING, AW_ANSWERED } progress;
    bool hung_up, bodiless, writing;
    bool has_task;   /* Which frees it. */
    aw_scope *scope; /* To cancel on a hang-up. */
    aw_cond drained;
    void (*on_hangup)(void *arg);
    void *on_hangup_arg;
} aw_incoming;

typedef struct aw_parser {
    llhttp_t llhttp;
    const aw_server_options *limits;
    size_t *held_bytes;
    aw_incoming *incoming; /* null until a request begins. The caller takes it from here. */
    aw_error *refusal;
} aw_parser;

typedef enum { AW_PARSED_PART, AW_PARSED_REQUEST, AW_PARSED_BADLY } aw_parsed;

/* `*held_bytes` counts the bodies of the requests that have not been freed, and must outlive them.
 */
void aw__parser_init(aw_parser *parser, const aw_server_options *limits, size_t *held_bytes);

/* Consumes `*bytes` up to the end of one request. After AW_PARSED_BADLY, `refusal` holds an HTTP
 * status and its cause. */
aw_parsed aw__parser_feed(aw_parser *parser, aw_str *bytes, aw_error *refusal);

/* The request so far, made safe to show to a `refuse` callback. */
aw_incoming *aw__parser_abandon(aw_parser *parser);

void aw__incoming_free(aw_incoming *incoming);
