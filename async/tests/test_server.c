/* The server against bare sockets. */
#include "raw_client.h"

static int hangups, handled;
static aw_request *parked;

static void answer_hangup(void *arg)
{
    hangups++;
    aw_reply(arg, 204, NO_HEADERS, (aw_str){});
}

static void handle(aw_request *request, void *)
{
    handled++;
    aw_buf body = {};
    if (strcmp(request->target, "/park") == 0) {
        parked = request;
        aw_on_hangup(request, answer_hangup, request);
    } else if (strncmp(request->target, "/big", 4) == 0) {
        aw_buf_printf(&body, "%16000000s", "end");
        if (strcmp(request->target, "/big/taken") == 0)
            aw_reply_take(request, 200, NO_HEADERS, &body);
        else
            aw_reply(request, 200, NO_HEADERS, aw_buf_str(&body));
    } else {
        aw_buf_printf(&body, "[%s %s %s %.*s]", request->method, request->target,
                      aw_headers_get(request->headers, "x-key") ?: "-", AW_STR_ARG(request->body));
        aw_reply_take(request, 200, NO_HEADERS, &body);
    }
    aw_buf_free(&body);
}

#define CHUNKED "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
#define EXPECTING "Expect: 100-continue\r\nContent-Length: 1\r\n\r\n"
#define FOUR_HEADERS "A: 1\r\nB: 2\r\nC: 3\r\nD: 4\r\n"

static void the_server_answers_each_kind_of_request()
{
    char long_header[700], long_trailer[700], long_extension[700];
    snprintf(long_header, sizeof long_header, "GET / HTTP/1.1\r\nA: %0600d\r\n\r\n", 0);
    snprintf(long_trailer, sizeof long_trailer, CHUNKED "0\r\nA: %0600d", 0);
    snprintf(long_extension, sizeof long_extension, CHUNKED "1;a=%0600d", 0);
    const struct {
        const char *request, *status, *last;
    } cases[] = {
        {"GET /a HTTP/1.1\r\nE:\r\nX-KEY:  k \r\n\r\n", "200", "[GET /a k ]"},
        {"GET / HTTP/1.1\r\n" FOUR_HEADERS FOUR_HEADERS FOUR_HEADERS "X-Key: 13th\r\n\r\n", "200",
         "[GET / 13th ]"},
        {"GET /1 HTTP/1.1\r\n\r\nGET /2 HTTP/1.1\r\n\r\nGET /3 HTTP/1.1\r\n\r\n", "[GET /2 - ]",
         "[GET /3 - ]"},
        {"HEAD / HTTP/1.1\r\nConnection: close\r\n\r\n", "Length: 11", "\r\n\r\n<closed>"},
        {CHUNKED "2\r\nab\r\n1\r\nc\r\n0\r\nX-Key: t\r\n\r\n", "200", "[POST / - abc]"},
        {"POST / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nx",
         "200", "[POST / - x]"},
        {"GET / HTTP/1.0\r\n\r\n", "Connection: close", "[GET / - ]<closed>"},
        {"GET /big HTTP/1.1\r\n\r\n", "Length: 16000000", " end"},
        {"GET /big/taken HTTP/1.1\r\n\r\n", "Length: 16000000", " end"},
        {"POST / HTTP/1.1\r\nContent-Length: 17\r\n\r\n", "413", "limit of 16 bytes"},
        {CHUNKED "11\r\n12345678901234567", "413", "limit of 16 bytes"},
        {long_header, "431", "limit of 512 bytes"},
        {long_trailer, "431", "limit of 512 bytes"},
        {long_extension, "431", "limit of 512 bytes"},
        {"POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "400",
         "not valid HTTP"},
        {"POST / HTTP/1.1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n", "501", "transfer coding"},
        {"GET / HTTP/1.1\r\nSlow: ", "408", "limit of 200 ms"},
    };
    aw_server *server = listen_on_loopback((aw_server_options){
        handle, .max_header_bytes = 512, .max_body_bytes = 16, .header_timeout_ms = 200});
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        const char *heard = ask(server, cases[i].request, cases[i].last);
        assert_contains(heard, cases[i].status);
    }
    aw_server_close(server);
}

static void a_client_that_expects_it_is_told_to_continue()
{
    aw_server *server = listen_on_loopback((aw_server_options){handle});
    int fd = dial(server, "POST / HTTP/1.1\r\n" EXPECTING);
    assert_string_equal(hear(fd, "\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
    say(fd, "x");
    assert_null(strstr(hear(fd, "[POST / - x]"), "Continue"));

    /* HTTP/1.0 has no interim replies. */
    say(fd, "POST / HTTP/1.0\r\n" EXPECTING);
    aw_sleep(20);
    say(fd, "y");
    assert_null(strstr(hear(fd, "[POST / - y]"), "Continue"));
    close(fd);
    aw_server_close(server);
}

/* Fills the buffers between the server and `fd` from the server's end, as a reply would that just
 * fitted into them. */
static void fill_buffers(int fd)
{
    static char filler[65536];
    memset(filler, ' ', sizeof filler);
    struct sockaddr_in mine = {}, peer = {};
    getsockname(fd, (struct sockaddr *)&mine, &(socklen_t){sizeof mine});
    int far = 0;
    while (getpeername(far, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) != 0 ||
           peer.sin_port != mine.sin_port)
        far++;
    setsockopt(far, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int));
    for (int round = 0; round < 3; round++, aw_sleep(50)) {
        while (send(far, filler, sizeof filler, MSG_DONTWAIT) > 0)
            continue;
    }
}

static void a_continue_that_cannot_be_sent_yet_stays_ahead_of_the_reply()
{
    aw_server *server = listen_on_loopback((aw_server_options){handle});
    for (int leaves = 0; leaves < 2; leaves++) {
        int fd = dial(server, "GET / HTTP/1.1\r\n\r\n");
        hear(fd, "]");
        fill_buffers(fd);
        say(fd, "POST /park HTTP/1.1\r\n" EXPECTING);
        aw_sleep(20);
        parked = nullptr;
        hangups = 0;
        say(fd, "x");
        WAIT_UNTIL(parked);
        if (!leaves) {
            aw_reply(parked, 200, NO_HEADERS, AW_STR("late"));
            assert_contains(hear(fd, "late"), " HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK");
            say(fd, "GET /next HTTP/1.1\r\n\r\n");
            hear(fd, "[GET /next - ]");
        }
        close(fd);
        WAIT_UNTIL(hangups == leaves);
    }
    aw_server_close(server);
}

static void a_reader_that_never_reads_gets_one_reply_and_is_dropped()
{
    aw_server *server = listen_on_loopback((aw_server_options){handle, .idle_timeout_ms = 400});
    handled = 0;
    int fd = dial(server, "GET /big HTTP/1.1\r\n\r\nGET /big HTTP/1.1\r\n\r\n");
    WAIT_UNTIL(send(fd, "\r\n", 2, MSG_DONTWAIT) < 0);
    assert_int_equal(handled, 1);
    close(fd);
    aw_server_close(server);
}

static void pipelined_requests_are_read_no_faster_than_they_are_answered()
{
    const char request[] = "GET / HTTP/1.1\r\n\r\n";
    aw_buf many = {};
    while (many.size < 1000000)
        aw_buf_add(&many, aw_str_of(request));
    aw_server *server = listen_on_loopback((aw_server_options){handle, .grace_ms = 1});
    int fd = dial(server, "");
    size_t sent = 0;
    for (handled = 0; handled < 2000; aw_yield()) {
        size_t at = sent % many.size;
        ssize_t taken = send(fd, many.data + at, many.size - at, MSG_DONTWAIT);
        sent += taken > 0 ? (size_t)taken : 0;
    }
    assert_in_range(sent, 0, 64 << 20); /* Far more than the system's buffers hold. */
    close(fd);
    aw_server_close(server);
    aw_buf_free(&many);
}

static void a_parked_request_learns_of_the_hangup()
{
    aw_server *server = listen_on_loopback((aw_server_options){handle});
    hangups = 0;
    close(dial(server, "GET /park HTTP/1.1\r\n\r\n"));
    WAIT_UNTIL(hangups);
    aw_server_close(server);
    assert_int_equal(hangups, 1);
}

static void a_client_that_only_stops_sending_gets_its_replies()
{
    aw_server *server = listen_on_loopback((aw_server_options){handle});
    int fd = dial(server, "GET /big HTTP/1.1\r\n\r\nGET /2 HTTP/1.1\r\n\r\n");
    shutdown(fd, SHUT_WR);
    hear(fd, "[GET /2 - ]<closed>");
    close(fd);
    aw_server_close(server);
}

static void a_connection_past_the_limit_is_refused()
{
    aw_server *server = listen_on_loopback((aw_server_options){handle, .max_connections = 1});
    int first = dial(server, "GET / HTTP/1.1\r\n\r\n");
    hear(first, "]");
    const char *heard = ask(server, "", "limit of 1 connections");
    assert_contains(heard, "503");
    close(first);
    aw_server_close(server);
}

static void what_keeps_it_from_listening_is_named()
{
    aw_server *server = listen_on_loopback((aw_server_options){handle}), *second;
    const struct {
        const char *ip;
        int port, rc;
        aw_server_options options;
        const char *cause;
    } cases[] = {
        {"127.0.0.1", aw_server_port(server), AW_NETWORK, {handle}, "already in use"},
        {"localhost", 0, AW_INVALID, {handle}, "not an IP address"},
        {"127.0.0.1", 65536, AW_INVALID, {handle}, "not a port"},
        {"127.0.0.1", 0, AW_INVALID, {}, "no handler"},
        {"127.0.0.1", 0, AW_INVALID, {handle, .cancel_on_hangup = true}, "needs in_task"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_error err;
        int rc = aw_server_listen(cases[i].ip, cases[i].port, &cases[i].options, &second, &err);
        assert_int_equal(rc, cases[i].rc);
        assert_contains(err.message, cases[i].cause);
    }
    aw_server_close(server);
}

RUN_TESTS(TEST(the_server_answers_each_kind_of_request),
          TEST(a_client_that_expects_it_is_told_to_continue),
          TEST(a_continue_that_cannot_be_sent_yet_stays_ahead_of_the_reply),
          TEST(a_reader_that_never_reads_gets_one_reply_and_is_dropped),
          TEST(pipelined_requests_are_read_no_faster_than_they_are_answered),
          TEST(a_parked_request_learns_of_the_hangup),
          TEST(a_client_that_only_stops_sending_gets_its_replies),
          TEST(a_connection_past_the_limit_is_refused), TEST(what_keeps_it_from_listening_is_named))
