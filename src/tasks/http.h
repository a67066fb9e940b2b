/* A call over HTTP, for the types that make one. */
#pragma once

#include "tasks/connection.h"
#include "tasks/response.h"

/* Checks `connection`, `url` and the call options. */
int akis_check_http_options(const akis_task_type *type, akis_value *config, aw_error *err);

/* A call while it is being put together. */
typedef struct akis_outgoing {
    const akis_connection *connection; /* It may be null. */
    aw_fetch_request fetch;
    akis_call_headers headers;
    aw_buf url;  /* The whole of it. Left empty, it comes from the request's `url`. */
    aw_buf json; /* Left empty, the request's `body` is sent. */
} akis_outgoing;

/* What sets one such type apart. */
typedef struct akis_http_manner {
    const akis_task_type *type;

    /* For a request that has passed the type's checks. Sets at least the method, and offers the
     * headers that must win. */
    int (*shape)(const akis_task_call *call, akis_outgoing *out, aw_error *err);

    /* Optional: in place of akis_reply_answer, and of `Url` and `Method` in the metadata. */
    void (*put_answer)(akis_reply *reply, const aw_response *answer);
    void (*put_facts)(aw_buf *out, akis_value *request);
} akis_http_manner;

int akis_perform_http(const akis_http_manner *manner, const akis_task_call *call,
                      akis_doc **response);

/* For a type whose method is the member `name`: its check, and its part of `shape`. */
int akis_check_method(akis_value *config, const char *name, aw_error *err);
int akis_choose_method(akis_value *request, const char *name, akis_outgoing *out, aw_error *err);
