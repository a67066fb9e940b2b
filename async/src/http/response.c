#include "response.h"
#include "message.h"

#include <yyjson.h>

enum { MAX_PROBLEM_BYTES = 256 * 1024 }; /* Parsing holds the loop. */

static void add_field(aw_buf *head, aw_str text)
{
    aw_buf_add(head, aw_str_trim(text));
    aw_buf_add_char(head, '\0');
}

static void add_status_line(aw_stored_response *stored, aw_str line)
{
    aw_str version, code = {};
    int64_t status = 0;
    aw_str_next(&line, ' ', &version);
    line = aw_str_trim(line);
    aw_str_next(&line, ' ', &code);
    aw_str_to_int(code, &status);
    stored->response.status = status < 1000 ? (int)status : 0;
    add_field(&stored->head, line);
}

static void end_head(aw_stored_response *stored)
{
    aw_response *response = &stored->response;
    if (response->status < 200) {
        aw_buf_truncate(&stored->head, 0);
        response->headers.count = 0;
        return;
    }
    aw_header *headers = aw_arena_alloc(&stored->arena, response->headers.count * sizeof *headers);
    response->reason = stored->head.data;
    aw__index_headers(strchr(stored->head.data, '\0') + 1, headers, response->headers.count);
    response->headers.items = headers;
    stored->has_head = true;
}

void aw__response_add_line(aw_stored_response *stored, aw_str line)
{
    aw_buf *head = &stored->head;
    if (stored->has_head || !line.size)
        return;
    line.size = strnlen(line.data, line.size);
    const char *colon = memchr(line.data, ':', line.size);
    if (!head->size) {
        add_status_line(stored, line);
    } else if (line.data[0] == '\r' || line.data[0] == '\n') {
        end_head(stored);
    } else if (line.data[0] == ' ' || line.data[0] == '\t') {
        head->data[head->size - 1] = ' '; /* The last value goes on. */
        add_field(head, line);
    } else if (colon) {
        size_t name_size = (size_t)(colon - line.data);
        add_field(head, (aw_str){line.data, name_size});
        add_field(head, (aw_str){colon + 1, line.size - name_size - 1});
        stored->response.headers.count++;
    }
}

void aw_response_free(aw_response *response)
{
    if (!response)
        return;
    aw_stored_response *stored = AW_CONTAINER(response, aw_stored_response, response);
    aw_buf_free(&stored->head);
    aw_buf_free(&stored->body);
    aw_arena_free(&stored->arena);
    free(stored);
}

static bool is_problem_document(const aw_response *response)
{
    aw_str rest = aw_str_of(aw_headers_get(response->headers, "content-type")), type;
    return aw_str_next(&rest, ';', &type) &&
           aw_str_is(aw_str_trim(type), "application/problem+json");
}

static const char *member_or(aw_arena *arena, yyjson_doc *doc, const char *name, const char *other)
{
    const char *text = yyjson_get_str(yyjson_obj_get(yyjson_doc_get_root(doc), name));
    return text ? aw_arena_dup(arena, aw_str_of(text)) : other;
}

static aw_problem read_problem(aw_response *response)
{
    aw_arena *arena = &AW_CONTAINER(response, aw_stored_response, response)->arena;
    yyjson_doc *doc = is_problem_document(response) && response->body.size <= MAX_PROBLEM_BYTES
                          ? yyjson_read(response->body.data, response->body.size, 0)
                          : nullptr;
    const char *phrase = aw_http_reason(response->status);
    aw_problem problem = {
        .status = response->status,
        .type = member_or(arena, doc, "type", "about:blank"),
        .title = member_or(arena, doc, "title", *phrase ? phrase : response->reason),
        .detail = member_or(arena, doc, "detail", ""),
        .retry_after_ms = aw__retry_after_ms(response),
    };
    yyjson_doc_free(doc);
    return problem;
}

int64_t aw__retry_after_ms(const aw_response *response)
{
    int64_t delay_ms = AW_BACKOFF;
    aw_retry_after_parse(aw_headers_get(response->headers, "retry-after"), aw_wall_ms(), &delay_ms);
    return delay_ms;
}

int aw_response_check(aw_response *response, aw_str *body, aw_problem *problem, aw_error *err)
{
    if (response->status / 100 == 2 && !is_problem_document(response)) {
        if (body)
            *body =
                response->status == 204 || response->status == 205 ? (aw_str){} : response->body;
        return AW_OK;
    }
    aw_problem found = read_problem(response);
    if (problem)
        *problem = found;
    return aw_fail(err, AW_REFUSED, "HTTP %d %s%s%s", found.status, found.title,
                   *found.detail ? ": " : "", found.detail);
}
