/* Servers on the loopback address, and fetches from them. */
#pragma once

#include "harness.h"

#include <arpa/inet.h>

#define NO_HEADERS ((aw_headers){})
#define HEADER(name, value) ((aw_headers){&(aw_header){name, value}, 1})

static inline aw_server *listen_on_loopback(aw_server_options options)
{
    aw_server *made = nullptr;
    assert_ok(aw_server_listen("127.0.0.1", 0, &options, &made, nullptr));
    return made;
}

static inline struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
}

/* Valid until the next call. */
static inline const char *url_at(int port, const char *path)
{
    static char url[256];
    snprintf(url, sizeof url, "http://127.0.0.1:%d%s", port, path);
    return url;
}

/* `result` is a status of HTTP's or of ours, and `text` a part of the body or of the message. */
static inline void expect_fetch(aw_client *client, aw_fetch_request request, int result,
                                const char *text)
{
    aw_response *response = nullptr;
    aw_error err;
    int rc = aw_fetch(client, &request, &response, &err);
    assert_contains(rc == AW_OK ? response->body.data : err.message, text);
    assert_int_equal(rc == AW_OK ? response->status : rc, result);
    aw_response_free(response);
}

#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    aw_sleep(1)
