/* The client against our own server. */
#include "loopback.h"

static aw_server *server;
static aw_client *client;
static aw_request *parked[4];
static size_t parked_count, hangups;

static void answer_hangup(void *arg)
{
    hangups++;
    aw_reply_abort(arg);
}

/* /park waits, /30x?URL redirects, /loop does so for ever, and anything else echoes. */
static void handle(aw_request *request, void *)
{
    const char *query = strchr(request->target, '?');
    int status = (int)strtol(request->target + 1, nullptr, 10) ?: 200;
    if (strcmp(request->target, "/park") == 0) {
        parked[parked_count++] = request;
        aw_on_hangup(request, answer_hangup, request);
    } else if (query || strcmp(request->target, "/loop") == 0) {
        aw_reply(request, query ? status : 302, HEADER("Location", query ? query + 1 : "/loop"),
                 AW_STR("moved"));
    } else {
        aw_buf body = {};
        aw_buf_printf(&body, "[%s %s %s|%s|%.*s]", request->method, request->target,
                      aw_headers_get(request->headers, "authorization") ?: "-",
                      aw_headers_get(request->headers, "content-type") ?: "-",
                      AW_STR_ARG(request->body));
        aw_reply_take(request, status, NO_HEADERS, &body);
    }
}

static void begin(const aw_client_options *options)
{
    parked_count = hangups = 0;
    server = listen_on_loopback((aw_server_options){handle});
    client = aw_client_new(options);
}

static void end()
{
    aw_client_free(client);
    aw_server_close(server);
}

static const char *at(const char *path)
{
    return url_at(aw_server_port(server), path);
}

#define KEY HEADER("Authorization", "k")
#define FORM(...) ((aw_form){&(aw_form_field){__VA_ARGS__}, 1})

/* In this order and on one connection, so that nothing may linger from the request before. */
static void a_request_is_sent_as_it_was_given()
{
    const struct {
        aw_fetch_request request;
        int result;
        const char *text;
    } cases[] = {
        {{"PUT", "/a", KEY, AW_STR("hi")}, 200, "[PUT /a k|-|hi]"},
        {{nullptr, "/404"}, 404, "[GET /404 -|-|]"},
        {{nullptr, "/302?/ş%20#ğ"}, 200, "[GET /%C5%9F%20 -|-|]"},
        {{"HEAD", "/"}, 200, ""},
        {{"POST", "/"}, 200, "[POST / -|-|]"},
        {{"DELETE", "/", HEADER("Authorization", " ")}, 200, "[DELETE / |-|]"},
        {{"PUT", "/", HEADER("Content-Length", "9"), AW_STR("x")}, 200, "|x]"},
        {{.url = "/", .json = AW_STR("{}")}, 200, "[POST / -|application/json|{}]"},
        {{"PATCH", "/", HEADER("content-type", "a/b"), .json = AW_STR("1")}, 200, "|a/b|1]"},
        {{.url = "/", .form = FORM(AW_STR("a"), AW_STR("1 2"))}, 200, AW_FORM_URLENCODED "|a=1+2]"},
        {{.url = "/", .form = FORM(AW_STR("a")), .multipart = true}, 200, "|multipart/form-data;"},
        {{.url = "/", .form = FORM(AW_STR("a"), AW_STR(""), AW_STR("f"))}, 200, "filename=\"f\""},
        {{.url = "/", .max_body_bytes = 12}, 200, "[GET / -|-|]"},
        {{.url = "/", .max_body_bytes = 11}, AW_TOO_LARGE, "limit of 11 bytes"},
        {{.url = "/park", .timeout_ms = 30}, AW_TIMEOUT, "within 30 ms"},
        {{nullptr, "/", HEADER("X-Key", "k\r\nX-More: 1")}, AW_INVALID, "X-Key"},
        {{nullptr, "/", HEADER("X-Key", nullptr)}, AW_INVALID, "no value"},
        {{nullptr, "/a b"}, AW_INVALID, "space"},
        {{nullptr, "/a\r\nb:c"}, AW_INVALID, "URL"},
        {{"GET /", "/"}, AW_INVALID, "method"},
        {{"HEAD", "/", .body = AW_STR("x")}, AW_INVALID, "HEAD"},
        {{.url = "/", .body = AW_STR("x"), .json = AW_STR("1")}, AW_INVALID, "only one"},
    };
    begin(nullptr);
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_fetch_request request = cases[i].request;
        request.url = at(request.url);
        expect_fetch(client, request, cases[i].result, cases[i].text);
    }
    static const char *const not_urls[] = {nullptr,     "",        "/path",
                                           "localhost", "http://", "file:///a"};
    for (size_t i = 0; i < AW_COUNT(not_urls); i++)
        expect_fetch(client, (aw_fetch_request){.url = not_urls[i]}, AW_INVALID, "URL");
    end();
}

static void a_password_in_the_url_serves_that_request_alone()
{
    begin(nullptr);
    char *url = aw_format("HTTP://u:p@127.0.0.1:%d/", aw_server_port(server));
    expect_fetch(client, (aw_fetch_request){.url = url}, 200, "Basic dTpw");
    expect_fetch(client, (aw_fetch_request){.url = at("/")}, 200, "[GET / -|");
    free(url);
    end();
}

/* A full backlog leaves the connection unanswered. The next socket gets the same number. */
static void a_connection_that_was_never_made_leaves_nothing_behind()
{
    begin(nullptr);
    struct sockaddr_in address = loopback(0);
    int full = socket(AF_INET, SOCK_STREAM, 0), filler = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(full, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(full, 0), 0);
    getsockname(full, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    assert_int_equal(connect(filler, (struct sockaddr *)&address, sizeof address), 0);
    aw_fetch_request request = {.url = url_at(ntohs(address.sin_port), "/"), .timeout_ms = 100};
    expect_fetch(client, request, AW_TIMEOUT, "while connecting");

    int next = socket(AF_INET, SOCK_STREAM, 0);
    aw_poll *poll = aw_poll_new(next, nullptr, nullptr);
    assert_non_null(poll);
    aw_poll_free(poll);
    close(next);
    expect_fetch(client, (aw_fetch_request){.url = at("/")}, 200, "[GET /");
    close(filler);
    close(full);
    end();
}

static void ten_mebibytes_go_out_and_come_back()
{
    begin(nullptr);
    char *body = aw_format("%*s", (10 << 20) - 100, "end");
    expect_fetch(client, (aw_fetch_request){.url = at("/"), .body = aw_str_of(body)}, 200, " end]");
    free(body);
    end();
}

static void tell_encoding(aw_request *request, void *)
{
    aw_reply(request, 200, NO_HEADERS,
             aw_str_of(aw_headers_get(request->headers, "content-encoding")));
}

static void a_body_keeps_its_encoding_at_another_origin()
{
    begin(nullptr);
    aw_server *other = listen_on_loopback((aw_server_options){tell_encoding});
    char *away = aw_format("/307?%s", url_at(aw_server_port(other), "/"));
    aw_fetch_request request = {"POST", at(away), HEADER("Content-Encoding", "gzip"), AW_STR("x")};
    expect_fetch(client, request, 200, "gzip");
    free(away);
    aw_server_close(other);
    end();
}

static void redirects_are_followed_as_by_a_browser()
{
    begin(nullptr);
    aw_server *other = listen_on_loopback((aw_server_options){handle});
    char *away = aw_format("/307?%s", url_at(aw_server_port(other), "/b"));
    char *back = aw_format("/307?http://127.0.0.1:%d/307?%s", aw_server_port(other), at("/b"));
    const struct {
        const char *method, *path;
        int result;
        const char *text;
    } cases[] = {
        {"POST", "/307?/b", 200, "[POST /b k|a/b|hi]"},
        {"POST", "/302?b", 200, "[GET /b k|-|]"},
        {"PUT", "/301?/b", 200, "[PUT /b k|a/b|hi]"},
        {"PUT", "/303?/b", 200, "[GET /b k|-|]"},
        {"POST", "/300?/b", 300, "moved"},
        {"POST", away, 200, "[POST /b -|a/b|hi]"},
        {"POST", back, 200, "[POST /b -|a/b|hi]"},
        {"POST", "/307?file:///no/such/file", AW_UNKNOWN, "not http or https"},
        {"POST", "/loop", AW_UNKNOWN, "more than 10 times"},
    };
    const aw_header headers[] = {{"Authorization", "k"}, {"Content-Type", "a/b"}};
    for (size_t i = 0; i < AW_COUNT(cases); i++) {
        aw_fetch_request request = {cases[i].method, at(cases[i].path), {headers, 2}, AW_STR("hi")};
        expect_fetch(client, request, cases[i].result, cases[i].text);
    }
    aw_server_close(other);
    expect_fetch(client, (aw_fetch_request){"POST", at(away)}, AW_UNKNOWN, "after a redirect");
    free(away);
    free(back);
    end();
}

static void a_response_tells_where_it_came_from()
{
    begin(nullptr);
    for (int manual = 0; manual < 2; manual++) {
        aw_response *response = nullptr;
        aw_fetch_request request = {.url = at("/302?/b#part"),
                                    .redirect = manual ? AW_REDIRECT_MANUAL : AW_REDIRECT_FOLLOW};
        assert_ok(aw_fetch(client, &request, &response, nullptr));
        assert_string_equal(response->reason, manual ? "Found" : "OK");
        assert_string_equal(response->url, at(manual ? "/302?/b" : "/b"));
        assert_int_equal(response->redirected, !manual);
        aw_response_free(response);
    }
    end();
}

static aw_promise *start(aw_scope *scope, const char *path)
{
    return aw_fetch_start(client, scope, &(aw_fetch_request){.url = at(path)});
}

static void started_fetches_combine_and_losers_are_cancelled()
{
    begin(nullptr);
    char text[] = "\"copied\"";
    aw_fetch_request post = {"PUT", at("/a"), KEY, .json = aw_str_of(text)};
    aw_promise *both[2] = {aw_fetch_start(client, nullptr, &post)};
    text[1] = 'X';
    both[1] = start(nullptr, "/404");
    aw_promise *all = aw_all(both, 2, AW_CANCEL_LOSERS);
    void *value;
    assert_ok(aw_await(all, &value, nullptr));
    aw_response **responses = value;
    assert_string_equal(responses[0]->body.data, "[PUT /a k|application/json|\"copied\"]");
    assert_int_equal(responses[1]->status, 404);
    aw_promise_unref(all);
    aw_promise_unref_all(both, 2);

    both[0] = start(nullptr, "/park");
    WAIT_UNTIL(parked_count);
    both[1] = start(nullptr, "/b");
    assert_ok(aw_join(aw_race(both, 2, AW_CANCEL_LOSERS), nullptr));
    aw_client_free(client);
    client = aw_client_new(nullptr);
    assert_int_equal(aw_await(both[0], nullptr, nullptr), AW_CANCELED);
    WAIT_UNTIL(hangups);
    aw_promise_unref_all(both, 2);

    assert_int_equal(aw_join(start(nullptr, "/a b"), nullptr), AW_INVALID);
    end();
}

static void fetches_past_the_limit_wait_their_turn_within_their_deadline()
{
    begin(&(aw_client_options){.max_connections_per_host = 2});
    aw_scope *impatient = aw_scope_new();
    aw_promise *held[] = {start(nullptr, "/park"), start(nullptr, "/park")};
    aw_promise *canceled = start(impatient, "/a"), *patient = start(nullptr, "/b");
    WAIT_UNTIL(parked_count == 2);

    char *respelt = aw_format("HTTP://127.0.0.1:%d", aw_server_port(server));
    expect_fetch(client, (aw_fetch_request){.url = respelt, .timeout_ms = 50}, AW_TIMEOUT,
                 "before a connection was free");
    aw_server *other = listen_on_loopback((aw_server_options){handle});
    expect_fetch(client, (aw_fetch_request){.url = url_at(aw_server_port(other), "/")}, 200, "");
    aw_scope_cancel(impatient);
    assert_int_equal(aw_join(canceled, nullptr), AW_CANCELED);
    assert_true(aw_promise_is_pending(patient));

    aw_reply(parked[0], 200, NO_HEADERS, AW_STR(""));
    assert_ok(aw_join(patient, nullptr));
    aw_reply(parked[1], 200, NO_HEADERS, AW_STR(""));
    assert_ok(aw_join(held[0], nullptr));
    assert_ok(aw_join(held[1], nullptr));
    aw_scope_close(impatient);
    aw_server_close(other);
    free(respelt);
    end();
}

static void a_crowd_goes_on_when_those_ahead_of_it_are_cancelled()
{
    begin(nullptr);
    aw_promise *fetches[300];
    for (size_t i = 0; i < AW_COUNT(fetches); i++)
        fetches[i] = start(nullptr, "/");
    for (size_t i = 0; i < 100; i++)
        aw_promise_cancel(fetches[i]);
    for (size_t i = 0; i < AW_COUNT(fetches); i++)
        assert_int_equal(aw_join(fetches[i], nullptr), i < 100 ? AW_CANCELED : AW_OK);
    end();
}

RUN_TESTS(TEST(a_request_is_sent_as_it_was_given),
          TEST(a_password_in_the_url_serves_that_request_alone),
          TEST(a_connection_that_was_never_made_leaves_nothing_behind),
          TEST(ten_mebibytes_go_out_and_come_back),
          TEST(a_body_keeps_its_encoding_at_another_origin),
          TEST(redirects_are_followed_as_by_a_browser), TEST(a_response_tells_where_it_came_from),
          TEST(started_fetches_combine_and_losers_are_cancelled),
          TEST(fetches_past_the_limit_wait_their_turn_within_their_deadline),
          TEST(a_crowd_goes_on_when_those_ahead_of_it_are_cancelled))
