/* The server against raw sockets, and the client against the server. */
#include "harness.h"

#include <arpa/inet.h>
#include <errno.h>

static aw_server *server;
static int hangups;

static void answer_hangup(void *arg)
{
    hangups++;
    aw_reply(arg, 204, (aw_headers){0}, (aw_str){0});
}

/* /park never answers, /to?URL redirects, /big is large, and anything else echoes. */
static void handle(aw_request *request, void *arg)
{
    (void)arg;
    if (strcmp(request->target, "/park") == 0) {
        aw_on_hangup(request, answer_hangup, request);
        return;
    }
    aw_buf body = {0};
    const char *query = strchr(request->target, '?');
    if (query) {
        aw_reply(request, 307, (aw_headers){&(aw_header){"Location", query + 1}, 1}, (aw_str){0});
        return;
    }
    if (strcmp(request->target, "/big") == 0)
        aw_buf_printf(&body, "%8000000s", "end");
    else
        aw_buf_printf(&body, "[%s %s %s %.*s]", request->method, request->target,
                      aw_headers_get(request->headers, "x-key") ?: "-", AW_STR_ARG(request->body));
    aw_reply(request, strcmp(request->target, "/none") ? 200 : 404, (aw_headers){0},
             aw_buf_str(&body));
    aw_buf_free(&body);
}

static aw_server *listen_on_loopback(void)
{
    aw_server_options options = {handle, .max_header_bytes = 512, .max_body_bytes = 16,
                                 .header_timeout_ms = 200};
    aw_server *made = NULL;
    assert_ok(aw_server_listen("127.0.0.1", 0, &options, &made, NULL));
    return made;
}

static int dial(void)
{
    struct sockaddr_in address = {AF_INET, htons(aw_server_port(server)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static void say(int fd, const char *text)
{
    assert_int_equal(send(fd, text, strlen(text), 0), strlen(text));
}

/* Reads until `last` has arrived, and returns all of it. */
static const char *hear(int fd, const char *last)
{
    static char heard[4096];
    size_t size = 0;
    for (heard[0] = '\0'; !strstr(heard, last); heard[size] = '\0') {
        aw_sleep(1);
        ssize_t got = recv(fd, heard + size, sizeof heard - size - 1, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            fail_msg("closed before \"%s\", after \"%s\"", last, heard);
        size += got > 0 ? (size_t)got : 0;
    }
    return heard;
}

static void the_server_answers_each_kind_of_request(void)
{
    char long_header[700];
    snprintf(long_header, sizeof long_header, "GET / HTTP/1.1\r\nA: %0600d\r\n\r\n", 0);
    const struct {
        const char *request, *status, *last;
    } cases[] = {
        {"GET /a HTTP/1.1\r\nE:\r\nX-KEY:  k \r\n\r\n", "200", "[GET /a k ]"},
        {"GET /1 HTTP/1.1\r\n\r\nGET /2 HTTP/1.1\r\n\r\n", "[GET /1 - ]", "[GET /2 - ]"},
        {"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\nX-Key: "
         "t\r\n\r\n",
         "200", "[POST / - abc]"},
        {"POST / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nx",
         "200", "[POST / - x]"},
        {"GET / HTTP/1.0\r\n\r\n", "Connection: close", "[GET / - ]"},
        {"POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n", "100", "Continue"},
        {"POST / HTTP/1.1\r\nContent-Length: 17\r\n\r\n", "413", "limit of 16 bytes"},
        {"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n11\r\n12345678901234567", "413",
         "limit of 16 bytes"},
        {long_header, "431", "limit of 512 bytes"},
        {"POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "400",
         "not valid HTTP"},
        {"GET / HTTP/1.1\r\nSlow: ", "408", "limit of 200 ms"},
    };
    server = listen_on_loopback();
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        int fd = dial();
        say(fd, cases[i].request);
        const char *heard = hear(fd, cases[i].last);
        assert_contains(heard, cases[i].status);
        close(fd);
    }
    aw_server_close(server);
}

static void a_parked_request_learns_of_the_hangup(void)
{
    server = listen_on_loopback();
    int fd = dial();
    say(fd, "GET /park HTTP/1.1\r\n\r\n");
    close(fd);
    while (!hangups)
        aw_sleep(1);
    aw_server_close(server);
    assert_int_equal(hangups, 1);
}

static void a_port_in_use_is_named(void)
{
    aw_server *second;
    aw_error err;
    server = listen_on_loopback();
    assert_int_equal(aw_server_listen("127.0.0.1", aw_server_port(server),
                                      &(aw_server_options){handle}, &second, &err),
                     AW_NETWORK);
    assert_contains(err.message, "already in use");
    aw_server_close(server);
}

static void fetch_gives_a_response_or_a_named_failure(void)
{
    server = listen_on_loopback();
    aw_server *other = listen_on_loopback();
    char *away = aw_format("/to?http://127.0.0.1:%d/b", aw_server_port(other));
    const struct {
        const char *path, *key;
        int64_t timeout_ms;
        size_t max_bytes;
        int result; /* A status of HTTP's or of ours. */
        const char *text;
    } cases[] = {
        {"/a", "k", 0, 0, 200, "[POST /a k hi]"},
        {"/none", "k", 0, 0, 404, "/none"},
        {"/to?/b", "k", 0, 0, 200, "[POST /b k hi]"},
        {away, "k", 0, 0, 200, "[POST /b - hi]"},
        {"/to?file:///no/such/file", "k", 0, 0, AW_UNKNOWN, "not http or https"},
        {"/big", "k", 0, 0, 200, " end"},
        {"/big", "k", 0, 1000, AW_TOO_LARGE, "limit of 1000 bytes"},
        {"/park", "k", 30, 0, AW_TIMEOUT, "within 30 ms"},
        {"/a", "k\r\nX-More: 1", 0, 0, AW_INVALID, "X-Key"},
        {"/a b", "k", 0, 0, AW_INVALID, "URL"},
    };
    aw_client *client = aw_client_new(NULL);
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        char *url = aw_format("http://127.0.0.1:%d%s", aw_server_port(server), cases[i].path);
        aw_fetch_request request = {"POST",
                                    url,
                                    {&(aw_header){"X-Key", cases[i].key}, 1},
                                    AW_STR("hi"),
                                    cases[i].timeout_ms,
                                    cases[i].max_bytes};
        aw_response *response = NULL;
        aw_error err;
        int rc = aw_fetch(client, &request, &response, &err);
        const char *text = rc == AW_OK ? response->body.data : err.message;
        assert_int_equal(rc == AW_OK ? response->status : rc, cases[i].result);
        assert_contains(text, cases[i].text);
        aw_response_free(response);
        free(url);
    }
    free(away);
    aw_client_free(client);
    aw_server_close(other);
    aw_server_close(server);
}

RUN_TESTS(TEST(the_server_answers_each_kind_of_request),
          TEST(a_parked_request_learns_of_the_hangup), TEST(a_port_in_use_is_named),
          TEST(fetch_gives_a_response_or_a_named_failure))
