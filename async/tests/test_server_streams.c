/* Streamed replies, and handlers that run as tasks. */
#include "raw_client.h"

enum { PENDING = 1 };

static int outcome; /* Of the handler's last wait. */
static size_t written;
static bool entered;

static void flood(aw_request *request)
{
    static char piece[300000];
    memset(piece, '.', sizeof piece);
    int rc;
    aw_reply_begin(request, 200, NO_HEADERS);
    while ((rc = aw_reply_write(request, (aw_str){piece, sizeof piece})) == AW_OK)
        written += sizeof piece;
    assert_int_not_equal(aw_reply_write(request, AW_STR("more")), AW_OK);
    aw_reply_end(request);
    outcome = rc;
}

static void greet(aw_request *request, const char *ending)
{
    aw_reply_begin(request, 200, HEADER("Content-Length", "1"));
    aw_reply_write(request, AW_STR("hello, "));
    aw_reply_write(request, AW_STR(""));
    aw_sleep(5);
    outcome = aw_reply_write(request, AW_STR("streamed world"));
    if (strcmp(ending, "/end") == 0)
        aw_reply_end(request);
    else if (strcmp(ending, "/abort") == 0)
        aw_reply_abort(request);
}

static void handle(aw_request *request, void *)
{
    entered = true;
    if (strcmp(request->target, "/flood") == 0) {
        flood(request);
    } else if (strcmp(request->target, "/flood/briefly") == 0) {
        aw_scope *brief = aw_scope_enter(50);
        flood(request);
        aw_scope_close(brief);
    } else if (strcmp(request->target, "/wait") == 0) {
        outcome = aw_sleep(AW_FOREVER);
    } else if (strcmp(request->target, "/slow") == 0) {
        outcome = aw_sleep(50);
        aw_reply(request, 200, NO_HEADERS, AW_STR("done"));
        assert_string_equal(request->target, "/slow");
    } else if (strcmp(request->target, "/forget") != 0) {
        greet(request, request->target);
    }
}

static aw_server *serve(aw_server_options options)
{
    outcome = PENDING;
    written = 0;
    entered = false;
    options.handle = handle;
    options.in_task = true;
    return listen_on_loopback(options);
}

#define CHUNKS "Transfer-Encoding: chunked\r\n\r\n7\r\nhello, \r\ne\r\nstreamed world\r\n"

static void a_stream_is_framed_so_that_the_client_can_tell_whole_from_broken()
{
    const struct {
        const char *request, *last;
        int outcome;
    } cases[] = {
        {"GET /end HTTP/1.1\r\n\r\nGET /slow HTTP/1.1\r\n\r\n", CHUNKS "0\r\n\r\nHTTP/1.1 200"},
        {"GET /abort HTTP/1.1\r\n\r\n", CHUNKS "<closed>"},
        {"GET /return HTTP/1.1\r\n\r\n", CHUNKS "<closed>"},
        {"GET /end HTTP/1.0\r\n\r\n",
         "GMT\r\nConnection: close\r\n\r\nhello, streamed world<closed>"},
        {"GET /abort HTTP/1.0\r\n\r\n", "<reset>"},
        {"HEAD /flood HTTP/1.1\r\n\r\nHEAD /abort HTTP/1.1\r\nConnection: close\r\n\r\n",
         "chunked\r\nConnection: close\r\n\r\n<closed>", AW_FULL},
    };
    aw_server *server = serve((aw_server_options){});
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        assert_null(strstr(ask(server, cases[i].request, cases[i].last), "Length: 1\r"));
        assert_int_equal(outcome, cases[i].outcome);
    }
    aw_server_close(server);
}

static void a_writer_waits_for_its_reader_and_learns_when_it_leaves()
{
    aw_server *server = serve((aw_server_options){});
    int fd = dial(server, "GET /flood HTTP/1.1\r\n\r\n");
    WAIT_UNTIL(entered);
    size_t before;
    do {
        before = written;
        aw_sleep(50);
    } while (written != before);
    assert_int_equal(outcome, PENDING);

    static char sink[1 << 20];
    WAIT_UNTIL(recv(fd, sink, sizeof sink, MSG_DONTWAIT) && written > before);
    close(fd);
    WAIT_UNTIL(outcome != PENDING);
    assert_int_equal(outcome, AW_NETWORK);
    aw_server_close(server);
}

static void a_stream_that_nobody_reads_fails_and_is_not_shown_as_whole()
{
    const struct {
        const char *request;
        int64_t idle_ms;
        int outcome;
    } cases[] = {
        {"GET /flood HTTP/1.1\r\n\r\n", 400, AW_NETWORK},
        {"GET /flood/briefly HTTP/1.1\r\n\r\n", 0, AW_TIMEOUT},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_server *server = serve((aw_server_options){.idle_timeout_ms = cases[i].idle_ms});
        int fd = dial(server, cases[i].request);
        WAIT_UNTIL(outcome != PENDING);
        assert_int_equal(outcome, cases[i].outcome);
        assert_null(strstr(hear(fd, "<closed>"), "\r\n0\r\n\r\n"));
        close(fd);
        aw_server_close(server);
    }
}

static void a_handler_that_forgets_to_answer_gives_500()
{
    aw_server *server = serve((aw_server_options){});
    const char *heard = ask(server, "GET /forget HTTP/1.1\r\n\r\n", "without an answer");
    assert_contains(heard, "500");
    aw_server_close(server);
}

static int idle(void *)
{
    return aw_sleep(AW_FOREVER);
}

static int serve_without_room(void *)
{
    aw_server *server = serve((aw_server_options){});
    aw_scope *crowd = aw_scope_new();
    while (aw_spawn(crowd, "idle", idle, nullptr) == AW_OK)
        continue;
    const char *heard = ask(server, "GET /slow HTTP/1.1\r\n\r\n", "limit of tasks");
    assert_contains(heard, "503");
    aw_scope_cancel(crowd);
    aw_scope_close(crowd);
    aw_server_close(server);
    return AW_OK;
}

static void no_room_for_a_task_gives_503(void **)
{
    aw_loop *loop = aw_loop_new(&(aw_loop_options){.max_tasks = 4});
    assert_ok(aw_loop_run(loop, serve_without_room, nullptr));
    aw_loop_free(loop);
}

static void a_hangup_cancels_the_handler_only_when_asked_to()
{
    for (int asked = 0; asked < 2; asked++) {
        aw_server *server = serve((aw_server_options){.cancel_on_hangup = asked});
        close(dial(server, asked ? "GET /wait HTTP/1.1\r\n\r\n" : "GET /slow HTTP/1.1\r\n\r\n"));
        WAIT_UNTIL(outcome != PENDING);
        assert_int_equal(outcome, asked ? AW_CANCELED : AW_OK);
        aw_server_close(server);
    }
}

static void closing_lets_handlers_finish_but_not_for_ever()
{
    const struct {
        const char *request;
        int64_t grace_ms;
        const char *last;
    } cases[] = {
        {"GET /slow HTTP/1.1\r\n\r\n", 60000, "done<closed>"},
        {"GET /wait HTTP/1.1\r\n\r\n", 20, "without an answer<closed>"},
        {"GET /flood HTTP/1.1\r\n\r\n", 20, "<closed>"},
    };
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_server *server = serve((aw_server_options){.grace_ms = cases[i].grace_ms});
        int fd = dial(server, cases[i].request);
        WAIT_UNTIL(entered);
        aw_server_close(server);
        assert_int_equal(outcome == AW_OK, i == 0);
        hear(fd, cases[i].last);
        close(fd);
    }
}

RUN_TESTS(TEST(a_stream_is_framed_so_that_the_client_can_tell_whole_from_broken),
          TEST(a_writer_waits_for_its_reader_and_learns_when_it_leaves),
          TEST(a_stream_that_nobody_reads_fails_and_is_not_shown_as_whole),
          TEST(a_handler_that_forgets_to_answer_gives_500),
          cmocka_unit_test(no_room_for_a_task_gives_503),
          TEST(a_hangup_cancels_the_handler_only_when_asked_to),
          TEST(closing_lets_handlers_finish_but_not_for_ever))
