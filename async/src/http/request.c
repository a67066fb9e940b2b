#include "request.h"
#include "message.h"

enum { MAX_HEADERS = 100, LARGE_BODY_BYTES = 64 * 1024 };

static int on_begin(llhttp_t *llhttp)
{
    aw_parser *parser = llhttp->data;
    parser->incoming = aw_alloc(sizeof *parser->incoming);
    return 0;
}

static int on_head_bytes(llhttp_t *llhttp, const char *at, size_t size)
{
    aw_parser *parser = llhttp->data;
    aw_incoming *incoming = parser->incoming;
    if (incoming->head.size + incoming->framing_bytes + size > parser->limits->max_header_bytes) {
        aw_error_set(parser->refusal, 431, "the request's headers exceed the limit of %zu bytes",
                     parser->limits->max_header_bytes);
        return HPE_USER;
    }
    if (incoming->has_head)
        incoming->framing_bytes += size;
    else
        aw_buf_add(&incoming->head, (aw_str){at, size});
    return 0;
}

static int on_head_part_end(llhttp_t *llhttp)
{
    return on_head_bytes(llhttp, "", 1);
}

static int on_header_end(llhttp_t *llhttp)
{
    aw_parser *parser = llhttp->data;
    if (++parser->incoming->header_count > MAX_HEADERS) {
        aw_error_set(parser->refusal, 431, "the request has more than the limit of %d headers",
                     MAX_HEADERS);
        return HPE_USER;
    }
    return on_head_part_end(llhttp);
}

static void index_headers(aw_incoming *incoming)
{
    size_t count = incoming->header_count;
    aw_header *headers = incoming->headers =
        count <= AW_FEW_HEADERS ? incoming->few_headers : aw_alloc(count * sizeof *headers);
    aw__index_headers(strchr(incoming->head.data, '\0') + 1, headers, count);
    for (size_t i = 0; i < count; i++) {
        for (char *c = (char *)headers[i].name; *c; c++)
            *c = aw_lower(*c);
    }
    incoming->request.target = incoming->head.data;
    incoming->request.headers = (aw_headers){headers, count};
}

/* Only what has come is counted, so a client cannot keep others out by a declaration. */
static int check_body(aw_parser *parser, size_t more_bytes)
{
    const aw_server_options *limits = parser->limits;
    size_t size = parser->incoming->body.size + more_bytes;
    if (size > limits->max_body_bytes)
        aw_error_set(parser->refusal, 413, "the request's body exceeds the limit of %zu bytes",
                     limits->max_body_bytes);
    else if (size >= LARGE_BODY_BYTES && *parser->held_bytes + more_bytes > limits->max_held_bytes)
        aw_error_set(parser->refusal, 503,
                     "the server is at its limit of %zu bytes in the bodies of requests",
                     limits->max_held_bytes);
    return parser->refusal->status ? HPE_USER : 0;
}

/* llhttp undoes "chunked" alone, and would pass the rest off as the body. */
static bool has_other_coding(const aw_parser *parser)
{
    if (!(parser->llhttp.flags & F_CHUNKED))
        return false;
    const char *first = aw_headers_get(parser->incoming->request.headers, "transfer-encoding");
    return !aw_str_is(aw_str_of(first), "chunked");
}

static int on_head_end(llhttp_t *llhttp)
{
    aw_parser *parser = llhttp->data;
    aw_incoming *incoming = parser->incoming;
    incoming->has_head = true;
    incoming->request.method = llhttp_method_name(llhttp_get_method(llhttp));
    incoming->is_http_1_1 = llhttp_get_http_major(llhttp) == 1 && llhttp_get_http_minor(llhttp) > 0;
    incoming->keep_alive = incoming->is_http_1_1 && llhttp_should_keep_alive(llhttp);
    index_headers(incoming);
    incoming->wants_continue =
        incoming->is_http_1_1 &&
        aw_str_is(aw_str_of(aw_headers_get(incoming->request.headers, "expect")), "100-continue");
    llhttp->upgrade = 0; /* An offer to switch protocols is declined by ignoring it. */
    if (has_other_coding(parser)) {
        aw_error_set(parser->refusal, 501, "the only transfer coding supported is \"chunked\"");
        return HPE_USER;
    }
    return check_body(parser, llhttp->content_length);
}

static int on_body(llhttp_t *llhttp, const char *at, size_t size)
{
    aw_parser *parser = llhttp->data;
    aw_buf *body = &parser->incoming->body;
    if (check_body(parser, size))
        return HPE_USER;
    parser->incoming->held_bytes = parser->held_bytes;
    *parser->held_bytes += size;
    /* llhttp has already taken these bytes off what is still to come. */
    size_t declared = llhttp->flags & F_CHUNKED ? 0 : body->size + size + llhttp->content_length;
    aw__add_to_body(body, (aw_str){at, size}, declared);
    return 0;
}

static int on_end(llhttp_t *llhttp)
{
    aw_parser *parser = llhttp->data;
    parser->incoming->request.body = aw_buf_str(&parser->incoming->body);
    return HPE_PAUSED;
}

void aw__parser_init(aw_parser *parser, const aw_server_options *limits, size_t *held_bytes)
{
    static const llhttp_settings_t settings = {
        .on_message_begin = on_begin,
        .on_url = on_head_bytes,
        .on_url_complete = on_head_part_end,
        .on_header_field = on_head_bytes,
        .on_header_field_complete = on_head_part_end,
        .on_header_value = on_head_bytes,
        .on_header_value_complete = on_header_end,
        .on_headers_complete = on_head_end,
        .on_chunk_extension_name = on_head_bytes,
        .on_chunk_extension_value = on_head_bytes,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    llhttp_init(&parser->llhttp, HTTP_REQUEST, &settings);
    parser->llhttp.data = parser;
    parser->limits = limits;
    parser->held_bytes = held_bytes;
}

aw_parsed aw__parser_feed(aw_parser *parser, aw_str *bytes, aw_error *refusal)
{
    refusal->status = 0;
    parser->refusal = refusal;
    llhttp_errno_t rc = llhttp_execute(&parser->llhttp, bytes->data, bytes->size);
    parser->refusal = nullptr;
    if (rc == HPE_OK) {
        bytes->size = 0;
        return AW_PARSED_PART;
    }
    if (rc == HPE_PAUSED) {
        const char *end = llhttp_get_error_pos(&parser->llhttp);
        *bytes = (aw_str){end, bytes->size - (size_t)(end - bytes->data)};
        llhttp_resume(&parser->llhttp);
        return AW_PARSED_REQUEST;
    }
    if (!refusal->status)
        aw_error_set(refusal, 400, "the request is not valid HTTP: %s",
                     llhttp_get_error_reason(&parser->llhttp));
    return AW_PARSED_BADLY;
}

aw_incoming *aw__parser_abandon(aw_parser *parser)
{
    aw_incoming *incoming = parser->incoming ?: aw_alloc(sizeof *incoming);
    parser->incoming = nullptr;
    incoming->keep_alive = false;
    if (!incoming->has_head)
        incoming->request = (aw_request){.method = "", .target = ""};
    return incoming;
}

void aw__incoming_free(aw_incoming *incoming)
{
    if (!incoming)
        return;
    if (incoming->held_bytes)
        *incoming->held_bytes -= incoming->body.size;
    aw_buf_free(&incoming->head);
    aw_buf_free(&incoming->body);
    if (incoming->headers != incoming->few_headers)
        free(incoming->headers);
    free(incoming);
}
